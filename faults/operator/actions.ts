import type { Dice } from '../dice.ts';
import { openAccidents } from '../model/story.ts';
import type { Season } from '../season.ts';
import { acceptAccidents, importOldFile, pinOrUnpin, pruneDaysLater, revertMistake } from './chores.ts';
import {
  loseJournalFile,
  loseManifest,
  loseMark,
  loseSnapshot,
  mirrorDeletion,
  rollTableBack,
  wipeWithoutManifests,
} from './losses.ts';
import { changeMostKeys, endLease, freezeMember, leaveOutTable, useFastClock, useSlowClock } from './mishaps.ts';
import { restore, wipe } from './rebuilds.ts';
import { rollUp } from './roll-up.ts';

interface Action {
  /** How often it is chosen, beside the others. Those that start servers or several commands are rare. */
  weight: number;
  run(season: Season, dice: Dice): Promise<void>;
}

/** What the operator does between the faults. A run's first rounds take these in order. */
export const ACTIONS: Record<string, Action> = {
  pin: { weight: 4, run: pinOrUnpin },
  import: { weight: 3, run: importOldFile },
  revert: { weight: 4, run: revertMistake },
  'slow clock': { weight: 3, run: useSlowClock },
  'fast clock': { weight: 1, run: useFastClock },
  'table left out': { weight: 3, run: leaveOutTable },
  'member frozen': { weight: 2, run: freezeMember },
  'lease ended': { weight: 1, run: endLease },
  'bulk delete': { weight: 2, run: (season) => changeMostKeys(season, 'delete') },
  'bulk write': { weight: 3, run: (season) => changeMostKeys(season, 'write') },
  'snapshot lost': { weight: 1, run: loseSnapshot },
  'manifest lost': { weight: 2, run: loseManifest },
  'mark lost': { weight: 2, run: loseMark },
  'journal file lost': { weight: 3, run: loseJournalFile },
  'table rolled back': { weight: 3, run: rollTableBack },
  restore: { weight: 2, run: (season, dice) => restore(season, dice, false) },
  'restore with a bump': { weight: 1, run: (season, dice) => restore(season, dice, true) },
  wipe: { weight: 1, run: wipe },
  'prune days later': { weight: 2, run: pruneDaysLater },
  accept: { weight: 1, run: acceptAccidents },
  'wipe without manifests': { weight: 1, run: wipeWithoutManifests },
  'roll-up': { weight: 3, run: rollUp },
  'deletion mirrored': { weight: 1, run: mirrorDeletion },
};

/** An open accident hides most answers behind one refusal, so it is accepted after a few rounds. */
const ACCEPT_CHANCE = 0.4;
/** An action costs as much as the rest of a round. Rounds without one let the faults work on what it left. */
const ACTION_CHANCE = 0.5;

export function chooseAction({ chronicle }: Season, dice: Dice, names: string[], round: number): string | undefined {
  if (round <= names.length) return names[round - 1];
  if (dice.random() >= ACTION_CHANCE) return undefined;
  const wouldAccept = dice.random() < ACCEPT_CHANCE;
  if (wouldAccept && names.includes('accept') && openAccidents(chronicle.story).length) return 'accept';
  return dice.pick(names.flatMap((name) => Array<string>(ACTIONS[name]?.weight ?? 0).fill(name)));
}
