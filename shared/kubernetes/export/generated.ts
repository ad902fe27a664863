// What a cluster makes for itself. A copy from another cluster would be a stale duplicate, or replace the right one.
import { fieldOf, isAutomanaged, type KubeObject, listAt, type Placed } from '../object.ts';
import { GENERATED_TOKEN } from '../portable.ts';

/** Another object of the same cluster. */
export type Find = (folder: string, name: string, namespace?: string) => KubeObject | undefined;

/** Each describes the old cluster's machines, addresses or members. */
const ALWAYS = [
  ...['minions', 'csinodes', 'csistoragecapacities', 'volumeattachments', 'resourceslices', 'ipaddresses'],
  ...['certificatesigningrequests', 'leasecandidates', 'podcertificaterequests', 'storageversions'],
];

/** With a controller as their owner, these are made again. Other kinds may hold the only copy of a password. */
const REMADE_BY_OWNER = ['controllerrevisions', 'endpointslices', 'jobs', 'pods', 'replicasets', 'resourceclaims'];

/** Each tests `folder/namespace/name`, or `folder/name`. */
const BY_KEY = [
  /^configmaps\/[^/]+\/(kube-root-ca|openshift-service-ca)\.crt$/,
  /^configmaps\/kube-system\/(extension-apiserver-authentication|kube-apiserver-legacy-service-account-token-tracking)$/,
  /^(services\/\w+\/default|endpointslices\/default|servicecidrs)\/kubernetes$/,
  /^priorityclasses\/system-/,
  /^secrets\/kube-system\/bootstrap-token-/,
  // What kubeadm installs.
  /^configmaps\/kube-public\/cluster-info$/,
  /\/kube-system\/(coredns|kube-dns|kube-proxy|kubeadm-(config|certs)|kubelet-config[-.\d]*)$/,
  /^(cluster)?role(binding)?s\/(.*\/)?(kubeadm:|system:coredns$)/,
];

function isMarkedAsDefault({ metadata: { labels = {}, annotations = {} } }: KubeObject): boolean {
  if (fieldOf(labels, 'kubernetes.io/bootstrapping') === 'rbac-defaults')
    return fieldOf(annotations, 'rbac.authorization.kubernetes.io/autoupdate') !== 'false';
  return Boolean(
    fieldOf(labels, 'endpoints.kubernetes.io/managed-by') === 'endpoint-controller' ||
      fieldOf(annotations, 'apf.kubernetes.io/autoupdate-spec') === 'true' ||
      fieldOf(annotations, 'kubernetes.io/config.mirror'),
  );
}

/** Whether nobody has added anything to it. */
function isBare(object: KubeObject): boolean {
  const { labels, annotations } = object.metadata;
  const marks = Object.keys({ ...labels, ...annotations }).filter((name) => name !== 'kubernetes.io/metadata.name');
  const secrets = listAt(object, 'secrets').filter((each) => !GENERATED_TOKEN.test(String(fieldOf(each, 'name'))));
  return !marks.length && !secrets.length && !object.imagePullSecrets && !('automountServiceAccountToken' in object);
}

const isControllersAccount = (name: string, find: Find) =>
  ['bootstrap-signer', 'token-cleaner'].includes(name) ||
  find('clusterrolebindings', `system:controller:${name}`) !== undefined;

export function isGenerated({ place: { folder, namespace, name }, object }: Placed, find: Find): boolean {
  const key = [folder, namespace, name].filter(Boolean).join('/');
  if (ALWAYS.includes(folder) || BY_KEY.some((pattern) => pattern.test(key))) return true;
  if (isAutomanaged(object) || isMarkedAsDefault(object)) return true;
  const controller = listAt(object.metadata.ownerReferences).find((owner) => fieldOf(owner, 'controller'));
  switch (folder) {
    case 'namespaces':
      return /^(default|kube-(system|public|node-lease))$/.test(name) && isBare(object);
    case 'serviceaccounts':
      return (
        (name === 'default' || (namespace === 'kube-system' && isControllersAccount(name, find))) && isBare(object)
      );
    case 'secrets':
      return object.type === 'kubernetes.io/service-account-token' && GENERATED_TOKEN.test(name);
    case 'services/endpoints':
      return fieldOf(find('services/specs', name, namespace), 'spec', 'selector') !== undefined;
    // The claim of an ephemeral volume.
    case 'persistentvolumeclaims':
      return fieldOf(controller, 'kind') === 'Pod';
    default:
      return REMADE_BY_OWNER.includes(folder) && controller !== undefined;
  }
}
