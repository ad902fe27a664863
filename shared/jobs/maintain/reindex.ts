import { isDeepStrictEqual } from 'node:util';
import { putEntry } from '../../catalog/snapshot-rows.ts';
import { inParallel } from '../../core/async.ts';
import { usage } from '../../core/errors.ts';
import { markState } from '../../model/marks.ts';
import { type Holding, takeInventory } from '../../store/inventory.ts';
import type { Store } from '../../store/store.ts';

/** Whether a snapshot's row is missing or out of date. Listed means restorable, so a new row needs its object. */
export function needsRow({ report }: Store, { id, manifest, object, marks, row }: Holding): boolean {
  if (row) return !isDeepStrictEqual(row, { manifest, marks });
  if (object?.size === manifest?.object.size) return true;
  report.warn(`${id} is not listed: its object is missing or incomplete. In a replica it may not have arrived yet.`);
  return false;
}

/** Brings a snapshot's row up to what the bucket says. */
export async function adopt(store: Store, holding: Holding): Promise<'indexed' | 'current' | 'skipped'> {
  const { id, manifest, marks, row } = holding;
  if (!manifest || markState(marks).deleting) return 'skipped';
  if (!needsRow(store, holding)) return row ? 'current' : 'skipped';
  const { table } = store;
  await putEntry(table, { manifest, marks });
  if (!markState(await store.archive.marks(id)).deleting) return 'indexed';
  // A prune overtook us, and the row that we wrote must not outlive its snapshot.
  await table.delete('snapshots', id);
  return 'skipped';
}

/** Rebuilds the table from the bucket, marks included. It deletes nothing. */
export async function reindex(store: Store) {
  if (!store.hasTable)
    throw usage('No table is set, so there is none to rebuild.', 'Give --table. A store without one needs no reindex.');
  const { holdings, unreadable } = await takeInventory(store);
  const outcomes = await inParallel(holdings, (holding) => adopt(store, holding));
  const idsWith = (outcome: string) => holdings.filter((_, index) => outcomes[index] === outcome).map(({ id }) => id);
  return {
    indexed: idsWith('indexed').length,
    current: idsWith('current').length,
    skipped: [...idsWith('skipped'), ...unreadable],
  };
}
