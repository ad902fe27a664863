import { isUninstalled } from '../../kubernetes/helm.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { builtInAt, type ObjectKey, objectKey, parseObjectKey } from '../../kubernetes/object-keys.ts';
import { DEFINITIONS } from '../../kubernetes/resources.ts';
import type { Change, KeyValue } from '../../model/changes.ts';
import { exactly, type KeyRange } from '../../model/key-range.ts';
import { type Past, versionsIn } from './past.ts';

export const NAMESPACES = 'namespaces';

/** The keys of the namespace and the CRD whose deletion would take an object with it. */
export function holdersOf(prefix: string, place: ObjectKey): string[] {
  const { group, plural, namespace } = place;
  const holders: string[] = [];
  if (namespace) holders.push(objectKey(prefix, { folder: NAMESPACES, name: namespace }));
  if (group && !builtInAt(place)) holders.push(objectKey(prefix, { folder: DEFINITIONS, name: `${plural}.${group}` }));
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
    this.ranges = [key, ...holders].map(exactly);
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
    let current: Sighting = { from: past.first, to: upTo, standings: new Map() };
    const sightings = [current];
    for await (const version of versionsIn(past, this.ranges, upTo)) {
      const { key, modRevision, deleted } = version;
      if (modRevision > current.from) {
        current.to = modRevision - 1n;
        current = { from: modRevision, to: upTo, standings: new Map(current.standings) };
        sightings.push(current);
      }
      current.standings.set(key.toString(), deleted ? undefined : this.#standingOf(version));
    }
    return sightings;
  }

  #standingOf(stored: KeyValue): Standing {
    const { createRevision, version } = stored;
    const decoded = this.#decoder.decode(stored);
    const { object } = decoded;
    if (object)
      return { createRevision, terminating: Boolean(object.metadata.deletionTimestamp) || isUninstalled(object) };
    // Nothing is terminating when it is first written.
    return { createRevision, terminating: false, doubt: version > 1n ? decoded.problem : undefined };
  }
}
