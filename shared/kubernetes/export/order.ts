// The order of an export. `kubectl apply` takes a list from the top.
import type { KubeObject } from '../object.ts';

const ANY_OTHER = '*';

const ORDER = [
  // What other objects need in order to be accepted. A token's Secret is deleted unless its account exists.
  ...['Namespace', 'CustomResourceDefinition', 'PriorityClass', 'RuntimeClass', 'StorageClass', 'IngressClass'],
  ...['ServiceAccount', 'ClusterRole', 'Role', 'ClusterRoleBinding', 'RoleBinding'],
  // A volume precedes its claim, which would get a new one. A quota that was lowered later would refuse these.
  ...['ConfigMap', 'Secret', 'PersistentVolume', 'PersistentVolumeClaim', 'Service'],
  // These govern only the Pods that are made after them.
  ...['LimitRange', 'ResourceQuota', 'NetworkPolicy'],
  ANY_OTHER,
  ...['Pod', 'ReplicationController', 'ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob'],
  // These could refuse any of the above, the more so while the servers that they call are not yet running.
  ...['APIService', 'MutatingAdmissionPolicy', 'ValidatingAdmissionPolicy'],
  ...['MutatingAdmissionPolicyBinding', 'ValidatingAdmissionPolicyBinding'],
  ...['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'],
];

/** Kubernetes' own groups have no dot, or end in `k8s.io`. A custom resource may also be called Service. */
const OWN_GROUP = /^([^.]*|.*\.k8s\.io\/.*)$/;

const rankOf = ({ apiVersion, kind }: KubeObject) =>
  ORDER.indexOf(OWN_GROUP.test(apiVersion) && ORDER.includes(kind) ? kind : ANY_OTHER);

export const inApplyOrder = (objects: KubeObject[]) => objects.toSorted((a, b) => rankOf(a) - rankOf(b));
