// Moves revisions from the watch into segments.
// One segment is stored at a time, and so in order. What comes meanwhile waits in the connection's flow-control window.
import { formatBytes } from '../../core/units.ts';
import type { Connection } from '../../etcd/connection.ts';
import { isCompacted, type WatchEnd } from '../../etcd/watch.ts';
import { recordsOf, type WatchedRevision } from '../../etcd/watch-response.ts';
import type { SegmentWriter } from '../../store/segment-writer.ts';
import { type Break, compacted, watchEnded } from './breaks.ts';
import type { Joint } from './joint.ts';

export interface Intake {
  connection: Connection;
  writer: SegmentWriter;
  joint: Joint;
}

function add({ connection, writer, joint }: Intake, next: WatchedRevision | WatchEnd): Break | undefined {
  const wanted = writer.revision + 1n;
  if (typeof next === 'string') return watchEnded(connection, next, wanted);
  const isAdded = writer.addRecords(next.revision, recordsOf(next), next.leases);
  if (!isAdded) return { reason: `revision ${wanted} did not come, or is too large for a segment` };
  joint.endsInDelete = next.hasDelete;
  return undefined;
}

async function storeSegment({ connection, writer }: Intake, time: number): Promise<Break | undefined> {
  if (writer.isEmpty) return undefined;
  // Some releases of etcd leave deletes out of a compacted revision, with no error. So ask before storing.
  const firstUnstored = BigInt(writer.head.revision) + 1n;
  if (await isCompacted(connection, firstUnstored)) return compacted(firstUnstored);
  await writer.flush(time);
  return undefined;
}

/** Stores everything up to a revision that etcd had reached at `time`, in as many segments as that needs. */
export async function storeUpTo(
  intake: Intake,
  { revision, time }: { revision: bigint; time: number },
  maxBytes: number,
): Promise<Break | undefined> {
  const { writer, joint } = intake;
  const bytesBefore = writer.bytes;
  while (writer.revision < revision) {
    if (writer.bytes - bytesBefore > maxBytes) {
      return { reason: `over ${formatBytes(maxBytes)} were waiting, and catching up would slow the member's writes` };
    }
    let broken = add(intake, await joint.watch.next());
    if (!broken && writer.isFull) broken = await storeSegment(intake, time);
    if (broken) return broken;
  }
  return storeSegment(intake, time);
}

/**
 * Takes revisions as they come, and stores each segment that fills. A watch that is left unread stalls after one
 * window, and etcd then serves it from its database, under the lock that writes need.
 */
export async function takeInFor(intake: Intake, duration: number): Promise<Break | undefined> {
  const { writer, joint } = intake;
  const end = performance.now() + duration;
  while (performance.now() < end) {
    const next = await joint.watch.next(Math.max(1, Math.ceil(end - performance.now())));
    if (next === 'silent') return undefined;
    let broken = add(intake, next);
    // Rounded up, so that no revision is later than its segment's time.
    if (!broken && writer.isFull) broken = await storeSegment(intake, Date.now() + 1);
    if (broken) return broken;
  }
  return undefined;
}
