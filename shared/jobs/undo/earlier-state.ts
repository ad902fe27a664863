// The state that an undo goes back to.
import { hasCode, usage } from '../../core/errors.ts';
import { isoTime } from '../../core/units.ts';
import type { Connection } from '../../etcd/connection.ts';
import { liveState, oldestRevision, whereClusterIs } from '../../etcd/live-history.ts';
import type { State } from '../../model/key-range.ts';
import type { Listed, Manifest } from '../../model/manifest.ts';
import { stateOfView } from '../../points/state.ts';
import { type Viewer, type ViewRequest, withView } from '../../points/view.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import type { Unfinished } from './unfinished.ts';

export interface Earlier {
  state: State;
  from: 'cluster' | 'journal' | 'snapshot' | 'file';
  base?: Listed;
}

export interface Places {
  viewer: Viewer;
  connection: Connection;
  store?: Store;
}

export const namesPoint = ({ id, file, revision, time, timeline }: ViewRequest) =>
  [id, file, revision, time, timeline].some((given) => given !== undefined);

/** Whether the words mean the same state at every run, unlike `latest` and `10m ago`. */
export const isFixed = ({ id = 'latest', file, revision }: ViewRequest) =>
  id !== 'latest' || file !== undefined || revision !== undefined;

/** After a wipe or a restore, a revision in the cluster's history is not the one that the backups show. */
async function clusterHolds({ connection, store }: Places, wanted: bigint): Promise<boolean> {
  const { clusterId, revision } = await whereClusterIs(connection);
  const last = store && (await lastOwnBackup(store));
  if (last && (last.clusterId !== clusterId || BigInt(last.revision) > revision)) return false;
  return wanted <= revision && wanted >= (await oldestRevision(connection, revision));
}

export async function withPoint<T>(
  places: Places,
  request: ViewRequest,
  use: (earlier: Earlier) => Promise<T>,
): Promise<T> {
  const { revision, id, file, time, timeline } = request;
  const isOnlyRevision = revision && !namesPoint({ id, file, time, timeline });
  if (isOnlyRevision && (await clusterHolds(places, revision)))
    return use({ state: await liveState(places.connection, revision), from: 'cluster' });

  return withView(places.viewer, request, (view) => {
    const { base } = view;
    if (!base) return use({ state: stateOfView(view), from: 'file' });
    const from = view.revision > BigInt(base.revision) ? 'journal' : 'snapshot';
    // With the journal off, the nearest snapshot may be hours older than the time that was asked for.
    if (time !== undefined && from === 'snapshot')
      places.viewer.report.warn(
        `The newest stored state by that time is as of ${base.createdAt}. What changed after that is not in it.`,
      );
    return use({ state: stateOfView(view), from, base });
  });
}

/** Undefined if etcd compacted that revision away before the earlier run's backup could store it. */
export async function withUnfinishedPoint<T>(
  places: Places,
  { snapshotId, revision, startedAt }: Unfinished,
  use: (earlier: Earlier) => Promise<T>,
): Promise<T | undefined> {
  let isOpen = false;
  try {
    return await withPoint(places, { id: snapshotId, revision: BigInt(revision) }, (earlier) => {
      isOpen = true;
      places.viewer.report.warn(
        `The same command did not finish at ${isoTime(startedAt)}, so this goes on with its state, ${snapshotId} --revision ${revision}. For another point, name it.`,
      );
      return use(earlier);
    });
  } catch (error) {
    if (!isOpen && hasCode(error, 'not-recoverable')) return undefined;
    throw error;
  }
}

/** The refusal for a point that an earlier undo made, and that would so be mistaken for the one from before the accident. */
function driftedInto({ id, revision: own, beforeRevertTo: aim }: Manifest, what: string) {
  const wasFromFile = aim?.snapshotId === id && aim.revision === own;
  const point = wasFromFile ? 'the same --file' : `"${aim?.snapshotId} --revision ${aim?.revision}"`;
  return usage(`${what} Nothing was changed.`, `Give ${point} for the state that it went to, or "${id}" to undo it.`);
}

/** A safety backup is the newest state only if its undo was interrupted. Going there would bring the mistake back. */
export function refuseSafetyBackup({ base, state }: Earlier): void {
  if (!base?.beforeRevertTo || BigInt(base.revision) !== state.revision) return;
  throw driftedInto(
    base,
    `That point is snapshot ${base.id}, the safety backup of a revert or an undelete. It still contains the mistake.`,
  );
}

/** "Nothing differs" from the state that another undo has stored says nothing about the state before the accident. */
export async function refuseRepairedState(viewer: Viewer, { base }: Earlier, request: string): Promise<void> {
  if (!base) return;
  for await (const previous of (await viewer.source()).list()) {
    if (previous.id >= base.id) continue;
    if (!previous.beforeRevertTo || previous.beforeRevertTo.request === request) return;
    throw driftedInto(
      previous,
      `Nothing differs from snapshot ${base.id}, but that was stored after another revert or undelete.`,
    );
  }
}
