// Whether S3 has copied the newest backup to a replica. The source's objects say so, to anyone who may read them.
import { LifeboatError, toLifeboatError } from '../../core/errors.ts';
import { formatDuration, HOUR } from '../../core/units.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import { type Check, failed, skipped } from './checks.ts';

const name = 'replica';

/** S3 copies most objects within minutes, but promises no time. */
const LONG_WAIT = HOUR;

async function judgeNewest(store: Store): Promise<Check> {
  const newest = await lastOwnBackup(store);
  if (!newest) return skipped(name, 'There is no backup yet.');
  const { id } = newest;
  const states = await store.archive.replicationOf(newest);

  if (states.includes('FAILED')) {
    throw new LifeboatError(
      'check-failed',
      `Snapshot ${id} did not reach the replica: its replication status is FAILED.`,
      "Check the replication role, and the policies of the replica's bucket and key. S3 does not try again, so then take a new backup.",
    );
  }
  if (states.includes('PENDING')) {
    const detail = `Snapshot ${id} is on its way to the replica.`;
    if (Date.now() - Date.parse(newest.createdAt) < LONG_WAIT) return { name, state: 'ok', detail };
    const warning = `Snapshot ${id} is over ${formatDuration(LONG_WAIT)} old, and has still not reached the replica.`;
    return { name, state: 'ok', detail, warning };
  }
  if (states.includes('REPLICA')) return skipped(name, 'This bucket is itself a replica.');
  // The API names both spellings.
  if (states.every((state) => state === 'COMPLETED' || state === 'COMPLETE'))
    return { name, state: 'ok', detail: `Snapshot ${id} has reached the replica.` };
  return skipped(name, `Snapshot ${id} is not replicated.`);
}

export async function checkReplica(store: Store): Promise<Check> {
  try {
    return await judgeNewest(store);
  } catch (error) {
    return failed(name, toLifeboatError(error));
  }
}
