import { expect, test } from 'vitest';
import { toStored } from '../../../shared/jobs/revert/objects.ts';
import { stagesOf } from '../../../shared/jobs/undelete/stages.ts';
import { planUndelete } from '../../../shared/jobs/undelete/undelete-plan.ts';
import { objectName } from '../../../shared/kubernetes/object-keys.ts';

const TIME = Date.parse('2026-01-01T12:00:00Z');
const TERMINATING = { metadata: { deletionTimestamp: '2026-01-01T11:00:00Z' } };
const CRD = 'apiextensions.k8s.io/customresourcedefinitions/widgets.example.com';
const decoder = { decode: ({ value }) => (value.includes('k8s:enc:') ? {} : { object: JSON.parse(value) }) };

/** A state from paths below /registry/. An object's UID is its path, unless it says otherwise. */
function state(objects, createRevision) {
  const all = Object.entries(objects).map(([path, { encrypted, lease = 0n, ...rest }]) => {
    const object = { apiVersion: 'example.com/v1', ...rest, metadata: { uid: path, ...rest.metadata } };
    const value = Buffer.from(encrypted ? `k8s:enc:aescbc:v1:key:${encrypted}` : JSON.stringify(object));
    return toStored('/registry/', { key: Buffer.from(`/registry/${path}`), value, lease, createRevision }, decoder);
  });
  return new Map(all.map((stored) => [stored.key, stored]));
}

function plan(target, before, after = {}, more = {}) {
  const then = state(before, 1n);
  const input = {
    then,
    now: state(after, 9n),
    target: then.get(`/registry/${target}`),
    origin: { revision: '5' },
    time: TIME,
  };
  return planUndelete({ ...input, endedLeases: new Set([7n]), ...more });
}

const nameOf = ({ stored }) => objectName(stored.place);
const actions = (items) => Object.fromEntries(items.map((item) => [nameOf(item), item.action]));
const ownedBy = (...uids) => ({
  metadata: {
    ownerReferences: uids.map((uid) => ({ apiVersion: 'v1', kind: 'Owner', name: uid, uid, controller: true })),
  },
});
const SHOP = { 'namespaces/shop': {} };

/** The verdict on one object of a deleted namespace. */
const verdict = (path, object, now, alsoThen) =>
  plan('namespaces/shop', { ...SHOP, ...alsoThen, [path]: object }, now).find(({ stored }) =>
    stored.key.endsWith(path),
  );
const blocked = (words) => ({ action: 'blocked', note: expect.stringContaining(words) });

const CHAIN = {
  'deployments/shop/web': {},
  'replicasets/shop/web-1': ownedBy('deployments/shop/web'),
  'pods/shop/web-1-a': ownedBy('replicasets/shop/web-1'),
};

test('a namespace brings what it held, but not what controllers make anew, and nothing from elsewhere', () => {
  const items = plan('namespaces/shop', {
    ...SHOP,
    ...CHAIN,
    'persistentvolumeclaims/shop/scratch': ownedBy('pods/shop/web-1-a'),
    'pods/shop/bare': {},
    'events/shop/e': {},
    'leases/shop/l': {},
    'services/specs/shop/web': { spec: { selector: { app: 'web' } } },
    'services/endpoints/shop/web': {},
    'services/specs/shop/manual': {},
    'services/endpoints/shop/manual': {},
    'configmaps/shop/leased': { lease: 7n },
    'configmaps/shop/going': TERMINATING,
    'configmaps/shop-2/other': {},
    'clusterroles/owned': ownedBy('namespaces/shop'),
    'clusterroles/other': {},
  });
  const named = (action) => items.filter((item) => item.action === action).map(nameOf);
  expect(named('create').join(' ')).toBe(
    'namespace/shop clusterrole/owned deployment/web pod/bare replicaset/web-1 endpoints/manual service/manual service/web',
  );
  expect(named('skip').join(' ')).toBe(
    'configmap/going configmap/leased event/e lease/l persistentvolumeclaim/scratch pod/web-1-a endpoints/web',
  );
  expect(items).toHaveLength(15);
});

test('an owner brings only its dependents, and an unreadable neighbour is named', () => {
  const then = { ...SHOP, ...CHAIN, 'configmaps/shop/other': {}, 'secrets/shop/maybe': { encrypted: 'x' } };
  expect(actions(plan('deployments/shop/web', then, SHOP))).toEqual({
    'deployment/web': 'create',
    'replicaset/web-1': 'create',
    'pod/web-1-a': 'skip',
    'secret/maybe': 'blocked',
  });
});

test.each([
  ['its namespace is gone', {}],
  ['namespace/shop is still terminating', { 'namespaces/shop': TERMINATING }],
  ['another object has its name', { ...SHOP, 'deployments/shop/web': { metadata: { uid: 'new' } } }],
  ['deployment/web -n shop is still terminating', { ...SHOP, 'deployments/shop/web': TERMINATING }],
])('neither an owner nor its dependents are written when %s', (words, now) => {
  const items = plan('deployments/shop/web', { ...SHOP, ...CHAIN }, now);
  expect(items[0]).toMatchObject(blocked(words));
  expect(actions(items)['replicaset/web-1']).toBe('blocked');
});

test('a dependent needs a living owner', () => {
  const then = { ...SHOP, ...CHAIN };
  expect(plan('replicasets/shop/web-1', then, SHOP)[0]).toMatchObject(blocked('undelete deployment/web -n shop'));
  expect(plan('replicasets/shop/web-1', then, { ...SHOP, 'deployments/shop/web': {} })[0].action).toBe('create');
});

test('a namespace that was made again by hand is filled', () => {
  const fresh = { metadata: { uid: 'new' } };
  const then = { ...SHOP, 'serviceaccounts/shop/default': {}, 'configmaps/shop/a': {} };
  const items = plan('namespaces/shop', then, { 'namespaces/shop': fresh, 'serviceaccounts/shop/default': fresh });
  expect(actions(items)).toEqual({
    'namespace/shop': 'keep',
    'serviceaccount/default': 'keep',
    'configmap/a': 'create',
  });
});

test('no address is written twice', () => {
  const service = { spec: { clusterIPs: ['10.0.0.7', 'fd00::7'], ports: [{ nodePort: 30080 }] } };
  const beside = (now) => verdict('services/specs/shop/web', service, now);
  const address = (namespace, name) => ({ spec: { parentRef: { resource: 'services', namespace, name } } });
  expect(beside({ 'services/specs/a/b': { spec: { clusterIPs: ['fd00::7'] } } })).toMatchObject(blocked('fd00::7'));
  expect(beside({ 'services/specs/a/b': { spec: { healthCheckNodePort: 30080 } } })).toMatchObject(blocked('30080'));
  expect(beside({ 'ipaddresses/10.0.0.7': address('a', 'b') })).toMatchObject(blocked('service/b -n a'));
  expect(beside({ 'services/specs/a/b': { encrypted: 'x' } })).toMatchObject(blocked('--encryption-config'));
  expect(beside({ 'ipaddresses/10.0.0.7': address('shop', 'web') }).action).toBe('create');
  const headless = { spec: { clusterIP: 'None' } };
  expect(verdict('services/specs/shop/web', headless, { 'services/specs/a/b': headless }).action).toBe('create');
});

test('a claim needs its volume', () => {
  const path = 'persistentvolumeclaims/shop/data';
  const withVolume = (volume) =>
    verdict(path, { spec: { volumeName: 'disk' } }, volume && { 'persistentvolumes/disk': volume });
  const boundTo = (uid) => ({ spec: { claimRef: { namespace: 'shop', name: 'data', uid } } });
  expect(withVolume(undefined)).toMatchObject(blocked('would be Lost'));
  expect(withVolume(boundTo('another'))).toMatchObject(blocked('bound to another claim'));
  expect(withVolume(boundTo(path)).action).toBe('create');
  expect(withVolume({}).action).toBe('create');
});

test('a custom resource needs its CRD, with its version', () => {
  const withVersion = (name) => ({ [CRD]: { spec: { versions: [{ name }] } } });
  const given = (now) => verdict('example.com/widgets/shop/a', {}, now, withVersion('v1'));
  expect(given({})).toMatchObject(blocked('its CRD is gone'));
  expect(given(withVersion('v2'))).toMatchObject(blocked('no longer has version v1'));
  expect(given(withVersion('v1')).action).toBe('create');
});

test('a Job runs again only if it is named', () => {
  const status = { conditions: [{ type: 'Complete', status: 'True', lastTransitionTime: '2026-01-01T11:00:00Z' }] };
  expect(verdict('jobs/shop/a', { status })).toMatchObject({ action: 'create', note: undefined });
  expect(verdict('jobs/shop/a', { status, spec: { ttlSecondsAfterFinished: 600 } }).action).toBe('skip');
  expect(verdict('jobs/shop/a', {})).toMatchObject(blocked('would run again'));
  expect(plan('jobs/shop/a', { ...SHOP, 'jobs/shop/a': {} }, SHOP)[0]).toMatchObject({
    action: 'create',
    note: expect.stringContaining('runs again'),
  });
});

test('only an unfinished run gives an existing object its owners back', () => {
  const now = { ...SHOP, 'replicasets/shop/web-1': {} };
  const fate = (resuming) => actions(plan('deployments/shop/web', { ...SHOP, ...CHAIN }, now, { resuming }));
  expect(fate(true)['replicaset/web-1']).toBe('link');
  expect(fate(false)['replicaset/web-1']).toBe('keep');
});

test('what workloads need goes first, dependents go before their owners, and references come last', () => {
  const items = plan('namespaces/shop', {
    ...SHOP,
    ...CHAIN,
    'configmaps/shop/settings': {},
    'configmaps/shop/kube-root-ca.crt': {},
    'serviceaccounts/shop/web': {},
    'secrets/shop/token': { encrypted: 'x' },
  });
  expect(stagesOf(items).map(({ work, items }) => [work, ...items.map(nameOf)].join(' '))).toEqual([
    'create namespace/shop configmap/kube-root-ca.crt',
    'create serviceaccount/web configmap/settings',
    'create replicaset/web-1',
    'create deployment/web',
    'create secret/token',
    'link replicaset/web-1',
  ]);
});

test('a ring of owners comes back whole', () => {
  const ring = { 'configmaps/shop/a': ownedBy('configmaps/shop/b'), 'configmaps/shop/b': ownedBy('configmaps/shop/a') };
  const stages = stagesOf(plan('configmaps/shop/a', { ...SHOP, ...ring }, SHOP));
  expect(stages.map(({ work, items }) => [work, items.length])).toEqual([
    ['create', 2],
    ['link', 2],
  ]);
});

test("references to an owned resource of a restored CRD wait for the garbage collector's discovery", () => {
  const pauseWith = (more) => {
    const widgets = {
      'example.com/widgets/shop/a': {},
      'example.com/widgets/shop/b': ownedBy('example.com/widgets/shop/a'),
    };
    const then = { ...SHOP, [CRD]: { spec: { versions: [{ name: 'v1' }] } }, ...widgets, ...more };
    return stagesOf(plan(CRD, then, SHOP)).at(-1).pause;
  };
  expect(pauseWith({})).toBeLessThan(30_000);
  expect(pauseWith({ 'configmaps/shop/c': ownedBy('example.com/widgets/shop/b') })).toBeGreaterThan(30_000);
});
