// A large delete that no backup has seen yet shows only in the replay.
import type { FileHandle } from 'node:fs/promises';
import { LifeboatError } from '../core/errors.ts';
import { fileSource } from '../core/files.ts';
import type { Replay, Source } from '../history/source.ts';
import { DEFAULT_RESET_RULE, keysLost } from '../model/reset.ts';
import { Bolt } from '../snapshot/bolt.ts';
import { readKeyspace } from '../snapshot/keyspace.ts';
import { isTombstone } from '../snapshot/records.ts';
import type { NamedSegment } from '../snapshot/replay.ts';
import { readSegments } from '../store/segments.ts';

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
  throw new LifeboatError(
    'reset-pending',
    `The newest state may not be the one that you want: many keys were deleted after snapshot ${base.id} (${loss.reason}).`,
    `Name ${base.id}, or give a --time or a --revision from before the loss, which \`lifeboat history\` finds. For the state after it, give --revision ${revision}.`,
    { details: { before: base.id } },
  );
}
