// Reading segments: the format from `snapshot/`, the codec and the bucket from `archive/`.

import { pMapIterable } from 'p-map';
import type { Codec } from '../archive/codec/codec.ts';
import { decodePack, type Fetched } from '../archive/codec/segment-pack.ts';
import type { RemoteObject } from '../archive/remote-object.ts';
import { PARALLEL_REQUESTS, unwatched } from '../core/async.ts';
import type { ByteSource } from '../core/bytes.ts';
import { corrupt, hasCode, isDamage, LifeboatError } from '../core/errors.ts';
import { release } from '../core/memory.ts';
import { MiB } from '../core/units.ts';
import { hashInName, type JournalEntry, storedHashOf } from '../model/journal-entries.ts';
import type { NamedSegment } from '../snapshot/replay.ts';
import { decodeSegment, MAX_SEGMENT_SIZE } from '../snapshot/segment.ts';

/** `spares` hold the same revisions. */
export type StoredSegment = JournalEntry & { object: RemoteObject; spares?: StoredSegment[] };

/** How many stored bytes are fetched before their turn. */
const BYTES_AHEAD = 8 * MiB;
/** How many segments are unpacked at once. Each takes far more memory then. */
const UNPACKED_AHEAD = 2;

/** Names the segment in any damage that was found in it. */
function naming({ name, from }: JournalEntry, error: unknown): unknown {
  if (!hasCode(error, 'corrupt')) return error;
  return new LifeboatError(
    'corrupt',
    `The journal segment ${name} is corrupt. ${error.message}`,
    `For the last state before it, give --revision ${from - 1n}. If the cluster is running, run \`lifeboat backup\`, so that later changes do not depend on it.`,
    { cause: error },
  );
}

/** A segment as it is stored. An encrypted or rolled-up one is checked against its name, which takes no key. */
export async function fetchSegment(entry: JournalEntry & { object: ByteSource }): Promise<Fetched> {
  try {
    if (entry.size > MAX_SEGMENT_SIZE) throw corrupt('It is larger than a segment can be.');
    const stored = await entry.object.read(0, entry.size);
    const hash = hashInName(entry);
    if (hash && storedHashOf(stored) !== hash) throw corrupt('It does not match the hash in its name.');
    return { entry, stored };
  } catch (error) {
    throw naming(entry, error);
  }
}

/** The segments in a pack, or else the segment itself. */
export function membersOf(fetched: Fetched): Fetched[] {
  const { sealed, isRollUp } = fetched.entry;
  try {
    return sealed && isRollUp ? decodePack(fetched) : [fetched];
  } catch (error) {
    throw naming(fetched.entry, error);
  }
}

/** Not for a pack: see `membersOf`. */
export async function decodeFetched(codec: Codec, { entry, stored }: Fetched): Promise<NamedSegment> {
  try {
    const plain = await codec.decodeSegment(stored, MAX_SEGMENT_SIZE, Boolean(entry.sealed));
    if (!plain) throw await codec.noIdentity(`The journal from revision ${entry.from}`, []);
    const segment = decodeSegment(plain);
    const { from, to, timeline } = segment.header;
    if (BigInt(from) !== entry.from || BigInt(to) !== entry.to || timeline !== entry.timeline)
      throw corrupt('It holds other revisions than its name says.');
    return { ...segment, name: entry.name };
  } catch (error) {
    throw naming(entry, error);
  }
}

/** The stored bytes of a segment that is sound, as far as that shows with no key. */
export async function checkSegment(codec: Codec, entry: JournalEntry & { object: ByteSource }): Promise<Buffer> {
  const fetched = await fetchSegment(entry);
  if (!entry.sealed) await decodeFetched(codec, fetched);
  return fetched.stored;
}

/** For a segment that is not encrypted, and so is no pack. */
export const readSegment = async (codec: Codec, entry: StoredSegment): Promise<NamedSegment> =>
  decodeFetched(codec, await fetchSegment(entry));

/** In order, with many requests under way for their latency, as far as their bytes fit in memory. */
async function* fetchInOrder(entries: StoredSegment[]): AsyncGenerator<Fetched> {
  const underWay: { entry: StoredSegment; fetching: Promise<Fetched> }[] = [];
  let bytes = 0;
  async function* takeFirst(): AsyncGenerator<Fetched> {
    const first = underWay.shift();
    if (!first) return;
    bytes -= first.entry.size;
    const fetched = await first.fetching.catch((error) => {
      if (!first.entry.spares || !isDamage(error)) throw error;
    });
    yield* fetched ? membersOf(fetched) : fetchInOrder(first.entry.spares ?? []);
  }
  for (const entry of entries) {
    while (underWay.length >= PARALLEL_REQUESTS || (underWay.length && bytes + entry.size > BYTES_AHEAD))
      yield* takeFirst();
    // A failure is thrown when its turn comes, and not before.
    underWay.push({ entry, fetching: unwatched(fetchSegment(entry)) });
    bytes += entry.size;
  }
  while (underWay.length) yield* takeFirst();
}

/** A pack gives all its segments, so some may lie before or after the revisions that were asked for. */
export function readSegments(codec: Codec, entries: StoredSegment[]): AsyncIterable<NamedSegment> {
  async function unpack(fetched: Fetched): Promise<NamedSegment> {
    const segment = await decodeFetched(codec, fetched);
    release(fetched.stored);
    return segment;
  }
  return pMapIterable(fetchInOrder(entries), unpack, { concurrency: UNPACKED_AHEAD });
}
