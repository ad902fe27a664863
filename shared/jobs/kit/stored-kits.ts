// The kits as other jobs see them. Nothing here needs an identity.
import { KitFolder } from '../../archive/kit-folder.ts';
import { inParallel } from '../../core/async.ts';
import { timeOfId } from '../../model/ids.ts';
import { expiredKits } from '../../model/kit-choice.ts';
import type { Kit } from '../../model/kit-document.ts';
import type { Decision } from '../../model/retention.ts';
import type { Inventory } from '../../store/inventory.ts';
import type { Store } from '../../store/store.ts';

/** Newest first. Each names its recipients in `encryption.recipients`. */
export const listKits = ({ archive, report }: Store): Promise<Kit[]> => new KitFolder(archive).list(report);

/** A point in the journal is replayed onto an earlier snapshot, so none is older than the oldest of those. */
function oldestPoint({ holdings, unreadable }: Inventory, decisions: Decision[]): number | undefined {
  const removed = new Set(decisions.filter(({ keep }) => !keep).map(({ id }) => id));
  const ids = [...holdings.map(({ id }) => id), ...unreadable];
  const [oldest] = ids.filter((id) => !removed.has(id)).sort();
  return oldest === undefined ? undefined : timeOfId(oldest);
}

/** The ids of the kits that nothing needs once `decisions` are carried out. With `apply`, they are deleted. */
export async function pruneKits(
  store: Store,
  inventory: Inventory,
  decisions: Decision[],
  { apply }: { apply: boolean },
) {
  const expired = expiredKits(await listKits(store), oldestPoint(inventory, decisions));
  if (apply) await inParallel(expired, (kit) => new KitFolder(store.archive).delete(kit));
  return expired.map(({ id }) => id);
}
