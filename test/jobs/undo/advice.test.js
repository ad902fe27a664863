// What the commands tell an operator to do next, with the journal off, and whether that works.
import { expect, test } from 'vitest';
import { registry } from '../../support/deletions.js';
import { deploy, etcd } from '../../support/world.js';

const APPLY = ['--apply', '--settle', '0'];
const SETTINGS = 'configmaps/shop/settings';
const TOKEN = '/registry/secrets/shop/token';

async function backedUpShop() {
  const cluster = await etcd();
  const api = registry(cluster);
  const world = await deploy(cluster);
  await api.createShop();
  for (const key of [TOKEN, `${TOKEN}-2`]) await api.client.put(key).value('k8s:enc:aescbc:v1:key:old');
  return { api, cli: world.cli, backup: await world.backup() };
}

/** The arguments of each `lifeboat` command that a note quotes. */
function commandsIn(note) {
  const [, quoted] = note.match(/`(lifeboat .*?)`/);
  return quoted.split(' && ').map((command) => command.split(' ').slice(1));
}

test('history and diff say where the store ends, and a remedy works for a state that only etcd holds', async () => {
  const { api, cli, backup } = await backedUpShop();
  await api.update(SETTINGS, { data: 'wanted' });
  await api.create('configmaps/shop/fresh');
  const end = `Changes after revision ${backup.revision} (${backup.createdAt}) are not stored`;
  expect((await cli.ok('history', 'cm/settings', '-n', 'shop')).stderr).toContain(end);
  expect((await cli.ok('diff', '-n', 'shop', backup.id, 'time:now')).stderr).toContain(end);
  expect((await cli.error('history', 'cm/fresh', '-n', 'shop')).hint).toContain('run `lifeboat backup`');

  await api.remove(SETTINGS);
  await api.create(SETTINGS, { data: 'usurper' });
  const { objects } = await cli.json('undelete', 'cm', 'settings', '-n', 'shop');
  const [revert] = commandsIn(objects[0].note);
  await cli.ok(...revert, '--apply');
  expect((await api.client.get(`/registry/${SETTINGS}`).json()).data).toBe('wanted');
});

test('an encrypted value that is left out fails the command, and its note brings it back', async () => {
  const { api, cli, backup } = await backedUpShop();
  await api.client.put(TOKEN).value('k8s:enc:aescbc:v1:key:new');
  const reverted = await cli.error('revert', backup.id, '-n', 'shop', '-l', 'app=web', '--apply');
  expect(reverted).toMatchObject({ exit: 1, code: 'unreadable' });

  await api.remove('deployments/shop/web');
  await api.remove('secrets/shop/token');
  const command = ['undelete', 'deploy/web', '-n', 'shop'];
  const { objects } = await cli.json(...command);
  expect(await cli.error(...command, ...APPLY)).toMatchObject({
    exit: 1,
    message: expect.stringContaining('secret/token'),
  });

  const [remedy] = commandsIn(objects.find(({ object }) => object === 'secret/token').note);
  await cli.ok(...remedy, ...APPLY);
  expect(await api.client.get(TOKEN).string()).toBe('k8s:enc:aescbc:v1:key:new');
});

test('what a revert could not write is left for the same command, which leaves the rest alone', async () => {
  const { api, cli, backup } = await backedUpShop();
  await api.create('services/specs/shop/web', { spec: { clusterIP: '10.0.0.7' } });
  await api.update(SETTINGS, { data: 'good' });
  await cli.ok('backup');
  await api.remove('services/specs/shop/web');
  await api.create('services/specs/other/taker', { spec: { clusterIP: '10.0.0.7' } });
  await api.update(SETTINGS, { data: 'bad' });
  const settings = async () => (await api.client.get(`/registry/${SETTINGS}`).json()).data;

  expect(await cli.error('revert', '-n', 'shop', ...APPLY)).toMatchObject({
    exit: 1,
    message: expect.stringContaining('service/web'),
  });
  expect(await settings()).toBe('good');
  await api.remove('services/specs/other/taker');
  await api.update(SETTINGS, { data: 'better' });
  for (const _ of [1, 2])
    expect((await cli.error('revert', '-n', 'shop', ...APPLY)).message).toContain('configmap/settings');
  expect([await settings(), await api.client.get('/registry/services/specs/shop/web').exists()]).toEqual([
    'better',
    true,
  ]);
  expect((await cli.json('revert', backup.id, '--prefix', '/registry/services/')).changes).toMatchObject([
    { action: 'keep' },
  ]);
});

test("raw keys leave the API server's own records and another cluster's objects alone", async () => {
  const { api, cli } = await backedUpShop();
  const range = (data) =>
    api.client
      .put('/registry/ranges/serviceips')
      .value(JSON.stringify({ apiVersion: 'v1', kind: 'RangeAllocation', metadata: {}, data }));
  await range('old');
  await api.client.put('/other/secrets/a/b').value('k8s:enc:aescbc:v1:key:old');
  await cli.ok('backup');
  await range('new');
  await api.client.put('/other/secrets/a/b').value('k8s:enc:aescbc:v1:key:new');
  await api.client.put(`/registry/${SETTINGS}`).value('spoiled');
  const { changes } = await cli.json('revert', '--prefix', '/');
  expect(changes.map(({ key, action }) => `${action} ${key}`)).toEqual([
    'blocked /other/secrets/a/b',
    'skip /registry/ranges/serviceips',
    `create /registry/${SETTINGS}`,
  ]);
});

test('an undelete says so where there is no Kubernetes data', async () => {
  const cluster = await etcd();
  const world = await deploy(cluster);
  await cluster.client().put('/app/key').value('value');
  await world.backup();
  for (const command of ['undelete', 'revert'])
    expect(await world.cli.error(command, 'cm/a')).toMatchObject({
      exit: 4,
      message: expect.stringContaining('No Kubernetes data'),
    });
});
