// The state that an undelete takes its objects from.
import { hasCode } from '../../core/errors.ts';
import type { Connection } from '../../etcd/connection.ts';
import { liveState, oldestRevision, whereClusterIs } from '../../etcd/live-history.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import type { State } from '../../model/key-range.ts';
import type { Listed } from '../../model/manifest.ts';
import { stateOfView } from '../../points/state.ts';
import { type Viewer, type ViewRequest, withView } from '../../points/view.ts';
import { withLastAlive } from '../deleted/last-alive.ts';
import type { Unfinished } from './unfinished.ts';

export interface Earlier {
  state: State;
  from: 'cluster' | 'journal' | 'snapshot' | 'file';
  base?: Listed;
}

export const namesPoint = ({ id, file, revision, time, timeline }: ViewRequest) =>
  [id, file, revision, time, timeline].some((given) => given !== undefined);

async function clusterHolds(connection: Connection, wanted: bigint): Promise<boolean> {
  const { revision } = await whereClusterIs(connection);
  return wanted <= revision && wanted >= (await oldestRevision(connection, revision));
}

export async function withNamedPoint<T>(
  viewer: Viewer,
  connection: Connection,
  request: ViewRequest,
  use: (earlier: Earlier) => Promise<T>,
): Promise<T> {
  const { revision, id, file, time, timeline } = request;
  const isOnlyRevision = revision && !namesPoint({ id, file, time, timeline });
  if (isOnlyRevision && (await clusterHolds(connection, revision)))
    return use({ state: await liveState(connection, revision), from: 'cluster' });

  return withView(viewer, request, (view) => {
    const { base } = view;
    if (!base) return use({ state: stateOfView(view), from: 'file' });
    return use({
      state: stateOfView(view),
      from: view.revision > BigInt(base.revision) ? 'journal' : 'snapshot',
      base,
    });
  });
}

/** With the journal off, the nearest snapshot may be hours older than the time that was asked for. */
export function warnOfOlderSnapshot({ report }: Viewer, { time }: ViewRequest, { from, base }: Omit<Earlier, 'state'>) {
  if (time === undefined || from !== 'snapshot' || !base) return;
  report.warn(`The newest stored state by that time is as of ${base.createdAt}. What changed after that is not in it.`);
}

export function withStateBeforeDeletion<T>(
  lookup: { viewer: Viewer; connection: Connection; decoder: Decoder; key: string; prefix: string },
  use: (earlier: Earlier) => Promise<T>,
): Promise<T> {
  return withLastAlive(lookup, ({ exact, asOf, ...earlier }) => {
    if (!exact)
      lookup.viewer.report.warn(
        `The newest state from before the deletion is as of ${asOf ?? `revision ${earlier.state.revision}`}. What changed after that is not in it.`,
      );
    return use(earlier);
  });
}

/** Undefined if etcd compacted that revision away before the earlier run's backup could store it. */
export async function withUnfinishedPoint<T>(
  viewer: Viewer,
  connection: Connection,
  { snapshotId, revision }: Unfinished,
  use: (earlier: Earlier) => Promise<T>,
): Promise<T | undefined> {
  try {
    const result = await withNamedPoint(viewer, connection, { id: snapshotId, revision: BigInt(revision) }, use);
    viewer.report.warn(`The same undelete did not finish, so this goes on with its state, revision ${revision}.`);
    return result;
  } catch (error) {
    if (hasCode(error, 'not-recoverable')) return undefined;
    throw error;
  }
}
