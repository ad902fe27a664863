import { minOf } from '../../core/order.ts';
import { choosePoint } from '../../history/choose-point.ts';
import { History } from '../../history/history.ts';
import { NOW } from '../../history/locate.ts';
import type { Moments } from '../../history/moments.ts';
import { noGoodBackup, type PointQuery, type Source } from '../../history/source.ts';
import { END_OF_HISTORY, type Stretch, snapshotStretch, stretchBefore } from '../../history/stretches.ts';

/** One timeline of the store, up to the point that was asked for. */
export interface StoredHistory {
  history: History;
  timeline?: string;
  otherTimelines: string[];
  stretches: Stretch[];
  moments: Moments;
  /** Absent if no point was named. */
  end?: { revision: bigint; time?: number };
}

export const namesPoint = ({ id, revision, time }: PointQuery) =>
  id !== undefined || revision !== undefined || (time !== undefined && time !== NOW);

/** `duration` is how far back from the point, or from now, exact times are wanted. */
export async function storedHistory(source: Source, query: PointQuery, duration: number): Promise<StoredHistory> {
  const point = namesPoint(query) ? await choosePoint(source, query) : undefined;
  const history = await History.read(source);
  const { timelines } = history;
  const timeline = point?.base.timeline ?? query.timeline ?? timelines[0];
  if (!point && query.timeline && !timelines.includes(query.timeline)) throw noGoodBackup(source, query.timeline);

  const stretches = timeline ? history.stretches(timeline) : [];
  const otherTimelines = timelines.filter((other) => other !== timeline);
  const known = await history.moments(timeline, point ? 0 : Date.now() - duration);
  if (!point) return { history, timeline, otherTimelines, stretches, moments: known };

  // A snapshot that is named counts even if it is not a good one.
  stretches.push(snapshotStretch(point.base));
  const moments = known.with({ revision: BigInt(point.base.revision), time: Date.parse(point.base.createdAt) });
  const time = query.time !== undefined && query.time !== NOW ? query.time : moments.reached(point.revision);
  return { history, timeline, otherTimelines, stretches, moments, end: { revision: point.revision, time } };
}

/** The fewest stretches that lead from `start` to the end, oldest first. Each is cut off where the next takes over. */
export function stretchesFrom({ stretches, end }: StoredHistory, start: bigint): Stretch[] {
  const chosen: Stretch[] = [];
  let upTo = end?.revision ?? END_OF_HISTORY;
  // A snapshot that was compacted at the very end still shows how things stood then.
  let stretch = stretchBefore(stretches, upTo + 1n);
  while (stretch) {
    chosen.unshift({ ...stretch, last: minOf(stretch.last, upTo) });
    upTo = stretch.first;
    stretch = upTo > start ? stretchBefore(stretches, upTo) : undefined;
  }
  return chosen;
}
