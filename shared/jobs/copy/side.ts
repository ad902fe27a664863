// What one of the two stores holds, read once before anything is copied.
import { collect } from '../../core/async.ts';
import type { JournalEntry } from '../../model/journal-entries.ts';
import type { Manifest } from '../../model/manifest.ts';
import { markState } from '../../model/marks.ts';
import { type Holding, takeInventory } from '../../store/inventory.ts';
import type { Store } from '../../store/store.ts';

export interface Side {
  store: Store;
  holdings: Map<string, Holding>;
  /** Of the snapshots that are not being deleted, oldest first. */
  manifests: Manifest[];
  unreadable: string[];
  /** Ids of which only marks are left. */
  tombstones: Set<string>;
  journal: JournalEntry[];
  recipientSets: string[];
}

export const manifestOf = (holding: Holding | undefined) => holding?.manifest ?? holding?.row?.manifest;

export const byId = (a: { id: string }, b: { id: string }) => (a.id < b.id ? -1 : 1);

/** The journal is listed first, so that the snapshots from which it starts are seen too. */
export async function readSide(store: Store): Promise<Side> {
  const journal = await collect(store.journal.oldestFirst());
  const { holdings, unreadable, tombstones } = await takeInventory(store);
  const staying = holdings.filter(({ marks }) => !markState(marks).deleting);
  return {
    store,
    holdings: new Map(holdings.map((holding) => [holding.id, holding])),
    manifests: staying.flatMap((holding) => manifestOf(holding) ?? []).sort(byId),
    unreadable,
    tombstones: new Set(tombstones.keys()),
    journal,
    recipientSets: await store.recipients.names(),
  };
}
