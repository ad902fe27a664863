// What "latest" means, and the resets that make it refuse.
import { collect, inParallel } from '../core/async.ts';
import { LifeboatError } from '../core/errors.ts';
import type { Listed, Manifest, Reset } from '../model/manifest.ts';
import { markState, toListed } from '../model/marks.ts';
import { resetPending } from '../model/reset.ts';
import type { PassedOver, Store } from './store.ts';

export interface Resolved {
  manifest: Listed;
  /** Newer snapshots that `latest` would have been, had they been sound. */
  passedOver: PassedOver[];
}

/** The last backup that we took with quorum. Writers continue from it. */
export async function lastOwnBackup(store: Store): Promise<Manifest | undefined> {
  const { entry } = await store.newest('history');
  return entry?.manifest;
}

/** The resets behind a snapshot that nobody has accepted. One whose marks have not replicated counts as open. */
export async function pendingResets(store: Store, manifest: Manifest | undefined): Promise<Reset[]> {
  const resets = manifest?.resets ?? [];
  const states = await inParallel(resets, async ({ before }) => markState(await store.marks(before)));
  return resets.filter((_, index) => states[index]?.acceptedAt === undefined);
}

/** The snapshots from before each open reset. A hold counts even if the backup that set it never committed. */
export async function awaitingAccept(store: Store): Promise<string[]> {
  const resets = await pendingResets(store, await lastOwnBackup(store));
  const ids = new Set(resets.map(({ before }) => before));
  for await (const { manifest, marks } of store.entries()) {
    if (markState(marks).awaitsAccept) ids.add(manifest.id);
  }
  return [...ids];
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
  const later = await collect(archive.objects.list(`${archive.root}/snapshots/`, archive.manifestKey(chosen.id)));
  const keys = later.filter((object) => !archive.wasRefused(object)).map(({ key }) => key);
  const ids = new Set(keys.flatMap((key) => archive.idOf(key) ?? []));
  const reason =
    'It has no manifest: its backup has not finished, or the manifest is lost. `lifeboat import` reads it.';
  return [...ids].filter((id) => !keys.includes(archive.manifestKey(id))).map((id) => ({ id, reason }));
}

async function latest(store: Store): Promise<Resolved> {
  // An import's date is often only when its file was copied, so it never takes the place of a backup of our own.
  const own = await store.newest('history');
  const { entry, passedOver } = own.entry ? own : await store.newest('restore');
  if (!entry) throw nothingUsable(store, passedOver);

  if (!store.hasTable && !passedOver.length) passedOver.push(...(await withoutManifest(store, entry.manifest)));

  const [reset] = await pendingResets(store, entry.manifest);
  if (reset) throw resetPending(reset, entry.manifest);
  return { manifest: toListed(entry), passedOver: passedOver.length ? passedOver : own.passedOver };
}

/** Resolves an id, or `latest`. */
export async function resolve(store: Store, id: string): Promise<Resolved> {
  if (id === 'latest') return latest(store);
  return { manifest: toListed(await store.entry(id)), passedOver: [] };
}
