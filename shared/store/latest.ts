import type { Manifest } from '../model/manifest.ts';
import type { Store } from './store.ts';

/** The last backup that we took with quorum. Writers continue from it. */
export async function lastOwnBackup(store: Store): Promise<Manifest | undefined> {
  const { entry } = await store.newest('history');
  return entry?.manifest;
}
