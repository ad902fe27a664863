// The state of a cluster's backups, as every agent that shares the store sees it.
import type { Settings } from '../../config/settings.ts';
import { SECOND } from '../../core/units.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import { knownTimeOf, readGauges } from '../maintain/gauges.ts';
import { readVerdict } from './turns.ts';

/** By their names after `lifeboat_`. */
export const STORE_GAUGES = {
  last_backup_timestamp_seconds: 'When the newest good backup was taken; 0 if there is none, or it is dated ahead.',
  last_backup_size_bytes: 'The size of its database.',
  last_backup_stored_bytes: 'The size of its stored object.',
  backup_failed: '1 if the last try at a scheduled backup failed, on whichever agent.',
  drill_failed: '1 if the last drill failed, or the last prune found a snapshot missing.',
  last_maintenance_timestamp_seconds: 'When the prune or the drill last succeeded, whichever was earlier.',
  pending_resets: 'Wipes or restores of the cluster that nobody has accepted.',
  unhealthy_members: 'Members that were down at both of the last two backups.',
  certificate_expiry_timestamp_seconds: 'When the first of the certificates that the newest backup saw expires.',
  kit_missing: "1 if the newest backup holds Kubernetes' data, and no stored recovery kit fits it.",
  journal_lag_seconds: 'How long before the last reading of the store the journal last stored something.',
} as const;

/** A gauge with nothing to measure is undefined. */
export type StoreReading = Record<keyof typeof STORE_GAUGES, number | undefined>;

export async function readStore(store: Store, settings: Settings): Promise<StoreReading> {
  const gauges = await readGauges(store, settings);
  const now = Date.now() / SECOND;
  const newest = await lastOwnBackup(store);
  const backup = await readVerdict(store, 'backup');
  const drill = await readVerdict(store, 'drill');
  const prune = await readVerdict(store, 'prune');
  const expiries = newest?.quorum?.certificates.map(({ notAfter }) => Date.parse(notAfter) / SECOND) ?? [];
  return {
    last_backup_timestamp_seconds: newest ? (await knownTimeOf(store, newest)) / SECOND : 0,
    last_backup_size_bytes: newest?.size,
    last_backup_stored_bytes: newest?.object.size,
    backup_failed: backup.failed ? 1 : 0,
    drill_failed: drill.failed || prune.damage ? 1 : 0,
    last_maintenance_timestamp_seconds: gauges.MaintenanceAge === undefined ? undefined : now - gauges.MaintenanceAge,
    pending_resets: gauges.ResetPending,
    unhealthy_members: gauges.UnhealthyMembers,
    certificate_expiry_timestamp_seconds: expiries.length ? Math.min(...expiries) : undefined,
    kit_missing: gauges.KitMissing,
    journal_lag_seconds: gauges.JournalLag,
  };
}
