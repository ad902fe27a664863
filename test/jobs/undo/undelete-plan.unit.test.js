import { expect, test } from 'vitest';
import { stagesOf } from '../../../shared/jobs/undo/stages.ts';
import {
  actions,
  blocked,
  CRD,
  nameOf,
  ownedBy,
  undeletePlan as plan,
  SHOP,
  stepFor,
  TERMINATING,
} from '../../support/undo-plans.js';

/** The verdict on one object of a deleted namespace. */
const verdict = (path, object, now, alsoThen) =>
  stepFor(plan('namespaces/shop', { ...SHOP, ...alsoThen, [path]: object }, now), path);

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
  [
    'another object has its name',
    { ...SHOP, 'deployments/shop/web': { metadata: { uid: 'new' }, spec: { paused: true } } },
  ],
  ['deployment/web -n shop is still terminating', { ...SHOP, 'deployments/shop/web': TERMINATING }],
])('neither an owner nor its dependents are written when %s', (words, now) => {
  const items = plan('deployments/shop/web', { ...SHOP, ...CHAIN }, now);
  expect(items[0]).toMatchObject(blocked(words));
  expect(actions(items)['replicaset/web-1']).toBe(words.startsWith('another') ? 'skip' : 'blocked');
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

test('a custom resource needs its CRD, with its version', () => {
  const withVersion = (name) => ({ [CRD]: { spec: { versions: [{ name }] } } });
  const given = (now) => verdict('example.com/widgets/shop/a', {}, now, withVersion('v1'));
  expect(given({})).toMatchObject(blocked('its CRD is gone'));
  expect(given(withVersion('v2'))).toMatchObject(blocked('no longer has version v1'));
  expect(given(withVersion('v1')).action).toBe('create');
});

test('a resource whose version is no longer counted as stored is converted, unless that takes a webhook', () => {
  const versions = [{ name: 'v1' }, { name: 'v2', storage: true }];
  const given = (conversion) =>
    verdict(
      'example.com/widgets/shop/a',
      {},
      { [CRD]: { spec: { versions, conversion }, status: { storedVersions: ['v2'] } } },
      { [CRD]: {} },
    );
  expect(given({ strategy: 'None' }).wanted.object.apiVersion).toBe('example.com/v2');
  expect(given({ strategy: 'Webhook' })).toMatchObject(blocked('no longer has version v1'));
});

test('an unfinished Job comes back only if it is named, and then suspended', () => {
  const status = { conditions: [{ type: 'Complete', status: 'True', lastTransitionTime: '2026-01-01T11:00:00Z' }] };
  expect(verdict('jobs/shop/a', { status })).toMatchObject({ action: 'create', note: undefined });
  expect(verdict('jobs/shop/a', { status, spec: { ttlSecondsAfterFinished: 600 } }).action).toBe('skip');
  expect(verdict('jobs/shop/a', {})).toMatchObject(blocked('would run again'));
  expect(verdict('pods/shop/a', { spec: { restartPolicy: 'Never' } })).toMatchObject(blocked('would run again'));
  const [named] = plan('jobs/shop/a', { ...SHOP, 'jobs/shop/a': { spec: {} } }, SHOP);
  expect(named.wanted.object.spec).toEqual({ suspend: true });
});

test('an old status neither starts a run nor claims an address or a device', () => {
  const statusOf = (path, status) => verdict(path, { status }).wanted.object.status;
  expect(statusOf('cronjobs/shop/a', { lastScheduleTime: '2025-01-01T00:00:00Z' })).toEqual({
    lastScheduleTime: '2026-01-01T12:00:00Z',
  });
  expect(statusOf('pods/shop/a', { phase: 'Running', podIP: '10.1.0.4' })).toEqual({ phase: 'Pending' });
  expect(statusOf('pods/shop/a', { phase: 'Succeeded' })).toEqual({ phase: 'Succeeded' });
  expect(statusOf('services/specs/shop/a', { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } })).toEqual({
    loadBalancer: {},
  });
  expect(statusOf('resourceclaims/shop/a', { allocation: {} })).toEqual({});
});

test("a Node does not get a range that is another's now", () => {
  const node = { spec: { podCIDR: '10.1.0.0/24', podCIDRs: ['10.1.0.0/24'] } };
  expect(plan('minions/a', { 'minions/a': node }, { 'minions/b': node })[0]).toMatchObject(blocked('node/b'));
  expect(plan('minions/a', { 'minions/a': node })[0].action).toBe('create');
});

test('what a controller would clean away is blocked', () => {
  expect(verdict('pods/shop/a', { spec: { nodeName: 'n' } }, {}, { 'minions/n': {} })).toMatchObject(
    blocked('its node is gone'),
  );
  const annotations = {
    'kubernetes.io/service-account.name': 'ci',
    'kubernetes.io/service-account.uid': 'serviceaccounts/shop/ci',
  };
  const before = {
    ...SHOP,
    'serviceaccounts/shop/ci': {},
    'secrets/shop/t': { type: 'kubernetes.io/service-account-token', metadata: { annotations } },
  };
  const given = (account) =>
    plan('secrets/shop/t', before, { ...SHOP, ...(account && { 'serviceaccounts/shop/ci': account }) })[0];
  expect(given()).toMatchObject(blocked('its service account is gone'));
  expect(given({ metadata: { uid: 'new' } })).toMatchObject(blocked('made again'));
  expect(given({}).action).toBe('create');
});

test('only an unfinished run gives an existing object its owners back', () => {
  const now = { ...SHOP, 'replicasets/shop/web-1': { createRevision: 8n } };
  const fate = (isResumed) => actions(plan('deployments/shop/web', { ...SHOP, ...CHAIN }, now, { isResumed }));
  expect(fate(true)['replicaset/web-1']).toBe('link');
  expect(fate(false)['replicaset/web-1']).toBe('keep');
});

test('what workloads need goes first, dependents go before their owners, and references come last', () => {
  const items = plan(
    'namespaces/shop',
    {
      ...SHOP,
      ...CHAIN,
      'configmaps/shop/settings': {},
      'configmaps/shop/kube-root-ca.crt': {},
      'serviceaccounts/shop/web': {},
      'secrets/shop/token': { encrypted: 'x' },
    },
    { 'secrets/other/token': { encrypted: 'x' } },
  );
  expect(stagesOf(items).map(({ work, steps }) => [work, ...steps.map(nameOf)].join(' '))).toEqual([
    'write namespace/shop configmap/kube-root-ca.crt',
    'write serviceaccount/web configmap/settings',
    'write replicaset/web-1',
    'write deployment/web',
    'write secret/token',
    'link replicaset/web-1',
  ]);
});

test('a ring of owners comes back whole', () => {
  const ring = { 'configmaps/shop/a': ownedBy('configmaps/shop/b'), 'configmaps/shop/b': ownedBy('configmaps/shop/a') };
  const stages = stagesOf(plan('configmaps/shop/a', { ...SHOP, ...ring }, SHOP));
  expect(stages.map(({ work, steps }) => [work, steps.length])).toEqual([
    ['write', 2],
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

test('a Node, and what it owns, comes back only by name', () => {
  const before = { 'minions/a': {}, 'csinodes/a': ownedBy('minions/a') };
  expect(actions(plan('minions/a', before))).toEqual({ 'node/a': 'create', 'csinode/a': 'create' });
  const inPeriod = plan('minions/a', before, {}, {}, { named: [] });
  expect(actions(inPeriod)).toEqual({ 'node/a': 'skip', 'csinode/a': 'skip' });
  expect(stepFor(inPeriod, 'minions/a').note).toContain('lifeboat undelete node/a');
});

test('an object whose namespace is gone casts no doubt on the Secrets that went with that', () => {
  const then = { ...SHOP, 'pods/shop/bare': {}, 'secrets/shop/other': { encrypted: 'x' } };
  const steps = plan('pods/shop/bare', then, {});
  expect(steps.map(({ stored }) => stored.id)).toEqual(['pods/shop/bare']);
  expect(steps[0]).toMatchObject(blocked('its namespace is gone'));
});
