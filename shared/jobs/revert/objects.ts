// Kubernetes' objects at one revision, and the questions that revert and undelete ask before they write one.

import { LifeboatError } from '../../core/errors.ts';
import { shellWord } from '../../core/text.ts';
import { BUILT_IN } from '../../kubernetes/built-in.ts';
import { type Decoder, fieldOf, type KubeObject, listAt, type OwnerReference } from '../../kubernetes/object.ts';
import { type ObjectKey, objectKey, objectName, parseObjectKey } from '../../kubernetes/object-keys.ts';
import type { KeyValue } from '../../model/changes.ts';
import type { State } from '../../model/key-range.ts';

export const CRDS = 'apiextensions.k8s.io/customresourcedefinitions';
export const SERVICES = 'services/specs';

export interface Stored {
  prefix: string;
  key: string;
  place: ObjectKey;
  kv: KeyValue;
  /** Absent if the value cannot be read, as when it is encrypted. */
  object?: KubeObject;
}

/** By key. */
export type Objects = Map<string, Stored>;

export function toStored(prefix: string, kv: KeyValue, decoder: Decoder): Stored | undefined {
  const place = parseObjectKey(prefix, kv.key);
  return place && { prefix, key: kv.key.toString(), place, kv, object: decoder.decode(kv).object };
}

export async function readObjects(
  prefix: string,
  state: State,
  decoder: Decoder,
  wanted: (place: ObjectKey) => boolean,
  start = prefix,
): Promise<Objects> {
  const isWanted = (name: string) => {
    const place = parseObjectKey(prefix, Buffer.from(name, 'latin1'));
    return place !== undefined && wanted(place);
  };
  const objects: Objects = new Map();
  for await (const kv of state.read({ key: Buffer.from(start), prefix: true }, isWanted)) {
    const stored = toStored(prefix, kv, decoder);
    if (stored) objects.set(stored.key, stored);
  }
  return objects;
}

/** Such as `deployment/web -n shop`, fit to paste into a command. */
export const commandName = (place: ObjectKey) =>
  shellWord(objectName(place)) + (place.namespace ? ` -n ${shellWord(place.namespace)}` : '');

export const namespaceKey = (prefix: string, name: string) => objectKey(prefix, { folder: 'namespaces', name });

export const uidOf = (stored?: Stored) => stored?.object?.metadata.uid;

export const isTerminating = (stored?: Stored) => Boolean(stored?.object?.metadata.deletionTimestamp);

export const ownersOf = ({ object }: Stored) => listAt(object, 'metadata', 'ownerReferences') as OwnerReference[];

export const hasController = (stored: Stored) => ownersOf(stored).some(({ controller }) => controller);

function couldBe({ place }: Stored, owner: OwnerReference, dependent: Stored): boolean {
  if (place.name !== owner.name || (place.namespace && place.namespace !== dependent.place.namespace)) return false;
  const builtIn = BUILT_IN.find(({ folder }) => folder === place.folder);
  return builtIn ? builtIn.kind === owner.kind : owner.apiVersion.startsWith(`${place.group}/`);
}

/** Finds an owner by its UID, or by its name if its value cannot be read. */
export function ownerFinder(objects: Objects): (owner: OwnerReference, dependent: Stored) => Stored | undefined {
  const all = [...objects.values()];
  const byUid = new Map(all.map((stored) => [uidOf(stored), stored]));
  const unreadable = all.filter(({ object }) => !object);
  return (owner, dependent) => byUid.get(owner.uid) ?? unreadable.find((stored) => couldBe(stored, owner, dependent));
}

const SLICE_CONTROLLERS = ['endpointslice-controller.k8s.io', 'endpointslicemirroring-controller.k8s.io'];

/** Why an old copy of this object is of no use, if that is so. `objects` is the state that it comes from. */
export function whyMadeAnew(stored: Stored, objects: Objects): string | undefined {
  const { place, object } = stored;
  if (place.folder === 'events') return 'events only report the past';
  if (place.folder === 'leases') return 'its holder takes a new lease';
  if (place.folder === 'pods' && hasController(stored)) return 'its controller makes new Pods';
  // The endpoints of a Service without a selector were written by hand.
  const service = objects.get(objectKey(stored.prefix, { ...place, folder: SERVICES }));
  const isManagedEndpoints = place.folder === 'services/endpoints' && fieldOf(service?.object, 'spec', 'selector');
  const manager = object?.metadata.labels?.['endpointslice.kubernetes.io/managed-by'] ?? '';
  const isManagedSlice = place.folder === 'endpointslices' && SLICE_CONTROLLERS.includes(manager);
  return isManagedEndpoints || isManagedSlice ? 'Kubernetes works out the endpoints again' : undefined;
}

export const notThereThen = (what: string, revision: bigint) =>
  new LifeboatError(
    'not-found',
    `There was no ${what} at revision ${revision}. Nothing was changed.`,
    '`lifeboat deleted` lists what was deleted, and when. `lifeboat objects` shows what a backup holds.',
  );
