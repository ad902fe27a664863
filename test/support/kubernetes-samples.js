// Objects of every built-in resource that the API server and its controllers do not make by themselves.
const NAME = 'sample';
const labels = { app: NAME };
const selector = { matchLabels: labels };
const container = {
  name: 'main',
  image: 'example.com/web:1',
  ports: [{ name: 'http', containerPort: 8080 }],
  envFrom: [{ configMapRef: { name: NAME, optional: false } }],
  resources: { requests: { cpu: '0.25', memory: '1.5Gi' } },
  readinessProbe: { httpGet: { port: 'http' } },
  livenessProbe: { tcpSocket: { port: 8080 } },
  securityContext: { runAsUser: 0, privileged: false },
};
const pod = {
  containers: [container],
  volumes: [{ name: 'scratch', emptyDir: {} }],
  securityContext: { supplementalGroups: [0, 4000] },
  priorityClassName: NAME,
};
const template = { metadata: { labels }, spec: pod };
const job = { template: { spec: { ...pod, restartPolicy: 'Never' } } };
const volume = { accessModes: ['ReadWriteOnce'], storageClassName: NAME };
const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: NAME };
const backend = { service: { name: NAME, port: { number: 80 } } };
const devices = { devices: { requests: [{ name: 'gpu', exactly: { deviceClassName: NAME } }] } };
// Nothing has this resource, so no webhook is ever called.
const rules = [{ apiGroups: ['none.example.com'], apiVersions: ['v1'], resources: ['none'], operations: ['CREATE'] }];
const clientConfig = { url: 'https://127.0.0.1/never' };
const webhooks = [{ name: 'a.example.com', rules, clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] }];
const matchConstraints = { resourceRules: rules };
/** Halfway through a day of its age, so that two servers which are asked at different moments give the same age. */
const eventTime = new Date(Date.now() - 100.5 * 86_400_000).toISOString().replace(/\.\d+/, '.000060');

const sample = (apiVersion, kind, fields, name = NAME) => ({ apiVersion, kind, metadata: { name }, ...fields });

/** `certificate` and `request` are PEM. */
export const builtInSamples = ({ certificate, request }) => [
  sample('scheduling.k8s.io/v1', 'PriorityClass', { value: -5 }),
  sample('v1', 'ConfigMap', { data: { empty: '', text: 'größe <&> 🚤\n' }, binaryData: { bytes: '/wD+' } }),
  sample('v1', 'Secret', { stringData: { password: 'hunter2', empty: '' } }),
  sample('v1', 'ServiceAccount', { automountServiceAccountToken: false }),
  sample('v1', 'Service', { spec: { type: 'NodePort', selector: labels, ports: [{ port: 80, targetPort: 'http' }] } }),
  sample('v1', 'Pod', { spec: pod }),
  sample('v1', 'PodTemplate', { template }),
  sample('v1', 'ReplicationController', { spec: { replicas: 0, template } }),
  sample('v1', 'LimitRange', { spec: { limits: [{ type: 'Container', max: { cpu: '8' } }] } }),
  sample('v1', 'PersistentVolumeClaim', { spec: { ...volume, resources: { requests: { storage: '1Gi' } } } }),
  sample('v1', 'PersistentVolume', { spec: { ...volume, capacity: { storage: '1Gi' }, hostPath: { path: '/data' } } }),
  sample('v1', 'Node', { spec: { unschedulable: true } }),
  sample('events.k8s.io/v1', 'Event', {
    eventTime,
    regarding: { kind: 'Pod', namespace: 'default', name: NAME },
    reportingController: 'example.com/test',
    reportingInstance: 'one',
    action: 'Test',
    reason: 'Test',
    type: 'Normal',
  }),
  sample('apps/v1', 'Deployment', { spec: { selector, template } }),
  sample('apps/v1', 'StatefulSet', { spec: { selector, template } }),
  sample('apps/v1', 'DaemonSet', { spec: { selector, template } }),
  sample('batch/v1', 'Job', { spec: job }),
  sample('batch/v1', 'CronJob', { spec: { schedule: '@yearly', jobTemplate: { spec: job } } }),
  sample('autoscaling/v1', 'HorizontalPodAutoscaler', {
    spec: { maxReplicas: 3, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: NAME } },
  }),
  sample('policy/v1', 'PodDisruptionBudget', { spec: { selector, maxUnavailable: 0 } }),
  sample('networking.k8s.io/v1', 'Ingress', {
    spec: { rules: [{ http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }] },
  }),
  sample('networking.k8s.io/v1', 'IngressClass', { spec: { controller: 'example.com/ingress' } }),
  sample('networking.k8s.io/v1', 'NetworkPolicy', { spec: { podSelector: {}, ingress: [{}] } }),
  sample('rbac.authorization.k8s.io/v1', 'Role', {}),
  sample('rbac.authorization.k8s.io/v1', 'RoleBinding', { roleRef }),
  sample('node.k8s.io/v1', 'RuntimeClass', { handler: NAME }),
  sample('storage.k8s.io/v1', 'StorageClass', { provisioner: 'example.com/disk' }),
  sample('storage.k8s.io/v1', 'CSIDriver', { spec: {} }),
  sample('storage.k8s.io/v1', 'CSINode', { spec: { drivers: [] } }),
  sample('storage.k8s.io/v1', 'CSIStorageCapacity', { storageClassName: NAME, capacity: '1e3' }),
  sample('storage.k8s.io/v1', 'VolumeAttributesClass', { driverName: NAME, parameters: { iops: '1' } }),
  sample('storage.k8s.io/v1', 'VolumeAttachment', {
    spec: { attacher: NAME, nodeName: NAME, source: { persistentVolumeName: NAME } },
  }),
  sample('resource.k8s.io/v1', 'DeviceClass', {
    spec: { config: [{ opaque: { driver: 'example.com', parameters: { any: ['json', 1.5] } } }] },
  }),
  sample('resource.k8s.io/v1', 'ResourceClaim', { spec: devices }),
  sample('resource.k8s.io/v1', 'ResourceClaimTemplate', { spec: { spec: devices } }),
  sample('resource.k8s.io/v1', 'ResourceSlice', {
    spec: {
      driver: 'example.com',
      allNodes: true,
      devices: [{ name: NAME }],
      pool: { name: NAME, generation: 0, resourceSliceCount: 1 },
    },
  }),
  sample('coordination.k8s.io/v1beta1', 'LeaseCandidate', {
    spec: { leaseName: NAME, binaryVersion: '1.34.0', emulationVersion: '1.34.0', strategy: 'OldestEmulationVersion' },
  }),
  sample('certificates.k8s.io/v1', 'CertificateSigningRequest', {
    spec: { request: btoa(request), signerName: 'example.com/signer', usages: ['client auth'] },
  }),
  sample('certificates.k8s.io/v1beta1', 'ClusterTrustBundle', { spec: { trustBundle: certificate } }),
  sample('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', { webhooks }),
  sample('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', { webhooks }),
  sample('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy', {
    spec: { matchConstraints, validations: [{ expression: 'true' }] },
  }),
  sample('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicyBinding', {
    spec: { policyName: NAME, validationActions: ['Warn'] },
  }),
  sample('admissionregistration.k8s.io/v1beta1', 'MutatingAdmissionPolicy', {
    spec: {
      matchConstraints,
      reinvocationPolicy: 'Never',
      mutations: [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression: 'Object{}' } }],
    },
  }),
  sample('admissionregistration.k8s.io/v1beta1', 'MutatingAdmissionPolicyBinding', { spec: { policyName: NAME } }),
  sample('v1', 'ResourceQuota', { spec: { hard: { 'count/none.example.com': '10' } } }),
];

const version = (name, storage, more) => ({
  name,
  storage,
  served: true,
  schema: { openAPIV3Schema: { type: 'object', description: name, 'x-kubernetes-preserve-unknown-fields': true } },
  additionalPrinterColumns: [{ name, type: 'string', jsonPath: '.spec.text' }],
  ...more,
});

function definition(kind, versions, more) {
  const plural = `${kind.toLowerCase()}s`;
  const spec = { group: 'example.com', scope: 'Namespaced', names: { kind, plural }, versions, ...more };
  return sample('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { spec }, `${plural}.example.com`);
}

/** They are stored differently with one version and with several. */
export const DEFINITIONS = [
  definition('Widget', [version('v1', true, { subresources: { status: {} } })]),
  definition('Gadget', [version('v2', true), version('v1', false, { subresources: { status: {} } })], {
    scope: 'Cluster',
  }),
  definition('Gizmo', [version('v1', true)], {
    conversion: { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } },
  }),
];

export function customSamples(name) {
  const spec = { text: 'größe 🚤', half: 0.5, third: 1 / 3, minus: -7, big: 2 ** 40, list: [null, true, {}, []] };
  return [sample('example.com/v1', 'Widget', { spec }, name), sample('example.com/v2', 'Gadget', { spec }, name)];
}
