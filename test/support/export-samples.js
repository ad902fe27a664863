// A namespace as people make it, and objects as earlier releases of Kubernetes stored them.
const labels = { app: 'web' };
const selector = { matchLabels: labels };
const containers = [{ name: 'web', image: 'web:1' }];
const template = { metadata: { labels }, spec: { containers } };
const once = { template: { spec: { restartPolicy: 'Never', containers } } };
const RBAC = 'rbac.authorization.k8s.io/v1';

const inNamespace = (namespace) => (apiVersion, kind, name, fields, metadata) => ({
  apiVersion,
  kind,
  metadata: { name, namespace, ...metadata },
  ...fields,
});
const [clusterWide, inShop, inOld] = [undefined, 'shop', 'old'].map(inNamespace);

const readers = (name) => ({
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
  subjects: [{ kind: 'ServiceAccount', name: 'robot', namespace: 'shop' }],
});
const reading = (resource) => ({ rules: [{ apiGroups: [''], resources: [resource], verbs: ['get'] }] });

function definition(kind, fields, apiVersion = 'apiextensions.k8s.io/v1') {
  const plural = `${kind.toLowerCase()}s`;
  const spec = { group: 'example.com', scope: 'Namespaced', names: { kind, plural }, ...fields };
  return clusterWide(apiVersion, 'CustomResourceDefinition', `${plural}.example.com`, { spec });
}
const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const versions = [
  { name: 'v1', served: true, storage: true, schema },
  { name: 'v1alpha1', served: false, storage: false, schema },
];

export const WIDGETS = definition('Widget', { versions });

export const SHOP_NEEDS = [
  clusterWide('scheduling.k8s.io/v1', 'PriorityClass', 'urgent', { value: 10 }),
  clusterWide(RBAC, 'ClusterRole', 'pod-reader', reading('pods'), { labels: { part: 'reader' } }),
  clusterWide(RBAC, 'ClusterRole', 'reader', {
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: 'reader' } }] },
  }),
  clusterWide(RBAC, 'ClusterRole', 'node-reader', reading('nodes')),
  clusterWide(RBAC, 'ClusterRoleBinding', 'robot', readers('node-reader')),
];

const memory = { name: 'memory', target: { type: 'Utilization', averageUtilization: 70 } };
const fromShop = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'shop' } } };

export const SHOP = [
  clusterWide('v1', 'Namespace', 'shop'),
  inShop('v1', 'ServiceAccount', 'robot'),
  inShop(RBAC, 'RoleBinding', 'robot', readers('reader')),
  // Too large for the annotation of a client-side apply.
  inShop('v1', 'ConfigMap', 'boards', { data: { namespace: 'shop', board: 'x'.repeat(300_000) } }),
  inShop('v1', 'Secret', 'login', { stringData: { password: 'hunter2', host: 'db' } }),
  inShop('v1', 'Service', 'web', { spec: { type: 'NodePort', selector: labels, ports: [{ port: 80 }] } }),
  inShop('v1', 'Service', 'door', { spec: { type: 'NodePort', ports: [{ port: 80, nodePort: 30001 }] } }),
  inShop('v1', 'Service', 'peers', { spec: { clusterIP: 'None', selector: labels } }),
  inShop('v1', 'PersistentVolumeClaim', 'data', {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  }),
  inShop('v1', 'LimitRange', 'defaults', { spec: { limits: [{ type: 'Container', default: { memory: '64Mi' } }] } }),
  inShop('v1', 'ResourceQuota', 'few', { spec: { hard: { pods: '40' } } }),
  inShop('networking.k8s.io/v1', 'NetworkPolicy', 'own', {
    spec: { podSelector: {}, ingress: [{ from: [fromShop] }] },
  }),
  inShop('example.com/v1', 'Widget', 'blue', { spec: { size: 3 } }),
  inShop('v1', 'Pod', 'tool', { spec: { containers, serviceAccountName: 'robot', priorityClassName: 'urgent' } }),
  inShop('apps/v1', 'Deployment', 'web', { spec: { replicas: 1, selector, template } }),
  inShop('autoscaling/v2', 'HorizontalPodAutoscaler', 'other', {
    spec: {
      maxReplicas: 5,
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'other' },
      metrics: [{ type: 'Resource', resource: memory }],
    },
  }),
  inShop('batch/v1', 'Job', 'migrate', { spec: once }),
];

export const FINISHED_POD = inShop('v1', 'Pod', 'done', { spec: { containers, serviceAccountName: 'robot' } });

/** Once it exists, no ConfigMap can be made in the namespace `old`. */
export const GATE = clusterWide('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'gate', {
  webhooks: [
    {
      name: 'gate.example.com',
      clientConfig: { service: { namespace: 'old', name: 'absent' } },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'old' } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    },
  ],
});

const paths = [{ path: '/', backend: { serviceName: 'web', servicePort: 'http' } }];
const daemons = { selector, template, templateGeneration: 2 };
const gpu = { devices: { requests: [{ name: 'gpu', deviceClassName: 'gpu', allocationMode: 'All' }] } };

/** By their folders. The API server still reads each, so it can say what they mean. */
export const OLD_VERSIONS = {
  configmaps: inOld('v1', 'ConfigMap', 'a', { data: { a: 'b' } }),
  cronjobs: inOld('batch/v1beta1', 'CronJob', 'a', { spec: { schedule: '@yearly', jobTemplate: { spec: once } } }),
  daemonsets: inOld('extensions/v1beta1', 'DaemonSet', 'a', { spec: daemons }),
  deployments: inOld('apps/v1beta2', 'Deployment', 'a', { spec: { replicas: 0, selector, template } }),
  ingress: inOld('networking.k8s.io/v1beta1', 'Ingress', 'a', {
    spec: { backend: { serviceName: 'web', servicePort: 80 }, rules: [{ http: { paths } }] },
  }),
  poddisruptionbudgets: inOld('policy/v1beta1', 'PodDisruptionBudget', 'a', { spec: { selector, minAvailable: 1 } }),
  resourceclaimtemplates: inOld('resource.k8s.io/v1beta1', 'ResourceClaimTemplate', 'a', { spec: { spec: gpu } }),
  roles: inOld('rbac.authorization.k8s.io/v1beta1', 'Role', 'a', reading('pods')),
  statefulsets: inOld('apps/v1beta1', 'StatefulSet', 'a', { spec: { replicas: 0, selector, template } }),
  'example.com/widgets': inOld('example.com/v1alpha1', 'Widget', 'a', { spec: { size: 1 } }),
};

const withPod = (name, spec) => inOld('v1', 'PodTemplate', name, { template: { spec: { containers, ...spec } } });
const withEnv = (name, ...values) =>
  withPod(name, { containers: [{ ...containers[0], env: values.map((value) => ({ name: 'A', value })) }] });

export const OLD_FORMS = [
  ['namespaces', clusterWide('v1', 'Namespace', 'old')],
  ['podtemplates', withEnv('twice', '1', '2')],
  ['poddisruptionbudgets', inOld('policy/v1beta1', 'PodDisruptionBudget', 'none', { spec: { selector: {} } })],
  [
    'apiextensions.k8s.io/customresourcedefinitions',
    definition('Gadget', { version: 'v1' }, 'apiextensions.k8s.io/v1beta1'),
  ],
];

/** No current form means the same as any of these. */
export const WITHOUT_EQUAL = [
  ['podtemplates', withEnv('chained', '1', '$(A)2')],
  ['podtemplates', withPod('gluster', { volumes: [{ name: 'a', glusterfs: { endpoints: 'a', path: 'a' } }] })],
  ['resourceclaims', inOld('resource.k8s.io/v1alpha3', 'ResourceClaim', 'alpha', { spec: gpu })],
];
