// What only earlier releases of Kubernetes stored, so that a current API server cannot make it for a test.
import { expect, test } from 'vitest';
import { exportObjects } from '../../shared/jobs/inspect/object-export.ts';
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
  const objects = { 'namespaces/default': { kind: 'Namespace' }, 'secrets/default/release': release };
  expect(Object.keys(await exported(objects))).toEqual(['release']);
  expect(Object.keys(await exported(objects, { toNamespace: 'copy' }))).toEqual(['copy']);
});
