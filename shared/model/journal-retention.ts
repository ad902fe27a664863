import type { JournalEntry } from './journal-entries.ts';
import { type Entry, isHeld, markState, takenAt } from './marks.ts';
import { anchorOf } from './retention.ts';
import { usableFor } from './uses.ts';

export function follows(journalEntry: JournalEntry, snapshot: Entry): boolean {
  if (journalEntry.timeline !== snapshot.manifest.timeline) return false;
  return journalEntry.to > BigInt(snapshot.manifest.revision) || journalEntry.time >= takenAt(snapshot);
}

/** Whether an entry holds anything from before a snapshot of its timeline. */
function leadsUpTo({ kind, from, since, time }: JournalEntry, snapshot: Entry): boolean {
  return kind === 'segment' ? from <= BigInt(snapshot.manifest.revision) : (since ?? time) <= takenAt(snapshot);
}

/** After a large delete the timeline goes on, and the delete lies before this snapshot. After a reset there is none. */
function nextAfterDelete(held: Entry, oldestFirst: Entry[]): Entry | undefined {
  const { id, timeline } = held.manifest;
  const resets = oldestFirst.flatMap(({ manifest }) => manifest.resets ?? []);
  if (resets.some(({ before, kind }) => before === id && kind !== 'delete')) return undefined;
  return oldestFirst.find((entry) => entry.manifest.timeline === timeline && takenAt(entry) > takenAt(held));
}

/** Which of the journal a snapshot keeps at any age, if any. */
function protectionBy(entry: Entry, oldestFirst: Entry[], anchor: number): ((each: JournalEntry) => boolean)[] {
  if (entry.manifest.imported && markState(entry.marks).pinned) return [(each) => follows(each, entry)];
  if (entry.manifest.grade !== 'good' || !isHeld(entry, anchor)) return [];
  // The journal after a held snapshot has the cluster's last state before the accident.
  const next = nextAfterDelete(entry, oldestFirst);
  return [(each) => follows(each, entry) && (!next || leadsUpTo(each, next))];
}

/** Which journal entries have expired, and which snapshots the rest start from. `keep` is a duration, or 0 for none. */
export function planJournal(
  entries: Entry[],
  journal: JournalEntry[],
  keep: number,
  now: number,
): { expired: JournalEntry[]; needed: Set<string> } {
  const anchor = anchorOf(entries, now);
  const oldestFirst = usableFor('history', entries).sort((a, b) => takenAt(a) - takenAt(b));
  const protections = entries.flatMap((entry) => protectionBy(entry, oldestFirst, anchor));
  const isProtected = (each: JournalEntry) => protections.some((protects) => protects(each));
  if (!keep) return { expired: journal.filter((each) => !isProtected(each)), needed: new Set() };

  // The oldest moment to keep needs the last snapshot before it, and all of the journal since.
  const base = oldestFirst.findLast((entry) => takenAt(entry) <= anchor - keep);
  const since = base ? takenAt(base) : 0;
  const isKept = (each: JournalEntry) => each.time >= since || (base && follows(each, base)) || isProtected(each);
  const expired = journal.filter((each) => !isKept(each));

  const hasRecentJournal = journal.some(({ time }) => time >= since);
  const bases = hasRecentJournal ? oldestFirst.filter((entry) => takenAt(entry) >= since) : [];
  return { expired, needed: new Set(bases.map(({ manifest }) => manifest.id)) };
}
