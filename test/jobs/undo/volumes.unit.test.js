import { expect, test } from 'vitest';
import {
  actions,
  blocked,
  ownedBy,
  REMADE,
  revertPlan,
  SHOP,
  stepFor,
  undeletePlan,
} from '../../support/undo-plans.js';

const CLAIM = 'persistentvolumeclaims/shop/data-db-0';
const VOLUME = 'persistentvolumes/disk';
const DB = 'statefulsets/shop/db';

const volume = (policy, uid = CLAIM, path = '/disk') => ({
  spec: {
    hostPath: { path },
    persistentVolumeReclaimPolicy: policy,
    claimRef: { namespace: 'shop', name: 'data-db-0', uid },
  },
});
const database = (spec) => ({ spec: { replicas: 1, volumeClaimTemplates: [{ metadata: { name: 'data' } }], ...spec } });
const shopWith = (policy) => ({
  ...SHOP,
  'configmaps/shop/settings': {},
  [DB]: database(),
  [CLAIM]: { spec: { volumeName: 'disk' } },
  [VOLUME]: volume(policy),
});

const fates = (steps) =>
  [VOLUME, CLAIM, DB, 'configmaps/shop/settings']
    .map((path) => stepFor(steps, path)?.action)
    .join(' ')
    .trim();

test.each([
  ['Retain', undefined, 'create create create create'],
  ['Delete', 'survived', 'create create create create'],
  ['Delete', 'erased', 'blocked blocked blocked create'],
  ['Delete', undefined, 'blocked blocked blocked create'],
])(
  'a volume with policy %s whose disk has %s decides for its claim and its workload, and nothing else',
  (policy, fate, expected) => {
    expect(fates(undeletePlan('namespaces/shop', shopWith(policy), {}, { disks: new Map([[VOLUME, fate]]) }))).toBe(
      expected,
    );
  },
);

test('a volume that is named brings its claim, and never comes back to be erased', () => {
  const given = (now) => undeletePlan(VOLUME, shopWith('Delete'), now);
  expect(fates(given(SHOP))).toBe('create create');
  expect(fates(given({}))).toBe('blocked blocked');
  expect(given({ ...SHOP, [CLAIM]: REMADE })).toMatchObject([blocked('would erase its disk')]);
  expect(undeletePlan(VOLUME, { [VOLUME]: volume('Delete') })).toMatchObject([blocked('would erase its disk')]);
  expect(undeletePlan(VOLUME, { [VOLUME]: volume('Retain') })).toMatchObject([{ action: 'create' }]);
});

test('a claim needs its own volume, on its own disk', () => {
  const given = (live) => stepFor(undeletePlan(CLAIM, shopWith('Retain'), { ...SHOP, ...live }), CLAIM);
  expect(given({ [VOLUME]: volume('Retain') }).action).toBe('create');
  expect(given({ [VOLUME]: volume('Retain', 'another') })).toMatchObject(blocked('bound to another claim'));
  expect(given({ [VOLUME]: volume('Retain', CLAIM, '/empty') })).toMatchObject(blocked('on another disk'));
  expect(given({ 'persistentvolumes/twin': volume('Delete', 'another') })).toMatchObject(blocked('cannot come back'));
});

test('a workload brings its claims, even those that it owned, and stays away from a claim that was made again', () => {
  const before = { ...shopWith('Retain'), [CLAIM]: { spec: { volumeName: 'disk' }, ...ownedBy(DB) } };
  const now = { ...SHOP, [VOLUME]: volume('Retain') };
  expect(actions(revertPlan(before, now, { ids: [DB] }))).toEqual({
    'statefulset/db': 'create',
    'persistentvolumeclaim/data-db-0': 'create',
  });
  const remade = { ...now, [CLAIM]: { ...REMADE, spec: { volumeName: 'empty' } } };
  expect(revertPlan(before, remade, { ids: [DB] })).toMatchObject([blocked('made again on another volume')]);
  expect(stepFor(undeletePlan('namespaces/shop', before, remade), CLAIM).note).not.toContain('`');
});

test('a claim that was made again keeps its UID and its volume', () => {
  const now = {
    ...shopWith('Delete'),
    [CLAIM]: { ...REMADE, spec: { volumeName: 'new' } },
    [VOLUME]: volume('Delete', 'new'),
  };
  expect(fates(revertPlan(shopWith('Delete'), now))).toBe('keep keep');
});

test('no edit and no deletion lets Kubernetes release a volume', () => {
  expect(revertPlan(shopWith('Delete'), shopWith('Retain'))).toMatchObject([blocked('reclaim policy')]);

  const scaled = (replicas) => database({ replicas, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } });
  const second = { 'persistentvolumeclaims/shop/data-db-1': {} };
  expect(revertPlan({ [DB]: scaled(1) }, { [DB]: scaled(2), ...second }, { ids: [DB] })).toMatchObject([
    blocked('data-db-1'),
  ]);

  const widget = 'example.com/widgets/shop/db';
  const grown = { [widget]: { spec: { size: 2 } }, [CLAIM]: ownedBy(widget) };
  expect(revertPlan({ [widget]: { spec: { size: 1 } } }, grown, { ids: [widget] })).toMatchObject([
    blocked('its operator'),
  ]);

  const extras = { ...shopWith('Delete'), [CLAIM]: ownedBy(DB) };
  expect(actions(revertPlan({}, extras, { deleteExtra: true }))).toEqual({
    'configmap/settings': 'delete',
    'namespace/shop': 'blocked',
    'persistentvolume/disk': 'blocked',
    'persistentvolumeclaim/data-db-0': 'skip',
    'statefulset/db': 'blocked',
  });
});

test('a disk is judged by what became of it, whatever its policy was then', () => {
  const disks = new Map([[VOLUME, 'erased']]);
  expect(fates(undeletePlan('namespaces/shop', shopWith('Retain'), {}, { disks }))).toBe(
    'blocked blocked blocked create',
  );
  const released = (policy) =>
    undeletePlan(CLAIM, shopWith('Delete'), {
      ...SHOP,
      [VOLUME]: { ...volume(policy), status: { phase: 'Released' } },
    });
  expect(released('Delete')).toMatchObject([blocked('is erasing')]);
  expect(released('Retain')).toMatchObject([{ action: 'create' }]);
});

test('a StatefulSet does not come back to scale down the Pods that it left behind', () => {
  const before = { [DB]: database({ persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } }) };
  const claim = { 'persistentvolumeclaims/shop/data-db-1': {} };
  const pod = { 'pods/shop/db-1': { spec: { volumes: [{ persistentVolumeClaim: { claimName: 'data-db-1' } }] } } };
  expect(undeletePlan(DB, before, { ...claim, ...pod })).toMatchObject([blocked('data-db-1')]);
  expect(undeletePlan(DB, before, claim)).toMatchObject([{ action: 'create' }]);
});

test("an operator's resource does not come back without its data", () => {
  const widget = 'example.com/widgets/shop/db';
  const steps = undeletePlan(
    widget,
    { ...shopWith('Delete'), [widget]: {}, [DB]: { ...database(), ...ownedBy(widget) } },
    SHOP,
  );
  expect(steps[0]).toMatchObject(blocked('would lack its data'));
});
