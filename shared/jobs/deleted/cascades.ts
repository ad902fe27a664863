// Which deletions followed from another: that of an owner, a namespace, a CRD or a Helm release.

import { indexBy } from '../../core/order.ts';
import { END_OF_HISTORY } from '../../history/stretches.ts';
import { recordAt } from '../../kubernetes/helm.ts';
import { parseObjectKey } from '../../kubernetes/object-keys.ts';
import type { Deletion, Ledger } from './ledger.ts';
import { holdersOf } from './sightings.ts';

/** The kinds that come and go all day. */
export const ROUTINE_FOLDERS = ['events', 'leases', 'services/endpoints', 'endpointslices', 'ipaddresses'];

const startOf = ({ aliveAt }: Deletion) => aliveAt ?? 0n;
const endOf = ({ goneBy }: Deletion) => goneBy ?? END_OF_HISTORY;

/** The deletions of a release's newest record. Helm drops older ones all the time. */
function releaseEnds({ deletions, objects, prefix }: Ledger): Deletion[] {
  const living = [...objects].flatMap(([key, facts]) => {
    const place = facts.release && parseObjectKey(prefix, key);
    return place ? [{ place, facts, goneBy: undefined }] : [];
  });
  const records = indexBy(
    [...deletions, ...living].filter(({ place }) => recordAt(place)),
    ({ facts }) => facts.release,
  );
  return deletions.filter(({ place, facts, aliveAt, begunBy }) => {
    const version = recordAt(place)?.version;
    if (version === undefined) return false;
    return !records.get(facts.release)?.some((other) => {
      const wasThere = other.facts.createRevision <= begunBy && (other.goneBy ?? END_OF_HISTORY) > (aliveAt ?? 0n);
      return wasThere && Number(recordAt(other.place)?.version) > version;
    });
  });
}

export class Cascades {
  readonly #prefix: string;
  readonly #byKey: Map<string, Deletion[]>;
  readonly #byUid: Map<string | undefined, Deletion[]>;
  readonly #releaseEnds: Map<string | undefined, Deletion[]>;
  readonly #livingUids = new Set<string | undefined>();
  readonly #causes = new Map<Deletion, Deletion>();

  constructor(ledger: Ledger) {
    const { deletions, objects, prefix } = ledger;
    this.#releaseEnds = indexBy(releaseEnds(ledger), ({ facts }) => facts.release);
    this.#prefix = prefix;
    this.#byKey = indexBy(deletions, ({ key }) => key);
    this.#byUid = indexBy(deletions, ({ facts }) => facts.uid);
    for (const { uid } of objects.values()) this.#livingUids.add(uid);
    for (const deletion of deletions) {
      const candidates = [...this.#deletedOwners(deletion), ...this.#deletedHolders(deletion)];
      // Objects can own each other.
      const cause = candidates.find((each) => each !== deletion && !this.causesOf(each).includes(deletion));
      if (cause) this.#causes.set(deletion, cause);
    }
  }

  /** The deletion that took this one with it, then the one that took that, and so on. */
  causesOf(deletion: Deletion): Deletion[] {
    const causes: Deletion[] = [];
    for (let cause = this.#causes.get(deletion); cause; cause = this.#causes.get(cause)) causes.push(cause);
    return causes;
  }

  originOf(deletion: Deletion): Deletion {
    return this.causesOf(deletion).at(-1) ?? deletion;
  }

  endsRelease(deletion: Deletion): boolean {
    return this.#releaseEnds.get(deletion.facts.release)?.includes(deletion) ?? false;
  }

  /** For a deletion that has no cause: whether its controller outlived it, as when a ReplicaSet replaces a Pod. */
  isRoutine(deletion: Deletion): boolean {
    const { facts, place } = deletion;
    if (facts.isAutomatic || (recordAt(place) && !this.endsRelease(deletion))) return true;
    return facts.owners.some(
      ({ uid, controller }) => controller && (this.#livingUids.has(uid) || this.#byUid.has(uid)),
    );
  }

  isRepeated({ key }: Deletion): boolean {
    return (this.#byKey.get(key)?.length ?? 0) > 1;
  }

  /** Whether the same name was deleted again later. */
  isSuperseded(deletion: Deletion): boolean {
    return this.#byKey.get(deletion.key)?.at(-1) !== deletion;
  }

  /** An undeleted owner has its old UID, so the times must fit too. */
  #deletedOwners(deletion: Deletion): Deletion[] {
    const { owners, createRevision } = deletion.facts;
    const deleted = owners.flatMap(({ uid }) => this.#byUid.get(uid) ?? []);
    return deleted.filter((owner) => startOf(owner) <= startOf(deletion) && createRevision <= endOf(owner)).reverse();
  }

  #deletedHolders(deletion: Deletion): Deletion[] {
    const deleted = holdersOf(this.#prefix, deletion.place).flatMap((key) => this.#byKey.get(key) ?? []);
    deleted.push(...(this.#releaseEnds.get(deletion.facts.release) ?? []));
    return deleted.filter((holder) => startOf(holder) <= startOf(deletion) && startOf(deletion) < endOf(holder));
  }
}
