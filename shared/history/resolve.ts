// What "latest" means.
import { LifeboatError } from '../core/errors.ts';
import type { Listed, Manifest } from '../model/manifest.ts';
import { toListed } from '../model/marks.ts';
import { resetPending } from '../model/reset.ts';
import type { PassedOver, Store } from '../store/store.ts';
import { resetsBehind } from './resets.ts';

export interface Resolved {
  manifest: Listed;
  /** Newer snapshots that `latest` would have been, had they been sound. */
  passedOver: PassedOver[];
}

function nothingUsable(store: Store, [newest]: PassedOver[]): LifeboatError {
  if (newest) {
    return new LifeboatError(
      'corrupt',
      `No snapshot of ${store.root} is usable. ${newest.id}: ${newest.reason}`,
      '`lifeboat list` shows them all; in a replica, wait for the objects to arrive.',
    );
  }
  return new LifeboatError(
    'no-backup',
    `There is no good backup of ${store.root} yet.`,
    'Check --cluster and --store-prefix. `lifeboat status` shows why backups fail.',
  );
}

/** Without the table, a lost manifest leaves only one trace: a newer object that nothing describes. */
async function withoutManifest({ archive }: Store, chosen: Manifest): Promise<PassedOver[]> {
  const reason =
    'It has no manifest: its backup has not finished, or the manifest is lost. `lifeboat import` reads it.';
  return (await archive.idsWithoutManifest(chosen.id)).map((id) => ({ id, reason }));
}

/** `latest`, whether or not a reset is open. */
export async function newestUsable(store: Store): Promise<Resolved> {
  // An import's date is often only when its file was copied, so it never takes the place of a backup of our own.
  const own = await store.newest('history');
  const { entry, passedOver } = own.entry ? own : await store.newest('restore');
  if (!entry) throw nothingUsable(store, passedOver);

  if (!store.hasTable && !passedOver.length) passedOver.push(...(await withoutManifest(store, entry.manifest)));

  return { manifest: toListed(entry), passedOver: passedOver.length ? passedOver : own.passedOver };
}

/** Resolves an id, or `latest`. */
export async function resolve(store: Store, id: string): Promise<Resolved> {
  if (id !== 'latest') return { manifest: toListed(await store.entry(id)), passedOver: [] };
  const latest = await newestUsable(store);
  const [reset] = await resetsBehind(store, latest.manifest);
  if (reset) throw resetPending(reset, latest.manifest);
  return latest;
}
