// An agent looks healthy only while its own etcd is backed up, into its own store.
import { existsSync, globSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { tempDir } from '../../../local/processes.ts';
import { HOUR } from '../../../shared/core/units.ts';
import { once, startAgent } from '../../support/agent.js';
import { hostClockOffBy } from '../../support/clock.js';
import { commandLine, etcd, scratch } from '../../support/world.js';

async function clusterOf(who) {
  const cluster = await etcd();
  await cluster.client().put('who').value(who);
  return cluster;
}

const onFolder = (folder, { endpoints }) => commandLine({ LIFEBOAT_FOLDER: folder, ETCDCTL_ENDPOINTS: endpoints });
const says = (agent, words) => agent.until(words, () => agent.child.log.includes(words));
const hasBackup = (agent) => agent.until('a backup', () => agent.value('last_backup_timestamp_seconds'));

test('a second etcd under one name is refused, serves no gauges, and leaves the first alone', async () => {
  const [a, b] = await Promise.all([clusterOf('a'), clusterOf('b')]);
  const folder = scratch('store');
  const first = await startAgent(onFolder(folder, a), ...once());
  await hasBackup(first);

  const second = await startAgent(onFolder(folder, b), ...once('--journal', '--prune-schedule', '1s'));
  for (const task of ['backup', 'journal', 'prune', 'report']) await second.hasRun(task, 1, 'failed');
  expect(second.child.log).toContain('--cluster name of its own');
  expect(await second.value('store_readable')).toBe(0);
  expect(await second.runs('prune')).toBe(0);
  expect(await onFolder(folder, a).json('list')).toHaveLength(1);
  expect(await onFolder(folder, a).json('status')).toMatchObject({ fresh: true, reset: null });
});

test('an etcd that no agent vouches against is backed up at once, as a reset', async () => {
  const [a, b] = await Promise.all([clusterOf('a'), clusterOf('b')]);
  const folder = scratch('store');
  await onFolder(folder, a).ok('backup');
  const agent = await startAgent(onFolder(folder, b), ...once());
  await agent.reaches('pending_resets', 1);
  expect(await onFolder(folder, b).json('list')).toHaveLength(2);
});

test('a cluster that is wiped and keeps its id and revision is told from the stored one', async () => {
  const cluster = await clusterOf('a');
  const cli = onFolder(scratch('store'), cluster);
  const before = await startAgent(cli, ...once());
  await hasBackup(before);
  await before.stop();
  await cluster.stop();
  rmSync(cluster.member(0).dataDir, { recursive: true });
  await cluster.start();
  await cluster.client().put('who').value('b');

  const agent = await startAgent(cli, ...once());
  await agent.reaches('pending_resets', 1);
  const [later, earlier] = await cli.json('list');
  expect([later.clusterId, later.revision]).toEqual([earlier.clusterId, earlier.revision]);
});

test('a cluster that is restored with its old id and a bump is backed up at once, though nothing is left to compare', async () => {
  const cluster = await clusterOf('a');
  const cli = onFolder(scratch('store'), cluster);
  const file = scratch();
  await cli.ok('backup');
  await cli.ok('fetch', '-o', file);
  await cluster.restore(file, '--bump-revision', '1000', '--mark-compacted');

  const agent = await startAgent(cli, ...once());
  await agent.reaches('pending_resets', 1);
  const [later, earlier] = await cli.json('list');
  expect(later.clusterId).toBe(earlier.clusterId);
});

test('an unmounted disk is remembered across restarts, until it is back or the file is removed', async () => {
  const folder = scratch('store');
  const XDG_STATE_HOME = tempDir('state');
  const cli = onFolder(folder, await clusterOf('a')).with({ XDG_STATE_HOME });
  async function run(check) {
    const agent = await startAgent(cli, ...once());
    await check(agent);
    return agent.stop();
  }
  await run(async (agent) => {
    await hasBackup(agent);
    // A backup that lands during a reading is in the gauges at once, and is noted only by the next reading.
    await agent.until('its note', () => globSync('lifeboat/agent-*.seen', { cwd: XDG_STATE_HOME }).length);
  });
  renameSync(folder, `${folder}.disk`);
  await run((agent) => says(agent, 'folder-missing'));
  expect(existsSync(folder)).toBe(false);

  mkdirSync(folder);
  const complains = async (agent) => {
    await says(agent, 'no prune removed them');
    expect(await agent.value('store_readable')).toBe(0);
  };
  await run((agent) => agent.hasRun('backup').then(() => complains(agent)));
  const log = await run(complains);

  renameSync(folder, `${folder}.stand-in`);
  renameSync(`${folder}.disk`, folder);
  await run(hasBackup);
  rmSync(folder, { recursive: true });
  rmSync(log.match(/remove (\S+\.seen)/)[1]);
  await run(hasBackup);
});

test('once a fast clock is corrected, every task is due, and the gauges tell the true time', async () => {
  const cluster = await clusterOf('a');
  const cli = onFolder(scratch('store'), cluster);
  const fast = await startAgent(cli.with(hostClockOffBy(8 * HOUR)), ...once());
  await hasBackup(fast);
  await fast.stop();

  const correctedAt = Date.now() / 1000;
  const agent = await startAgent(cli, ...once('--journal', '--prune-schedule', '1s'));
  const takenAt = await hasBackup(agent);
  expect(takenAt).toBeGreaterThan(correctedAt);
  expect(takenAt).toBeLessThan(Date.now() / 1000);
  await agent.hasRun('prune');
  await cluster.client().put('who').value('later');
  await agent.until('the journal', async () => (await cli.run('get', 'who', '--time', 'now')).stdout.includes('later'));
  expect(await cli.json('list')).toHaveLength(2);
});
