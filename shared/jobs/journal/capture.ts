// One session on one member: prove that its history continues ours, then store what is new.

import { sleep } from '../../core/async.ts';
import { MiB } from '../../core/units.ts';
import type { Connection } from '../../etcd/connection.ts';
import { linearizableRead } from '../../etcd/probe.ts';
import { liveKeysAt, liveKeysDigestsAt } from '../../etcd/same-history.ts';
import type { Member } from '../../etcd/survey.ts';
import { isCompacted } from '../../etcd/watch.ts';
import { digestsIn } from '../../model/digests.ts';
import { historyBreak } from '../../model/reset.ts';
import type { Head, SegmentWriter } from '../../store/segment-writer.ts';
import type { Attempts } from './attempts.ts';
import type { Break } from './breaks.ts';
import { type Intake, storeUpTo, takeInFor } from './intake.ts';
import { join } from './joint.ts';

/** The largest response that is taken from etcd, which sends up to 1,000 revisions in one. It bounds our memory. */
export const MAX_RESPONSE = 64 * MiB;

/** The backlog may have this many bytes for each revision that it may have, or else one whole response. */
const BACKLOG_BYTES_PER_REVISION = 16 * 1024;

/** Reading all the keys of a database up to this size costs etcd so little that any session may do it. */
const SMALL_DATABASE = 32 * MiB;

export interface Session {
  member: Member;
  writer: SegmentWriter;
  attempts: Attempts;
  maxBacklog: number;
  startedAt: number;
  followUntil: number;
  interval: number;
  /** Whether something has changed that only a full backup stores. That ends the session. */
  needsBackup(): Promise<unknown>;
}

/** Where the cluster was at one moment. */
interface Reading {
  clusterId: string;
  revision: bigint;
  time: number;
}

async function readNow({ connection, clusterId }: Member): Promise<Reading> {
  const revision = await linearizableRead(connection).catch(connection.failure('read'));
  // Rounded up, so that the revision is never later than its time.
  return { clusterId, revision, time: Date.now() + 1 };
}

/** A clock that was set back ends the session too. */
const isLastReading = ({ startedAt, followUntil, interval }: Session, now: Reading) =>
  now.time + interval > followUntil || now.time < startedAt;

/** Never more than the interval, whatever happens to the clock. */
const timeToNext = ({ interval }: Session, last: Reading) =>
  Math.min(interval, Math.max(0, last.time + interval - Date.now()));

async function nextReading(session: Session, last: Reading): Promise<Reading> {
  await sleep(timeToNext(session, last), session.member.connection.signal);
  return readNow(session.member);
}

const isSmall = ({ status }: Member) => Number(status.dbSize) <= SMALL_DATABASE;

/** etcd serves a lagging watcher under the lock that writes need, so a snapshot costs it less than a long backlog. */
function checkBacklog({ writer, maxBacklog }: Session, now: Reading): Break | undefined {
  const backlog = now.revision - writer.revision;
  if (backlog <= maxBacklog) return undefined;
  return { reason: `${backlog} revisions are waiting, and catching up would slow the member's writes` };
}

/** Adds to the head what a later session needs to prove it, should etcd compact at that very revision. */
async function prepareForCompaction(
  connection: Connection,
  { head, digestKind }: SegmentWriter,
  readsKeys: boolean,
): Promise<Head> {
  const liveKeys = head.liveKeys ?? (await liveKeysAt(connection, head.revision));
  if (head.liveKeysDigest || !readsKeys) return { ...head, liveKeys };
  return { ...head, liveKeys, liveKeysDigest: (await liveKeysDigestsAt(connection, head.revision))?.[digestKind] };
}

/**
 * Whether checkpoints may be written without a proof, for as long as the revision stands still. That is so when there
 * is no proof to be had, or when it would mean reading a large database every minute. No segment is stored without one.
 */
async function mayPutOffProof(member: Member, { head, digestKind }: SegmentWriter): Promise<boolean> {
  if (!head.revisionDigest) return true;
  if (!digestsIn(head.liveKeysDigest)[digestKind] || isSmall(member)) return false;
  if (!(await isCompacted(member.connection, BigInt(head.revision)))) return false;
  return head.liveKeys === (await liveKeysAt(member.connection, head.revision));
}

async function joinAndStore(session: Session, first: Reading): Promise<Break | undefined> {
  const { member, writer, attempts } = session;
  const startRevision = writer.revision;
  const joint = await join(member.connection, writer.head);
  if ('reason' in joint) return joint;
  // The next segment names the member's full digest inside the encryption, where a replay holds it to the stored one.
  const liveKeysDigest = (joint.liveKeys ?? digestsIn(writer.head.liveKeysDigest))[writer.digestKind];
  writer.head = { ...writer.head, seen: joint.events, liveKeysDigest };
  const intake: Intake = { connection: member.connection, writer, joint };
  const maxBytes = Math.max(MAX_RESPONSE, session.maxBacklog * BACKLOG_BYTES_PER_REVISION);
  let lastRevision = startRevision;
  try {
    for (let now = first; ; now = await readNow(member)) {
      const isQuiet = now.revision === lastRevision;
      lastRevision = now.revision;
      const broken = checkBacklog(session, now) ?? (await storeUpTo(intake, now, maxBytes));
      if (broken) return broken;

      const isLast = isLastReading(session, now) || Boolean(await session.needsBackup());
      if (isQuiet || isLast) {
        // Compaction may leave nothing of a delete. Only the keys can then show that the history is ours.
        const isWorthReading = isSmall(member) || now.revision === startRevision;
        const readsKeys = Boolean(joint.endsInDelete) && isWorthReading;
        writer.head = await prepareForCompaction(member.connection, writer, readsKeys);
      }
      await writer.checkpoint(now.time);
      await attempts.succeeded(writer.head.revision);
      if (isLast) return undefined;

      const ended = await takeInFor(intake, timeToNext(session, now));
      if (ended) return ended;
    }
  } finally {
    joint.watch.close();
  }
}

/** Stores everything up to now, and then again at every interval until `followUntil`. */
export async function capture(session: Session): Promise<Break | undefined> {
  const { member, writer, attempts } = session;
  let now = await readNow(member);
  const difference = historyBreak(writer.head, { clusterId: now.clusterId, revision: String(now.revision) }, null);
  if (difference) return { reason: difference, reset: true };

  if (now.revision === writer.revision && (await mayPutOffProof(member, writer))) {
    while (now.revision === writer.revision) {
      await writer.checkpoint(now.time);
      if (isLastReading(session, now) || (await session.needsBackup())) return undefined;
      now = await nextReading(session, now);
    }
  }

  const refused = checkBacklog(session, now) ?? (await attempts.begin());
  if (refused) return refused;
  try {
    return await joinAndStore(session, now);
  } catch (error) {
    return attempts.failed(error, writer.head.revision);
  }
}
