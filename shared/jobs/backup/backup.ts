import { maxAgeOf } from '../../config/schedules.ts';
import type { Settings } from '../../config/settings.ts';
import { LifeboatError, messageOf } from '../../core/errors.ts';
import { SECOND } from '../../core/units.ts';
import type { EtcdSettings } from '../../etcd/etcd-access.ts';
import { countKeys, countUnleasedKeys } from '../../etcd/key-counts.ts';
import { type Member, withSurvey } from '../../etcd/survey.ts';
import { clockTimeOf, isAhead } from '../../model/clocks.ts';
import type { Manifest, QuorumReport } from '../../model/manifest.ts';
import type { ResetRule } from '../../model/reset.ts';
import { type Run, TICK_LIFETIME } from '../../model/run.ts';
import { recordSpace } from '../../model/space.ts';
import { digestsAt, isBumpedAfter } from '../../snapshot/extent.ts';
import { clockTimeIfEarlier } from '../../store/clock.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import { refusePlainAfter } from '../../store/new-snapshot.ts';
import type { Store } from '../../store/store.ts';
import { type RunOptions, withRun } from '../../store/with-run.ts';
import { assumeKitNeeds, readKitNeeds } from '../kit/kit-needs.ts';
import { placeInHistory, readPast, releaseHolds } from './continuity.ts';
import { copyHealthyMember } from './copy-member.ts';
import { type AfterGap, tieToJournal } from './journal-tie.ts';
import { measureSpace } from './measure-space.ts';
import { salvage } from './salvage.ts';

export interface BackupOptions extends RunOptions {
  etcd: EtcdSettings;
  resetRule: ResetRule;
  salvage?: boolean;
  maxAge?: number;
  /** The largest database that there is time for. */
  maxSize?(): number;
  /** Marks a safety backup. What is left out is this snapshot's own: it holds the cluster's history, but no file's. */
  beforeRevertTo?: { snapshotId?: string; revision?: string; request: string };
  afterGap?: AfterGap;
  /** Told of the members' state, also when the backup is then refused. */
  onSurvey?(report: QuorumReport): void;
}

/** A caller that knows `maxAge` gives it, since working it out from cron means trying thousands of runs. */
export const backupOptions = (settings: Settings, maxAge = maxAgeOf(settings)): BackupOptions => ({
  etcd: settings.etcd(),
  resetRule: settings.resetRule(),
  salvage: settings.isOn('salvage'),
  maxAge,
});

/** The snapshot that a scheduled time has produced. It is lost if neither it nor a later backup is still good. */
export async function takenFor(store: Store, scheduledAt: string) {
  const id = (await store.runs.readNote(`scheduled#${scheduledAt}`))?.snapshotId;
  if (typeof id !== 'string') return undefined;
  const newest = await lastOwnBackup(store);
  if (!newest || newest.id < id) return { id, isLost: true };
  // A fast clock did the times that were still to come, and left a backup of unknown age.
  const takenAt = clockTimeOf(newest);
  const wasEarly = Boolean(newest.clockTime) && isAhead(Date.parse(scheduledAt), takenAt);
  return { id, isLost: wasEarly || isAhead(takenAt, await store.now()) };
}

/** One backup. It returns only when the snapshot is stored, checked and listed. */
export function backup(outer: Store, options: BackupOptions): Promise<Manifest> {
  return withRun(outer, 'backup', options, async (store, run) => {
    const { scheduledAt } = options;
    const taken = scheduledAt ? await takenFor(store, scheduledAt) : undefined;
    const done = taken && !taken.isLost ? await store.archive.manifest(taken.id) : undefined;
    if (done) store.report.info(`The backup for ${scheduledAt} has already been taken.`);

    const manifest = done ?? (await takeBackup(store, run, options));
    run.snapshotId = manifest.id;
    if (scheduledAt) await store.runs.writeNote(`scheduled#${scheduledAt}`, { snapshotId: manifest.id }, TICK_LIFETIME);
    return manifest;
  });
}

async function takeBackup(store: Store, run: Run, options: BackupOptions): Promise<Manifest> {
  const past = await readPast(store);
  // `storeObject` checks the record of recipients.
  refusePlainAfter(store, past.previous);
  return withSurvey(options.etcd, store.signal, async (survey) => {
    options.onSurvey?.(survey.report);
    const { refusal } = survey;
    if (refusal?.code === 'no-quorum' && options.salvage) throw await salvage(store, run, survey, refusal, past);
    if (refusal) throw refusal;
    for (const warning of survey.warnings) store.report.warn(warning);

    const clockTime = await clockTimeIfEarlier(store, past.clock);
    const copied = await copyHealthyMember(store, run, survey, past, options.maxSize);
    const { member, facts, bolt, extent, sightings } = copied;
    requireFresh(member, extent.revision);
    const liveKeys = await countKeys(member.connection, facts.revision);
    const unleasedKeys = await countUnleasedKeys(member.connection, liveKeys);
    if (liveKeys === 0)
      store.report.warn('The keyspace is empty. If the cluster was wiped, restore it from an earlier snapshot.');

    const { codec } = store.archive;
    const { liveKeysDigests, ...tie } = await tieToJournal(
      member.connection,
      facts,
      codec.digestKind,
      past.positions.at(-1),
      options.afterGap,
    );
    // A good snapshot is not given up for want of this.
    const kitNeeds = await readKitNeeds(member.connection, extent.revision, liveKeys, sightings).catch((error) => {
      store.signal.throwIfAborted();
      store.report.warn(`What this backup needs of a recovery kit is partly assumed. ${messageOf(error)}`);
      return assumeKitNeeds(past.previous?.kitNeeds, sightings);
    });
    const usage = await measureSpace(survey, past.previous, store.report);
    const counted = { ...facts, ...tie, clockTime, liveKeys, unleasedKeys, kitNeeds };
    const present = {
      ...counted,
      liveKeysDigests,
      digestsAt: (revision: bigint) => digestsAt(bolt, extent, revision),
      isBumpedAfter: (revision: bigint) => isBumpedAfter(bolt, revision),
    };
    const { released, ...place } = await placeInHistory(store, past, present, options.resetRule);
    const maxAgeSeconds = options.maxAge ? Math.ceil(options.maxAge / SECOND) : past.previous?.maxAgeSeconds;
    const aim = options.beforeRevertTo;
    const beforeRevertTo = aim && {
      snapshotId: aim.snapshotId ?? facts.id,
      revision: aim.revision ?? facts.revision,
      request: codec.encrypts ? await codec.sealText(aim.request) : aim.request,
    };
    const space = recordSpace(usage, place.timeline, past.previous);
    const manifest = await store.commit({ ...counted, ...place, space, grade: 'good', maxAgeSeconds, beforeRevertTo });
    await releaseHolds(store, released);
    return manifest;
  });
}

function requireFresh({ readRevision = 0n }: Member, revision: bigint): void {
  if (revision >= readRevision) return;
  throw new LifeboatError(
    'snapshot-stale',
    `The snapshot is at revision ${revision}, but etcd had already acknowledged ${readRevision}.`,
    'Try again. A proxy that spreads calls over members causes this: give the members themselves as endpoints.',
  );
}
