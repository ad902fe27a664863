// Proves that a roll-up holds the objects that it is to replace, by reading both back from the store. A name proves nothing:
// any writer can create one, and only this job may delete.
import { isDeepStrictEqual } from 'node:util';
import type { JournalEntry } from '../../model/journal-entries.ts';
import { digestOf } from '../../snapshot/records.ts';
import type { Segment } from '../../snapshot/segment.ts';
import { readCheckpoint, readIndex } from '../../store/checkpoints.ts';
import { fetchSegment, membersOf, readSegment } from '../../store/segments.ts';
import type { Rolling } from './rolling.ts';

/** Reads a single object, and says whether the roll-up has all that it holds. */
export type Holds = (single: JournalEntry) => Promise<boolean>;

async function openIndex({ journal }: Rolling, index: JournalEntry): Promise<Holds> {
  const held = new Map((await readIndex(journal, index)).map(({ name, checkpoint }) => [name, checkpoint]));
  return async (single) =>
    held.has(single.name) && isDeepStrictEqual(held.get(single.name), await readCheckpoint(journal, single));
}

async function openPack({ journal }: Rolling, pack: JournalEntry): Promise<Holds> {
  const held = new Map(
    membersOf(await fetchSegment(journal.open(pack))).map(({ entry, stored }) => [entry.name, stored]),
  );
  return async (single) => held.get(single.name)?.equals((await fetchSegment(journal.open(single))).stored) ?? false;
}

function contains(whole: Segment, { header, revisions }: Segment): boolean {
  const start = Number(BigInt(header.from) - BigInt(whole.header.from));
  const digestAt = (position: number) => digestOf(whole.revisions[position]?.records ?? []);
  const before = start ? digestAt(start - 1) : whole.header.previousDigest;
  return (
    before === header.previousDigest &&
    whole.header.clusterId === header.clusterId &&
    Object.entries(header.leases).every(([id, ttl]) => whole.header.leases[id] === ttl) &&
    revisions.every(({ records }, offset) => digestOf(records) === digestAt(start + offset))
  );
}

async function openJoined({ journal, codec }: Rolling, joined: JournalEntry): Promise<Holds> {
  const read = (entry: JournalEntry) => readSegment(codec, journal.open(entry));
  const whole = await read(joined);
  return async (single) => contains(whole, await read(single));
}

/** Reads a roll-up back. It throws `corrupt` for one that is damaged. */
export function openRollUp(rolling: Rolling, rollUp: JournalEntry): Promise<Holds> {
  if (rollUp.kind === 'checkpoint') return openIndex(rolling, rollUp);
  return rollUp.sealed ? openPack(rolling, rollUp) : openJoined(rolling, rollUp);
}
