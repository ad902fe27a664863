import { expect, test } from 'vitest';
import { meetsRequirements, parseLabelSelector } from '../../shared/kubernetes/labels.ts';
import { parseObjectKey } from '../../shared/kubernetes/object-keys.ts';
import { findResource, knownResources } from '../../shared/kubernetes/resources.ts';
import { matchesKey, parseSelector } from '../../shared/kubernetes/selector.ts';

const definition = (group, kind, plural, more) => [
  `/registry/apiextensions.k8s.io/customresourcedefinitions/${plural}.${group}`,
  JSON.stringify({ spec: { group, scope: 'Namespaced', names: { kind, plural, ...more } } }),
];

const STORED = [
  definition('example.com', 'Widget', 'widgets', { shortNames: ['wg'], categories: ['all'] }),
  definition('other.test', 'Widget', 'widgets'),
  definition('serving.test', 'Service', 'services'),
  ['/registry/lost.test/gadgets/shop/one', '{}'],
];

const known = await knownResources('/registry/', {
  async *read(_range, wanted) {
    for (const [key, value] of STORED) if (wanted(key)) yield { key: Buffer.from(key), value: Buffer.from(value) };
  },
});

const problemOf = (run) => {
  try {
    return run();
  } catch (error) {
    return error.problem;
  }
};

test.each([
  ['deploy', 'deployments'],
  ['DEPLOYMENT', 'deployments'],
  ['deployments.apps', 'deployments'],
  ['Deployment.v1.apps', 'deployments'],
  ['pods.v1.', 'pods'],
  ['ingresses.networking', 'ingress'],
  ['services', 'services/specs'],
  ['services.serving.test', 'serving.test/services'],
  ['wg', 'example.com/widgets'],
  ['widget.v1beta1.other.test', 'other.test/widgets'],
  ['gadgets', 'lost.test/gadgets'],
])('"%s" is the resource under %s', (word, folder) => {
  expect(findResource(word, known).folder).toBe(folder);
});

test('an unknown or ambiguous kind is refused, with what may have been meant', () => {
  expect(problemOf(() => findResource('deplyoment')).hint).toBe('Did you mean deployments.apps?');
  expect(problemOf(() => findResource('deployments.batch')).hint).toBe('Did you mean deployments.apps?');
  expect(problemOf(() => findResource('widget', known)).hint).toContain('widgets.example.com, widgets.other.test');
});

test('a selector takes the keys that kubectl would', () => {
  const keys = [
    'deployments/default/web',
    'deployments/shop/web',
    'deployments/shop/web-2',
    'deployments/shop-2/web',
    'example.com/widgets/shop/web',
    'minions/one',
    'namespaces/shop',
    'secrets/shop/web',
  ];
  const selected = (words, flags) =>
    keys.filter((key) =>
      matchesKey(parseSelector(words, flags, known), parseObjectKey('/registry/', `/registry/${key}`)),
    );
  const shop = { namespace: 'shop' };
  expect(selected(['deploy/web'], {})).toEqual([keys[0]]);
  expect(selected(['deploy,secret', 'web'], shop)).toEqual([keys[1], keys[7]]);
  expect(selected(['deploy/web'], { allNamespaces: true })).toEqual([keys[0], keys[1], keys[3]]);
  expect(selected(['no'], shop)).toEqual([keys[5]]);
  expect(selected(['all'], shop)).toEqual([keys[1], keys[2], keys[4]]);
  expect(selected([], shop)).toEqual([keys[1], keys[2], keys[4], keys[6], keys[7]]);
});

test.each([
  [['deploy/'], {}],
  [['/web'], {}],
  [['deploy/web', 'more'], {}],
  [['deploy,'], {}],
  [[], { namespace: '' }],
  [[], { namespace: 'shop', allNamespaces: true }],
  [[], { selector: '' }],
  [[], { selector: 'a=b,' }],
  [[], { selector: 'a in (b' }],
  [[], { selector: 'a>b' }],
])('%j with %j is refused', (words, flags) => {
  expect(problemOf(() => parseSelector(words, flags)).code).toBe('usage');
});

test.each([
  ['app=web', true],
  ['app == web, example.com/size>9', true],
  ['example.com/size<9', false],
  ['app!=web', false],
  ['tier!=back', true],
  ['app in (db, web),!tier', true],
  ['app notin (db,web)', false],
  ['tier notin (a)', true],
  ['empty=', true],
  ['tier=', false],
  ['app', true],
  ['constructor', false],
])('the label selector "%s" gives %s', (text, expected) => {
  const labels = { app: 'web', 'example.com/size': '10', empty: '' };
  expect(meetsRequirements(parseLabelSelector(text), labels)).toBe(expected);
});
