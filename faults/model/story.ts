// What really happened to a cluster and its backups. The model imports nothing from the product.

/** The cluster from one wipe or restore to the next. The product calls it a timeline. */
export interface Life {
  timeline: string;
  /** The first revision that is its own: 1 after a wipe, and far ahead after a bump. */
  first: number;
  /** After a restore without a bump, the life whose revisions below `first` it carries on. */
  parent?: Life;
  /** The revisions up to here can be proved, from what is stored, to be the parent's. */
  proved?: number;
}

/** One state of all the keys. */
export interface Point {
  life: Life;
  revision: number;
}

/** A point that was recorded at some true time between `earliest` and `latest`. */
export interface Moment extends Point {
  earliest: number;
  latest: number;
}

export interface Snapshot extends Moment {
  id: string;
  /** How many of its keys have no lease. */
  keys: number;
  /** It surely still holds the revisions from this one to its own. */
  holdsFrom: number;
  /** Whether it has the digest that a segment needs in order to follow it. */
  joinable: boolean;
  imported?: boolean;
  pinned?: boolean;
}

export interface Segment {
  life: Life;
  from: number;
  to: number;
}

/** A reset or a large delete, with the snapshots on its two sides. */
interface Accident {
  kind: 'reset' | 'delete';
  before: Snapshot;
  after: Snapshot;
  state: 'open' | 'accepted' | 'cleared';
}

/** It lists only what is still stored and sound. */
export interface Story {
  snapshots: Snapshot[];
  segments: Segment[];
  checkpoints: Moment[];
  /** When the journal recorded a gap. */
  gaps: number[];
  accidents: Accident[];
}

export const emptyStory = (): Story => ({ snapshots: [], segments: [], checkpoints: [], gaps: [], accidents: [] });

/** The snapshots that we took ourselves, oldest first. */
export const ownSnapshots = ({ snapshots }: Story) =>
  snapshots.filter(({ imported }) => !imported).sort((a, b) => a.earliest - b.earliest);

export const openAccidents = ({ accidents }: Story) => accidents.filter(({ state }) => state === 'open');

/** Below this many keys, a fall is no large delete. */
const MANY_KEYS = 100;
/** A large delete is over once this share of the keys is back. */
const KEYS_BACK = 0.9;

/** Adds a snapshot, with the accident that it reveals or ends. Our own must come in the order in which they were taken. */
export function addSnapshot(story: Story, after: Snapshot): void {
  const before = ownSnapshots(story).at(-1);
  story.snapshots.push(after);
  if (after.imported || !before) return;

  if (before.life !== after.life) {
    story.accidents.push({ kind: 'reset', before, after, state: 'open' });
    return;
  }
  for (const accident of openAccidents(story)) {
    if (accident.kind === 'delete' && after.keys >= KEYS_BACK * accident.before.keys) accident.state = 'cleared';
  }
  if (before.keys >= MANY_KEYS && after.keys < before.keys / 2)
    story.accidents.push({ kind: 'delete', before, after, state: 'open' });
}

export function accept(story: Story): void {
  for (const accident of openAccidents(story)) accident.state = 'accepted';
}

/** The life that made a revision of `life`. There is none for a revision that a bump skipped. */
export function makerOf({ life, revision }: Point): Life | undefined {
  if (revision >= life.first) return life;
  return life.parent && makerOf({ life: life.parent, revision });
}

export const isSameState = (a: Point, b: Point) => a.revision === b.revision && makerOf(a) === makerOf(b);

/** The highest revision of a life that the store knows of, or 0. */
export function highestStored(story: Story, life: Life): number {
  const moments = [...ownSnapshots(story), ...story.checkpoints].filter((each) => each.life === life);
  const segments = story.segments.filter((each) => each.life === life);
  return Math.max(0, ...moments.map(({ revision }) => revision), ...segments.map(({ to }) => to));
}

/** Whether `segments` hold every revision after `start`, up to `end`. */
export function covers(segments: Omit<Segment, 'life'>[], start: number, end: number): boolean {
  for (let next = start + 1; next <= end; next++) {
    if (!segments.some(({ from, to }) => from <= next && next <= to)) return false;
  }
  return start <= end;
}

/** Whether one of our snapshots is at a point, or leads to it through the journal. */
export function isReachable(story: Story, { life, revision }: Point): boolean {
  const segments = story.segments.filter((each) => each.life === life);
  const leadsThere = (base: Snapshot) =>
    base.revision === revision || (base.joinable && covers(segments, base.revision, revision));
  return ownSnapshots(story).some((base) => base.life === life && leadsThere(base));
}
