import { corrupt } from '../../core/errors.ts';
import { type Delta, openDelta, revisionsOf } from '../../import/gardener.ts';
import type { Revision } from '../../model/changes.ts';
import { digestsOf } from '../../snapshot/outline.ts';
import { toRecords } from '../../snapshot/records.ts';
import { type Head, SegmentWriter } from '../../store/segment-writer.ts';
import type { Store } from '../../store/store.ts';

/**
 * Reads a whole delta, so that nothing is stored from one that is bad further on.
 * Returns the head that it leads to, and when its last event was received.
 */
async function surveyDelta(delta: Delta, head: Head, signal: AbortSignal): Promise<{ end: Head; time: number }> {
  const start = BigInt(head.revision);
  let last: Revision | undefined;
  let time = 0;
  for await (const received of revisionsOf(delta, signal)) {
    const { revision } = received;
    time = Math.max(time, received.time);
    if (revision <= start) continue;
    const expected = (last?.revision ?? start) + 1n;
    if (revision > expected) throw corrupt(`Revisions ${expected} to ${revision - 1n} are missing before it.`);
    if (revision < expected) throw corrupt(`Its revision ${revision} is out of order.`);
    last = received;
  }
  if (!last) return { end: head, time };
  const seen = digestsOf(toRecords(last.changes));
  return { end: { ...head, revision: String(last.revision), revisionDigest: seen.full, seen }, time };
}

/**
 * Adds the unpacked gardener delta at `path` to the journal after `head`, and returns the new head.
 * Overlap is dropped by revision. `journaled` holds each timeline's last stored revision.
 */
export async function importDelta(
  store: Store,
  path: string,
  journaled: Map<string, bigint>,
  head: Head | undefined,
): Promise<Head> {
  if (!head) throw corrupt('No full snapshot, or unbroken chain from one, comes before it.');
  const delta = await openDelta(path);
  const { end, time } = await surveyDelta(delta, head, store.signal);
  const isStored = BigInt(end.revision) <= (journaled.get(head.timeline) ?? 0n);
  if (isStored || end.revision === head.revision) return end;

  // A delta does not say what TTL a lease had.
  const writer = new SegmentWriter(store.journal, head, async () => null);
  for await (const received of revisionsOf(delta, store.signal)) {
    if (received.revision <= BigInt(head.revision)) continue;
    if (!writer.add(received)) throw corrupt(`Revision ${received.revision} is too large for the journal.`);
    if (writer.isFull) await writer.flush(time);
  }
  await writer.flush(time);
  await writer.checkpoint(time);
  return writer.head;
}
