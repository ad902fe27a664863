import { unlessFull } from '../../archive/folder/folder-errors.ts';
import { type Mark, markState } from '../../model/marks.ts';
import type { Holding } from '../../store/inventory.ts';
import type { Store } from '../../store/store.ts';

/** Returns false if the snapshot stays: any mark since the plan was made, such as a pin, may have changed the decision. */
export async function markAndErase(store: Store, { id, object, marks }: Holding, reason: string): Promise<boolean> {
  const isUnchanged = (now: Mark[]) => now.length === marks.length;
  const mark = () => unlessFull(store.mark(id, 'deleting', (_, now) => isUnchanged(now), reason));
  const marked = await mark();
  const mayGo = marked ? markState(marked).deleting : isUnchanged(await store.marks(id));
  if (!mayGo) return false;
  await store.erase(id, object?.key);
  // A full disk has room for the mark only now. It tells `copy` that the snapshot was pruned, and not lost.
  if (!marked) await mark();
  return true;
}
