// Where a database stands in etcd's history. Each answer takes a few page reads.

import { corrupt } from '../core/errors.ts';
import { maxOf } from '../core/order.ts';
import type { DigestKind, Digests } from '../model/digests.ts';
import type { Bolt } from './bolt.ts';
import { digestsOf } from './outline.ts';
import type { Item } from './page.ts';
import { revisionKey, revisionOf } from './records.ts';

const UINT64_SIZE = 8;

/** The keys of the `meta` bucket in which etcd records how far it has compacted. */
export const COMPACTION_MARKS = ['finishedCompactRev', 'scheduledCompactRev'];

export interface Extent {
  revision: bigint;
  /** Of the last record. `etcdutl --bump-revision` counts from here. */
  lastRecordRevision: bigint;
  compactRevision: bigint;
}

/** How many entries of raft's log the database has applied. */
export const appliedIndexOf = async (bolt: Bolt) =>
  (await bolt.get('meta', 'consistent_index'))?.readBigUInt64BE() ?? 0n;

export async function readExtent(bolt: Bolt): Promise<Extent> {
  if (!bolt.buckets.has('key')) throw corrupt('This bbolt database is not from etcd 3: it has no "key" bucket.');
  const edge = await bolt.rightEdge(bolt.bucket('key'));
  const last = edge.items.at(-1);
  const meta = await bolt.items('meta');
  const marks = meta.filter(({ key }) => COMPACTION_MARKS.includes(key.toString()));
  const compactRevision = maxOf(0n, ...marks.map(({ value }) => revisionOf(value)));
  const lastRecordRevision = last ? revisionOf(last.key) : 0n;
  return { revision: maxOf(1n, lastRecordRevision, compactRevision), lastRecordRevision, compactRevision };
}

/** The digests of a revision's events, or null when the database cannot vouch for all of them. */
export async function digestsAt(bolt: Bolt, extent: Extent, revision: bigint): Promise<Required<Digests> | null> {
  if (revision > extent.revision) return null;
  // Revision 1 is the empty store, and has no events for compaction to remove.
  if (revision > 1n && revision <= extent.compactRevision) return null;
  const records: Item[] = [];
  for await (const leaf of bolt.leaves(bolt.bucket('key'), { from: revisionKey(revision) })) {
    const own = leaf.filter(({ key }) => revisionOf(key) === revision);
    records.push(...own);
    if (own.length < leaf.length) break;
  }
  return digestsOf(records);
}

/** Whether the first record after a revision is the empty one that a restore with a bump leaves. Compaction keeps that. */
export async function isBumpedAfter(bolt: Bolt, revision: bigint): Promise<boolean> {
  for await (const [first] of bolt.leaves(bolt.bucket('key'), { from: revisionKey(revision + 1n) })) {
    if (first) return first.value.length === 0;
  }
  return false;
}

/** What a manifest records of its database. */
export async function describeDatabase(bolt: Bolt, extent: Extent, kind: DigestKind) {
  const storedAuthRevision = await bolt.get('auth', 'authRevision');
  const authRevision = storedAuthRevision?.length === UINT64_SIZE ? storedAuthRevision.readBigUInt64BE() : 0n;
  const authFlag = await bolt.get('auth', 'authEnabled');
  return {
    revision: String(extent.revision),
    compactRevision: String(extent.compactRevision),
    revisionDigest: (await digestsAt(bolt, extent, extent.revision))?.[kind] ?? null,
    authRevision: String(authRevision),
    authEnabled: authFlag?.[0] === 1,
  };
}
