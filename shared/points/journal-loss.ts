// A large delete that no backup has seen yet shows only in the replay.
import type { FileHandle } from 'node:fs/promises';
import { LifeboatError } from '../core/errors.ts';
import { fileSource } from '../core/files.ts';
import { History } from '../history/history.ts';
import type { Replay, Source } from '../history/source.ts';
import type { Listed } from '../model/manifest.ts';
import { DEFAULT_RESET_RULE, keysLost } from '../model/reset.ts';
import { Bolt } from '../snapshot/bolt.ts';
import { readKeyspace } from '../snapshot/keyspace.ts';
import { decodeKeyValue, isTombstone } from '../snapshot/records.ts';
import type { NamedSegment } from '../snapshot/replay.ts';
import { readSegments } from '../store/segments.ts';

/** The last revision at which the cluster had the most keys, which is where a loss began. */
async function peakOf(source: Source, base: Listed, upTo: bigint): Promise<bigint> {
  const peak = { revision: BigInt(base.revision), gained: 0 };
  let gained = 0;
  for await (const { revision, records } of (await History.after(source, base)).revisionsAfter(base, upTo)) {
    for (const { key, value } of records)
      gained += isTombstone(key) ? -1 : Number(decodeKeyValue(value).version === 1n);
    if (gained >= peak.gained) Object.assign(peak, { revision, gained });
  }
  return peak.revision;
}

/** Gives the point's segments to `replay`, which writes into `file`. With `refusesLoss`, it then judges as a backup would. */
export async function watchingForLoss<T>(
  source: Source,
  { base, revision, segments, refusesLoss }: Replay & { refusesLoss?: boolean },
  file: FileHandle,
  replay: (segments: AsyncIterable<NamedSegment>) => Promise<T>,
): Promise<T> {
  let deletes = 0;
  async function* counting(): AsyncGenerator<NamedSegment> {
    for await (const segment of readSegments(source.codec, segments)) {
      for (const { records } of segment.revisions) for (const { key } of records) deletes += Number(isTombstone(key));
      yield segment;
    }
  }
  const result = await replay(counting());

  // Counting the keys means reading the whole file, so that is done only if enough were deleted.
  const rule = source.resetRule ?? DEFAULT_RESET_RULE;
  const atWorst = { liveKeys: base.liveKeys - deletes, unleasedKeys: (base.unleasedKeys ?? 0) - deletes };
  if (!refusesLoss || !keysLost(base, atWorst, rule)) return result;
  const keys = [...(await readKeyspace(await Bolt.open(await fileSource(file, source.signal)))).values()];
  const loss = keysLost(base, { liveKeys: keys.length, unleasedKeys: keys.filter(({ lease }) => !lease).length }, rule);
  if (!loss) return result;
  const peak = await peakOf(source, base, revision);
  throw new LifeboatError(
    'reset-pending',
    `That state may not be the one that you want: many keys were deleted after revision ${peak} (${loss.reason}).`,
    `For the state before the loss, give ${base.id} --revision ${peak}. For the state after it, give ${base.id} --revision ${revision}.`,
    { details: { before: base.id, revision: String(peak) } },
  );
}
