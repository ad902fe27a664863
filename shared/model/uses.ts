import type { Listed } from './manifest.ts';
import { type Entry, markState } from './marks.ts';

/** What a snapshot can be wanted for. Each use asks for more than the one before it. */
export type Use =
  /** Reading it back, or pointing to it in place of a new copy. It must not be known to be damaged. */
  | 'copy'
  /** Choosing it for someone who did not name it, and counting it in retention. It must have been taken with quorum. */
  | 'restore'
  /** Judging the live cluster's history and freshness by it. We must have taken it ourselves. */
  | 'history';

/** The one place that says what a snapshot is good for. Someone who names a snapshot gets it whatever this says. */
export function mayUse(snapshot: Entry | Listed, use: Use): boolean {
  const { grade, imported } = 'manifest' in snapshot ? snapshot.manifest : snapshot;
  if (isDamaged(snapshot)) return false;
  if (use === 'copy') return true;
  if (grade !== 'good') return false;
  return use === 'restore' || !imported;
}

function isDamaged(snapshot: Entry | Listed): boolean {
  if ('manifest' in snapshot) return markState(snapshot.marks).corrupt;
  return snapshot.flags?.includes('corrupt') ?? false;
}

/** Those of `snapshots` that serve a use, in the same order. */
export const usableFor = <T extends Entry | Listed>(use: Use, snapshots: T[]): T[] =>
  snapshots.filter((snapshot) => mayUse(snapshot, use));

/** In the order in which they would be `latest`: our own, and only then the imports. `snapshots` are newest first. */
export const ownFirst = <T extends Entry | Listed>(snapshots: T[]): T[] => [
  ...new Set([...usableFor('history', snapshots), ...usableFor('restore', snapshots)]),
];
