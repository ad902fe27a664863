import { createHash } from 'node:crypto';
import crc32c from 'crc-32/crc32c.js';
import { corrupt } from '../core/errors.ts';
import type { Bolt, Tree } from './bolt.ts';
import { readExtent } from './extent.ts';
import { checkFreeList } from './free-list.ts';
import { readKeyspace, recordOffsets } from './keyspace.ts';
import { decodeMeta, hasMetaHeader, META_PAGES, META_SIZE, type Node, type StoredItem } from './page.ts';
import {
  decodeAlarm,
  decodeFields,
  decodeKeyValue,
  decodeLease,
  isTombstone,
  LEASE_KEY_SIZE,
  revisionOf,
} from './records.ts';

/** No real file comes near this. Where the id wraps round, bbolt takes each new transaction for an old one. */
const MAX_TXID = 2n ** 63n;
const UINT64_SIZE = 8;

function isJson(value: Buffer): boolean {
  try {
    JSON.parse(value.toString());
    return true;
  } catch {
    return false;
  }
}

const isUint64 = (value: Buffer) => value.length === UINT64_SIZE;
const isVersion = (value: Buffer) => /^\d+\.\d+\.\d+([-+].*)?$/.test(value.toString());

/** The records of etcd's own state that it reads at its start, and panics on. */
const STATE_FORMATS = new Map([
  ['consistent_index', isUint64],
  ['term', isUint64],
  ['confState', isJson],
  ['authRevision', isUint64],
  ['clusterVersion', isVersion],
  ['downgrade', isJson],
]);

function checkStateRecord({ key, value }: StoredItem): void {
  const isValid = STATE_FORMATS.get(key.toString());
  if (isValid && !isValid(value)) throw corrupt(`etcd's record "${key}" is malformed.`);
}

function checkKeyRecord({ key, value }: StoredItem): void {
  const revision = revisionOf(key);
  const kv = decodeKeyValue(value);
  // A revision bump leaves an empty record.
  if (!value.length) return;
  if (!kv.key.length) throw corrupt(`The record at revision ${revision} has no key.`);
  if (isTombstone(key)) return;
  if (kv.modRevision !== revision || kv.createRevision > revision || kv.version < 1n) {
    throw corrupt(`The record at revision ${revision} contradicts its place in the history.`);
  }
}

const RECORD_CHECKS: Record<string, (item: StoredItem) => unknown> = {
  key: checkKeyRecord,
  lease({ key, value }) {
    if (key.length !== LEASE_KEY_SIZE || key.readBigInt64BE() !== decodeLease(value).id)
      throw corrupt('A lease is stored under the id of another.');
  },
  alarm: ({ key }) => decodeAlarm(key),
  meta: checkStateRecord,
  auth: checkStateRecord,
  cluster: checkStateRecord,
  authUsers: ({ value }) => decodeFields(value),
  authRoles: ({ value }) => decodeFields(value),
};

/** One of the two may fail its checksum, as after a power cut: bbolt then uses the other, and so do we. */
async function checkMetaPages({ source, meta }: Bolt): Promise<void> {
  if (meta.txid >= MAX_TXID) throw corrupt('The database has an impossible transaction id.');
  for (let id = 0; id < META_PAGES; id++) {
    const page = await source.read(id * meta.pageSize, META_SIZE);
    if (!hasMetaHeader(page, id)) throw corrupt(`Meta page ${id} of the database has a damaged header.`);
    const pageSize = decodeMeta(page)?.pageSize ?? meta.pageSize;
    if (pageSize !== meta.pageSize) throw corrupt('The meta pages of the database disagree on the page size.');
  }
}

/** A tree's leaves. The walk also checks what a reader can do without, but bbolt needs in order to write. */
function writableLeaves(bolt: Bolt, tree: Tree, seen: Uint8Array): AsyncGenerator<StoredItem[]> {
  const bad = (what: string) => corrupt(`The database has ${what}, and etcd could not write to it.`);
  if (typeof tree !== 'number' && tree.children) throw bad('a branch in the place of a small bucket');
  let leafDepth: number | undefined;
  function inspect({ items, children }: Node, depth: number, listedAs?: Buffer): void {
    const elements = items ?? children;
    if (elements.some(({ key }) => !key.length)) throw bad('an empty key');
    // bbolt finds a node in its parent by its first key.
    if (listedAs && !elements[0]?.key.equals(listedAs)) throw bad('a page that its parent lists under another key');
    if (children?.length === 1) throw bad('a branch with one child');
    if (children) return;
    leafDepth ??= depth;
    if (depth !== leafDepth) throw bad('leaves at different depths');
  }
  return bolt.leaves(tree, { seen, inspect });
}

/**
 * Checks what bbolt and etcd rely on to open a database and write to it: the meta pages, every page of every bucket,
 * the records and the free list. A page that is neither free nor in use passes, since etcd works with it.
 * Returns the number of records.
 */
export async function checkStructure(bolt: Bolt): Promise<number> {
  await checkMetaPages(bolt);
  await readExtent(bolt);
  const seen = bolt.pageSet();
  for await (const _leaf of writableLeaves(bolt, bolt.meta.root, seen)) {
    // This only marks the pages of the root bucket as seen, so that no other bucket can claim one.
  }
  let records = 0;
  for (const name of bolt.buckets.keys()) {
    const check = Object.hasOwn(RECORD_CHECKS, name) ? RECORD_CHECKS[name] : undefined;
    for await (const leaf of writableLeaves(bolt, bolt.bucket(name), seen)) {
      records += leaf.length;
      for (const item of leaf) {
        if (item.isBucket) throw corrupt('The database has nested buckets, which etcd never writes.');
        check?.(item);
      }
    }
  }
  await checkFreeList(bolt, seen);
  return records;
}

/**
 * `hashKV` is what etcd's HashKV gives at the database's revision, once any compaction under way has finished.
 * `keyspaceDigest` covers only the live records, and so does not depend on compaction.
 */
export async function hashes(bolt: Bolt): Promise<{ hashKV: number; keyspaceDigest: string }> {
  const { compactRevision } = await readExtent(bolt);
  const offsetsAt = async (revision?: bigint) =>
    recordOffsets(await readKeyspace(bolt, { wanted: () => true, revision }));
  const live = await offsetsAt();
  // With no key alive etcd skips nothing, and so hashes all that the compaction left.
  const kept = live.size ? live : await offsetsAt(compactRevision);

  let crc = crc32c.bstr('key');
  const digest = createHash('sha256');
  for await (const leaf of bolt.leaves(bolt.bucket('key'))) {
    for (const { key, value, offset } of leaf) {
      if (kept.has(offset) || revisionOf(key) > compactRevision) {
        crc = crc32c.buf(key, crc);
        crc = crc32c.buf(value, crc);
      }
      if (live.has(offset)) digest.update(key).update(value);
    }
  }
  // The library's CRC is signed, and etcd's is not.
  return { hashKV: crc >>> 0, keyspaceDigest: digest.digest('hex') };
}
