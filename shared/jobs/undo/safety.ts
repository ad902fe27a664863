// What an undo does before it writes to a live cluster.

import { LifeboatError, usage } from '../../core/errors.ts';
import type { Reporter } from '../../core/reporter.ts';
import { MINUTE } from '../../core/units.ts';
import type { Connection } from '../../etcd/connection.ts';
import { grantedTtl } from '../../etcd/watch.ts';
import type { Listed } from '../../model/manifest.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import { type BackupOptions, backup } from '../backup/backup.ts';
import type { Earlier } from '../deleted/last-alive.ts';

/** Wrong endpoints would put one cluster's keys into another, and its backup into this store as a reset. */
export async function requireOwnCluster(store: Store, clusterId: string): Promise<void> {
  const known = (await lastOwnBackup(store))?.clusterId;
  if (!known || known === clusterId) return;
  throw new LifeboatError(
    'mixed-clusters',
    `The endpoints lead to cluster ${clusterId}, but the backups of ${store.root} are of ${known}. Nothing was written.`,
    'Check --endpoints and --cluster. If the cluster was rebuilt, run `lifeboat backup` first.',
  );
}

/** Nothing shows which cluster an import is of, so it is written only if the user has chosen it. */
export function refuseImport({ base, state }: Earlier): void {
  if (!base?.imported) return;
  throw usage(
    `That state is from ${base.id}, which was imported from ${base.imported.source}, and may be of another cluster. Nothing was changed.`,
    `If it is of this one, give ${base.id} --revision ${state.revision}.`,
  );
}

export function warnOfOtherCluster(report: Reporter, base: Listed | undefined, clusterId: string): void {
  if (base?.imported)
    report.warn(`${base.id} was imported from ${base.imported.source}, and may be of another cluster.`);
  else if (base && base.clusterId !== clusterId)
    report.warn(`The snapshot is from cluster ${base.clusterId}, and this is ${clusterId}.`);
}

/** The backups before and after the writes wait for a scheduled one that is under way. */
export const takeBackup = (store: Store, options: BackupOptions, beforeRevertTo?: BackupOptions['beforeRevertTo']) =>
  backup(store, { ...options, salvage: false, lockWait: 10 * MINUTE, beforeRevertTo });

/** Those of the leases that have ended. A key that had one must not come back, for it would stay for ever. */
export async function endedLeases(connection: Connection, leases: bigint[]): Promise<Set<bigint>> {
  const ended = new Set<bigint>();
  for (const lease of new Set(leases)) {
    if (lease && (await grantedTtl(connection, lease)) === null) ended.add(lease);
  }
  return ended;
}
