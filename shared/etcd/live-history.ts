// What a running cluster still remembers: its keys at any revision since its last compaction, and their changes.
import type { IKeyValue } from 'etcd3';
import { withIdleTimeout } from '../core/async.ts';
import { LifeboatError } from '../core/errors.ts';
import type { Change, KeyValue } from '../model/changes.ts';
import { type KeyRange, matcher, rangeEnd, type State } from '../model/key-range.ts';
import { keyName } from '../snapshot/keyspace.ts';
import { type Connection, grpcText, saysCompacted } from './connection.ts';
import { ALL_KEYS, hexId } from './rpc.ts';
import { isCompacted } from './watch.ts';
import { changesIn, watchStatus } from './watch-response.ts';

/** etcd counts the whole range for every page, so small pages are slow. */
const VALUES_PER_PAGE = 500;
const NAMES_PER_PAGE = 10_000;
/** etcd takes 128 operations in one transaction, unless it is told otherwise. */
const READS_PER_TRANSACTION = 100;

/** Whether a read failed because the cluster no longer has the revision. */
export const wasCompactedAway = (error: unknown) => error instanceof LifeboatError && error.details.compacted === true;

function compactedAway(revision: bigint, cause?: unknown): LifeboatError {
  return new LifeboatError(
    'not-recoverable',
    `etcd has compacted its history, and no longer has revision ${revision}.`,
    'Run this again. It then uses what the cluster and the backups still hold.',
    { cause, details: { compacted: true } },
  );
}

function explainRead(connection: Connection, error: unknown, revision: bigint): LifeboatError {
  if (saysCompacted(error)) return compactedAway(revision, error);
  return connection.explain(error, `read the keys at revision ${revision}`);
}

/** etcd refuses the empty key, so the empty prefix starts at the lowest key that there can be. */
const boundsOf = (range: KeyRange) => ({
  key: range.key.length ? range.key : ALL_KEYS.key,
  range_end: rangeEnd(range),
});

type Bounds = ReturnType<typeof boundsOf>;

function boundsAround(range: KeyRange, hole?: KeyRange): Bounds[] {
  const whole = boundsOf(range);
  if (!hole) return [whole];
  return [
    { ...whole, range_end: hole.key },
    { ...whole, key: rangeEnd(hole) },
  ];
}

const toKeyValue = (kv: IKeyValue): KeyValue => ({
  key: kv.key,
  value: kv.value,
  createRevision: BigInt(kv.create_revision),
  modRevision: BigInt(kv.mod_revision),
  version: BigInt(kv.version),
  lease: BigInt(kv.lease),
});

export async function whereClusterIs(connection: Connection): Promise<{ clusterId: string; revision: bigint }> {
  const { header } = await connection
    .call('KV/Range', { key: Buffer.from('health'), count_only: true })
    .catch(connection.failure('read its revision'));
  return { clusterId: hexId(header.cluster_id), revision: BigInt(header.revision) };
}

/** The first revision that the cluster can still show. No call tells that, so it is found by halving. */
export async function oldestRevision(connection: Connection, current: bigint): Promise<bigint> {
  let low = 1n;
  let high = current;
  while (low < high) {
    const middle = (low + high) / 2n;
    if (await isCompacted(connection, middle + 1n)) low = middle + 1n;
    else high = middle;
  }
  return low;
}

async function* pagesOf(connection: Connection, bounds: Bounds, revision: bigint, keysOnly: boolean) {
  const limit = keysOnly ? NAMES_PER_PAGE : VALUES_PER_PAGE;
  const request = { ...bounds, limit, keys_only: keysOnly, revision: String(revision) };
  while (true) {
    const { kvs, more } = await connection.call('KV/Range', request, connection.settings.idleTimeout);
    yield kvs;
    const last = kvs.at(-1);
    if (!more || !last) return;
    request.key = rangeEnd({ key: last.key, prefix: false });
  }
}

/** The keys in some ranges, without their values. */
export async function* liveNames(connection: Connection, ranges: KeyRange[], revision: bigint) {
  try {
    for (const range of ranges) {
      for await (const page of pagesOf(connection, boundsOf(range), revision, true)) yield* page.map(toKeyValue);
    }
  } catch (error) {
    throw explainRead(connection, error, revision);
  }
}

export async function* liveValues(connection: Connection, keys: Buffer[], revision: bigint) {
  let size = READS_PER_TRANSACTION;
  for (let start = 0; start < keys.length; ) {
    const success = keys
      .slice(start, start + size)
      .map((key) => ({ request_range: { key, revision: String(revision) } }));
    try {
      const { responses } = await connection.call('KV/Txn', { success }, connection.settings.idleTimeout);
      start += size;
      yield* responses.flatMap((response) => response.response_range.kvs).map(toKeyValue);
    } catch (error) {
      if (size === 1 || !grpcText(error).includes('too many operations'))
        throw explainRead(connection, error, revision);
      size = Math.floor(size / 2);
    }
  }
}

/** The cluster's keys at a revision, by default the current one. A read fails if etcd compacts that revision away. */
export async function liveState(connection: Connection, at?: bigint): Promise<State> {
  const revision = at ?? (await whereClusterIs(connection)).revision;
  return {
    revision,
    async *read(range, wanted, unwanted) {
      try {
        for (const bounds of boundsAround(range, unwanted)) {
          for await (const page of pagesOf(connection, bounds, revision, Boolean(wanted))) {
            if (!wanted) {
              yield* page.map(toKeyValue);
              continue;
            }
            const keys = page.map(({ key }) => key).filter((key) => wanted(keyName(key)));
            yield* liveValues(connection, keys, revision);
          }
        }
      } catch (error) {
        throw explainRead(connection, error, revision);
      }
    },
  };
}

/** The changes of every key after one revision and up to another. It ends only once the last of them has come. */
async function* everyChange(connection: Connection, after: bigint, upTo: bigint): AsyncGenerator<Change> {
  const call = connection.duplex('Watch/Watch');
  const silence = () => new Error(`the watch went silent before revision ${upTo}`);
  let reached = after;
  try {
    call.write({ create_request: { ...ALL_KEYS, start_revision: String(after + 1n) } });
    for await (const response of withIdleTimeout<Buffer>(call, connection.settings.idleTimeout, silence)) {
      const { canceled, compacted, cancelReason } = watchStatus(response);
      if (compacted) throw compactedAway(after);
      if (canceled) throw new Error(cancelReason);
      for (const change of changesIn(response)) {
        if (change.modRevision > upTo) return;
        reached = change.modRevision;
        yield change;
      }
      // A response holds whole revisions.
      if (reached === upTo) return;
    }
    throw new Error('the watch ended');
  } catch (error) {
    throw connection.explain(error, 'read its recent changes');
  } finally {
    call.cancel();
  }
}

/**
 * The changes in some ranges after one revision and up to another, oldest first. The cluster must have reached `upTo`.
 *
 * A watch of a range never says that it has caught up: old releases send progress notices too early or not at all, and
 * etcd answers different watches in no fixed order. So this watches every key, and filters here. Each revision since
 * the last compaction changes some key, so `upTo` itself must come. Those that a bump skips count as compacted.
 */
export async function* liveChanges(
  connection: Connection,
  ranges: KeyRange[],
  after: bigint,
  upTo: bigint,
): AsyncGenerator<Change> {
  if (after >= upTo) return;
  async function requireHistory(): Promise<void> {
    if (await isCompacted(connection, after + 1n)) throw compactedAway(after);
  }

  // A watch cannot log in again by itself. This call does, if the token has expired.
  await requireHistory();
  const tests = ranges.map(matcher);
  // Some releases leave deletes out, with no error, if they compact meanwhile. The watch then ends or goes silent.
  try {
    for await (const change of everyChange(connection, after, upTo)) {
      const name = keyName(change.key);
      if (tests.some((matches) => matches(name))) yield change;
    }
  } catch (error) {
    await requireHistory();
    throw error;
  }
  await requireHistory();
}
