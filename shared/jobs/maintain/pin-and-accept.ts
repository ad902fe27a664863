// The marks that people make.

import { LifeboatError } from '../../core/errors.ts';
import { openResets } from '../../history/resets.ts';
import { resolve } from '../../history/resolve.ts';
import type { Listed } from '../../model/manifest.ts';
import { markState, toListed } from '../../model/marks.ts';
import type { Store } from '../../store/store.ts';

export async function setPinned(store: Store, id: string, pin: boolean, reason?: string): Promise<Listed> {
  const { flags: _, ...manifest } = (await resolve(store, id)).manifest;
  const marks = await store.mark(
    manifest.id,
    pin ? 'pin' : 'unpin',
    ({ pinned, deleting }) => pinned !== pin && !deleting,
    reason,
  );
  if (markState(marks).deleting) {
    throw new LifeboatError(
      'not-found',
      `${manifest.id} is being pruned.`,
      'docs/guides/operations.md says how to get it back within the undo period.',
    );
  }
  return toListed({ manifest, marks });
}

/** Acknowledges every open reset. Returns the snapshots from before them, which stay held for 30 more days. */
export async function accept(store: Store, reason?: string): Promise<string[]> {
  const ids = (await openResets(store)).map(({ before }) => before);
  for (const id of ids) await store.mark(id, 'accept', ({ acceptedAt }) => acceptedAt === undefined, reason);
  return ids;
}
