// Removes the interim roll-ups that an earlier release wrote.
import { inParallel } from '../../core/async.ts';
import { corrupt } from '../../core/errors.ts';
import { type JournalEntry, lastingName } from '../../model/journal-entries.ts';
import { cover, originalsOf } from '../../model/roll-ups.ts';
import { checkSegment } from '../../store/segments.ts';
import type { Rolling } from './rolling.ts';

const readSound = ({ journal, codec, ifSound }: Rolling, entry: JournalEntry) =>
  ifSound(checkSegment(codec, journal.open(entry)));

/** If it is the only sound holder of a revision, it first becomes an ordinary roll-up. Returns how many objects it stored. */
export async function retireInterim(rolling: Rolling, interim: JournalEntry, journal: JournalEntry[]): Promise<number> {
  const originals = originalsOf(interim, journal);
  const isSound = await inParallel(originals, async (entry) => Boolean(await readSound(rolling, entry)));
  const sound = originals.filter((_, index) => isSound[index]);
  const stored = cover(sound, interim) ? undefined : await readSound(rolling, interim);
  if (stored) {
    const name = lastingName(interim);
    await rolling.journal.putRollUp(name, stored);
    if (!(await readSound(rolling, { ...interim, name }))) throw corrupt(`${name} could not be read back.`);
  }
  await rolling.journal.deleteAll([interim]);
  return stored ? 1 : 0;
}
