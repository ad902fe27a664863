// From an id, a revision or a time to a snapshot and the segments after it.
import { collect } from '../core/async.ts';
import { hasCode, usage } from '../core/errors.ts';
import { formatDuration, isoTime } from '../core/units.ts';
import type { Listed } from '../model/manifest.ts';
import { mayUse } from '../model/uses.ts';
import { endFrom, NOW } from './locate.ts';
import { journalStart } from './locate-in-store.ts';
import { choose, type PointQuery, type Replay, type Source } from './source.ts';
import { laterSnapshotHolding } from './timelines.ts';

interface Treatment {
  compact?: boolean;
  /** Writing the point fails if the journal turns out to have deleted most of the keys. */
  refusesLoss?: boolean;
}

export interface PointRequest extends PointQuery, Treatment {}

export interface Point extends Replay, Treatment {}

export const pointOf = (base: Listed): Point => ({ base, revision: BigInt(base.revision), segments: [] });

/** To etcd, 0 means now. Here it would be an empty keyspace, which a revert or a restore would bring about. */
export function refuseRevisionZero({ revision }: PointQuery): void {
  if (revision === 0n) throw usage('Revisions start at 1.', 'For the newest state, give --time now.');
}

/** By a replay where the journal has the revision, and otherwise from a later snapshot that still holds it. */
async function locateRevision(source: Source, query: PointQuery, revision: bigint): Promise<Replay> {
  refuseRevisionZero(query);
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
      `A reset or a large delete followed ${point.base.id}. The journal may hold that loss too: check with \`lifeboat diff ${point.base.id} revision:${point.revision} --timeline ${point.base.timeline}\`.`,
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
