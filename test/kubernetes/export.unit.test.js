// What only earlier releases of Kubernetes stored, so that a current API server cannot make it for a test.
import { expect, test } from 'vitest';
import { exportObjects } from '../../shared/jobs/inspect/object-export.ts';
import { dependenciesOf } from '../../shared/kubernetes/export/dependencies.ts';
import { parseObjectKey } from '../../shared/kubernetes/object-keys.ts';

/** Exports `{ 'folder/namespace/name': fields }`, from a cluster that holds nothing else. */
async function exported(byKey, options = {}) {
  const selected = Object.entries(byKey).map(([key, { removed, ...fields }]) => {
    const place = parseObjectKey('', key);
    const metadata = { name: place.name, namespace: place.namespace, ...fields.metadata };
    return { place, decoded: { object: { apiVersion: 'v1', ...fields, metadata }, unknown: [], removed } };
  });
  const source = {
    state: { read: () => [] },
    selector: { prefix: '', namespace: 'default' },
    report: { info() {}, warn() {} },
  };
  let printed;
  await exportObjects(source, selected, options, (objects) => {
    printed = Object.fromEntries(objects.map((object) => [object.metadata.name, object]));
  });
  return printed;
}

test('generated tokens go, with their mounts, unless an author has named one', async () => {
  const token = { kind: 'Secret', type: 'kubernetes.io/service-account-token', data: { token: 'b2xk' } };
  const [mounted, named] = ['a-token-b2c4d', 'a-token-x7z9q'];
  const volumeMounts = [{ name: mounted, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }];
  const envFrom = [{ secretRef: { name: named } }];
  const spec = {
    volumes: [{ name: mounted, secret: { secretName: mounted } }],
    containers: [{ volumeMounts, envFrom }],
  };
  const objects = await exported({
    [`secrets/default/${mounted}`]: token,
    [`secrets/default/${named}`]: token,
    'serviceaccounts/default/a': { kind: 'ServiceAccount', secrets: [{ name: mounted }] },
    'pods/default/tool': { kind: 'Pod', spec },
  });
  expect(Object.keys(objects)).toEqual(['a', named, 'tool']);
  expect([objects.a.secrets, objects[named].data]).toEqual([undefined, undefined]);
  expect(objects.tool.spec).toEqual({ containers: [{ envFrom }] });
});

test("with no managed fields, kubectl's annotation shows which node port was chosen", async () => {
  const ports = [{ port: 80, nodePort: 30080 }, { port: 443 }];
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ spec: { ports } }) };
  const spec = { ports: [ports[0], { port: 443, nodePort: 31234 }] };
  const { web } = await exported({
    'services/specs/default/web': { kind: 'Service', metadata: { annotations }, spec },
  });
  expect(web.spec).toEqual({ ports });
});

const webhook = (sideEffects) => ({
  apiVersion: 'admissionregistration.k8s.io/v1beta1',
  kind: 'ValidatingWebhookConfiguration',
  webhooks: [{ name: 'a', sideEffects }],
});

test('an old webhook keeps the defaults of its version', async () => {
  const { gate } = await exported({ 'validatingwebhookconfigurations/gate': webhook('None') });
  expect(gate).toMatchObject({
    apiVersion: 'admissionregistration.k8s.io/v1',
    webhooks: [{ failurePolicy: 'Ignore' }],
  });
});

test('No silent failure: what would be refused, or run differently, is named', async () => {
  const spec = { preserveUnknownFields: true, versions: [{ schema: { openAPIV3Schema: {} } }] };
  const exporting = exported({
    'validatingwebhookconfigurations/gate': webhook('Unknown'),
    'services/specs/default/near': { kind: 'Service', removed: ['spec.topologyKeys'] },
    'apiextensions.k8s.io/customresourcedefinitions/loose': { kind: 'CustomResourceDefinition', spec },
  });
  await expect(exporting).rejects.toThrow(/gate, service\/near in default, customresourcedefinition\/loose/);
});

test('a renamed default namespace is made, and holds no Helm record of the old one', async () => {
  const release = { kind: 'Secret', type: 'helm.sh/release.v1' };
  const objects = {
    'namespaces/default': { kind: 'Namespace' },
    'secrets/default/sh.helm.release.v1.a.v1': release,
    'configmaps/default/sh.helm.release.v1.b.v1': { kind: 'ConfigMap' },
  };
  expect(Object.keys(await exported(objects))).toHaveLength(2);
  expect(Object.keys(await exported(objects, { toNamespace: 'copy' }))).toEqual(['copy']);
});

test("a copy that would use the original's Services is refused", async () => {
  const text = (value) => ({ kind: 'ConfigMap', data: { value } });
  const harmless = {
    'services/specs/default/db': { kind: 'Service' },
    'configmaps/default/other': text('db db.default.example.com mydb.default db.not-default.svc log.default'),
  };
  expect(Object.keys(await exported(harmless, { toNamespace: 'copy' }))).toEqual(['other', 'db']);
  const pointing = {
    ...harmless,
    'configmaps/default/long': text('http://cache.default.svc.cluster.local'),
    'configmaps/default/short': text('hosts:\ndb-0.DB.default:5432'),
    'secrets/default/login': { kind: 'Secret', data: { url: btoa('postgres://me@db.default/shop') } },
  };
  await expect(exported(pointing, { toNamespace: 'copy' })).rejects.toMatchObject({
    code: 'not-portable',
    details: { objects: ['configmap/long in default', 'configmap/short in default', 'secret/login in default'] },
  });
  expect(Object.keys(await exported(pointing))).toHaveLength(5);
});

const annotated = (annotations, spec = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  spec: { template: { metadata: { annotations }, spec } },
});

test('seccomp annotations become fields, unless the old cluster did not read them either', async () => {
  const annotations = {
    'seccomp.security.alpha.kubernetes.io/pod': 'docker/default',
    'container.seccomp.security.alpha.kubernetes.io/a': 'localhost/a.json',
    'container.seccomp.security.alpha.kubernetes.io/b': 'runtime/default',
  };
  const b = { name: 'b', securityContext: { seccompProfile: { type: 'Unconfined' } } };
  const web = annotated(annotations, { securityContext: { runAsUser: 1 }, containers: [{ name: 'a' }, b] });
  const objects = { 'deployments/default/web': web };
  expect((await exported(objects)).web.spec.template).toEqual({
    metadata: { annotations: {} },
    spec: {
      securityContext: { runAsUser: 1, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        { name: 'a', securityContext: { seccompProfile: { type: 'Localhost', localhostProfile: 'a.json' } } },
        b,
      ],
    },
  });
  const sign = { 'configmaps/kube-system/kube-apiserver-legacy-service-account-token-tracking': { kind: 'ConfigMap' } };
  expect((await exported({ ...objects, ...sign })).web.spec).toEqual(web.spec);
});

test('an annotation that is no longer read, and has no exact field, is named', async () => {
  const critical = { 'scheduler.alpha.kubernetes.io/critical-pod': '' };
  const unready = { 'service.alpha.kubernetes.io/tolerate-unready-endpoints': 'true' };
  const exporting = exported({
    'deployments/default/a': annotated({ 'security.alpha.kubernetes.io/sysctls': 'kernel.shm_rmid_forced=1' }),
    'deployments/default/b': annotated({ 'seccomp.security.alpha.kubernetes.io/pod': 'odd' }),
    'deployments/kube-system/c': annotated(critical),
    'deployments/kube-system/fine': annotated(critical, { priorityClassName: 'system-node-critical' }),
    'services/specs/default/d': { kind: 'Service', metadata: { annotations: unready } },
  });
  const objects = [
    'deployment/a in default',
    'deployment/b in default',
    'deployment/c in kube-system',
    'service/d in default',
  ];
  await expect(exporting).rejects.toMatchObject({ code: 'not-portable', details: { objects } });
});

test('an aggregated role brings the roles that its selector chooses', () => {
  const role = (labels, rest) => ({ kind: 'ClusterRole', metadata: { labels }, ...rest });
  const selector = { matchLabels: { to: 'all' }, matchExpressions: [{ key: 'old', operator: 'DoesNotExist' }] };
  const placed = (name, object) => ({ place: parseObjectKey('', `clusterroles/${name}`), object });
  const all = placed('all', role({}, { aggregationRule: { clusterRoleSelectors: [selector] } }));
  const candidates = [{ to: 'all' }, { to: 'all', old: '' }, {}].map((labels, at) => placed(`r${at}`, role(labels)));
  expect(dependenciesOf([all], candidates)).toEqual([candidates[0]]);
});
