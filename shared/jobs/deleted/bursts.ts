// Deletions that came in quick succession, as from a prune, are probably one accident.
import { SECOND } from '../../core/units.ts';
import type { Moments } from '../../history/moments.ts';
import type { Deletion } from './ledger.ts';

export const MIN_BURST = 5;
const MAX_PAUSE = 10 * SECOND;

/** Cuts deletions, oldest first, wherever there is known to be a pause, and around each that may not join. */
export function runsOf(deletions: Deletion[], moments: Moments, mayJoin: (deletion: Deletion) => boolean) {
  const runs: Deletion[][] = [];
  for (const deletion of deletions) {
    const last = runs.at(-1)?.at(-1);
    const pause = last && (moments.notPast(deletion.begunBy - 1n) ?? 0) - (moments.reached(last.begunBy) ?? Infinity);
    if (last && mayJoin(last) && mayJoin(deletion) && Number(pause) <= MAX_PAUSE) runs.at(-1)?.push(deletion);
    else runs.push([deletion]);
  }
  return runs;
}
