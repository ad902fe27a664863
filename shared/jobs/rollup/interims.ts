// Removes the interim roll-ups that an earlier release wrote.
import { inParallel } from '../../core/async.ts';
import { corrupt } from '../../core/errors.ts';
import { type JournalEntry, lastingName } from '../../model/journal-entries.ts';
import { cover, originalsOf } from '../../model/roll-ups.ts';
import { decodeFetched, fetchSegment } from '../../store/segments.ts';
import type { Rolling } from './rolling.ts';

/** The stored bytes of a segment that is sound, as far as that shows with no key. */
function readSound({ journal, codec, unlessDamaged }: Rolling, entry: JournalEntry): Promise<Buffer | undefined> {
  return unlessDamaged(async () => {
    const fetched = await fetchSegment({ ...entry, object: journal.open(entry) });
    if (!entry.sealed) await decodeFetched(codec, fetched);
    return fetched.stored;
  });
}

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
