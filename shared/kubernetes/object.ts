import type { KeyValue } from '../model/changes.ts';
import type { ObjectKey } from './object-keys.ts';

/** The annotation in which `kubectl apply` repeats the whole object. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ObjectMeta {
  name?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  creationTimestamp?: string | null;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  [field: string]: unknown;
}

/** An object as `kubectl get -o json` shows it. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

export interface Placed {
  place: ObjectKey;
  object: KubeObject;
}

/** A stored value, read. `unknown` names the fields that could not be shown as stored, such as `spec (field 42)`. */
interface Understood {
  object: KubeObject;
  unknown: string[];
  /** Fields that had an effect until Kubernetes removed them. Like the API server, `object` leaves them out. */
  removed?: string[];
}

/** A stored value that could not be read. `problem` is a sentence that says why, and what would help. */
export interface Opaque {
  object?: undefined;
  problem: string;
  /** Such as `aescbc:v1:key1`, if encryption is the reason. */
  encryptedWith?: string;
}

export type Decoded = Understood | Opaque;

export type Value = Pick<KeyValue, 'key' | 'value' | 'modRevision'>;

/** Some fields of an object, such as `{ spec: { nodeName: true } }`. For a list, they are those of each item. */
export interface Outline {
  [field: string]: Outline | true;
}

export interface Decoder {
  /**
   * Never throws for a bad value. `modRevision` becomes the object's `resourceVersion`.
   * With `needed`, it may save time by leaving out the other fields, and then says nothing of their faults.
   */
  decode(stored: Value, needed?: Outline): Decoded;
}

/** An object's fields exactly as they are stored, with those that this release does not know. */
export type Draft = Record<string, unknown>;

/** What tells how the API server stores a kind now. */
export interface StorageFacts {
  resource: { group: string; plural: string };
  /** The value of that kind that it wrote last, if the cluster has any. */
  newest?: Value;
}

export interface Editor extends Decoder {
  /** For a value that `decode` can read. */
  draftOf(stored: Value): Draft;
  /** The value after a change to its draft, not encrypted. `only` saves time: the change touches no other field at the top. */
  edit(stored: Value, change: (draft: Draft) => void, only?: string[]): Buffer;
  /** `edited`, or else the old value, as the API server can read it today. Text says why that cannot be done. */
  seal(old: Value, facts: StorageFacts, edited?: Buffer): Buffer | string;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A field of an object by its path, such as `spec`, `clusterIP`. Stored objects may have any shape. */
export function fieldOf(value: unknown, ...path: string[]): unknown {
  let found = value;
  for (const name of path) {
    if (typeof found !== 'object' || found === null || !Object.hasOwn(found, name)) return undefined;
    found = (found as Record<string, unknown>)[name];
  }
  return found;
}

/** A list in an object, by its path. Anything else there counts as empty. */
export function listAt(value: unknown, ...path: string[]): unknown[] {
  const found = fieldOf(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** The objects in such a list. */
export const recordsAt = (value: unknown, ...path: string[]) => listAt(value, ...path).filter(isRecord);

/** The API server makes and removes it by itself, as it does a CRD's APIService. */
export const isAutomanaged = (object?: KubeObject) =>
  fieldOf(object, 'metadata', 'labels', 'kube-aggregator.kubernetes.io/automanaged') !== undefined;
