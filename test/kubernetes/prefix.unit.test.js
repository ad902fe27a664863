import { expect, test } from 'vitest';
import { PrefixSearch } from '../../shared/kubernetes/prefix.ts';
import { matcher } from '../../shared/model/key-range.ts';

const prefixesOf = async (state) => (await PrefixSearch.in([state])).found;
const findPrefix = async (state, chosen) => (await PrefixSearch.in([state], chosen)).choose();

const stateOf = (keys) => ({
  async *read(range, wanted) {
    const names = keys.map((key) => Buffer.from(key).toString('latin1')).sort();
    expect(names.filter(matcher(range)).filter(wanted), 'no value is read').toEqual([]);
    yield* [];
  },
});

const cluster = (prefix) => [`${prefix}namespaces/kube-system`, `${prefix}pods/shop/web`];
const lookAlikes = (prefix) =>
  ['configmaps', 'example.com', 'example.com/widgets', 'services/specs'].map(
    (folder) => `${prefix}${folder}/namespaces/kube-system`,
  );

test.each([
  ['no keys', [], []],
  ["another program's keys", ['/app/settings/colour', 'app/namespaces/kube-system'], []],
  ['the default', cluster('/registry/'), ['/registry/']],
  ['the default, in part', ['/registry/pods/shop/web'], ['/registry/']],
  ['only a custom resource', ['/registry/example.com/widgets/one'], ['/registry/']],
  ['OpenShift', [...cluster('/kubernetes.io/'), '/openshift.io/routes/shop/web'], ['/kubernetes.io/']],
  ['an empty prefix', cluster('/'), ['/']],
  ['a prefix that is not ASCII', cluster('/größe/'), ['/größe/']],
  ['look-alikes', [...cluster('/a/b/'), ...lookAlikes('/a/b/')], ['/a/b/']],
  ['look-alikes without kube-system', lookAlikes('/registry/'), ['/registry/']],
  ['tenants', [...cluster('/a/'), ...cluster('/ab/'), ...cluster('/registry/')], ['/a/', '/ab/', '/registry/']],
  ['tenants below the default', [...cluster('/registry/a/'), '/registry/a/minions/one'], ['/registry/a/']],
  ['a tenant beside a part', [...cluster('/a/'), '/registry/pods/shop/web'], ['/a/', '/registry/']],
])('%s', async (_, keys, prefixes) => {
  expect(await prefixesOf(stateOf(keys))).toEqual(prefixes);
});

const shared = stateOf([...cluster('/tenants/a/'), ...cluster('/tenants/b/'), '/openshift.io/routes/shop/web']);

test.each(['tenants/a', '/tenants/a', 'tenants/a/', '//tenants/a//'])('%s chooses a tenant', async (chosen) => {
  expect(await findPrefix(shared, chosen)).toBe('/tenants/a/');
});

test('a prefix without kube-system can be chosen', async () => {
  expect(await findPrefix(shared, '/openshift.io')).toBe('/openshift.io/');
});

test.each(['/typo', '/tenants', '/tenants/a/pods', '/'])(
  '%s holds nothing, and the others are named',
  async (chosen) => {
    await expect(findPrefix(shared, chosen)).rejects.toMatchObject({
      exitCode: 4,
      hint: expect.stringContaining('/tenants/a/, /tenants/b/'),
    });
  },
);
