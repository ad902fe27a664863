import { expect, test } from 'vitest';
import { registry } from '../../support/deletions.js';
import { deploy, etcd } from '../../support/world.js';

const APPLY = ['--apply', '--settle', '0'];
const fates = ({ objects }) => Object.fromEntries(objects.map((each) => [each.object, each.outcome ?? each.action]));

async function setUp(config) {
  const cluster = await etcd();
  const world = await deploy(cluster, config);
  const api = registry(cluster);
  await api.createShop();
  for (const name of ['old', 'a', 'b']) await api.create(`configmaps/shop/${name}`);
  const tick = (minutesAgo) =>
    api.create('leases/kube-system/apiserver-one', {
      spec: { renewTime: new Date(Date.now() - minutesAgo * 60_000).toISOString() },
    });
  return { world, api, tick, cli: world.cli };
}

test('a period leaves out what went before it, and blocks what may have', async () => {
  const { api, tick, cli } = await setUp();
  await tick(60);
  await api.remove('configmaps/shop/old');
  await tick(50);
  await api.remove('configmaps/shop/a');
  await tick(5);
  await api.remove('configmaps/shop/b');
  await api.remove('configmaps/shop/settings');
  await api.remove('pods/shop/web-1-a');
  await tick(4);

  const plan = async (...args) => fates(await cli.json('undelete', ...args));
  const recent = { 'configmap/b': 'create', 'configmap/settings': 'create' };
  expect(await plan('--since', '10m')).toEqual({ 'configmap/a': 'blocked', ...recent });
  expect(await plan('cm', '-A', '-l', 'app=web', '--since', '10m')).toEqual({ 'configmap/settings': 'create' });
  expect(await plan('--since', '2h', '--until', '55m')).toEqual({ 'configmap/old': 'blocked' });
  expect(await cli.error('undelete', '--since', '1m')).toMatchObject({ exit: 4 });
  expect(await cli.error('undelete', 'cm/a', 'cm/typo', '-n', 'shop', ...APPLY)).toMatchObject({ exit: 4 });
  for (const args of [[], ['cm', '-A'], ['--until', '1m'], ['cm/a', '-A'], ['--since', '1h', '--revision', '3']])
    expect(await cli.error('undelete', ...args)).toMatchObject({ exit: 2 });
});

test('once etcd has compacted, names and periods are read from the backups', async () => {
  const { world, api, cli } = await setUp();
  await api.create('configmaps/shop/seen');
  const first = await world.backup();
  await api.update('configmaps/shop/a', { data: { edited: 'yes' } });
  const removed = await api.remove('configmaps/shop/a');
  await api.remove('configmaps/shop/b');
  await world.backup();
  await api.compact();
  await world.backup();

  const rows = await cli.json('history', '-n', 'shop', '--since', first.createdAt, '--until', `revision:${removed}`);
  expect(rows.slice(-2).map(({ change }) => change)).toEqual(['changed', 'deleted']);
  const names = ['undelete', 'cm/a', 'cm/b', '-n', 'shop'];
  expect(await cli.json(...names, first.id)).toMatchObject({ from: 'snapshot', objects: { length: 2 } });
  expect(fates(await cli.json(...names, ...APPLY))).toEqual({ 'configmap/a': 'written', 'configmap/b': 'written' });
  expect((await api.client.get('/registry/configmaps/shop/a').json()).data).toEqual({ edited: 'yes' });
});

test('--change gives back what a change removed, in its place, and leaves later edits', async () => {
  const { api, cli } = await setUp();
  const path = 'deployments/shop/web';
  const spec = (replicas, ...names) => ({ spec: { replicas, env: names.map((name) => ({ name })) } });
  await api.update(path, spec(1, 'a', 'b', 'c'));
  const change = await api.update(path, spec(1, 'a', 'c'));
  const later = await api.update(path, spec(2, 'a', 'c', 'd'));
  await api.update(path, spec(3, 'a', 'c', 'd'));

  const revert = ['revert', 'deployment/web', '-n', 'shop', ...APPLY, '--change'];
  expect((await cli.error(...revert, later)).message).toContain('spec.replicas');
  await cli.ok(...revert, change);
  expect(await api.client.get(`/registry/${path}`).json()).toMatchObject(spec(3, 'a', 'b', 'c', 'd'));
});

test('what was deleted again after a burst does not come back stale, and a plan names what it writes', async () => {
  const { api, cli } = await setUp();
  const names = ['c1', 'c2', 'c3', 'c4', 'c5', 'c6', 'again'];
  for (const name of names) await api.create(`configmaps/shop/${name}`);
  const removed = [];
  for (const name of names) removed.push(await api.remove(`configmaps/shop/${name}`));
  await api.create('configmaps/shop/again', { data: { edited: 'yes' } });
  await api.remove('pods/shop/web-1-a');
  await api.remove('configmaps/shop/again');

  const since = ['--since', `revision:${removed[0]}`];
  const { deletions } = await cli.json('deleted', 'cm', ...since);
  expect(deletions.filter(({ superseded }) => superseded)).toMatchObject([{ object: 'configmap/again' }]);
  expect((await cli.json('deleted', 'cm', '--since', new Date(Date.now() - 60_000).toISOString())).since).toBeTruthy();

  const period = ['-n', 'shop', ...since, '--until', `revision:${removed.at(-1)}`];
  const { stdout } = await cli.ok('undelete', ...period);
  expect(stdout.match(/^create +shop +configmap\/c\d/gm)).toHaveLength(6);
  expect(stdout).toMatch(/^skip .*deleted again later.*`lifeboat undelete configmap\/again -n shop/m);
  expect(fates(await cli.json('undelete', 'cm/again', ...period))).toEqual({ 'configmap/again': 'blocked' });
  expect(fates(await cli.json('undelete', 'cm', '-A', ...since))['configmap/again']).toBe('create');
  expect((await cli.error('undelete', 'cm/c1', 'cm/c2', ...since)).hint).not.toContain('-A');
});
