// Removes from an object what its cluster set, so that `kubectl apply` takes it in another.

import { fieldOf, isRecord, type KubeObject, LAST_APPLIED, listAt, recordsAt } from './object.ts';
import { containersOf } from './workloads.ts';

const SERVER_METADATA = [
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'deletionTimestamp',
  // The controllers that would remove them may not run there, and those that do run add their own.
  'finalizers',
  'generation',
  'managedFields',
  'ownerReferences',
  'resourceVersion',
  'selfLink',
  'uid',
];

export const SERVER_ANNOTATIONS = [
  'batch.kubernetes.io/job-tracking',
  'deployment.kubernetes.io/desired-replicas',
  'deployment.kubernetes.io/max-replicas',
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
  'endpoints.kubernetes.io/last-change-trigger-time',
  'kubernetes.io/service-account.uid',
  'pv.kubernetes.io/bind-completed',
  'pv.kubernetes.io/bound-by-controller',
  'volume.beta.kubernetes.io/storage-provisioner',
  'volume.kubernetes.io/selected-node',
  'volume.kubernetes.io/storage-provisioner',
];

export const JOB_LABELS = [
  'batch.kubernetes.io/controller-uid',
  'batch.kubernetes.io/job-name',
  'controller-uid',
  'job-name',
];

/** The name of a token that Kubernetes made for a service account, as it did before 1.24. */
export const GENERATED_TOKEN = /-token-[bcdfghjklmnpqrstvwxz2456789]{5}$/;

function remove(holder: unknown, ...names: string[]): void {
  if (typeof holder !== 'object' || holder === null) return;
  for (const name of names) Reflect.deleteProperty(holder, name);
}

/** Removes entries of a map, such as `labels`, and the map too once it is empty. */
function removeEntries(holder: unknown, map: string, names: string[]): void {
  const entries = fieldOf(holder, map);
  remove(entries, ...names);
  if (!Object.keys(entries ?? {}).length) remove(holder, map);
}

/** Removes items of a list, and the list too once it is empty. */
function removeItems(holder: unknown, list: string, test: (name: string) => boolean): void {
  if (!isRecord(holder)) return;
  holder[list] = recordsAt(holder, list).filter(({ name }) => !test(String(name)));
  if (!listAt(holder, list).length) remove(holder, list);
}

function lastAppliedSpec({ annotations }: KubeObject['metadata']): unknown {
  try {
    return fieldOf(JSON.parse(annotations?.[LAST_APPLIED] ?? '{}'), 'spec');
  } catch {
    // Anyone may write anything into an annotation.
    return undefined;
  }
}

/** A port that the API server gave out has no field manager, and is not in what was applied. */
function stripService({ metadata, spec }: KubeObject): void {
  if (fieldOf(spec, 'clusterIP') !== 'None') remove(spec, 'clusterIP', 'clusterIPs');
  const applied = lastAppliedSpec(metadata);
  const isManaged = (...path: string[]) =>
    listAt(metadata.managedFields).some((entry) => fieldOf(entry, 'fieldsV1', 'f:spec', ...path));
  if (!isManaged('f:healthCheckNodePort') && !fieldOf(applied, 'healthCheckNodePort'))
    remove(spec, 'healthCheckNodePort');
  for (const each of recordsAt(spec, 'ports')) {
    const key = `k:${JSON.stringify({ port: each.port, protocol: each.protocol })}`;
    const wasApplied = recordsAt(applied, 'ports').some(({ nodePort }) => nodePort === each.nodePort);
    if (!isManaged('f:ports', key, 'f:nodePort') && !wasApplied) remove(each, 'nodePort');
  }
}

function stripPod({ spec }: KubeObject): void {
  remove(spec, 'nodeName', 'priority', 'ephemeralContainers');
  // The other cluster mounts a token of its own.
  const mounts = containersOf(spec).flatMap((container) => recordsAt(container, 'volumeMounts'));
  const isToken = (name: string) =>
    (name.startsWith('kube-api-access-') || GENERATED_TOKEN.test(name)) &&
    mounts.every((mount) => mount.name !== name || mount.mountPath === '/var/run/secrets/kubernetes.io/serviceaccount');
  removeItems(spec, 'volumes', isToken);
  for (const container of containersOf(spec)) removeItems(container, 'volumeMounts', isToken);
}

/** A controller fills in the rules of an aggregated role. */
function stripClusterRole(role: KubeObject): void {
  if (role.aggregationRule) remove(role, 'rules');
}

/** This version keeps part of its status in annotations. */
function stripAutoscaler({ metadata }: KubeObject): void {
  const names = ['conditions', 'current-metrics'].map((name) => `autoscaling.alpha.kubernetes.io/${name}`);
  removeEntries(metadata, 'annotations', names);
}

function stripJob({ metadata, spec }: KubeObject): void {
  if (fieldOf(spec, 'manualSelector') === true) return;
  remove(spec, 'selector');
  removeEntries(metadata, 'labels', JOB_LABELS);
  removeEntries(fieldOf(spec, 'template', 'metadata'), 'labels', JOB_LABELS);
}

function stripClaim({ metadata, spec }: KubeObject): void {
  // Without this annotation, it was the claim's author who named the volume.
  if (metadata.annotations?.['pv.kubernetes.io/bound-by-controller']) remove(spec, 'volumeName');
}

function stripSecret(secret: KubeObject): void {
  // The token is signed by this cluster. The other one fills in its own.
  if (secret.type === 'kubernetes.io/service-account-token') remove(secret, 'data');
}

/** By API version and kind, so that a custom resource that is also called Service is left alone. */
const STRIP_BY_KIND = new Map<string, (object: KubeObject) => void>([
  ['autoscaling/v1 HorizontalPodAutoscaler', stripAutoscaler],
  ['batch/v1 Job', stripJob],
  ['rbac.authorization.k8s.io/v1 ClusterRole', stripClusterRole],
  ['v1 Namespace', (namespace) => remove(namespace, 'spec')],
  // The claim's name stays, so that no other claim takes the volume.
  ['v1 PersistentVolume', ({ spec }) => remove(fieldOf(spec, 'claimRef'), 'uid', 'resourceVersion')],
  ['v1 PersistentVolumeClaim', stripClaim],
  ['v1 Pod', stripPod],
  ['v1 Secret', stripSecret],
  ['v1 Service', stripService],
  ['v1 ServiceAccount', (account) => removeItems(account, 'secrets', (name) => GENERATED_TOKEN.test(name))],
]);

const typeOf = ({ apiVersion, kind }: KubeObject) => `${apiVersion} ${kind}`;

/** A copy without what the server and its controllers set. */
export function portable(original: KubeObject): KubeObject {
  const object = { ...structuredClone(original) };
  STRIP_BY_KIND.get(typeOf(object))?.(object);
  remove(object, 'status');
  remove(object.metadata, ...SERVER_METADATA);
  removeEntries(object.metadata, 'annotations', [...SERVER_ANNOTATIONS, LAST_APPLIED]);
  return object;
}
