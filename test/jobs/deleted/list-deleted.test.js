import { expect, test } from 'vitest';
import { registry } from '../../support/deletions.js';
import { deploy, etcd } from '../../support/world.js';

const SHOP_CONTENTS = { configmap: 1, deployment: 1, replicaset: 1, pod: 1 };

const objectsIn = ({ deletions }) => deletions.map(({ object }) => object);
const reasonsIn = ({ blindSpots }) => blindSpots.map(({ reason }) => reason);

async function setUp(config) {
  const cluster = await etcd();
  const world = await deploy(cluster, config);
  const api = registry(cluster);
  await api.createShop();
  return { cluster, world, api, cli: world.cli, storeOnly: world.cli.with({ ETCDCTL_ENDPOINTS: '' }) };
}

test("the cluster's own history gives one row for an owner, a CRD or a namespace, and leaves routine out", async () => {
  const { api, cli } = await setUp();
  await api.remove('pods/shop/web-1-a');
  await api.remove('events/shop/started');
  await api.create('pods/shop/web-1-b', { owner: 'replicasets/shop/web-1' });
  for (const path of ['deployments/shop/web', 'replicasets/shop/web-1', 'pods/shop/web-1-b']) await api.remove(path);
  const definition = await api.defineWidgets();
  await api.create('example.com/widgets/default/one');
  await api.removeWith(definition, ['example.com/widgets/default/one']);
  await api.terminate('namespaces/shop');
  await api.remove('configmaps/shop/settings');

  const report = await cli.with({ LIFEBOAT_BUCKET: '' }).json('deleted');
  expect(report).toMatchObject({ routineLeftOut: 1, blindSpots: [] });
  expect(report.deletions).toMatchObject([
    { command: 'lifeboat undelete deployment/web -n shop', dependents: { replicaset: 1, pod: 1 }, exact: true },
    { object: 'customresourcedefinition/widgets.example.com', dependents: { 'widgets.example.com': 1 } },
    { command: 'lifeboat undelete namespace/shop', status: 'terminating', dependents: { configmap: 1 } },
  ]);
  expect(objectsIn(await cli.json('deleted', '-n', 'shop', '--all'))).toEqual([
    'pod/web-1-a',
    'event/started',
    'deployment/web',
    'namespace/shop',
  ]);
  expect(objectsIn(await cli.json('deleted', 'wd'))).toEqual(['widgets.example.com/one']);
  expect((await cli.json('deleted', '-l', 'app=web')).deletions).toMatchObject([
    { object: 'configmap/settings', deletedWith: 'namespace/shop', command: 'lifeboat undelete namespace/shop' },
  ]);
  expect(await cli.error('deleted', 'deploymnet')).toMatchObject({ exit: 2 });
});

test('the journal dates each deletion, and a name that went twice gets its revision', async () => {
  const { cluster, api, world, cli, storeOnly } = await setUp({ journal: true });
  const name = "configmaps/default/it's\x1b[2J";
  await world.backup();
  await api.create(name);
  const first = await api.remove(name);
  await world.stack.fire('JournalSchedule');
  await world.backup();
  await api.create(name);
  const second = await api.remove(name);
  await api.create(name);
  await api.removeShop();
  await world.stack.fire('JournalSchedule');

  const report = await storeOnly.json('deleted');
  const command = `lifeboat undelete 'configmap/it'\\''s\x1b[2J' -n default --revision`;
  expect(report.deletions).toMatchObject([
    { status: 'exists-again', command: `${command} ${first - 1}` },
    { status: 'exists-again', command: `${command} ${second - 1}` },
    { object: 'namespace/shop', status: 'gone', dependents: SHOP_CONTENTS },
  ]);
  const [one, two] = report.deletions;
  expect([one.after, one.by, two.after, two.by].map(Date.parse)).toSatisfy((times) =>
    times.every((time, index) => time >= (times[index - 1] ?? 0)),
  );
  expect(reasonsIn(report)).toEqual(['after']);
  expect((await storeOnly.json('deleted', '--revision', first)).deletions).toMatchObject([{ status: 'gone' }]);
  expect((await storeOnly.json('deleted', '--since', '1ms')).deletions).toEqual([]);

  await cluster.stop();
  const { stdout, stderr } = await cli.ok('deleted');
  expect(stderr).toContain('uses only the backups');
  expect(stdout).toContain('lifeboat undelete namespace/shop');
  expect(stdout).not.toContain('\x1b');
});

test('with the journal off, it compares snapshots, reads inside them, and says what it cannot see', async () => {
  const { api, world, cli, storeOnly } = await setUp();
  await api.create('configmaps/default/inside');
  await api.create('configmaps/default/recent');
  await api.compact();
  const earlier = await world.backup();
  await api.removeShop();
  await api.compact();
  const removed = await api.remove('configmaps/default/inside');
  const later = await world.backup();
  await api.compact();
  await api.remove('configmaps/default/recent');

  const report = await cli.json('deleted');
  expect(report.deletions).toMatchObject([
    { object: 'namespace/shop', exact: false, dependents: SHOP_CONTENTS },
    { object: 'configmap/inside', exact: true },
    { object: 'configmap/recent', exact: true },
  ]);
  expect(reasonsIn(report)).toEqual(['between', 'before']);
  expect(objectsIn(await cli.json('deleted', later.id))).toEqual(['namespace/shop', 'configmap/inside']);
  expect((await storeOnly.ok('deleted', earlier.id)).stdout).toMatch(
    /No deletion was found.*Nothing is known from before/s,
  );

  const file = await world.fetch(later.id);
  expect((await cli.json('deleted', '--file', file)).deletions).toMatchObject([
    { command: `lifeboat undelete configmap/inside -n default --file ${file} --revision ${removed - 1}` },
  ]);

  const wiped = await cli.error('deleted', '--endpoints', (await etcd()).endpoints);
  expect(wiped).toMatchObject({ exit: 4, hint: expect.stringContaining(`--timeline ${later.timeline}`) });
});
