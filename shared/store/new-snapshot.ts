// The two steps that come before `Store.commit`: store the object, and read it back.

import { refuseFuture } from '../archive/archive.ts';
import type { NewSnapshot } from '../archive/codec/codec.ts';
import type { Observer } from '../archive/codec/seekable.ts';
import { encryptionRequired } from '../archive/recipients-folder.ts';
import type { Chunks } from '../core/bytes.ts';
import { releasing } from '../core/memory.ts';
import { metered } from '../core/reporter.ts';
import { isoTime } from '../core/units.ts';
import { newId } from '../model/ids.ts';
import type { Manifest } from '../model/manifest.ts';
import { Bolt } from '../snapshot/bolt.ts';
import { describeDatabase, readExtent } from '../snapshot/extent.ts';
import { SnapshotHash } from '../snapshot/trailer.ts';
import { lastOwnBackup } from './latest.ts';
import type { Store } from './store.ts';

interface StoredObject {
  id: string;
  createdAt: string;
  /** Of the plain snapshot, as is `sha256`, which an encrypted one must not show. */
  size: number;
  sha256?: string;
  object: { key: string; size: number; sha256: string };
  encryption: Manifest['encryption'];
  open: NewSnapshot['open'];
}

/** The record of recipients can be lost, so the newest backup also shows that a writer must encrypt. */
export function refusePlainAfter(store: Store, newest: Manifest | undefined): void {
  if (newest?.encryption && store.archive.codec.isPlainByDefault) throw encryptionRequired(store.root);
}

/** Refuses a writer that has no recipients, once the cluster's backups are encrypted. */
export async function requireNoLeak(store: Store): Promise<void> {
  await store.recipients.admitWriter();
  if (store.archive.codec.isPlainByDefault) refusePlainAfter(store, await lastOwnBackup(store));
}

/** Streams a snapshot into the bucket. The object appears only if etcd's checksum holds. */
export async function storeObject(
  store: Store,
  createdAt: number,
  size: number,
  chunks: Chunks,
  observe: Observer = (same) => same,
): Promise<StoredObject> {
  const { archive, report } = store;
  const { codec } = archive;
  await store.recipients.admitWriter();
  const { encode, open } = await codec.newSnapshot();
  const name = { id: newId(createdAt), encryption: codec.encrypts ? { recipients: codec.recipients } : undefined };
  const key = archive.objectKey(name);
  const hash = new SnapshotHash();
  const progress = report.progress('Storing', size);
  try {
    const encoded = encode(chunks, (plain) => hash.check(metered(observe(plain), progress)));
    const object = { key, ...(await archive.objects.upload(key, releasing(encoded))) };
    const sha256 = hash.finish();
    return {
      ...name,
      createdAt: isoTime(createdAt),
      size: hash.size,
      ...(!codec.encrypts && { sha256 }),
      object,
      open,
    };
  } finally {
    progress.done();
  }
}

/** Reads the object back by range, so that the manifest describes what is stored and not what was meant to be. */
export async function inspectObject({ archive, cluster }: Store, { open, ...stored }: StoredObject) {
  const { createdAt, object } = stored;
  const { modified, versionId } = await archive.requireObject(stored);
  if (archive.isFromFastClock(Date.parse(createdAt), { modified })) refuseFuture('The snapshot', createdAt, modified);

  const content = await open(archive.objects.open(object.key, object.size));
  const bolt = await Bolt.open(content);
  const extent = await readExtent(bolt);
  const facts = {
    formatVersion: archive.codec.formatVersion,
    cluster,
    ...stored,
    ...(await describeDatabase(bolt, extent, archive.codec.digestKind)),
    object: { ...object, versionId },
  } as const;
  return { facts, bolt, extent };
}
