// How one object stood over time. Its namespace and its CRD count too: once either is being deleted, so is the object.
import { compare } from '../../core/order.ts';
import { BUILT_IN } from '../../kubernetes/built-in.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { type ObjectKey, objectKey, parseObjectKey } from '../../kubernetes/object-keys.ts';
import { DEFINITIONS } from '../../kubernetes/resources.ts';
import type { Change, KeyValue } from '../../model/changes.ts';
import type { KeyRange } from '../../model/key-range.ts';
import type { Past } from './past.ts';

export const NAMESPACES = 'namespaces';

const BUILT_IN_FOLDERS = new Set(BUILT_IN.map(({ folder }) => folder));

/** The keys of the namespace and the CRD whose deletion would take an object with it. */
export function holdersOf(prefix: string, { folder, group, plural, namespace }: ObjectKey): string[] {
  const holders: string[] = [];
  if (namespace) holders.push(objectKey(prefix, { folder: NAMESPACES, name: namespace }));
  if (group && !BUILT_IN_FOLDERS.has(folder))
    holders.push(objectKey(prefix, { folder: DEFINITIONS, name: `${plural}.${group}` }));
  return holders;
}

/** One version of a key. */
export interface Standing {
  createRevision: bigint;
  terminating: boolean;
  /** Why it cannot be told whether it is terminating. */
  doubt?: string;
}

/** The object and its holders, from one revision to another. A key that does not exist has no standing. */
export interface Sighting {
  from: bigint;
  to: bigint;
  standings: Map<string, Standing | undefined>;
}

export class Subject {
  readonly prefix: string;
  readonly key: string;
  readonly ranges: KeyRange[];
  readonly #decoder: Decoder;

  constructor(prefix: string, key: string, decoder: Decoder) {
    const place = parseObjectKey(prefix, key);
    const holders = place ? holdersOf(prefix, place) : [];
    this.prefix = prefix;
    this.key = key;
    this.ranges = [key, ...holders].map((each) => ({ key: Buffer.from(each), prefix: false }));
    this.#decoder = decoder;
  }

  /** The revision at which the object was made, if it exists and no deletion has begun. */
  aliveSince({ standings }: Sighting): bigint | undefined {
    if ([...standings.values()].some((standing) => standing?.terminating)) return undefined;
    return standings.get(this.key)?.createRevision;
  }

  isPartOfDeletion(change: Change): boolean {
    return change.deleted || this.#standingOf(change).terminating;
  }

  /** Oldest first. */
  async sightingsIn(past: Past, upTo: bigint): Promise<Sighting[]> {
    const standings: Sighting['standings'] = new Map();
    const start = await past.stateAt(past.first);
    for (const range of this.ranges) {
      for await (const stored of start.read(range)) standings.set(stored.key.toString(), this.#standingOf(stored));
    }

    const steps: { revision: bigint; key: string; standing?: Standing }[] = [];
    for await (const change of past.changes(this.ranges, past.first, upTo)) {
      const standing = change.deleted ? undefined : this.#standingOf(change);
      steps.push({ revision: change.modRevision, key: change.key.toString(), standing });
    }
    steps.sort((a, b) => compare(a.revision, b.revision));

    let current: Sighting = { from: past.first, to: upTo, standings };
    const sightings = [current];
    for (const { revision, key, standing } of steps) {
      if (revision > current.from) {
        current.to = revision - 1n;
        current = { from: revision, to: upTo, standings: new Map(current.standings) };
        sightings.push(current);
      }
      current.standings.set(key, standing);
    }
    return sightings;
  }

  #standingOf(stored: KeyValue): Standing {
    const { createRevision, version } = stored;
    const decoded = this.#decoder.decode(stored);
    if (decoded.object) return { createRevision, terminating: Boolean(decoded.object.metadata.deletionTimestamp) };
    // Nothing is terminating when it is first written.
    return { createRevision, terminating: false, doubt: version > 1n ? decoded.problem : undefined };
  }
}
