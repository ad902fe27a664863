import { type KeyRange, rangeEnd } from '../model/key-range.ts';
import { type Connection, grpcText } from './connection.ts';

// Well under etcd's defaults of 128 operations and 1.5 MiB.
const BATCH = { writes: 64, bytes: 512 * 1024 };

/** A put, or without `value` a delete, that happens only if the key is still at `seen` (0: still absent). */
export interface GuardedWrite {
  key: Buffer;
  seen: bigint;
  value?: Buffer;
  lease?: bigint;
}

export type Outcome = 'written' | 'conflict' | 'too-large' | 'lease-ended';

/** A further guard: no key in the range has been put since this revision. */
export interface Fence {
  range: KeyRange;
  revision: bigint;
}

const fenceGuard = ({ range, revision }: Fence) =>
  ({
    key: range.key,
    range_end: rangeEnd(range),
    target: 'Mod',
    result: 'Less',
    mod_revision: String(revision + 1n),
  }) as const;

/** One transaction: all of the writes, or none. */
export async function writeTogether(connection: Connection, writes: GuardedWrite[], fence?: Fence): Promise<Outcome> {
  const guards = writes.map(
    ({ key, seen }) => ({ key, target: 'Mod', result: 'Equal', mod_revision: String(seen) }) as const,
  );
  const request = {
    compare: fence ? [...guards, fenceGuard(fence)] : guards,
    success: writes.map(({ key, value, lease = 0n }) =>
      value ? { request_put: { key, value, lease: String(lease) } } : { request_delete_range: { key } },
    ),
  };
  try {
    const { succeeded } = await connection.call('KV/Txn', request, connection.settings.idleTimeout);
    return succeeded ? 'written' : 'conflict';
  } catch (error) {
    if (/too large|too many operations|larger than max/.test(grpcText(error))) return 'too-large';
    if (/lease not found/.test(grpcText(error))) return 'lease-ended';
    throw connection.explain(error, 'write');
  }
}

/**
 * Writes in one transaction if it can. Otherwise it halves the batch until the key at fault stands alone.
 * The same halving brings a batch under etcd's limits on the size of a transaction.
 */
async function writeGuarded(connection: Connection, writes: GuardedWrite[], fence?: Fence): Promise<Outcome[]> {
  const outcome = await writeTogether(connection, writes, fence);
  if (outcome === 'written' || writes.length === 1) return writes.map(() => outcome);
  const half = Math.floor(writes.length / 2);
  const firstHalf = await writeGuarded(connection, writes.slice(0, half), fence);
  const secondHalf = await writeGuarded(connection, writes.slice(half), fence);
  return [...firstHalf, ...secondHalf];
}

/** Cuts writes into transactions that etcd will take. */
function* inBatches(writes: GuardedWrite[]): Generator<GuardedWrite[]> {
  let batch: GuardedWrite[] = [];
  let bytes = 0;
  for (const write of writes) {
    // The key is sent twice: in the guard, and in the write.
    const size = 2 * write.key.length + (write.value?.length ?? 0);
    if (batch.length && (batch.length === BATCH.writes || bytes + size > BATCH.bytes)) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(write);
    bytes += size;
  }
  if (batch.length) yield batch;
}

/** Any number of writes. The outcomes are in their order. */
export async function writeInBatches(
  connection: Connection,
  writes: GuardedWrite[],
  fence?: Fence,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const batch of inBatches(writes)) {
    // A fence may cover the keys that we write. Then the batches after a written one can only fail.
    const isFencedOut = fence && outcomes.includes('written');
    outcomes.push(
      ...(isFencedOut ? batch.map(() => 'conflict' as const) : await writeGuarded(connection, batch, fence)),
    );
  }
  return outcomes;
}
