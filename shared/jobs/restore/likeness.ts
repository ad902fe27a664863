// How a running cluster's keys compare with one snapshot, and with the journal that follows it.
import { hasCode } from '../../core/errors.ts';
import { maxOf } from '../../core/order.ts';
import { plural } from '../../core/text.ts';
import { type Point, pointOf } from '../../history/choose-point.ts';
import { History } from '../../history/history.ts';
import type { Source } from '../../history/source.ts';
import type { Listed } from '../../model/manifest.ts';
import { withPointFile } from '../../points/point.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import { appliedIndexOf } from '../../snapshot/extent.ts';
import { keyName } from '../../snapshot/keyspace.ts';
import { decodeKeyValue, isTombstone } from '../../snapshot/records.ts';
import type { Recorded } from '../../snapshot/segment.ts';
import { fingerprintsIn } from './expected-data.ts';
import { type Fingerprints, fingerprintOf, type LiveKeys } from './live-keys.ts';

/** What speaks for a cluster having started from a snapshot. */
export interface Likeness {
  snapshot: Listed;
  /** The stored revision that was compared: the snapshot's, or a later one from the journal. */
  revision: bigint;
  /** The cluster had exactly that revision's keys. Otherwise it has changed some, and compacted the proof away. */
  exact: boolean;
  /** That revision's keys, by what has become of them. */
  same: number;
  changed: number;
  missing: number;
  /** The last stored write that the cluster holds. */
  newestShared: bigint;
  /** Missing keys that are newer than that write. Either they were deleted since, or the cluster never had them. */
  unexplained: number;
  /** How much of raft's log the snapshot had applied. */
  appliedIndex: bigint;
}

/** Why a cluster did not start from a snapshot, or cannot be shown to have. */
export interface Mismatch {
  snapshot: Listed;
  reason: string;
}

const read = async (bolt: Bolt) => ({ stored: await fingerprintsIn(bolt), appliedIndex: await appliedIndexOf(bolt) });

const readPoint = (source: Source, point: Point) =>
  withPointFile(source, point, (path) => withDatabase(path, source.signal, read));

function differingKeys(stored: Fingerprints, live: Fingerprints): Set<string> {
  const names = [...stored.keys(), ...live.keys()];
  return new Set(names.filter((name) => stored.get(name)?.digest !== live.get(name)?.digest));
}

/** Whether no write after `revision` could have turned the stored key into the live one. */
function contradicts(name: string, stored: Fingerprints, live: Fingerprints, revision: bigint): boolean {
  const key = live.get(name);
  if (!key || key.createRevision > revision) return false;
  return key.modRevision <= revision || key.createRevision !== stored.get(name)?.createRevision;
}

/** The revisions that the journal holds after a snapshot, up to any damage. */
async function* revisionsAfter(source: Source, snapshot: Listed): AsyncGenerator<Recorded> {
  const history = await History.after(source, snapshot);
  let reached = BigInt(snapshot.revision);
  try {
    for await (const recorded of history.revisionsAfter(snapshot)) {
      yield recorded;
      reached = recorded.revision;
    }
  } catch (error) {
    if (!hasCode(error, 'corrupt', 'object-missing', 'not-recoverable')) throw error;
    source.report.warn(`The journal after revision ${reached} was not compared. ${error.message}`);
  }
}

/**
 * Moves `stored` along the journal: to the revision at which it equals `live`, or else to the last one that wrote a key
 * which `live` holds. Returns that revision. `differing` is kept up to date.
 */
async function followJournal(
  source: Source,
  snapshot: Listed,
  stored: Fingerprints,
  live: Fingerprints,
  differing: Set<string>,
): Promise<bigint> {
  let reached = BigInt(snapshot.revision);
  /** What the keys that were written after `reached` held at that revision. */
  const earlier = new Map<string, ReturnType<Fingerprints['get']>>();
  const set = (name: string, key: ReturnType<Fingerprints['get']>) => {
    if (key) stored.set(name, key);
    else stored.delete(name);
    if (key?.digest === live.get(name)?.digest) differing.delete(name);
    else differing.add(name);
  };

  for await (const { revision, records } of revisionsAfter(source, snapshot)) {
    let isHeld = false;
    for (const record of records) {
      const kv = decodeKeyValue(record.value);
      const name = keyName(kv.key);
      if (!earlier.has(name)) earlier.set(name, stored.get(name));
      set(name, isTombstone(record.key) ? undefined : fingerprintOf(kv));
      isHeld ||= live.has(name) && !differing.has(name);
    }
    if (!differing.size) return revision;
    if (!isHeld) continue;
    reached = revision;
    earlier.clear();
  }
  for (const [name, key] of earlier) set(name, key);
  return reached;
}

function tally(stored: Fingerprints, live: Fingerprints) {
  const counts = { same: 0, changed: 0, missing: 0, newestShared: 0n, unexplained: 0 };
  const gone = [];
  for (const [name, key] of stored) {
    const now = live.get(name);
    if (now?.digest === key.digest) {
      counts.same++;
      counts.newestShared = maxOf(counts.newestShared, key.modRevision);
    } else if (now?.createRevision === key.createRevision) {
      counts.changed++;
    } else {
      gone.push(key);
    }
  }
  const unexplained = gone.filter(({ modRevision }) => modRevision > counts.newestShared);
  counts.missing = gone.length;
  counts.unexplained = unexplained.length;
  // A key with a lease is expected to go.
  const lacksMost = unexplained.filter(({ leased }) => !leased).length > counts.same + counts.changed;
  return { counts, lacksMost };
}

/** Compares keys, values, revisions, versions and lease ids. With a `point` of the snapshot, only that one is tried. */
export async function likenessTo(
  source: Source,
  cluster: LiveKeys,
  snapshot: Listed,
  point?: Point,
): Promise<Likeness | Mismatch> {
  const mismatch = (reason: string) => ({ snapshot, reason });
  const start = point?.revision ?? BigInt(snapshot.revision);
  const now = await cluster.now();
  if (now.revision < start)
    return mismatch(`It is at revision ${now.revision}, below ${point ? '' : "the snapshot's "}${start}.`);

  source.report.info(`Comparing the cluster with snapshot ${snapshot.id}.`);
  const { stored, appliedIndex } = await readPoint(source, point ?? pointOf(snapshot));
  // Every cluster was empty once, so an empty snapshot is compared with what the cluster holds now.
  const wasEmpty = stored.size === 0;
  const reading = await cluster.nearest(wasEmpty ? now.revision : start);
  const live = reading.keys;
  const differing = differingKeys(stored, live);
  if (differing.size && reading.revision === start) {
    return mismatch(`At revision ${start}, the two differ in ${plural(differing.size, 'key')}.`);
  }

  // A restore to a time or a revision goes past its snapshot, and a bump then hides the revisions in between.
  const mayGoFurther = differing.size > 0 && !point;
  const revision = mayGoFurther ? await followJournal(source, snapshot, stored, live, differing) : start;
  const foreign = [...differing].filter((name) => contradicts(name, stored, live, revision));
  if (foreign.length) return mismatch(`It holds ${plural(foreign.length, 'key')} from another history.`);

  const { counts, lacksMost } = tally(stored, live);
  const exact = differing.size === 0;
  if (!counts.same && !(exact && wasEmpty))
    return mismatch('None of its keys is as stored, so nothing shows where it came from.');
  if (lacksMost) return mismatch(`It lacks ${counts.missing} of the ${stored.size} stored keys.`);
  return { snapshot, revision, exact, appliedIndex, ...counts };
}
