// The proof that a member's history passes through the journal's last revision.
import type { Connection } from '../../etcd/connection.ts';
import { liveKeysDigestsAt, matchingSurvivors } from '../../etcd/same-history.ts';
import { isCompacted, Watch, type WatchEnd } from '../../etcd/watch.ts';
import { recordsOf, type WatchedRevision } from '../../etcd/watch-response.ts';
import { CARRIED_OVER, type Digests } from '../../model/digests.ts';
import { historyBreak, type Position } from '../../model/reset.ts';
import { digestsOf } from '../../snapshot/outline.ts';
import { type Break, compacted, watchEnded } from './breaks.ts';

/** A new cluster is at revision 1, which has no events. */
const EMPTY_REVISION = 1n;

/** What the member showed of our last revision. */
interface Proof {
  events?: Digests;
  liveKeys?: Digests;
}

export interface Joint extends Proof {
  /** Gives the revisions after ours. The caller closes it. */
  watch: Watch;
  /** Whether our last revision deleted a key, if its events were read. */
  endsInDelete?: boolean;
}

async function readUpTo(connection: Connection, watch: Watch, last: bigint): Promise<WatchedRevision | WatchEnd> {
  let next = await watch.next();
  while (typeof next !== 'string' && next.revision < last) next = await watch.next();
  if (typeof next === 'string') return next;
  // A compaction since the watch began may have taken events out of that revision.
  return (await isCompacted(connection, last)) ? 'compacted' : next;
}

/** The usual proof: the cluster has the same events at that revision as we have. */
async function joinByEvents(connection: Connection, head: Position): Promise<Joint | Break | WatchEnd> {
  const last = BigInt(head.revision);
  // From one before our last: etcd then refuses if our last is the compaction revision, which it may serve incomplete.
  const watch = new Watch(connection, last - 1n);
  let joint: Joint | undefined;
  try {
    const theirs = await readUpTo(connection, watch, last);
    if (typeof theirs === 'string') return theirs;
    const events = digestsOf(recordsOf(theirs));
    const reason = historyBreak(head, head, events);
    if (reason) return { reason, reset: true };
    joint = { watch, events, endsInDelete: theirs.hasDelete };
    return joint;
  } finally {
    if (!joint) watch.close();
  }
}

/** The proof when the watch cannot give those events. */
async function checkWithoutEvents(connection: Connection, head: Position, why: WatchEnd): Promise<Proof | Break> {
  const last = BigInt(head.revision);
  if (head.liveKeysDigest) {
    const liveKeys = await liveKeysDigestsAt(connection, head.revision);
    if (!liveKeys) return watchEnded(connection, why, last);
    const reason = historyBreak(head, { ...head, liveKeysDigests: liveKeys }, null);
    return reason ? { reason, reset: true } : { liveKeys };
  }
  const events = why === 'compacted' && (await matchingSurvivors(connection, head));
  return events ? { events } : watchEnded(connection, why, last);
}

/** The member must be of the head's cluster, and have reached its revision. */
export async function join(connection: Connection, head: Position): Promise<Joint | Break> {
  const last = BigInt(head.revision);
  // Without a digest of our last revision, no segment can be joined to it.
  if (!head.revisionDigest) return compacted(last);

  if (last === EMPTY_REVISION) return { watch: new Watch(connection, last + 1n), events: digestsOf([]) };

  const eventsAreKnown = head.revisionDigest !== head.liveKeysDigest && head.revisionDigest !== CARRIED_OVER;
  const outcome = eventsAreKnown ? await joinByEvents(connection, head) : 'compacted';
  if (typeof outcome !== 'string') return outcome;
  const proof = await checkWithoutEvents(connection, head, outcome);
  return 'reason' in proof ? proof : { ...proof, watch: new Watch(connection, last + 1n) };
}
