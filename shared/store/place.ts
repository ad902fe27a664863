import { Codec } from '../archive/codec/codec.ts';
import { FolderObjects } from '../archive/folder/folder-objects.ts';
import { type ObjectStore, s3Objects } from '../archive/object-store.ts';
import { Dialect } from '../archive/s3/dialect.ts';
import type { S3Route } from '../archive/s3/s3-route.ts';
import { keysOf } from '../config/encryption-keys.ts';
import { serverSideEncryptionOf } from '../config/server-side-encryption.ts';
import type { Settings } from '../config/settings.ts';
import { storeBucket, storeFolder, storeRoot } from '../config/store-place.ts';

/** Where a store is. It outlives any one run: `Store.with()` binds it to the next. */
export interface Place {
  openObjects(signal: AbortSignal): ObjectStore;
  codec: Codec;
  /** `[<prefix>/]<cluster>`. */
  root: string;
  tableName?: string;
  /** A function fails when its table is gone, so that someone is told. A command falls back on the bucket. */
  needsTable: boolean;
  /** Set once the table has been found missing, so that it is asked, and warned of, only once. */
  tableLost: boolean;
  /** The disagreements between table and bucket that have been reported, so that each is said once. */
  reported: Set<string>;
}

export interface OpenOptions {
  needsTable?: boolean;
  isAws?: boolean;
  route?: S3Route;
}

export function placeOf(settings: Settings, signal: AbortSignal, options: OpenOptions = {}): Place {
  const { needsTable = false, isAws = false, route } = options;
  const folder = storeFolder(settings);
  // A folder must work whatever state AWS's settings are in.
  const dialect = folder ? undefined : new Dialect({ sse: serverSideEncryptionOf(settings), isAws, route });
  const name = folder ?? storeBucket(settings);
  return {
    openObjects: (runSignal) => (folder ? new FolderObjects(name, runSignal) : s3Objects(name, runSignal, dialect)),
    codec: new Codec(keysOf(settings, signal)),
    root: storeRoot(settings),
    // A variable may be left over from work on a bucket, whose table would list another store's snapshots.
    tableName: folder ? undefined : settings.text('table'),
    needsTable,
    tableLost: false,
    reported: new Set(),
  };
}
