// What --replace and --cancel-deletion must not do.
import { expect, test } from 'vitest';
import { actions, blocked, SHOP, stepFor, TERMINATING, undeletePlan } from '../../support/undo-plans.js';

const CLAIM = 'persistentvolumeclaims/shop/data';
const VOLUME = 'persistentvolumes/disk';

const volume = (spec, rest) => ({
  spec: {
    csi: { volumeHandle: 'disk' },
    persistentVolumeReclaimPolicy: 'Retain',
    claimRef: { namespace: 'shop', name: 'data', uid: CLAIM },
    ...spec,
  },
  ...rest,
});
const newClaim = (spec) => ({ metadata: { uid: 'new' }, spec });
const THEN = { ...SHOP, [CLAIM]: { spec: { volumeName: 'disk' } }, [VOLUME]: volume() };
const replacing = (now) =>
  undeletePlan(CLAIM, THEN, { ...THEN, [CLAIM]: newClaim({}), ...now }, {}, { replaces: true });
const cancelling = (target, then, now) => undeletePlan(target, then, now, {}, { cancels: true });

test('an unbound claim and its old volume are written together, and the claim keeps its new UID', () => {
  const [claim, disk] = replacing().map(({ wanted }) => wanted.object);
  expect(claim).toMatchObject({ metadata: { uid: 'new' }, spec: { volumeName: 'disk' } });
  expect(disk.spec.claimRef.uid).toBe('new');
});

test.each([
  ['would be released', { [CLAIM]: newClaim({ volumeName: 'other' }) }],
  ['would be released', { 'persistentvolumes/other': volume({ claimRef: { name: 'data', uid: 'new' } }) }],
  ['policy Retain', { [VOLUME]: volume({ persistentVolumeReclaimPolicy: 'Delete' }) }],
  ['another claim', { [VOLUME]: volume({ claimRef: { name: 'data', uid: 'third' } }) }],
  ['is gone', { [VOLUME]: volume({ csi: { volumeHandle: 'another disk' } }) }],
  ['is gone', { [VOLUME]: volume({}, TERMINATING) }],
  ['volumeMode', { [CLAIM]: newClaim({ volumeMode: 'Block' }) }],
])('no claim is bound where the note says "%s"', (why, now) => expect(replacing(now)).toMatchObject([blocked(why)]));

test('a cancelled deletion starts no Job and no Pod again', () => {
  const then = { ...SHOP, 'jobs/shop/migrate': {}, 'pods/shop/bare': {}, 'configmaps/shop/held': {} };
  const now = Object.fromEntries(Object.keys(then).map((path) => [path, TERMINATING]));
  expect(actions(cancelling('namespaces/shop', then, now))).toEqual({
    'namespace/shop': 'cancel',
    'configmap/held': 'cancel',
    'job/migrate': 'blocked',
    'pod/bare': 'blocked',
  });
});

test('a workload is kept only with its claims, and loses the finalizer of its deletion', () => {
  const path = 'deployments/shop/web';
  const spec = { template: { spec: { volumes: [{ persistentVolumeClaim: { claimName: 'data' } }] } } };
  const dying = { spec, metadata: { ...TERMINATING.metadata, finalizers: ['foregroundDeletion'] } };
  const then = { ...THEN, [path]: { spec } };
  const steps = cancelling(path, then, { ...THEN, [path]: dying, [CLAIM]: { ...THEN[CLAIM], ...TERMINATING } });
  expect(actions(steps)).toEqual({ 'deployment/web': 'cancel', 'persistentvolumeclaim/data': 'cancel' });
  expect(stepFor(steps, path).wanted.object.metadata.finalizers).toBeUndefined();

  const taken = { ...SHOP, [path]: dying, [VOLUME]: volume({ claimRef: { name: 'other', uid: 'other' } }) };
  expect(stepFor(cancelling(path, then, taken), path)).toMatchObject(blocked('lack its data'));
});

test('a rebound claim still says that no author chose its volume', () => {
  const metadata = { annotations: { 'pv.kubernetes.io/bound-by-controller': 'yes' } };
  const then = { ...THEN, [CLAIM]: { ...THEN[CLAIM], metadata } };
  const steps = undeletePlan(CLAIM, then, { ...THEN, [CLAIM]: newClaim({}) }, {}, { replaces: true });
  expect(stepFor(steps, CLAIM).wanted.object).toMatchObject({ metadata });
});

test('in a terminating namespace, the deletion to stop is that of the namespace', () => {
  const path = 'configmaps/shop/held';
  const steps = undeletePlan(path, { ...SHOP, [path]: {} }, { 'namespaces/shop': TERMINATING, [path]: TERMINATING });
  expect(stepFor(steps, path)).toMatchObject(blocked('undelete namespace/shop --cancel-deletion'));
});
