// What the snapshots and the journal can restore between them, judged by the names of the journal's objects.
// Names do not prove that two objects are connected, so a replay also checks their digests.
import { compare } from '../core/order.ts';
import type { JournalEntry } from '../model/journal-entries.ts';
import type { Listed } from '../model/manifest.ts';

/** A stretch in which every revision can be restored. For a snapshot with no journal after it, that is one revision. */
export interface Window {
  timeline: string;
  /** Its snapshots, oldest first. The first starts it. */
  bases: [Listed, ...Listed[]];
  from: bigint;
  to: bigint;
  fromTime: number;
  toTime: number;
}

/** A timeline's segments, by first revision. Of two that start together, the longer comes first. */
export const segmentsOf = (journal: JournalEntry[], timeline: string) =>
  journal
    .filter((entry) => entry.kind === 'segment' && entry.timeline === timeline)
    .sort((a, b) => compare(a.from, b.from) || compare(b.to, a.to));

/** The segments that lead on from a snapshot without a hole, up to `target`. They may overlap. */
export function chainFrom(base: Listed, segments: JournalEntry[], target?: bigint): JournalEntry[] {
  const chain: JournalEntry[] = [];
  if (!base.revisionDigest) return chain;
  let reached = BigInt(base.revision);
  for (const segment of segments) {
    if (target !== undefined && reached >= target) break;
    const leavesHole = segment.from > reached + 1n;
    if (leavesHole) break;
    if (segment.to <= reached) continue;
    chain.push(segment);
    reached = segment.to;
  }
  return chain;
}

/** The last revision that a snapshot and the segments after it can restore. */
const reachOf = (base: Listed, segments: JournalEntry[]) =>
  chainFrom(base, segments).at(-1)?.to ?? BigInt(base.revision);

export const inRevisionOrder = (a: Listed, b: Listed) =>
  compare(BigInt(a.revision), BigInt(b.revision)) || compare(a.id, b.id);

/** Groups one timeline's snapshots: each joins the window that reaches its revision, or else starts a new one. */
function groupIntoWindows(snapshots: Listed[], segments: JournalEntry[]): Window[] {
  const windows: Window[] = [];
  for (const base of snapshots.toSorted(inRevisionOrder)) {
    const revision = BigInt(base.revision);
    const time = Date.parse(base.createdAt);
    const window = windows.at(-1);
    if (!window || revision > window.to) {
      const to = reachOf(base, segments);
      windows.push({ timeline: base.timeline, bases: [base], from: revision, to, fromTime: time, toTime: time });
      continue;
    }
    window.bases.push(base);
    window.toTime = Math.max(window.toTime, time);
    // A snapshot at the very end may lead further, if the earlier ones have no digest for a segment to follow.
    if (revision === window.to) window.to = reachOf(base, segments);
  }
  return windows;
}

/** Moves the end time of each of a timeline's windows up to the last segment or checkpoint inside it. */
function extendTimes(windows: Window[], entries: JournalEntry[]): void {
  for (const entry of entries) {
    if (entry.kind === 'gap') continue;
    const window = windows.findLast(({ from, to }) => from <= entry.to && entry.to <= to);
    if (window) window.toTime = Math.max(window.toTime, entry.time);
  }
}

/** The windows of every timeline, oldest first. */
export function windowsOf(snapshots: Listed[], journal: JournalEntry[]): Window[] {
  const windows: Window[] = [];
  const timelines = new Set(snapshots.map((snapshot) => snapshot.timeline));
  for (const timeline of timelines) {
    const bases = snapshots.filter((snapshot) => snapshot.timeline === timeline);
    const entries = journal.filter((entry) => entry.timeline === timeline);
    const ofTimeline = groupIntoWindows(bases, segmentsOf(entries, timeline));
    extendTimes(ofTimeline, entries);
    windows.push(...ofTimeline);
  }
  return windows.sort((a, b) => a.fromTime - b.fromTime);
}
