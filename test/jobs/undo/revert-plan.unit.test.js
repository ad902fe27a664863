import { expect, test } from 'vitest';
import { actions, blocked, CRD, ownedBy, REMADE, revertPlan, SHOP, TERMINATING } from '../../support/undo-plans.js';

const only = (path, old, live, others = {}) => revertPlan({ ...others, [path]: old }, { ...others, [path]: live })[0];
const WEB = 'deployments/shop/web';
const SERVICE = 'services/specs/shop/web';
const WIDGET = 'example.com/widgets/shop/a';

test('a live object gets its old content, a higher generation, and keeps the rest', () => {
  const revision = 'deployment.kubernetes.io/revision';
  const old = {
    metadata: {
      generation: 1,
      labels: { a: 'old' },
      annotations: { mine: 'old', [revision]: '1' },
      finalizers: ['old'],
    },
    spec: { replicas: 2 },
    status: { ready: 2 },
  };
  const ownerReferences = [{ uid: 'owner' }];
  const metadata = { uid: 'new', generation: 7, finalizers: ['new'], ownerReferences };
  const live = {
    metadata: { ...metadata, annotations: { [revision]: '4' } },
    spec: { replicas: 0 },
    status: { ready: 0 },
  };
  const { wanted, fields } = only(WEB, old, live);
  expect(JSON.parse(wanted.kv.value)).toEqual({
    apiVersion: 'example.com/v1',
    kind: 'Any',
    metadata: { ...metadata, generation: 8, labels: { a: 'old' }, annotations: { mine: 'old', [revision]: '4' } },
    spec: { replicas: 2 },
    status: { ready: 0 },
  });
  expect(fields).toEqual(['metadata.annotations.mine', 'metadata.labels.a', 'spec.replicas']);
});

test.each([
  ['a status', 'jobs/shop/a', { status: { active: 1 } }, { status: { succeeded: 1 } }],
  ['a UID', WEB, {}, REMADE],
  [
    'an address',
    SERVICE,
    { spec: { clusterIP: '10.0.0.1', ports: [{ port: 80, nodePort: 30001 }] } },
    { spec: { clusterIP: '10.0.0.2', ports: [{ port: 80, nodePort: 30002 }] } },
  ],
  [
    'a Pod range',
    'minions/a',
    { spec: { podCIDR: '10.1.0.0/24' } },
    { spec: { podCIDR: '10.2.0.0/24', taints: [{ key: 'node.kubernetes.io/unreachable' }] } },
  ],
  [
    "a Job's own selector",
    'jobs/shop/a',
    { spec: { selector: { a: 1 } }, metadata: { labels: { 'controller-uid': 'a' } } },
    { spec: { selector: { a: 2 } }, metadata: { labels: { 'controller-uid': 'b' } } },
  ],
  ['gathered rules', 'clusterroles/a', { aggregationRule: {}, rules: [] }, { aggregationRule: {}, rules: [{}] }],
])('%s that differs is no change', (_, path, old, live) => {
  expect(only(path, old, live)?.action ?? 'keep').toBe('keep');
});

test.each([
  ['spec.selector.app', WEB, { spec: { selector: { app: 'a' } } }, { spec: { selector: { app: 'b' } } }],
  ['spec.clusterIP', SERVICE, { spec: { clusterIP: 'None' } }, { spec: { clusterIP: '10.0.0.2' } }],
  ['data.a', 'configmaps/shop/a', { data: { a: '1' } }, { data: { a: '2' }, immutable: true }],
  ['roleRef.name', 'rolebindings/shop/a', { roleRef: { name: 'a' } }, { roleRef: { name: 'b' } }],
  [
    'spec.resources.requests.storage',
    'persistentvolumeclaims/shop/a',
    { spec: { resources: { requests: { storage: '1Gi' } } } },
    { spec: { resources: { requests: { storage: '2Gi' } } } },
  ],
])('the immutable field %s blocks', (field, path, old, live) => {
  expect(only(path, old, live)).toMatchObject(blocked(field));
});

test('a field that its CRD makes immutable blocks, and the others do not', () => {
  const rule = (text) => ({ 'x-kubernetes-validations': [{ rule: text }] });
  const spec = { ...rule('self.zone == oldSelf.zone'), properties: { engine: rule('self == oldSelf') } };
  const definition = {
    [CRD]: { spec: { versions: [{ name: 'v1', schema: { openAPIV3Schema: { properties: { spec } } } }] } },
  };
  const changing = (field) => only(WIDGET, { spec: { [field]: 1 } }, { spec: { [field]: 2 } }, definition).action;
  expect(['zone', 'engine', 'engineSize'].map(changing)).toEqual(['blocked', 'blocked', 'update']);
});

test('a CRD keeps the versions that resources are stored in, and records the one that it goes back to', () => {
  const live = { spec: { versions: [{ name: 'v2', storage: true }] }, status: { storedVersions: ['v2'] } };
  const v1 = { name: 'v1', storage: true };
  expect(only(CRD, { spec: { versions: [v1] } }, live)).toMatchObject(blocked('lacked version v2'));
  expect(only(CRD, { spec: { versions: [v1, { name: 'v2' }] } }, live).wanted.object.status.storedVersions).toEqual([
    'v2',
    'v1',
  ]);
});

test('a DaemonSet that gets its old template rolls its Pods', () => {
  const name = 'deprecated.daemonset.template.generation';
  const agent = (image, number) => ({ metadata: { annotations: { [name]: number } }, spec: { template: { image } } });
  expect(only('daemonsets/shop/a', agent('good', '1'), agent('bad', '2')).wanted.object.metadata.annotations).toEqual({
    [name]: '3',
  });
});

test('the plan names the later edits that it undoes', () => {
  const entry = (manager, time, field) => ({ manager, time, fieldsV1: { 'f:spec': { [`f:${field}`]: {} } } });
  const managedFields = [
    entry('helm', '2026-01-01T11:30:00Z', 'replicas'),
    entry('kubectl-set', '2026-01-01T11:00:00Z', 'image'),
  ];
  const { edits } = only(
    WEB,
    { spec: { image: 'a', replicas: 1, paused: true } },
    { metadata: { managedFields }, spec: { image: 'b', replicas: 3 } },
  );
  expect(edits.map(({ manager, fields }) => [manager, ...fields])).toEqual([
    [null, 'spec.paused'],
    ['kubectl-set', 'spec.image'],
    ['helm', 'spec.replicas'],
  ]);
});

test('a value that cannot be read goes back only by name, into the same object, under the same key, with no owner in doubt', () => {
  const path = 'secrets/shop/a';
  const old = { encrypted: 'one' };
  const named = (live, others) =>
    revertPlan({ [path]: old, ...others }, { [path]: live }, { ids: [path], named: path })[0];
  expect(only(path, old, old)).toMatchObject(blocked('lifeboat revert secret/a'));
  expect(named(old).action).toBe('update');
  expect(named({ ...old, createRevision: 8n })).toMatchObject(blocked('made again'));
  expect(named({ encrypted: 'two' })).toMatchObject(blocked('aescbc:v1:two'));
  expect(only(WEB, old, old)).toMatchObject(blocked('its status'));
  expect(named(old, { [WEB]: {} })).toMatchObject(blocked('deployment/web'));
  expect(revertPlan({}, { [path]: old }, { deleteExtra: true })).toMatchObject([blocked('finalizers')]);
});

test('what is being deleted is blocked, and what a controller looks after is left to it unless it is named', () => {
  expect(only(WEB, {}, TERMINATING)).toMatchObject(blocked('still terminating'));
  const set = 'replicasets/shop/web-1';
  const before = { ...SHOP, [WEB]: {}, [set]: { ...ownedBy(WEB), spec: { replicas: 1 } } };
  const scaled = { ...before, [set]: { ...ownedBy(WEB), spec: { replicas: 0 } } };
  expect(actions(revertPlan(before, scaled))).toEqual({ 'replicaset/web-1': 'skip' });
  expect(actions(revertPlan(before, scaled, { named: set }))).toEqual({ 'replicaset/web-1': 'update' });
  expect(actions(revertPlan(before, { ...SHOP, [WEB]: REMADE }))).toEqual({ 'replicaset/web-1': 'skip' });
  expect(revertPlan(before, SHOP, { ids: [set] })).toMatchObject([blocked('would delete it again')]);
});

test('an extra object stays if it has adopted an older one', () => {
  const settings = 'configmaps/shop/settings';
  const steps = revertPlan({ [settings]: {} }, { [WEB]: {}, [settings]: ownedBy(WEB) }, { deleteExtra: true });
  expect(steps).toMatchObject([blocked('configmap/settings')]);
});

test('an extra object stays if it may have adopted one that cannot be read', () => {
  const secret = { 'secrets/shop/a': { encrypted: 'one' } };
  expect(revertPlan(secret, { ...secret, [WEB]: {} }, { ids: [WEB], deleteExtra: true })).toMatchObject([
    blocked('secret/a'),
  ]);
});

test('a suspension is undone only for the same run of a Job', () => {
  const resuming = (createRevision) =>
    only('jobs/shop/a', { spec: {} }, { spec: { suspend: true }, createRevision }).action;
  expect([resuming(1n), resuming(8n)]).toEqual(['update', 'blocked']);
});

test('no Service gets one node port twice', () => {
  const port = (number, nodePort) => ({ name: `p${number}`, port: number, nodePort });
  const old = { spec: { ports: [port(1, 30001), port(2, 30002)] } };
  expect(only(SERVICE, old, { spec: { ports: [port(1, 30002)] } })).toMatchObject(blocked('another of its ports'));
});

test('an alpha version comes back only while it is in use', () => {
  const path = 'resourceclaimtemplates/shop/a';
  const beside = (apiVersion) =>
    revertPlan(
      { [path]: { apiVersion: 'resource.k8s.io/v1alpha2' } },
      { [`${path}2`]: { apiVersion } },
      { ids: [path] },
    )[0].action;
  expect([beside('resource.k8s.io/v1'), beside('resource.k8s.io/v1alpha2')]).toEqual(['blocked', 'create']);
});

test('the plan says which address a Service keeps', () => {
  const withNodePort = (nodePort) => ({ spec: { ports: [{ port: 80, nodePort }] } });
  expect(only(SERVICE, withNodePort(30001), withNodePort(30002))).toMatchObject({
    action: 'keep',
    note: expect.stringContaining('nodePort'),
  });
});
