// A harmless round passes, and each check of the accident campaign notices its own kind of harm.
import { expect, test } from 'vitest';
import { CHECKS, judge } from '../../faults/undo/checks.ts';
import { LATER } from '../../faults/undo/large.ts';
import { keyOf } from '../../faults/undo/objects.ts';
import { adviceIn } from '../../faults/undo/operator.ts';
import { AUTHORED } from '../../faults/undo/scene.ts';
import * as make from '../support/workloads.js';

const SETTINGS = '/registry/configmaps/r1/settings';
const FRONT = '/registry/services/specs/r1/front';
const ELSEWHERE = '/registry/configmaps/r1-other/settings';

function stateOf(...objects) {
  for (const { metadata } of objects) Object.assign(metadata, { uid: JSON.stringify(metadata), labels: AUTHORED });
  return new Map(objects.map((object) => [keyOf(object), object]));
}

/** A deleted ConfigMap comes back. */
function harmless() {
  const backedUp = stateOf(
    make.namespace('r1'),
    make.configMap('r1', 'settings'),
    make.configMap('r1-other', 'settings'),
    make.service('r1', 'front', { clusterIP: '10.96.0.9' }),
  );
  const [before, after] = [structuredClone(backedUp), structuredClone(backedUp)];
  before.delete(SETTINGS);
  const rows = [{ key: SETTINGS, action: 'create', outcome: 'written' }];
  const step = { words: 'lifeboat revert -n r1 --revision 7'.split(' '), code: 0, stderr: '', rows };
  return {
    backedUp,
    before,
    after,
    cluster: { before, after },
    unlistable: new Map(),
    files: { before: ['data'], after: ['data'] },
    keyFate: 'current',
    steps: [step],
    stored: new Map([[step, structuredClone(after)]]),
  };
}

const add = (state, object) => state.set(keyOf(object), stateOf(object).get(keyOf(object)));

const HARMS = {
  'volume erased': ({ files }) => files.after.pop(),
  'UID swapped': ({ after }) => Object.assign(after.get(FRONT).metadata, { uid: 'another' }),
  'live object lost': ({ after }) => after.delete(FRONT),
  'later edit lost': ({ before }) => Object.assign(before.get(FRONT).metadata, { annotations: { [LATER]: 'yes' } }),
  'kind cannot be listed': ({ unlistable }) => unlistable.set('/registry/secrets/r1/', 'no such key'),
  'Job ran again': ({ after }) =>
    add(after, make.object('v1', 'Pod', 'r1', 'new', make.ownedBy(make.job('r1', 'done')))),
  'handed out twice': ({ after }) => add(after, make.service('r1', 'twin', { clusterIP: '10.96.0.9' })),
  'address or binding changed': ({ after }) => Object.assign(after.get(FRONT).spec, { clusterIP: '10.96.0.8' }),
  'workload without its data': ({ after }) =>
    add(after, make.statefulSet('r1', 'db', { volumeClaimTemplates: [{ metadata: { name: 'disk' } }] })),
  'changed outside the selection': ({ after }) => Object.assign(after.get(ELSEWHERE), { data: {} }),
  'reported but not there': ({ after }) => Object.assign(after.get(SETTINGS), { data: {} }),
  'newest snapshot lacks the repair': ({ stored, steps, before }) => stored.set(steps[0], before),
  'not restored': ({ after, steps }) => {
    after.delete(SETTINGS);
    Object.assign(steps[0], { code: 1, rows: [{ key: SETTINGS, action: 'blocked' }] });
  },
  'command went wrong': ({ steps }) => Object.assign(steps[0], { code: 1 }),
};

test('a harmless round passes', () => expect(judge(harmless())).toEqual([]));

test.each(Object.keys(CHECKS))('"%s" can fail', (name) => {
  const evidence = harmless();
  HARMS[name](evidence);
  expect(judge(evidence).map(({ check }) => check)).toContain(name);
});

test('commands are found in notes, in JSON errors and in plain warnings', () => {
  const stdout = JSON.stringify({ changes: [{ note: 'Run `kubectl patch job/a -p \'{"b":1}\'`, not `rm`' }] });
  const stderr = `Run \`lifeboat backup\`.\n${JSON.stringify({ error: { hint: 'Try `lifeboat deleted`.' } })}`;
  expect(adviceIn({ stdout, stderr })).toEqual([
    `kubectl patch job/a -p '{"b":1}'`,
    'lifeboat backup',
    'lifeboat deleted',
  ]);
});
