// Records each gap once, and spaces out the full backups that gaps call for.
import { LifeboatError, unlessDamaged } from '../../core/errors.ts';
import { isoTime, MINUTE } from '../../core/units.ts';
import { gapSchema, journalName } from '../../model/journal-entries.ts';
import type { Manifest } from '../../model/manifest.ts';
import { writersClock } from '../../store/clock.ts';
import type { Head } from '../../store/segment-writer.ts';
import type { Store } from '../../store/store.ts';
import type { Break } from './breaks.ts';

/** So many gaps within `RECENT` get their full backup at once. */
const PROMPT_BACKUPS = 2;
const RECENT = 30 * MINUTE;
/** For any more, the newest snapshot must be this old. */
const BACKUP_PAUSE = 10 * MINUTE;

export interface Gap extends Break {
  time: number;
}

/** The gap at the head, if one is recorded and nothing has been stored in the journal since. */
export async function recordedGap({ journal }: Store, head: Head): Promise<Gap | undefined> {
  for await (const entry of journal.newestFirst()) {
    if (entry.timeline !== head.timeline) continue;
    if (entry.kind !== 'gap' || entry.to !== BigInt(head.revision)) return undefined;
    const gap = await unlessDamaged(journal.document(entry, gapSchema));
    return gap && { reason: gap.reason, reset: gap.reset, time: entry.time };
  }
  return undefined;
}

export async function recordGap({ journal }: Store, { timeline, revision }: Head, gap: Gap): Promise<void> {
  const { time, reason, reset = false } = gap;
  const document = { time: isoTime(time), timeline, revision, reason, reset };
  await journal.putDocument(journalName('gap', time, timeline, BigInt(revision)), document);
}

async function countGapsBefore({ journal }: Store, time: number, timeline: string): Promise<number> {
  let count = 0;
  for await (const entry of journal.newestFirst()) {
    if (entry.time < time - RECENT) break;
    if (entry.kind === 'gap' && entry.timeline === timeline && entry.time < time) count++;
  }
  return count;
}

/** Throws while it is too soon for another full backup. A reset never waits: it is a different cluster's first. */
export async function requireBackupIsDue(store: Store, newest: Manifest, head: Head, gap: Gap): Promise<void> {
  const dueAt = Date.parse(newest.createdAt) + BACKUP_PAUSE;
  const clock = await writersClock(store, newest);
  if (gap.reset || clock() >= dueAt) return;
  if ((await countGapsBefore(store, gap.time, head.timeline)) < PROMPT_BACKUPS) return;
  throw new LifeboatError(
    'stale',
    `Nothing after revision ${head.revision} is stored: ${gap.reason}. ` +
      `One gap has followed another, so to spare etcd the next full backup waits until ${isoTime(dueAt)}.`,
    '`lifeboat backup` takes one now. To stop the gaps, use --follow, raise --max-backlog, or compact less often.',
    { details: { dueAt: isoTime(dueAt) } },
  );
}
