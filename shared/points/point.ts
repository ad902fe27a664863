// A restore point, and its snapshot file.

import type { FileHandle } from 'node:fs/promises';
import { collect } from '../core/async.ts';
import { hasCode, usage } from '../core/errors.ts';
import { fileSource, requireSpace, withFile } from '../core/files.ts';
import { folderOf, withNamelessFile } from '../core/nameless-file.ts';
import { formatDuration, isoTime } from '../core/units.ts';
import { endFrom, NOW } from '../model/locate.ts';
import type { Listed } from '../model/manifest.ts';
import { laterSnapshotHolding } from '../model/timelines.ts';
import { mayUse } from '../model/uses.ts';
import { Bolt } from '../snapshot/bolt.ts';
import { compact } from '../snapshot/compact.ts';
import { withDatabase } from '../snapshot/database-file.ts';
import { type Course, replay, replayUnsealed } from '../snapshot/replay.ts';
import { requireRevision, rewind } from '../snapshot/rewind.ts';
import { download, downloadWhile } from './download.ts';
import { watchingForLoss } from './journal-loss.ts';
import { journalStart } from './locate-in-store.ts';
import { requireKeys } from './required-keys.ts';
import { choose, type PointQuery, type Replay, type Source } from './source.ts';

interface Treatment {
  compact?: boolean;
  /** Writing the point fails if the journal turns out to have deleted most of the keys. */
  refusesLoss?: boolean;
}

export interface PointRequest extends PointQuery, Treatment {}

export interface Point extends Replay, Treatment {}

export interface SnapshotFile {
  size: number;
  sha256: string;
}

export const pointOf = (base: Listed): Point => ({ base, revision: BigInt(base.revision), segments: [] });

/** The least that the point's file can take. How far segments unpack is not known, and a guess would refuse too much. */
export const sizeOf = ({ base, segments }: Point) => segments.reduce((sum, { size }) => sum + size, base.size);

/** Whether the point lies before its snapshot, inside the history that the snapshot still holds. */
export const isRewound = ({ base, revision }: Point) => revision < BigInt(base.revision);

export const isEncrypted = ({ base, segments }: Point) =>
  base.encryption !== undefined || segments.some(({ sealed }) => sealed);

export function describePoint(point: Point): string {
  const { base, revision, segments } = point;
  if (isRewound(point)) return `revision ${revision}, taken from the later snapshot ${base.id}`;
  if (segments.length) return `revision ${revision}, replayed onto snapshot ${base.id}`;
  return `snapshot ${base.id}, revision ${revision}`;
}

/** By a replay where the journal has the revision, and otherwise from a later snapshot that still holds it. */
async function locateRevision(source: Source, query: PointQuery, revision: bigint): Promise<Replay> {
  // To etcd, 0 means now. Here it would be an empty keyspace, which a revert or a restore would bring about.
  if (revision === 0n) throw usage('Revisions start at 1.', 'For the newest state, give --time now.');
  try {
    return await source.locate(query);
  } catch (error) {
    if (!hasCode(error, 'not-recoverable')) throw error;
    if (query.id) {
      const base = await choose(source, query.id);
      const isOnTimeline = !query.timeline || query.timeline === base.timeline;
      if (isOnTimeline && revision < BigInt(base.revision)) return { base, revision, segments: [] };
      throw error;
    }
    const base = laterSnapshotHolding(await collect(source.list()), revision, query.timeline);
    if (!base) throw error;
    return { base, revision, segments: [] };
  }
}

/** Says so when a point that nobody named is not from the cluster's current history. */
async function warnOfOtherHistory(source: Source, { base, revision }: Replay): Promise<void> {
  if (base.imported) {
    source.report.warn(`Revision ${revision} comes from ${base.id}, which was imported from ${base.imported.source}.`);
    return;
  }
  for await (const newest of source.list()) {
    if (!mayUse(newest, 'history')) continue;
    if (newest.timeline !== base.timeline)
      source.report.warn(`Revision ${revision} comes from timeline ${base.timeline}, from before a reset.`);
    return;
  }
}

export async function choosePoint(source: Source, request: PointRequest): Promise<Point> {
  const { id, revision, time, timeline, compact: compacted, refusesLoss } = request;
  if (revision === undefined && time === undefined) {
    if (timeline) throw usage('--timeline needs --revision or --time.', 'Add --time now for the newest state on it.');
    return { ...pointOf(await choose(source, id)), compact: compacted };
  }
  const query = { id: id === 'latest' ? undefined : id, revision, time, timeline };
  const point = revision === undefined ? await source.locate(query) : await locateRevision(source, query, revision);
  // This says what is unusual about the snapshot that the newest state goes on from.
  if (!query.id && !timeline && time === NOW) await choose(source);
  else if (!query.id && !timeline) await warnOfOtherHistory(source, point);
  if (time !== undefined && point.segments.length && point.base.flags?.includes('held')) {
    source.report.warn(
      `A reset or a large delete followed ${point.base.id}. The journal may hold that loss too: check with \`lifeboat diff\`.`,
    );
  }
  if (time !== undefined && point.asOf) {
    const asked = time === NOW ? Date.now() : time;
    const name = time === NOW ? 'now' : isoTime(time);
    source.report.info(
      `Chose revision ${point.revision}, as of ${isoTime(point.asOf)}: ${formatDuration(asked - point.asOf)} before ${name}.`,
    );
  }
  return { ...point, compact: compacted, refusesLoss };
}

/** A note for a command that stops at a snapshot although the journal goes further. */
export async function journalHoldsMore(
  source: Source,
  request: PointRequest,
  { base }: Pick<Point, 'base'>,
): Promise<string[]> {
  if (request.revision !== undefined || request.time !== undefined) return [];
  const { revision, asOf, segments } = endFrom(base, await source.journal(journalStart(base)));
  if (!segments.length) return [];
  return [`The journal holds more: up to revision ${revision}, from ${isoTime(asOf)}. Add --time now to use that.`];
}

const courseOf = ({ base, revision, revisionDigest }: Point, durable: boolean): Course => ({
  baseDigest: base.revisionDigest,
  target: revision,
  endDigest: revisionDigest,
  durable,
});

/** Turns the point's snapshot, which `file` holds, into the point. */
export async function replayOnto(source: Source, point: Point, file: FileHandle, durable = false) {
  const bolt = await Bolt.open(await fileSource(file, source.signal));
  return watchingForLoss(source, point, file, (segments) => replay(bolt, file, segments, courseOf(point, durable)));
}

function writeReplayed(source: Source, point: Point, path: string, durable = false): Promise<SnapshotFile> {
  const { base, segments } = point;
  return withFile(path, 'w+', async (file) => {
    const sha256 = await download(source, base, file, durable);
    if (!segments.length) return { size: base.size, sha256 };
    return replayOnto(source, point, file, durable);
  });
}

/** Has `write` make a file beside `path`, and `transform` turn that into `path`. */
function writeThrough(
  source: Source,
  path: string,
  write: (draft: string) => Promise<unknown>,
  transform: (bolt: Bolt, file: FileHandle) => Promise<SnapshotFile>,
): Promise<SnapshotFile> {
  return withNamelessFile(async (draft) => {
    await write(draft);
    return withDatabase(draft, source.signal, (bolt) => withFile(path, 'w+', (file) => transform(bolt, file)));
  }, folderOf(path));
}

/** Writes a point's verified snapshot to a private file of the caller's. `durable` says that the caller will sync it. */
export async function writePoint(source: Source, point: Point, path: string, durable = false): Promise<SnapshotFile> {
  await requireKeys(source, [point.base], point.segments);
  await requireSpace(folderOf(path), sizeOf(point));
  if (point.compact) {
    const writeWhole = (draft: string) => writePoint(source, { ...point, compact: false }, draft);
    return writeThrough(source, path, writeWhole, compact);
  }
  if (isRewound(point)) {
    const writeBase = (draft: string) => writeReplayed(source, pointOf(point.base), draft);
    return writeThrough(source, path, writeBase, async (bolt, file) => {
      await requireRevision(bolt, point.revision, point.base.id);
      return rewind(bolt, file, point.revision);
    });
  }
  return writeReplayed(source, point, path, durable);
}

/** Writes a point's verified database, which the caller will sync. It may lack the checksum that makes it a snapshot. */
export async function writePointDatabase(source: Source, point: Point, path: string): Promise<void> {
  const { base, segments } = point;
  if (point.compact || !segments.length) {
    await writePoint(source, point, path, true);
    return;
  }
  await requireKeys(source, [base], segments);
  await withFile(path, 'w+', async (file) => {
    await download(source, base, file, true);
    const bolt = await Bolt.open(await fileSource(file, source.signal));
    await watchingForLoss(source, point, file, (read) => replayUnsealed(bolt, file, read, courseOf(point, true)));
  });
}

/** Writes a point's snapshot, and runs `use` beside its last check where it can. What `use` makes counts only once this returns. */
export async function writePointWhile(source: Source, point: Point, path: string, use: () => Promise<void>) {
  if (point.compact || point.segments.length || isRewound(point)) {
    await writePoint(source, point, path);
    await use();
    return;
  }
  await withFile(path, 'wx+', (file) => downloadWhile(source, point.base, file, use));
}

/** A point's verified snapshot, in a file that lasts while `use` runs. */
export const withPointFile = <T>(source: Source, point: Point, use: (path: string, file: SnapshotFile) => Promise<T>) =>
  withNamelessFile(async (path) => use(path, await writePoint(source, point, path)));
