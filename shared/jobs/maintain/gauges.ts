import type { Settings } from '../../config/settings.ts';
import { collect } from '../../core/async.ts';
import type { MetricName } from '../../core/metrics.ts';
import { DAY, SECOND } from '../../core/units.ts';
import { lagOf } from '../../history/journal-health.ts';
import { openResets } from '../../history/resets.ts';
import { clockTimeOf, isAhead } from '../../model/clocks.ts';
import type { Manifest } from '../../model/manifest.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import { kitState } from '../kit/kit-state.ts';
import { listKits } from '../kit/stored-kits.ts';

/** One endpoint, such as a load balancer, says nothing of the members that it did not lead to. */
function unhealthyIn({ quorum }: Manifest): number {
  if (!quorum || quorum.members.filter(({ endpoint }) => endpoint).length < 2) return 0;
  return Math.max(0, quorum.voters - quorum.healthy);
}

export type Gauges = Partial<Record<MetricName, number>>;

type Task = 'prune' | 'drill';

export const noteTaskDone = (store: Store, task: Task) => store.runs.writeNote(`done#${task}`, { at: Date.now() });

/** A task that has never run counts from the first time that anyone asks. */
export async function lastDone(store: Store, task: Task): Promise<number> {
  const note = await store.runs.readNote(`done#${task}`);
  // What a fast clock noted may have been at any time, so the task is due.
  if (note) return isAhead(Number(note.at), Date.now()) ? 0 : Number(note.at);
  await noteTaskDone(store, task);
  return Date.now();
}

/** When a backup was taken. One from a fast clock may be of any age, and gets 0. */
export async function knownTimeOf(store: Store, backup: Manifest): Promise<number> {
  return isAhead(clockTimeOf(backup), await store.now()) ? 0 : clockTimeOf(backup);
}

/** The state of a cluster's backups, read from the store. A gauge with nothing to measure is left out, and alarms as missing. */
export async function readGauges(store: Store, settings: Settings): Promise<Gauges> {
  const newest = await lastOwnBackup(store);
  if (!newest) return {};
  const before = (await store.newest('history', { before: newest.id })).entry?.manifest;
  const expiries = newest.quorum?.certificates.map(({ notAfter }) => Date.parse(notAfter)) ?? [];
  const lastStored = await collect(store.journal.newestFirst(), 1);
  const maintainedAt = Math.min(await lastDone(store, 'prune'), await lastDone(store, 'drill'));
  const kit = await kitState(newest, () => listKits(store), { keysElsewhere: settings.isOn('keysElsewhere') });
  return {
    KitMissing: kit?.problem ? 1 : 0,
    JournalLag: lagOf(lastStored),
    BackupAge: Math.max(0, Date.now() - (await knownTimeOf(store, newest))) / SECOND,
    MaintenanceAge: (Date.now() - maintainedAt) / SECOND,
    ResetPending: (await openResets(store)).length,
    // A member that is down for two backups in a row is not just restarting.
    UnhealthyMembers: Math.min(unhealthyIn(newest), before ? unhealthyIn(before) : 0),
    CertificateDaysLeft: expiries.length ? Math.floor((Math.min(...expiries) - Date.now()) / DAY) : undefined,
  };
}
