// What is wrong with a journal that has not said so itself.
import { MINUTE, SECOND } from '../core/units.ts';
import { isAhead } from '../model/clocks.ts';
import type { JournalEntry } from '../model/journal-entries.ts';
import { segmentsOf, type Window } from './windows.ts';

/** A journal that has stored nothing for this long has stopped. The `JournalLag` alarm uses the same limit. */
export const MAX_JOURNAL_LAG = 10 * MINUTE;

/** Revisions that the journal once stored and no longer has. Unlike a gap, nothing recorded it. */
export interface Hole {
  timeline: string;
  from: bigint;
  to: bigint;
  /** No snapshot has been taken since, so nothing after the hole can be restored. */
  open: boolean;
}

/** A hole shows as entries that lie after the end of a window, and that no snapshot leads to. */
export function holesIn(windows: Window[], journal: JournalEntry[]): Hole[] {
  const holes: Hole[] = [];
  for (const window of windows) {
    const { timeline } = window;
    const next = windows.find((other) => other.timeline === timeline && other.from > window.to);
    const stranded = journal.filter((entry) => {
      if (entry.kind === 'gap' || entry.timeline !== timeline || entry.to <= window.to) return false;
      return !next || (entry.to <= next.from && entry.time < next.fromTime);
    });
    const last = stranded.at(-1);
    if (!last) continue;
    const [resumed] = segmentsOf(stranded, timeline);
    const from = window.to + 1n;
    const to = resumed && resumed.from > from ? resumed.from - 1n : last.to;
    holes.push({ timeline, from, to, open: !next });
  }
  return holes;
}

export const describeHole = ({ timeline, from, to }: { timeline: string } & Record<'from' | 'to', bigint | string>) =>
  `The journal has lost ${from === to ? `revision ${from}` : `revisions ${from} to ${to}`} on timeline ${timeline}`;

/** How long ago the journal last stored something, in seconds. A gap stores nothing. */
export function lagOf(journal: JournalEntry[], now = Date.now()): number | undefined {
  const last = journal.findLast(({ kind }) => kind !== 'gap');
  if (!last) return undefined;
  // After a fast clock, entries are dated ahead for a while. That must not pass for "just now".
  const time = isAhead(last.time, now) ? (last.storedAt ?? last.time) : last.time;
  return (isAhead(time, now) ? time - now : Math.max(0, now - time)) / SECOND;
}
