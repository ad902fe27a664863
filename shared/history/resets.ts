// Whether a reset or a large delete is open: found by a backup, and neither accepted nor undone.
import * as z from 'zod';
import { inParallel } from '../core/async.ts';
import { type Manifest, type Reset, resetSchema } from '../model/manifest.ts';
import { type Entry, markState } from '../model/marks.ts';
import { lastOwnBackup } from '../store/latest.ts';
import type { Store } from '../store/store.ts';

/** `recorded` is absent if the backup that held the snapshot `before` never committed. */
export const openResetSchema = z.object({ before: resetSchema.shape.before, recorded: resetSchema.optional() });

export type OpenReset = z.infer<typeof openResetSchema>;

/** The open resets that a snapshot was taken after. One whose marks have not replicated counts as open. */
export async function resetsBehind(store: Store, manifest: Manifest | undefined): Promise<Reset[]> {
  const resets = manifest?.resets ?? [];
  const states = await inParallel(resets, async ({ before }) => markState(await store.marks(before)));
  return resets.filter((_, index) => states[index]?.acceptedAt === undefined);
}

/** All that are open, those that a manifest records first. */
export async function openResets(store: Store): Promise<OpenReset[]> {
  const behind = await resetsBehind(store, await lastOwnBackup(store));
  const open = new Map<string, OpenReset>(
    behind.map((recorded) => [recorded.before, { before: recorded.before, recorded }]),
  );
  for await (const { manifest, marks } of store.entries()) {
    if (markState(marks).awaitsAccept && !open.has(manifest.id)) open.set(manifest.id, { before: manifest.id });
  }
  return [...open.values()];
}

/** How a hold's reason starts. This is part of the stored format, and tells what a backup that never committed had found. */
const HOLD_FOR = { reset: 'reset: ', delete: 'large delete: ' };

/** Opens a reset, by holding the last snapshot from before it. */
export async function hold(store: Store, before: string, kind: keyof typeof HOLD_FOR, reason: string): Promise<void> {
  await store.mark(before, 'hold', ({ awaitsAccept }) => !awaitsAccept, HOLD_FOR[kind] + reason);
}

/** The open hold on a snapshot. It has a `brokenBy` if the history was broken, and not only many keys were deleted. */
export function holdOn({ marks }: Entry): { brokenBy?: string } | undefined {
  if (!markState(marks).awaitsAccept) return undefined;
  const reason = marks.findLast(({ kind }) => kind === 'hold')?.reason;
  return { brokenBy: reason?.startsWith(HOLD_FOR.reset) ? reason.slice(HOLD_FOR.reset.length) : undefined };
}
