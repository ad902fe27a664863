import { existsSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { waitFor } from '../../../local/processes.ts';
import { requireFresh } from '../../../shared/jobs/heal/fit-to-heal.ts';
import { startAgent } from '../../support/agent.js';
import { clockOffBy } from '../../support/clock.js';
import { commandLine, etcd, scratch } from '../../support/world.js';

const HOUR = 3_600_000;
const healAlone = (dataDir = scratch('data')) => ['restore', '--if-empty', '--data-dir', dataDir];
const inFolder = ({ endpoints }) => commandLine({ LIFEBOAT_FOLDER: scratch('store'), ETCDCTL_ENDPOINTS: endpoints });

test.each(['3.5', '3.4'])('the voters of an imported snapshot of etcd %s are counted', async (version) => {
  const cluster = await etcd({ version });
  const first = cluster.member(0);
  await cluster.add();
  const file = scratch('snapshot.db');
  await cluster.ctl(['snapshot', 'save', file], [first]);
  const cli = inFolder(cluster);
  await cli.ok('import', file);
  const dataDir = scratch('data');
  expect((await cli.error(...healAlone(dataDir))).message).toContain('a cluster with 2 members');
  expect(existsSync(dataDir)).toBe(false);
});

test('a lone member gets a new cluster id, even with the old flags', async () => {
  const cluster = await etcd({ flags: ['--initial-cluster-token', 'old'] });
  const cli = inFolder(cluster);
  const clusterId = async () => (await cluster.client().maintenance.status()).header.cluster_id;
  const before = await clusterId();
  await cli.ok('backup');
  await cluster.destroy();
  const same = ['--initial-cluster', cluster.initialCluster, '--initial-cluster-token', 'old'];
  await cli.ok(...healAlone(cluster.member(0).dataDir), ...same);
  await cluster.start();
  expect(await clusterId()).not.toBe(before);
});

test('a slip in the settings file stops an empty member, and lets one with data start', async () => {
  const cluster = await etcd();
  const cli = inFolder(cluster);
  await cli.ok('backup');
  const file = scratch('agent.json');
  writeFileSync(file, '{ "folder": ');
  const [empty, full] = [scratch('data'), cluster.member(0).dataDir];

  expect((await cli.error(...healAlone(empty), '--config', file, '--allow-new')).message).toContain(file);
  expect(existsSync(empty)).toBe(false);
  const { stdout, stderr } = await cli.ok(...healAlone(full), '--config', file);
  expect(stdout).toContain('Nothing was restored');
  expect(stderr).toContain(`could not heal itself. ${file}`);
});

test('a state past the maximum age is refused, and the journal counts towards its age', async () => {
  const cli = inFolder(await etcd());
  await cli.ok('backup', '--max-age', '2h');
  await cli.with(clockOffBy(1.75 * HOUR)).ok(...healAlone());
  const later = cli.with(clockOffBy(3 * HOUR));
  expect(await later.error(...healAlone())).toMatchObject({ code: 'stale' });
  await later.ok(...healAlone(), '--max-age', '4h');

  const point = { base: { createdAt: new Date(Date.now() - 3 * HOUR).toISOString() }, revision: 1n };
  expect(() => requireFresh({ ...point, asOf: Date.now() - 2 * HOUR })).toThrow('the limit on its age');
  expect(() => requireFresh({ ...point, asOf: Date.now() - HOUR })).not.toThrow();
});

test('the journal stores a change of members, once', async () => {
  const cluster = await etcd();
  const cli = inFolder(cluster);
  const backups = async () => (await cli.json('journal')).snapshots.length;
  await cli.ok('backup');
  expect(await backups()).toBe(0);
  const added = await cluster.add();
  expect([await backups(), await backups()]).toEqual([1, 0]);
  expect((await cli.error(...healAlone())).message).toContain('a cluster with 2 members');
  const id = await cluster.idOf(added);
  await waitFor('the member to be removed', () => cluster.ctl(['member', 'remove', id], [cluster.member(0)]));
  expect([await backups(), await backups()]).toEqual([1, 0]);
  await cli.ok(...healAlone());
});

test('an agent without a journal stores a change of members before its schedule', async () => {
  const cluster = await etcd();
  const cli = inFolder(cluster);
  await cli.ok('backup');
  await cluster.add();
  const agent = await startAgent(cli, '--schedule', '1000d');
  await agent.hasRun('backup');
  expect((await cli.json('show')).quorum.voters).toBe(2);
});
