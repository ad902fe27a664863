// How a database is moved to a later revision. jobs/restore/bump.ts decides whether, and how far.
import type { FileHandle } from 'node:fs/promises';
import type { Bolt } from './bolt.ts';
import { type Item, META_PAGES } from './page.ts';
import { revisionKey } from './records.ts';
import { bucketItem, PageWriter, TreeBuilder } from './writer.ts';

/** An entry of the `meta` bucket. etcd compacts up to it when it starts. */
const SCHEDULED_COMPACTION = Buffer.from('scheduledCompactRev');

/** A bump is an empty record at the new revision, and a compaction up to it. Returns the `key` bucket's root and `meta`'s items. */
export async function appendBump(bolt: Bolt, pages: PageWriter, revision: bigint) {
  const keys = new TreeBuilder(pages, await bolt.rightEdge(bolt.bucket('key')));
  keys.add({ key: revisionKey(revision), value: Buffer.alloc(0) });
  const others = (await bolt.items('meta')).filter(({ key }) => !key.equals(SCHEDULED_COMPACTION));
  const meta: Item[] = [...others, { key: SCHEDULED_COMPACTION, value: revisionKey(revision) }];
  return { keyRoot: keys.finish(), meta };
}

/** Bumps the snapshot in `file`, which `bolt` reads, and seals it as a snapshot again. */
export async function bumpSnapshot(bolt: Bolt, file: FileHandle, revision: bigint) {
  const { pageSize, pageCount, txid } = bolt.meta;
  const pages = new PageWriter(file, pageSize, pageCount);
  const { keyRoot, meta } = await appendBump(bolt, pages, revision);
  const buckets = new Map<string, Item>(bolt.buckets);
  buckets.set('key', bucketItem('key', keyRoot));
  buckets.set('meta', bucketItem('meta', pages.tree(meta)));
  return pages.seal([...buckets.values()], txid + BigInt(META_PAGES));
}
