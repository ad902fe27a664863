import { readdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { usage } from '../core/errors.ts';
import { ID_PATTERN } from '../model/ids.ts';
import { bucketName, DEFAULT_CLUSTER, rootOf } from '../model/location.ts';
import type { Settings } from './settings.ts';

function holdsSnapshots(path: string): boolean {
  try {
    return readdirSync(join(path, 'snapshots')).some((name) => ID_PATTERN.test(name.replace(/\..*/, '')));
  } catch {
    // Whatever is wrong with the folder is explained when it is used.
    return false;
  }
}

/** A URL would otherwise become a local folder with an odd name, and look like a backup that has left the host. */
function folderPath(text: string): string {
  if (/^[a-z][a-z0-9+.-]*:\/\//i.test(text))
    throw usage(`"${text}" is not the path of a folder.`, 'Give a path on this host, or name a bucket instead.');
  if (text.startsWith('~')) throw usage(`The "~" in "${text}" was not expanded.`, 'Write the whole path.');
  const path = resolve(text);
  // It would look like a store with no backup yet.
  if (holdsSnapshots(path)) {
    const hint = `Name ${dirname(path)} as the folder, with --cluster ${basename(path)}.`;
    throw usage(`${path} is the folder of one cluster, inside a store.`, hint);
  }
  return path;
}

/** The absolute path of the folder that is the store, if the store is one. */
export function storeFolder(settings: Settings): string | undefined {
  const folder = settings.text('folder');
  if (!folder) return undefined;
  if (settings.text('bucket'))
    throw usage('LIFEBOAT_BUCKET and LIFEBOAT_FOLDER each name a store.', 'Unset one, or give --bucket or --folder.');
  if (settings.isFlag('table')) throw usage('A folder has no table.', 'Leave out --table, or give --bucket.');
  return folderPath(folder);
}

/** `hint` names the flags that take a path inside the bucket. */
export function bucketAlone(given: string, hint: string): string {
  const bucket = bucketName(given);
  if (bucket.includes('/')) throw usage(`"${bucket}" is not a bucket name.`, hint);
  return bucket;
}

export function storeBucket(settings: Settings): string {
  const bucket = bucketAlone(settings.text('bucket') ?? '', 'Give the folders as --store-prefix and --cluster.');
  if (!bucket) {
    const hint = 'Give --folder DIR (LIFEBOAT_FOLDER), --bucket NAME (LIFEBOAT_BUCKET), or --stack NAME.';
    throw usage('No store is set.', hint);
  }
  return bucket;
}

/** `[<prefix>/]<cluster>`. */
export const storeRoot = (settings: Settings) =>
  rootOf(settings.text('cluster') ?? DEFAULT_CLUSTER, settings.text('storePrefix'));
