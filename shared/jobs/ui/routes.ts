// What the page may ask, and what it gets. Every route is a GET of /api/NAME?QUERY, with `Authorization: Bearer TOKEN`.
// This file has only types, and imports nothing. Times are RFC 3339, and revisions are decimal text.

export interface Routes {
  state: { query: Record<string, never>; answer: Opening };
  /** It answers while the past is still being read. */
  overview: { query: Record<string, never>; answer: Overview };
  // The rest wait until the past is open, and fail with its error if it cannot be opened.
  timeline: { query: Range & Filter & { buckets?: number }; answer: Timeline };
  events: { query: Range & Filter & Paging & { change?: ChangeKind }; answer: Page<TimelineEvent> };
  deletions: { query: Range & Filter & Paging; answer: Deletions };
  objects: { query: Filter & Paging & { at?: Point }; answer: Objects };
  versions: { query: Paging & { id: string; status?: boolean }; answer: Versions };
  version: { query: { id: string; at?: Point; managedFields?: boolean }; answer: Content };
  /** A side on which the key did not exist is empty. For one change, `from` is its `previous`. */
  diff: { query: { id: string; from: Point; to: Point; managedFields?: boolean }; answer: Diff };
  // The query of these two is the `undo` of a deletion, an event or a version.
  command: { query: Undo; answer: UndoCommand };
  plan: { query: Undo; answer: UndoPlan };
}

/** A failure has a status of 400 or more, and the body `{ error: Problem }`. */
export interface Problem {
  code: string;
  message: string;
  hint: string;
}

/** A time, or a revision. A file has only revisions. As `at`, it is by default the end of the period. */
export type Point = string;

/** Both ends count. By default, it is the whole period. */
export interface Range {
  from?: Point;
  to?: Point;
}

/** A switch is sent as `true`, or left out. */
export interface Filter {
  /** The `name` of a row or a count. */
  namespace?: string;
  kind?: string;
  /** Words that must all be in the name, in any case. Values are never searched. */
  search?: string;
  /** Events and Leases too, which otherwise show only if `kind` names them. For deletions: the routine ones too, but never those two kinds. */
  all?: boolean;
}

export interface Paging {
  offset?: number;
  /** 100 by default, and at most 500. */
  limit?: number;
}

export interface Page<Item> {
  items: Item[];
  total: number;
}

// Opening

export interface Opening {
  /** The cluster's name, or the file's. */
  name: string;
  showsSecrets: boolean;
  phase: 'reading' | 'open' | 'failed';
  /** `share` is from 0 to 1, and null while it cannot be told. */
  progress: { records: number; share: number | null };
  /** Null until it is open. */
  period: Period | null;
  /** What the command has warned of. */
  warnings: string[];
  error: Problem | null;
}

export interface Period {
  axis: 'time' | 'revision';
  /** The ends of the axis. */
  from: Point;
  to: Point;
  lastRevision: string;
  /** A later state was stored already, when the period was read. */
  endsEarly: boolean;
  timeline: string | null;
  /** If not, there are only plain keys: `namespace` is always "", and `kind` is the start of the key. */
  isKubernetes: boolean;
  blindSpots: BlindSpot[];
}

export interface BlindSpot {
  reason: string;
  message: string;
  /** Where it lies on the axis. Null for one that lies outside the period, or has no place. */
  from: Point | null;
  to: Point | null;
}

// Overview

interface Overview {
  /** Null for a file. */
  backups: Backups | null;
}

/** A place where the history is broken. An open one waits for someone to act. */
export interface Break {
  at: string;
  open: boolean;
  message: string;
}

export interface Backups {
  cluster: string;
  /** When this was read. */
  readAt: string;
  /** No critical condition holds. */
  isHealthy: boolean;
  /** As in `lifeboat status`: FRESH, or the worst condition's label. */
  label: string;
  /** Worst first. */
  conditions: (Problem & { name: string; severity: 'critical' | 'warning' })[];
  /** Of the last good backup, such as `5m ago`. */
  age: string | null;
  maxAgeSeconds: number;
  /** The newest state that can be restored. */
  end: { revision: string; asOf: string } | null;
  /** Null if there is no journal. */
  journal: { lagSeconds: number | null; stopped: boolean } | null;
  /** Oldest first, as are the lists below. */
  snapshots: { id: string; createdAt: string; revision: string; timeline: string; isGood: boolean; notes: string[] }[];
  /** Every revision in a window can be restored. */
  windows: { timeline: string; from: string; to: string; fromTime: string; toTime: string }[];
  /** `at` is when the journal found that etcd no longer had the changes. */
  gaps: Break[];
  /** Segments that the journal has lost. `at` is the end of what can be restored before them. */
  holes: Break[];
  /** `at` is the first backup after it. */
  resets: Break[];
  failures: { job: string; at: string; message: string }[];
  /** In bytes. `quota` is null if there is none, or it is not known. */
  sizes: { at: string; size: number; inUse: number | null; quota: number | null }[];
  space: { summary: string; size: number; quota: { size: number; percent: number } | null } | null;
}

// Timeline

/** Each list has one number for each bucket. `changes` are the writes, creations included. */
export interface Counts {
  changes: number[];
  deletions: number[];
}

export interface Row extends Counts {
  /** Such as `shop`, or `deployment`. The namespace "" holds what belongs to the whole cluster; ask for it as "-". */
  name: string;
}

export interface Timeline {
  /** One more than there are buckets, which may be fewer than were asked for. The default is 120. */
  edges: Point[];
  total: Counts;
  /** The busiest rows, those with most deletions first. */
  namespaces: Row[];
  kinds: Row[];
  /** How many rows were left out. Their counts are in `total`. */
  moreNamespaces: number;
  moreKinds: number;
  /** How many of the counted changes have a time so rough that they may belong in a much earlier bucket. */
  rough: number;
}

export type ChangeKind = 'created' | 'changed' | 'deleted';

/** An object, or a plain key. All but `id` are fit to show. */
export interface Named {
  /** What the routes take. */
  id: string;
  key: string;
  kind: string;
  /** "" if it has none. */
  namespace: string;
  /** The whole key, if it is a plain one. */
  name: string;
}

/** etcd records no times: a change was made after one, and by another. A file may know neither. */
export interface When {
  revision: string;
  after: string | null;
  by: string | null;
  /** The two lie over a minute apart, or one is not known. */
  isRough: boolean;
}

export interface Undo {
  id: string;
  revision: string;
  /** A deletion as `deletions` lists it, or else the one change of the key at that revision. */
  of: 'deletion' | 'burst' | 'change';
}

/** Newest first. */
export interface TimelineEvent extends Named, When {
  change: ChangeKind;
  /** Null for a creation, and where no earlier state is known. */
  undo: Undo | null;
}

/** A row of `lifeboat deleted`. */
export interface Deletion extends When {
  /** Null for a burst. */
  id: string | null;
  /** Such as `deployment/web`, or `12 objects`. */
  object: string;
  namespace: string | null;
  status: 'gone' | 'terminating' | 'exists-again';
  superseded: boolean;
  /** From its `deletionTimestamp`, which is exact. */
  deletedAt: string | null;
  lastAliveRevision: string | null;
  deletedWith: string | null;
  /** How many of each kind went with it. */
  dependents: Record<string, number>;
  waitsFor: string[];
  command: string;
  undo: Undo;
  /** The first 100 rows that a burst stands for. */
  members?: Deletion[];
}

/** Newest first. */
export interface Deletions extends Page<Deletion> {
  routineLeftOut: number;
}

// Objects

/** The state that a point stands for. One outside the period is refused with `not-recoverable`. */
export interface Moment {
  revision: string;
  /** When the cluster was last known to be at that revision. */
  asOf: string | null;
  /** If this may not be the state at the point that was asked for, why. It must be shown. */
  caveat: string | null;
}

export interface ObjectRow extends Named {
  modRevision: string;
  /** When it last changed, at the latest. Null if that was before the period. */
  changedBy: string | null;
  size: number;
  /** How often it changed in the whole period. */
  changes: number;
}

export interface Count {
  name: string;
  count: number;
}

/** In the order of their keys. */
export interface Objects extends Page<ObjectRow> {
  moment: Moment;
  /** By name. Each list heeds every filter but its own. */
  kinds: Count[];
  namespaces: Count[];
}

export interface Version extends When {
  /** `existing` is how the period found it. */
  change: ChangeKind | 'existing';
  /** The revision of the state before this change. Null if that is not known. */
  previous: string | null;
  managers: string[];
  /** Null unless this version and the one before can both be read as objects. */
  fields: string[] | null;
  isStatusOnly: boolean;
  /** How many changes just before this one are not stored. Their fields count as this one's. */
  missedChanges: number;
  size: number;
  undo: Undo | null;
}

/** Newest first. Without `status`, a page leaves out its changes of status alone, so go on at `offset + limit`. */
export interface Versions extends Page<Version> {
  object: Named;
  statusLeftOut: number;
}

export interface Content {
  object: Named;
  moment: Moment;
  /** `absent`: the key did not exist then. `hidden`: `note` says why there is no text. */
  format: 'yaml' | 'text' | 'absent' | 'hidden';
  text: string;
  /** What is hidden, cut or not understood. */
  note: string | null;
}

export interface Diff {
  object: Named;
  from: Moment;
  to: Moment;
  fields: string[] | null;
  /** A unified diff: each line starts with "@@", "+", "-" or a space. Empty if nothing that is shown differs. */
  lines: string[];
  note: string | null;
}

// Undo

export interface UndoStep {
  action: 'create' | 'update' | 'delete' | 'cancel' | 'link' | 'keep' | 'skip' | 'blocked';
  writes: boolean;
  /** Such as `deployment/web`, `pod (75)`, or a plain key. */
  object: string;
  /** How many of the plan's `total` it stands for. */
  count: number;
  namespace: string | null;
  note: string | null;
  fields: string[];
}

export interface UndoCommand {
  /** It prints the plan for the live cluster, and writes nothing. */
  command: string;
  /** What else the command undoes, besides the change that was chosen. */
  warning: string | null;
}

export interface UndoPlan {
  /** The command with --apply. Null unless the plan shows something that it would write. */
  applyCommand: string | null;
  /** Which state this plan was made against, and that the command plans again. It must be shown. */
  caveat: string;
  /** Problems first, and at most 500. */
  steps: UndoStep[];
  total: number;
  writes: number;
  /** Why the planner refuses, if it does. There are then no steps. */
  refusal: Problem | null;
}
