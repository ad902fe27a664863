// Copies one member's database into the store, and chooses which member.
import { collect } from '../../core/async.ts';
import { hasCode, LifeboatError } from '../../core/errors.ts';
import { formatBytes } from '../../core/units.ts';
import { withSnapshotStream } from '../../etcd/snapshot-stream.ts';
import { type Member, membersToRead, type Survey } from '../../etcd/survey.ts';
import type { Run } from '../../model/run.ts';
import type { Clock } from '../../store/clock.ts';
import { inspectObject, storeObject } from '../../store/new-snapshot.ts';
import type { Store } from '../../store/store.ts';
import { KeySightings } from '../kit/key-sightings.ts';
import type { Past } from './continuity.ts';

/** How many runs back to look for failed backups. */
const RECENT_RUNS = 20;

export async function copyMember(store: Store, survey: Survey, member: Member, clock: Clock) {
  const { connection, status, id, clusterId } = member;
  store.report.info(`Copying member ${id} at ${connection.target.endpoint}.`);
  const sightings = new KeySightings();
  const stored = await withSnapshotStream(connection, ({ startedAt, size, chunks }) =>
    storeObject(store, clock(startedAt), size, chunks, (plain) => sightings.watch(plain)),
  );
  const { facts, bolt, extent } = await inspectObject(store, stored);
  const source = { etcdVersion: status.version, clusterId, memberId: id, quorum: survey.report };
  return { bolt, extent, sightings, facts: { ...facts, ...source } };
}

/** The members that the backups since the last good one failed on, the latest first. */
async function failedLately({ runs }: Store, { previous }: Past): Promise<string[]> {
  const recent = previous ? runs.since(previous.id) : runs.newestFirst();
  const ids: string[] = [];
  for (const { job, state, memberId } of await collect(recent, RECENT_RUNS)) {
    if (job !== 'backup') continue;
    if (state === 'succeeded') break;
    if (memberId) ids.push(memberId);
  }
  return ids;
}

function requireTime(member: Member, limit = Number.POSITIVE_INFINITY): void {
  const size = Number(member.status.dbSize);
  if (size <= limit) return;
  throw new LifeboatError(
    'too-large',
    `The database has ${formatBytes(size)}, and Lambda's bandwidth carries ${formatBytes(limit)} before the function's timeout.`,
    'Shrink it with `lifeboat defrag`, raise the timeout, or run `lifeboat backup --endpoints …` from a host.',
  );
}

/** Copies a member that has proved quorum. If its stream fails, the next one is tried. */
export async function copyHealthyMember(store: Store, run: Run, survey: Survey, past: Past, maxSize?: () => number) {
  const members = membersToRead(survey, await failedLately(store, past));
  for (const member of members) {
    run.memberId = member.id;
    requireTime(member, maxSize?.());
    try {
      return { member, ...(await copyMember(store, survey, member, past.clock)) };
    } catch (error) {
      const membersFault = hasCode(error, 'snapshot-incomplete', 'snapshot-stalled', 'corrupt');
      if (!membersFault || member === members.at(-1)) throw error;
      store.report.warn(`Member ${member.id} could not be copied, so another is tried. ${error.message}`);
    }
  }
  throw new Error('A survey that proves quorum has a member to read.');
}
