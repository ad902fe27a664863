// Makes objects fit for `kubectl apply` in another cluster.
import { fieldOf, type KubeObject, LAST_APPLIED, listAt } from './object.ts';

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

function stripService({ spec }: KubeObject): void {
  if (fieldOf(spec, 'clusterIP') !== 'None') remove(spec, 'clusterIP', 'clusterIPs');
  remove(spec, 'healthCheckNodePort');
  for (const port of listAt(spec, 'ports')) remove(port, 'nodePort');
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
  ['batch/v1 Job', stripJob],
  ['v1 Namespace', (namespace) => remove(namespace, 'spec')],
  // The claim's name stays, so that no other claim takes the volume.
  ['v1 PersistentVolume', ({ spec }) => remove(fieldOf(spec, 'claimRef'), 'uid', 'resourceVersion')],
  ['v1 PersistentVolumeClaim', stripClaim],
  ['v1 Pod', ({ spec }) => remove(spec, 'nodeName', 'priority', 'ephemeralContainers')],
  ['v1 Secret', stripSecret],
  ['v1 Service', stripService],
]);

const typeOf = ({ apiVersion, kind }: KubeObject) => `${apiVersion} ${kind}`;

/** A copy without what the server and its controllers set. */
export function portable(original: KubeObject): KubeObject {
  const object = { ...structuredClone(original) };
  STRIP_BY_KIND.get(typeOf(object))?.(object);
  object.apiVersion = SERVED_AS.get(typeOf(object)) ?? object.apiVersion;
  remove(object, 'status');
  remove(object.metadata, ...SERVER_METADATA);
  removeEntries(object.metadata, 'annotations', [...SERVER_ANNOTATIONS, LAST_APPLIED]);
  return object;
}

/** Kubernetes 1.34 stores these in a beta version with the same fields, which it does not serve unless told to. */
const SERVED_AS = new Map([
  ['resource.k8s.io/v1beta2 DeviceClass', 'resource.k8s.io/v1'],
  ['resource.k8s.io/v1beta2 ResourceClaim', 'resource.k8s.io/v1'],
  ['resource.k8s.io/v1beta2 ResourceClaimTemplate', 'resource.k8s.io/v1'],
  ['resource.k8s.io/v1beta2 ResourceSlice', 'resource.k8s.io/v1'],
  ['storage.k8s.io/v1beta1 VolumeAttributesClass', 'storage.k8s.io/v1'],
]);

const REMADE_BY_OWNER = [
  'apps/v1 ControllerRevision',
  'apps/v1 ReplicaSet',
  'batch/v1 Job',
  'discovery.k8s.io/v1 EndpointSlice',
  'v1 Pod',
];

/** Whether the other cluster makes its own, so that a copy would be a stale duplicate. */
export function isRemadeElsewhere(object: KubeObject): boolean {
  const { name, labels, ownerReferences } = object.metadata;
  const type = typeOf(object);
  if (type === 'v1 ConfigMap') return name === 'kube-root-ca.crt';
  if (type === 'v1 Endpoints') return labels?.['endpoints.kubernetes.io/managed-by'] === 'endpoint-controller';
  return REMADE_BY_OWNER.includes(type) && listAt(ownerReferences).some((owner) => fieldOf(owner, 'controller'));
}

/** What other objects need in order to be accepted. */
const APPLIED_FIRST = ['Namespace', 'CustomResourceDefinition', 'PriorityClass', 'ServiceAccount'];

/** `kubectl apply` takes a list from the top. */
export function inApplyOrder(objects: KubeObject[]): KubeObject[] {
  const first = APPLIED_FIRST.flatMap((kind) => objects.filter((object) => object.kind === kind));
  return [...first, ...objects.filter(({ kind }) => !APPLIED_FIRST.includes(kind))];
}
