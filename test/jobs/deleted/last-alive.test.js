import { expect, onTestFinished, test, vi } from 'vitest';
import { Settings } from '../../../shared/config/settings.ts';
import { collect } from '../../../shared/core/async.ts';
import { liveChanges, liveState } from '../../../shared/etcd/live-history.ts';
import { withSurvey } from '../../../shared/etcd/survey.ts';
import { storeSource } from '../../../shared/history/store-source.ts';
import { withLastAlive } from '../../../shared/jobs/deleted/last-alive.ts';
import { resourcesKnowing } from '../../../shared/jobs/deleted/past-resources.ts';
import { loadDecoder } from '../../../shared/kubernetes/decoder.ts';
import { findResource } from '../../../shared/kubernetes/resources.ts';
import { Store } from '../../../shared/store/store.ts';
import { registry } from '../../support/deletions.js';
import { deploy, etcd, thrown } from '../../support/world.js';

const decoder = await loadDecoder();
const prefix = (text) => ({ key: Buffer.from(text), prefix: true });

function connected(cluster, use) {
  const settings = new Settings({ endpoints: cluster.endpoints, dialTimeout: '30s', commandTimeout: '30s' });
  return withSurvey(settings.etcd(), new AbortController().signal, (survey) =>
    use(survey.member(survey.source).connection),
  );
}

async function setUp(config) {
  const cluster = await etcd();
  const world = await deploy(cluster, config);
  for (const [name, value] of Object.entries(world.stack.env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const warnings = [];
  const downloads = [];
  const report = { info() {}, warn: (text) => warnings.push(text), progress: () => ({ advance() {}, done() {} }) };
  const context = { signal: new AbortController().signal, report, actor: async () => 'test' };
  const source = storeSource(Store.open(context, new Settings({})));
  function open(manifest) {
    downloads.push(manifest.id);
    return source.open(manifest);
  }
  const viewer = { ...context, source: async () => ({ ...source, open }) };

  async function describe({ state, base, ...rest }) {
    const keys = (await collect(state.read(prefix('/registry/')))).map(({ key }) => key.toString());
    return { ...rest, revision: Number(state.revision), base: base?.id, keys };
  }
  const lastAlive = (path, use = describe, live = cluster) =>
    connected(live, (connection) =>
      withLastAlive({ viewer, connection, decoder, prefix: '/registry/', key: `/registry/${path}` }, use),
    );
  return { cluster, world, viewer, api: registry(cluster), lastAlive, warnings, downloads };
}

test.each(['3.4', '3.5'])(
  'etcd %s gives a range its changes to the end, however many passes that takes',
  async (version) => {
    const cluster = await etcd({ version });
    const client = cluster.client();
    const names = Array.from({ length: 2100 }, (_, index) => `/a/${String(index).padStart(4, '0')}`);
    await Promise.all(names.map((name) => client.put(name).value(name).exec()));
    const { header } = await client.put('/b').value('');
    const last = BigInt(header.revision);
    await client.delete().prefix('/a/');
    await connected(cluster, async (connection) => {
      const keysOf = async (items) => (await collect(items)).map(({ key }) => key.toString());
      expect((await keysOf(liveChanges(connection, [prefix('/a/')], 1n, last))).sort()).toEqual(names);
      expect(await keysOf(liveChanges(connection, [prefix('/none')], 1n, last))).toEqual([]);
      const state = await liveState(connection, last);
      expect(await keysOf(state.read(prefix('')))).toEqual([...names, '/b']);
      const wanted = (name) => name.endsWith('7');
      const values = (await collect(state.read(prefix('/a/'), wanted))).map(({ value }) => value.toString());
      expect(values).toEqual(names.filter(wanted));
    });
  },
);

test("with no backup, the cluster's own history gives the state before a deletion began", async () => {
  const { api, lastAlive, warnings } = await setUp();
  await api.createShop();
  expect(await thrown(lastAlive('namespaces/shop'))).toMatchObject({
    code: 'not-found',
    message: expect.stringContaining('exists'),
  });
  expect(await thrown(lastAlive('namespaces/shpo'))).toMatchObject({ code: 'not-found' });

  const began = await api.terminate('namespaces/shop');
  const before = { from: 'cluster', exact: true, revision: began - 1 };
  expect(await lastAlive('deployments/shop/web')).toMatchObject(before);
  await api.removeShop();
  await api.create('namespaces/shop');
  expect(await lastAlive('deployments/shop/web')).toMatchObject(before);
  const found = await lastAlive('namespaces/shop');
  expect(found).toMatchObject(before);
  expect(found.keys).toHaveLength(6);

  const again = await api.removeWith('namespaces/shop', []);
  expect(await lastAlive('namespaces/shop')).toMatchObject({ revision: again - 1 });
  expect(warnings).toEqual([]);

  async function readTooLate({ state }) {
    await api.compact();
    return collect(state.read(prefix('/registry/')));
  }
  expect(await thrown(lastAlive('namespaces/shop', readTooLate))).toMatchObject({ code: 'not-recoverable' });
});

test('the journal gives it exactly, and only one snapshot is downloaded', async () => {
  const { api, world, lastAlive, downloads } = await setUp({ journal: true });
  await api.createShop();
  const base = await world.backup();
  await api.create('configmaps/shop/late');
  const began = await api.removeShop();
  for (let round = 0; round < 2; round++) {
    await world.stack.fire('JournalSchedule');
    await world.backup();
    await api.create(`configmaps/default/round-${round}`);
  }
  const revision = await api.create('configmaps/default/last');
  await world.stack.fire('JournalSchedule');
  await api.client.kv.compact({ revision });
  const found = await lastAlive('namespaces/shop');
  expect(found).toMatchObject({ from: 'journal', exact: true, revision: began - 1, base: base.id });
  expect(found.keys).toContain('/registry/configmaps/shop/late');
  expect(downloads).toEqual([base.id]);
});

test('with the journal off, a later snapshot gives it exactly, and an earlier one says how old it is', async () => {
  const { api, world, viewer, cluster, lastAlive } = await setUp();
  await api.createShop();
  const definition = await api.defineWidgets();
  await api.create('example.com/widgets/default/one');
  const earlier = await world.backup();
  await api.terminate('namespaces/shop');
  await api.compact();
  const began = await api.removeWith(definition, ['example.com/widgets/default/one']);
  const later = await world.backup();
  await api.removeShop();
  await api.compact();

  const widget = await lastAlive('example.com/widgets/default/one');
  expect(widget).toMatchObject({ from: 'snapshot', exact: true, revision: began - 1, base: later.id });
  const { createdAt, revision } = await world.cli.json('show', earlier.id);
  const shop = await lastAlive('namespaces/shop');
  expect(shop).toMatchObject({ from: 'snapshot', exact: false, revision: Number(revision), asOf: createdAt });
  const known = await connected(cluster, (connection) =>
    resourcesKnowing({ viewer, connection, prefix: '/registry/' }, 'wd'),
  );
  expect(findResource('wd', known).folder).toBe('example.com/widgets');
});

test('a state from before a wipe comes with a warning', async () => {
  const { api, world, lastAlive, warnings } = await setUp();
  await api.createShop();
  const base = await world.backup();
  expect(await lastAlive('namespaces/shop', undefined, await etcd())).toMatchObject({ base: base.id, exact: false });
  expect(warnings).toEqual([expect.stringContaining('wiped or restored')]);
});

test('an unreadable object is found with a warning, and an unreadable namespace is refused', async () => {
  const { api, lastAlive, warnings } = await setUp();
  for (const path of ['secrets/default/token', 'namespaces/shop']) {
    for (const text of ['one', 'two'])
      await api.client.put(`/registry/${path}`).value(`k8s:enc:aescbc:v1:key1:${text}`);
  }
  const removed = await api.remove('secrets/default/token');
  await api.remove('namespaces/shop');
  expect(await lastAlive('secrets/default/token')).toMatchObject({ revision: removed - 1 });
  expect(warnings).toEqual([expect.stringContaining('cannot be read')]);
  const refusal = await thrown(lastAlive('namespaces/shop'));
  expect(refusal.hint).toContain('--encryption-config');
});
