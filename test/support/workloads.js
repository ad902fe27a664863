// Kubernetes objects for tests to create.

export const object = (apiVersion, kind, namespace, name, rest = {}) => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, namespace, ...rest.metadata },
});

export const namespace = (name) => object('v1', 'Namespace', undefined, name);

export const configMap = (ns, name, rest) => object('v1', 'ConfigMap', ns, name, { data: { name }, ...rest });

export const secret = (ns, name, rest) => object('v1', 'Secret', ns, name, { stringData: { name }, ...rest });

export const service = (ns, name, spec) =>
  object('v1', 'Service', ns, name, { spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec } });

const podTemplate = (app, spec) => ({
  metadata: { labels: { app } },
  spec: { containers: [{ name: app, image: `${app}:1` }], ...spec },
});

const workload = (kind) => (ns, name, spec, rest) =>
  object('apps/v1', kind, ns, name, {
    spec: { selector: { matchLabels: { app: name } }, template: podTemplate(name), ...spec },
    ...rest,
  });

export const deployment = workload('Deployment');
export const statefulSet = workload('StatefulSet');
export const daemonSet = workload('DaemonSet');

export const job = (ns, name, spec) =>
  object('batch/v1', 'Job', ns, name, { spec: { template: podTemplate(name, { restartPolicy: 'Never' }), ...spec } });

export const claimSpec = (volumeName) => ({
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: '1Gi' } },
  storageClassName: volumeName,
});

export const claim = (ns, name, volumeName) =>
  object('v1', 'PersistentVolumeClaim', ns, name, { spec: { ...claimSpec(volumeName), volumeName } });

/** Nothing mounts it, and its policy keeps Kubernetes from touching its path. */
export const volume = (name) =>
  object('v1', 'PersistentVolume', undefined, name, {
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      persistentVolumeReclaimPolicy: 'Retain',
      storageClassName: name,
      csi: { driver: 'none.example.com', volumeHandle: name },
    },
  });

export function definition(kind) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', undefined, `${plural}.example.com`, {
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
}

export const custom = (kind, ns, name, rest) => object('example.com/v1', kind, ns, name, rest);

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
});
