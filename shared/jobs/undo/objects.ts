// Kubernetes' objects at one revision, and the questions that an undo asks about them.
import { shellWord } from '../../core/text.ts';
import {
  type Decoder,
  fieldOf,
  type KubeObject,
  listAt,
  type ObjectMeta,
  type Outline,
  type OwnerReference,
} from '../../kubernetes/object.ts';
import {
  builtInAt,
  definitionName,
  type ObjectKey,
  objectKey,
  objectName,
  parseObjectKey,
} from '../../kubernetes/object-keys.ts';
import { keysUnder, OPENSHIFT_PREFIX } from '../../kubernetes/prefix.ts';
import { DEFINITIONS } from '../../kubernetes/resources.ts';
import type { KeyValue } from '../../model/changes.ts';
import type { KeyRange, State } from '../../model/key-range.ts';
import { keyBytes } from '../../snapshot/keyspace.ts';

export const SERVICES = 'services/specs';
export const CLAIMS = 'persistentvolumeclaims';
export const VOLUMES = 'persistentvolumes';

export interface Stored {
  /** Its key without the prefix. */
  id: string;
  place: ObjectKey;
  kv: KeyValue;
  /** Absent if the value cannot be read, as when it is encrypted. */
  readonly object?: KubeObject;
  /** Much cheaper than `object`, for a search through a whole namespace. A damaged value may have this and no `object`. */
  readonly lineage?: Pick<ObjectMeta, 'uid' | 'ownerReferences'>;
}

/** By id. */
export type Objects = Map<string, Stored>;

export const idOf = (place: Pick<ObjectKey, 'folder' | 'namespace' | 'name'>) => objectKey('', place);

/** OpenShift keeps its own kinds here. They are deleted with their namespace, so they come back with it. */
const OPENSHIFT_KINDS = '/openshift.io/';

export const rangesOf = (prefix: string): KeyRange[] =>
  (prefix === OPENSHIFT_PREFIX ? [prefix, OPENSHIFT_KINDS] : [prefix]).map(keysUnder);

export function placeOf(prefix: string, key: Buffer): ObjectKey | undefined {
  const isOpenShifts = prefix === OPENSHIFT_PREFIX && key.toString().startsWith(OPENSHIFT_KINDS);
  return parseObjectKey(isOpenShifts ? '/' : prefix, key);
}

const LINEAGE: Outline = { metadata: { uid: true, ownerReferences: true } };

/** It decodes the value only when that is first needed. */
export function toStored(place: ObjectKey, kv: KeyValue, decoder: Decoder): Stored {
  let decoded: { object?: KubeObject } | undefined;
  let lineage: { metadata?: ObjectMeta } | undefined;
  return {
    id: idOf(place),
    place,
    kv,
    get object() {
      decoded ??= decoder.decode(kv);
      return decoded.object;
    },
    get lineage() {
      lineage ??= { metadata: (decoded?.object ?? decoder.decode(kv, LINEAGE).object)?.metadata };
      return lineage.metadata;
    },
  };
}

export async function readObjects(
  prefix: string,
  state: State,
  decoder: Decoder,
  wanted: (place: ObjectKey) => boolean,
): Promise<Objects> {
  const isWanted = (name: string) => {
    const place = placeOf(prefix, keyBytes(name));
    return place !== undefined && wanted(place);
  };
  const objects: Objects = new Map();
  for (const range of rangesOf(prefix)) {
    for await (const kv of state.read(range, isWanted)) {
      const place = placeOf(prefix, kv.key);
      if (place) objects.set(idOf(place), toStored(place, kv, decoder));
    }
  }
  return objects;
}

/** Such as `deployment/web -n shop`, fit to paste into a command. */
export const commandName = (place: ObjectKey) =>
  shellWord(objectName(place)) + (place.namespace ? ` -n ${shellWord(place.namespace)}` : '');

export const namespaceId = ({ place }: Stored) => idOf({ folder: 'namespaces', name: place.namespace ?? '' });

export const definitionId = ({ place }: Stored) => idOf({ folder: DEFINITIONS, name: definitionName(place) });

/** Whether a namespace or a CRD holds the object. */
export const isInside = (stored: Stored, container: Stored) =>
  namespaceId(stored) === container.id || definitionId(stored) === container.id;

export const specOf = (stored: Stored | undefined, ...path: string[]) => fieldOf(stored?.object, 'spec', ...path);

export const uidOf = (stored?: Stored) => stored?.object?.metadata.uid;

export const isTerminating = (stored?: Stored) => Boolean(stored?.object?.metadata.deletionTimestamp);

export const isAlive = (stored?: Stored): stored is Stored => stored !== undefined && !isTerminating(stored);

export const isContainer = ({ place }: Stored) => place.folder === 'namespaces' || place.folder === DEFINITIONS;

/** Controllers make these two as soon as a namespace appears, so they are written in its transaction. */
export const comesWithNamespace = ({ place: { folder, name } }: Stored) =>
  (folder === 'serviceaccounts' && name === 'default') || (folder === 'configmaps' && name === 'kube-root-ca.crt');

/** Where a value cannot be read, the revision at which etcd made its key tells whether it is the same object. */
export function isSameObject(old: Stored, live: Stored): boolean {
  if (old.object && live.object) return uidOf(old) === uidOf(live);
  return old.kv.createRevision === live.kv.createRevision || old.kv.value.equals(live.kv.value);
}

/** Whether an undo has brought the object back since: it has its old UID under a key that was made anew. */
export const wasBroughtBack = (old: Stored, live: Stored) =>
  isSameObject(old, live) && old.kv.createRevision !== live.kv.createRevision;

export const ownersOf = ({ lineage }: Stored) => listAt(lineage, 'ownerReferences') as OwnerReference[];

export const controllerOf = (stored: Stored) => ownersOf(stored).find(({ controller }) => controller);

function couldBe({ place }: Stored, owner: OwnerReference, dependent: Stored): boolean {
  if (place.name !== owner.name || (place.namespace && place.namespace !== dependent.place.namespace)) return false;
  const builtIn = builtInAt(place);
  return builtIn ? builtIn.kind === owner.kind : owner.apiVersion.includes(`${place.group}/`);
}

/** Who owns whom among some objects. An owner is found by its UID, or by its name if its value cannot be read. */
export class Ownership {
  readonly #objects: Objects;
  #index?: { byUid: Map<string | undefined, Stored>; unreadable: Stored[] };
  #dependents?: Map<Stored, Stored[]>;

  constructor(objects: Objects) {
    this.#objects = objects;
  }

  find(owner: OwnerReference, dependent: Stored): Stored | undefined {
    if (!this.#index) {
      const all = [...this.#objects.values()];
      const byUid = new Map(all.map((stored) => [stored.lineage?.uid, stored]));
      this.#index = { byUid, unreadable: all.filter(({ lineage }) => !lineage) };
    }
    const { byUid, unreadable } = this.#index;
    return byUid.get(owner.uid) ?? unreadable.find((stored) => couldBe(stored, owner, dependent));
  }

  ownersOf(stored: Stored): Stored[] {
    return ownersOf(stored).flatMap((owner) => this.find(owner, stored) ?? []);
  }

  /** The roots, and all that they own, however far down. */
  withDependents(roots: Stored[]): Stored[] {
    if (!roots.length) return [];
    if (!this.#dependents) {
      const all = [...this.#objects.values()];
      this.#dependents = new Map(all.map((stored) => [stored, []]));
      for (const stored of all) for (const owner of this.ownersOf(stored)) this.#dependents.get(owner)?.push(stored);
    }
    // A Set's loop also visits what is added meanwhile. `object` is asked for last, since that decodes the value.
    const found = new Set(roots);
    for (const stored of found)
      for (const dependent of this.#dependents.get(stored) ?? [])
        if (!found.has(dependent) && dependent.object) found.add(dependent);
    return [...found];
  }
}
