// Stores a group of small journal objects once more, as few large ones. Each is named by the hash of its content, so a
// second try stores nothing twice.
// Plain segments are joined, which is cheaper than a pack: six hours take 0.6 MB and 0.1 s to decode, against 7.3 MB and 0.8 s.
import { pMapIterable } from 'p-map';
import { encodePack, type Fetched } from '../../archive/codec/segment-pack.ts';
import { compressFrame } from '../../archive/codec/zstd.ts';
import type { JournalFolder } from '../../archive/journal-folder.ts';
import { inParallel, PARALLEL_REQUESTS } from '../../core/async.ts';
import { MiB } from '../../core/units.ts';
import { type JournalEntry, rollUpName, storedHashOf } from '../../model/journal-entries.ts';
import { digestOf } from '../../snapshot/records.ts';
import { encodeSegment, recordedSize, SEGMENT_TARGET, type Segment } from '../../snapshot/segment.ts';
import { encodeIndex, readCheckpoint } from '../../store/checkpoints.ts';
import { decodeFetched, fetchSegment } from '../../store/segments.ts';
import type { Rolling } from './rolling.ts';

/** A pack is closed once its stored size passes this. */
const PACK_TARGET = 2 * MiB;

/** A segment that has been checked. An encrypted one stays unopened. */
interface Member extends Fetched {
  segment?: Segment;
}

async function store(journal: JournalFolder, entries: JournalEntry[], stored: Buffer): Promise<void> {
  await journal.putRollUp(rollUpName(entries, storedHashOf(stored)), stored);
}

async function writeIndex({ journal, ifSound }: Rolling, group: JournalEntry[]): Promise<number> {
  const read = await inParallel(group, (entry) =>
    ifSound(readCheckpoint(journal, entry).then((checkpoint) => ({ ...entry, checkpoint }))),
  );
  const sound = read.filter((each) => each !== undefined);
  if (sound.length < 2) return 0;
  await store(journal, sound, await encodeIndex(sound));
  return 1;
}

/** The members of one roll-up so far. */
class Run {
  readonly members: Member[] = [];
  readonly #leases: Segment['header']['leases'] = {};
  #size = 0;

  add(member: Member): void {
    const { segment, stored } = member;
    this.members.push(member);
    Object.assign(this.#leases, segment?.header.leases);
    this.#size += segment ? recordedSize(segment.revisions.flatMap(({ records }) => records)) : stored.length;
  }

  /** Joined, they must replay exactly as they do apart. In a pack each keeps its own header, so that holds in any case. */
  takes({ entry, segment }: Member): boolean {
    const last = this.members.at(-1);
    if (!last) return true;
    if (entry.from !== last.entry.to + 1n) return false;
    if (!segment || !last.segment) return this.#size < PACK_TARGET;

    const { previousDigest, clusterId, leases } = segment.header;
    const continues = previousDigest === digestOf(last.segment.revisions.at(-1)?.records ?? []);
    const leasesAgree = Object.entries(leases).every(([id, ttl]) => !(id in this.#leases) || this.#leases[id] === ttl);
    return continues && leasesAgree && clusterId === last.segment.header.clusterId && this.#size < SEGMENT_TARGET;
  }

  async encode(): Promise<Buffer> {
    const segments = this.members.flatMap(({ segment }) => segment ?? []);
    const [first] = segments;
    const last = segments.at(-1);
    if (!first || !last) return encodePack(this.members);
    const header = { ...first.header, to: last.header.to, leases: this.#leases };
    return compressFrame(encodeSegment({ header, revisions: segments.flatMap(({ revisions }) => revisions) }));
  }
}

async function writeSegments({ journal, codec, ifSound }: Rolling, group: JournalEntry[]): Promise<number> {
  let written = 0;
  let run = new Run();
  async function close(): Promise<void> {
    const entries = run.members.map(({ entry }) => entry);
    if (entries.length > 1) {
      await store(journal, entries, await run.encode());
      written++;
    }
    run = new Run();
  }

  const fetch = (entry: JournalEntry) => ifSound(fetchSegment(journal.open(entry)));
  for await (const fetched of pMapIterable(group, fetch, { concurrency: PARALLEL_REQUESTS })) {
    if (!fetched) continue;
    const member: Member = fetched;
    if (!fetched.entry.sealed) {
      member.segment = await ifSound(decodeFetched(codec, fetched));
      if (!member.segment) continue;
    }
    if (!run.takes(member)) await close();
    run.add(member);
  }
  await close();
  return written;
}

/** Returns how many objects it stored. What is damaged is left out. */
export const writeRollUps = (rolling: Rolling, group: JournalEntry[]): Promise<number> =>
  group[0]?.kind === 'checkpoint' ? writeIndex(rolling, group) : writeSegments(rolling, group);
