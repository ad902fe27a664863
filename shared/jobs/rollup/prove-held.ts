// Proves that a roll-up holds the objects that it is to replace, by reading both back from the store. A name proves nothing:
// any writer can create one, and only this job may delete.
import { isDeepStrictEqual } from 'node:util';
import type { Fetched } from '../../archive/codec/segment-pack.ts';
import type { JournalEntry } from '../../model/journal-entries.ts';
import { digestOf } from '../../snapshot/records.ts';
import type { Segment } from '../../snapshot/segment.ts';
import { readCheckpoint, readIndex } from '../../store/checkpoints.ts';
import { decodeFetched, fetchSegment, membersOf } from '../../store/segments.ts';
import type { Rolling } from './rolling.ts';

/** Reads a single object, and says whether the roll-up has all that it holds. */
export type Holds = (single: JournalEntry) => Promise<boolean>;

const fetch = ({ journal }: Rolling, entry: JournalEntry): Promise<Fetched> =>
  fetchSegment({ ...entry, object: journal.open(entry) });

async function openIndex({ journal }: Rolling, index: JournalEntry): Promise<Holds> {
  const held = new Map((await readIndex(journal, index)).map(({ name, checkpoint }) => [name, checkpoint]));
  return async (single) =>
    held.has(single.name) && isDeepStrictEqual(held.get(single.name), await readCheckpoint(journal, single));
}

async function openPack(rolling: Rolling, pack: JournalEntry): Promise<Holds> {
  const held = new Map(membersOf(await fetch(rolling, pack)).map(({ entry, stored }) => [entry.name, stored]));
  return async (single) => {
    const copy = held.get(single.name);
    if (!copy) return false;
    return copy.equals((await fetch(rolling, single)).stored);
  };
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

async function openJoined(rolling: Rolling, joined: JournalEntry): Promise<Holds> {
  const read = async (entry: JournalEntry) => decodeFetched(rolling.codec, await fetch(rolling, entry));
  const whole = await read(joined);
  return async (single) => contains(whole, await read(single));
}

/** Reads a roll-up back. It throws `corrupt` for one that is damaged. */
export function openRollUp(rolling: Rolling, rollUp: JournalEntry): Promise<Holds> {
  if (rollUp.kind === 'checkpoint') return openIndex(rolling, rollUp);
  return rollUp.sealed ? openPack(rolling, rollUp) : openJoined(rolling, rollUp);
}
