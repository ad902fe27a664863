// Which history a revision belongs to, when the cluster has been reset or other tools' backups were imported.

import { LifeboatError } from '../core/errors.ts';
import { compare } from '../core/order.ts';
import type { Listed } from '../model/manifest.ts';
import { mayUse, usableFor } from '../model/uses.ts';
import { inRevisionOrder, type Window } from './windows.ts';

/** The timeline that the cluster is on, as far as the store knows: that of our own newest good snapshot. */
export function currentTimeline(snapshots: Listed[]): string | undefined {
  const newestFirst = usableFor('history', snapshots).sort((a, b) => compare(b.id, a.id));
  return newestFirst[0]?.timeline;
}

/** The lowest revision that is a timeline's own. Older manifests do not record it, so their first snapshot stands in. */
function startOf(timeline: string, snapshots: Listed[]): bigint {
  const own = snapshots.filter((snapshot) => snapshot.timeline === timeline);
  const starts = own.map(({ timelineFrom, revision }) => BigInt(timelineFrom ?? revision));
  return starts.sort(compare)[0] ?? 0n;
}

/** Whether a snapshot on a store's first timeline still holds a revision from before its own. */
function holdsEarlier(snapshot: Listed, revision: bigint): boolean {
  const { timelineFrom, compactRevision } = snapshot;
  if (!mayUse(snapshot, 'history') || timelineFrom !== undefined || compactRevision === undefined) return false;
  return BigInt(compactRevision) <= revision;
}

/** The timeline that wrote a revision of `start`: itself, or one that it was restored from. Undefined below a bump. */
function writerOf(snapshots: Listed[], start: string, revision: bigint): string | undefined {
  const visited = new Set<string>();
  for (let timeline = start; !visited.has(timeline); ) {
    visited.add(timeline);
    const { timelineFrom, timelineParent } = snapshots.find((snapshot) => snapshot.timeline === timeline) ?? {};
    if (timelineFrom === undefined || revision >= BigInt(timelineFrom)) return timeline;
    if (!timelineParent) break;
    timeline = timelineParent;
  }
  return undefined;
}

/**
 * The timeline on which the cluster, as it is now, had or will have a revision. That is the current one, or one that it
 * was restored from. Undefined if the revision lies before a bump, or before all that is known.
 */
function livedOn(snapshots: Listed[], revision: bigint): string | undefined {
  const current = currentTimeline(snapshots);
  if (!current || revision >= startOf(current, snapshots)) return current;
  const writer = writerOf(snapshots, current, revision);
  return writer === current ? undefined : writer;
}

/** The only timeline that a revision can be on: one of `claiming`, or the one that the cluster lived it on. */
function onlyTimeline(snapshots: Listed[], revision: bigint, claiming: string[]): string | undefined {
  const lived = livedOn(snapshots, revision);
  const timelines = [...new Set(lived ? [...claiming, lived] : claiming)];
  if (timelines.length <= 1) return timelines[0];
  const current = currentTimeline(snapshots);
  const names = timelines.map((name) => (name === current ? `${name} (the current one)` : name));
  throw new LifeboatError(
    'ambiguous-revision',
    `Revision ${revision} can be on several timelines: ${names.join(', ')}.`,
    'Choose one with --timeline. `lifeboat list` shows them.',
    { details: { timelines } },
  );
}

/**
 * The timeline that a revision is on. A timeline counts even where it has not stored that revision, since the user may
 * well mean that one: the current timeline has no end, because the cluster goes on. If the revision is on none, this
 * gives the current one, so that an error can name points near it.
 */
export function timelineOf(windows: Window[], revision: bigint): string {
  const snapshots = windows.flatMap(({ bases }) => bases);
  const current = currentTimeline(snapshots);
  function spans(timeline: string): boolean {
    const reachesBack = snapshots.some((each) => each.timeline === timeline && holdsEarlier(each, revision));
    const counts = revision >= startOf(timeline, snapshots) || (timeline !== current && reachesBack);
    if (!counts) return false;
    return windows.some((window) => window.timeline === timeline && revision <= window.to);
  }

  // A cluster that is backed up right after a restore stores a revision that another timeline wrote.
  const storing = windows.filter(({ from, to }) => from <= revision && revision <= to).map(({ timeline }) => timeline);
  const writers = storing.map((timeline) => writerOf(snapshots, timeline, revision) ?? timeline);

  const all = [...windows.map((window) => window.timeline), ...writers];
  const claiming = [...new Set(all)].filter((each) => writers.includes(each) || spans(each));
  const only = onlyTimeline(snapshots, revision, claiming);
  return storing[0] ?? only ?? current ?? windows.at(-1)?.timeline ?? '';
}

/** A snapshot also holds the revisions back to its last compaction. This is the first one after `revision` that may. */
export function laterSnapshotHolding(snapshots: Listed[], revision: bigint, timeline?: string): Listed | undefined {
  let later = usableFor('restore', snapshots).filter((snapshot) => BigInt(snapshot.revision) > revision);
  if (!timeline) {
    if (currentTimeline(snapshots)) later = usableFor('history', later);
    later = later.filter(({ timelineFrom = '0' }) => BigInt(timelineFrom) <= revision);
  }
  const claiming = later.map((snapshot) => snapshot.timeline).reverse();
  const chosen = timeline || onlyTimeline(snapshots, revision, claiming);
  later = later.filter((snapshot) => snapshot.timeline === chosen);
  const [next] = later.sort(inRevisionOrder);
  // An older manifest does not say how far back its snapshot reaches. Then only the file can tell.
  return next && BigInt(next.compactRevision ?? 0) <= revision ? next : undefined;
}
