// An unbroken piece of history, read in the same way whether the cluster, a snapshot or the journal holds it.
import { maxOf } from '../../core/order.ts';
import type { Connection } from '../../etcd/connection.ts';
import { liveChanges, liveState, oldestRevision, whereClusterIs } from '../../etcd/live-history.ts';
import type { History } from '../../history/history.ts';
import type { Stretch } from '../../history/stretches.ts';
import type { Change } from '../../model/changes.ts';
import { type KeyRange, matcher, type State } from '../../model/key-range.ts';
import { stateOfView, type View, type Viewer, withView } from '../../points/view.ts';
import { readExtent } from '../../snapshot/extent.ts';
import { keyName } from '../../snapshot/keyspace.ts';
import type { Item } from '../../snapshot/page.ts';
import { revisionKey, revisionOf, toChange } from '../../snapshot/records.ts';

export interface Past {
  first: bigint;
  last: bigint;
  stateAt(revision: bigint): Promise<State>;
  /** The changes after one revision and up to another. They come in order. */
  changes(ranges: KeyRange[], after: bigint, upTo: bigint): AsyncIterable<Change>;
}

export async function livePast(connection: Connection): Promise<Past> {
  const { revision } = await whereClusterIs(connection);
  return {
    first: await oldestRevision(connection, revision),
    last: revision,
    stateAt: (at) => liveState(connection, at),
    changes: (ranges, after, upTo) => liveChanges(connection, ranges, after, upTo),
  };
}

function* changesAmong(records: Iterable<Item>, ranges: KeyRange[], after: bigint, upTo: bigint): Generator<Change> {
  const tests = ranges.map(matcher);
  for (const record of records) {
    const revision = revisionOf(record.key);
    if (revision <= after || revision > upTo) continue;
    const change = toChange(record);
    const name = keyName(change.key);
    if (tests.some((matches) => matches(name))) yield change;
  }
}

export async function pastOfView({ bolt, revision }: View): Promise<Past> {
  const { compactRevision } = await readExtent(bolt);
  return {
    first: maxOf(1n, compactRevision),
    last: revision,
    stateAt: async (at) => stateOfView({ bolt, revision: at }),
    async *changes(ranges, after, upTo) {
      for await (const leaf of bolt.leaves(bolt.bucket('key'), { from: revisionKey(after + 1n) })) {
        yield* changesAmong(leaf, ranges, after, upTo);
      }
    },
  };
}

/** The keys of some ranges as they stood at the start of a past, and then each change of them up to a revision. */
export async function* versionsIn(past: Past, ranges: KeyRange[], upTo: bigint): AsyncGenerator<Change> {
  const start = await past.stateAt(past.first);
  for (const range of ranges) for await (const stored of start.read(range)) yield { ...stored, deleted: false };
  yield* past.changes(ranges, past.first, upTo);
}

/** Downloads a stretch. A stretch of the journal comes with its snapshot, and so with that one's history too. */
export function withStretch<T>(viewer: Viewer, stretch: Stretch, use: (past: Past) => Promise<T>): Promise<T> {
  const revision = stretch.kind === 'journal' ? stretch.last : undefined;
  return withView(viewer, { id: stretch.base.id, revision }, async (view) => use(await pastOfView(view)));
}

/** The changes in a stretch of the journal, without its snapshot. */
export async function* journalChanges(
  history: History,
  { base, first }: Stretch,
  ranges: KeyRange[],
  upTo: bigint,
): AsyncGenerator<Change> {
  for await (const { records } of history.revisionsAfter(base, upTo)) yield* changesAmong(records, ranges, first, upTo);
}
