import { expect, test } from 'vitest';
import { registry } from '../support/deletions.js';
import { deploy, etcd, scratch } from '../support/world.js';

const objectsIn = ({ deletions }) => deletions.map(({ object }) => object);
const QUESTIONS = [['deleted'], ['objects', '-A'], ['history', '-A'], ['diff', '-A', 'latest', 'latest']];

async function startKubernetes(cluster, prefix) {
  const api = registry(cluster, prefix);
  await api.createShop();
  await api.create('namespaces/kube-system');
  await api.create('configmaps/namespaces/kube-system');
  return api;
}

test("OpenShift's prefix needs no flag, whether a snapshot, the journal or the cluster shows it", async () => {
  const cluster = await etcd();
  const world = await deploy(cluster, { journal: true });
  const { cli } = world;
  const storeOnly = cli.with({ ETCDCTL_ENDPOINTS: '' });
  await cluster.client().put('other').value('');
  const empty = await world.backup();
  const api = await startKubernetes(cluster, '/kubernetes.io/');
  await api.defineWidgets();
  await api.create('example.com/widgets/shop/one');
  await api.remove('configmaps/shop/settings');
  await world.stack.fire('JournalSchedule');

  for (const each of [cli, storeOnly]) {
    const report = await each.json('deleted');
    expect(report.deletions).toMatchObject([{ command: 'lifeboat undelete configmap/settings -n shop' }]);
    expect(report.blindSpots.map(({ reason }) => reason)).toContain('openshift');
  }
  expect(await cli.json('history', 'cm/settings', '-n', 'shop')).toMatchObject([
    { change: 'created' },
    { change: 'deleted' },
  ]);
  expect(await cli.json('diff', 'wd', '-n', 'shop', empty.id, 'time:now')).toHaveLength(1);

  await api.client.put('/kubernetes.io/pods/shop/damaged').value('?');
  await world.backup();
  expect((await cli.ok('objects', 'wd', '-n', 'shop', '-o', 'name')).stdout).toBe('widgets.example.com/one\n');
  expect(await cli.json('get', '/kubernetes.io/pods/shop/damaged')).toHaveProperty('objectProblem');
  const file = await world.fetch();
  expect(await cli.json('history', 'wd', '-n', 'shop', '--file', file)).toHaveLength(1);
  expect((await cli.ok('restore', '--data-dir', scratch('data'))).stderr).toContain('The revision is raised');

  await cli.ok('undelete', 'cm/settings', '-n', 'shop', '--apply', '--settle', '0');
  expect(await api.client.get('/kubernetes.io/configmaps/shop/settings').exists()).toBe(true);
});

test('several clusters are listed, and --etcd-prefix chooses one', async () => {
  const cluster = await etcd();
  const world = await deploy(cluster);
  const { cli } = world;
  const [before, usual, after] = [
    await startKubernetes(cluster, '/alpha/'),
    await startKubernetes(cluster, '/registry/'),
    await startKubernetes(cluster, '/tenant/'),
  ];
  await before.compact();
  await usual.remove('deployments/shop/web');
  await after.remove('configmaps/shop/settings');
  await world.backup();

  const live = cli.with({ LIFEBOAT_BUCKET: '' });
  for (const [each, question] of [[live, ['deleted']], ...QUESTIONS.map((question) => [cli, question])]) {
    expect(await each.error(...question)).toMatchObject({
      exit: 2,
      message: expect.stringContaining('under /alpha/, /registry/, /tenant/.'),
    });
    await each.ok(...question, '--etcd-prefix', 'tenant');
    expect(await each.error(...question, '--etcd-prefix', '/typo')).toMatchObject({ exit: 4 });
  }
  expect((await cli.json('deleted', '--etcd-prefix', '/tenant/')).deletions).toMatchObject([
    { command: 'lifeboat undelete configmap/settings -n shop --etcd-prefix /tenant/' },
  ]);
  expect(objectsIn(await live.json('deleted', '--etcd-prefix', '/registry'))).toEqual(['deployment/web']);
  expect(objectsIn(await live.json('deleted', '--etcd-prefix', 'alpha'))).toEqual([]);
});

test('without Kubernetes, a question about objects exits 4', async () => {
  const cluster = await etcd();
  const world = await deploy(cluster);
  await cluster.client().put('/app/settings/colour').value('red');
  await world.backup();
  for (const question of QUESTIONS) {
    expect(await world.cli.error(...question)).toMatchObject({
      exit: 4,
      message: expect.stringContaining('No Kubernetes data'),
    });
  }
});
