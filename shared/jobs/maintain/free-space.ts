// Gives back the space of what was pruned, once the undo period has passed.

import { KitFolder } from '../../archive/kit-folder.ts';
import { RecoveryFolder } from '../../archive/recovery-folder.ts';
import type { Hidden } from '../../archive/versions.ts';
import { inParallel } from '../../core/async.ts';
import { hasCode } from '../../core/errors.ts';
import { DAY } from '../../core/units.ts';
import { FOLDERS } from '../../model/location.ts';
import { markState } from '../../model/marks.ts';
import type { Inventory } from '../../store/inventory.ts';
import type { Store } from '../../store/store.ts';

/** How long a `deleting` mark outlives its snapshot, to stop a late copy from being adopted. */
export const TOMBSTONE_GRACE = 7 * DAY;

interface Destroyed {
  freed: number;
  locked: number;
  /** The snapshots that still take space. */
  remaining: Set<string>;
}

/** A snapshot that someone else deleted has no `deleting` mark, and stays recoverable. */
async function wasDeletedByUs({ archive, journal }: Store, folder: string, key: string): Promise<boolean> {
  const id = archive.idOf(key);
  if (!id) return journal.isOwn(key) || new RecoveryFolder(archive).isOwn(key);
  if (folder === 'marks') return true;
  return markState(await archive.marks(id)).deleting;
}

/** `now` is the store's time, so that a fast clock here does not end the undo period. */
const isDue = ({ hiddenAt }: Hidden, undoPeriod: number, now: number) => now - hiddenAt >= undoPeriod;

/** Returns those that are locked. */
async function destroyAndCount({ archive }: Store, due: Hidden[], result: Destroyed): Promise<Hidden[]> {
  const locked = await archive.objects.destroy(due);
  result.freed += due.length - locked.length;
  result.locked += locked.length;
  return locked;
}

/** Destroys what we deleted more than `undoPeriod` ago. */
async function destroyHidden(store: Store, undoPeriod: number, result: Destroyed): Promise<void> {
  const { archive } = store;
  for (const folder of FOLDERS) {
    const due: Hidden[] = [];
    const spared: Hidden[] = [];
    await inParallel(await archive.objects.listHidden(`${archive.root}/${folder}/`), async (hidden) => {
      const mayGo = isDue(hidden, undoPeriod, await store.now()) && (await wasDeletedByUs(store, folder, hidden.key));
      (mayGo ? due : spared).push(hidden);
    });
    const locked = await destroyAndCount(store, due, result);
    if (folder !== 'snapshots') continue;
    for (const { key } of [...spared, ...locked]) {
      const id = archive.idOf(key);
      if (id) result.remaining.add(id);
    }
  }
}

async function destroyHiddenKits(store: Store, undoPeriod: number, result: Destroyed): Promise<void> {
  const { archive } = store;
  const kits = new KitFolder(archive);
  try {
    const allHidden = await archive.objects.listHidden(`${archive.root}/kits/`);
    const now = await store.now();
    const due = allHidden.filter((hidden) => kits.isOwn(hidden.key) && isDue(hidden, undoPeriod, now));
    await destroyAndCount(store, due, result);
  } catch (error) {
    // A role from before there were kits has no right to them, which pruning the kits has already said.
    if (!hasCode(error, 'aws-denied')) throw error;
  }
}

async function removeMarks({ archive }: Store, id: string): Promise<void> {
  const marks = await archive.marks(id);
  const { deleting, acceptedAt } = markState(marks);
  // Later manifests may still name a reset, and its `accept` is what ended it.
  if (!deleting || acceptedAt !== undefined) return;
  for (const { seq } of marks) await archive.objects.delete(archive.markKey(id, seq));
}

/** Without `undoPeriod`, the bucket's own lifecycle rule frees the space. */
export async function freeSpace(store: Store, { tombstones }: Inventory, undoPeriod: number | undefined) {
  const result: Destroyed = { freed: 0, locked: 0, remaining: new Set() };
  if (undoPeriod !== undefined) {
    await destroyHidden(store, undoPeriod, result);
    await destroyHiddenKits(store, undoPeriod, result);
  }
  await inParallel(tombstones, async ([id, markedAt]) => {
    const isPastGrace = Date.now() - markedAt >= TOMBSTONE_GRACE;
    if (isPastGrace && !result.remaining.has(id)) await removeMarks(store, id);
  });
  return { freed: result.freed, locked: result.locked };
}
