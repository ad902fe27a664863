// `verify --live` after what operators do: it passes a restored cluster, and no other.
import { beforeAll, describe, expect, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { Cluster } from '../../../local/etcd.ts';
import { journaled } from '../../support/journal.js';
import { restoreInto } from '../../support/restore.js';
import { commandLine, deploy, etcd, scratch } from '../../support/world.js';

const live = (cluster, ...args) => ['verify', '--live', '--endpoints', cluster.endpoints, ...args];
const REFUSED = { exit: 5, code: 'members-differ' };

async function putEach(client, names, value = 'stored') {
  let revision;
  for (const name of names) revision = (await client.put(name).value(value)).header.revision;
  return revision;
}

async function writeAndCompact(cluster, names, value) {
  const revision = await putEach(cluster.client(), names, value);
  await cluster.client().kv.compact({ revision, physical: true });
}

describe('with two snapshots, of which the newer only adds keys', () => {
  let world, cli, older, newer;
  beforeAll(async () => {
    const source = await Cluster.start();
    world = await deploy(source);
    cli = world.cli;
    await putEach(source.client(), 'abc');
    // More than one page of keys.
    await fill(source.client(), 600, { value: () => 'small' });
    older = await world.backup();
    await putEach(source.client(), 'de');
    newer = await world.backup();
    await source.destroy();
  });

  test.each([[[]], [['--kubernetes']]])('latest, restored with %j, passes also after more writes', async (flags) => {
    const { cluster } = await restoreInto(cli, flags);
    await putEach(cluster.client(), 'az', 'later');
    expect(await cli.json(...live(cluster))).toMatchObject({
      comparedWithStore: true,
      origin: { snapshotId: newer.id, exact: true, keys: { same: 605 }, newerSnapshotId: null },
      warnings: [],
    });

    await cluster.client().delete().key('b');
    await writeAndCompact(cluster, 'z');
    expect((await cli.json(...live(cluster, newer.id, '--url', world.stack.url))).origin).toMatchObject({
      exact: false,
      keys: { same: 603, changed: 1, missing: 1 },
    });
  });

  test.each([[[]], [['--kubernetes']]])('the older, restored with %j, is not taken for the newer', async (flags) => {
    const { cluster } = await restoreInto(cli, [older.id, ...flags]);
    await putEach(cluster.client(), 'xyz');
    expect(await cli.json(...live(cluster))).toMatchObject({
      origin: { snapshotId: older.id, exact: true, newerSnapshotId: newer.id },
      warnings: [expect.stringContaining(newer.id)],
    });
    expect(await cli.error(...live(cluster, newer.id))).toMatchObject(REFUSED);
    await writeAndCompact(cluster, 'a');
    expect(await cli.error(...live(cluster, newer.id))).toMatchObject(REFUSED);
    await cli.ok(...live(cluster, older.id));
  });

  test('a cluster that started empty fails, also past the revision, compacted, and with the same key names', async () => {
    const cluster = await etcd();
    expect(await cli.error(...live(cluster, '--wait'))).toMatchObject(REFUSED);
    await putEach(cluster.client(), 'abc'.repeat(Number(newer.revision)), 'other');
    expect(await cli.error(...live(cluster, newer.id))).toMatchObject(REFUSED);
    await writeAndCompact(cluster, 'a');
    expect(await cli.error(...live(cluster))).toMatchObject(REFUSED);
  });

  test('without a store it says how little it has checked, and a store that cannot be read is no pass', async () => {
    const cluster = await etcd();
    const bare = cli.with({ LIFEBOAT_BUCKET: '', LIFEBOAT_TABLE: '', LIFEBOAT_URL: '' });
    expect(await bare.json(...live(cluster))).toMatchObject({
      comparedWithStore: false,
      origin: null,
      warnings: [expect.stringContaining('started empty')],
    });
    expect((await bare.ok(...live(cluster))).stdout).toContain('Only that was checked');
    expect((await cli.error(...live(cluster, '--bucket', 'absent', '--no-table'))).code).toBe('bucket-missing');
    expect((await cli.error(...live(cluster, '--cluster', 'mistyped'))).code).toBe('no-backup');
  });
});

test('a backup of the empty cluster does not vouch for it, and its pending reset does not fail the restored one', async () => {
  const cluster = await etcd();
  const world = await deploy(cluster);
  await putEach(cluster.client(), 'abc');
  const before = await world.backup();
  await cluster.destroy();
  await putEach((await cluster.start()).client(), 'wxyz');
  const after = await world.backup();
  expect(await world.cli.error(...live(cluster))).toMatchObject({
    ...REFUSED,
    message: expect.stringContaining(`${after.id} does not count`),
  });

  const { cluster: restored } = await restoreInto(world.cli, [before.id, '--kubernetes']);
  await world.cli.ok('backup', '--endpoints', restored.endpoints);
  expect(await world.cli.json(...live(restored))).toMatchObject({ origin: { snapshotId: before.id }, warnings: [] });
});

test('a restore to a revision is found in the journal, though a bump hides it and no key of the snapshot is left', async () => {
  const { client, world, journal } = await journaled();
  await putEach(client, 'ab');
  const base = await world.backup();
  await client.delete().key('b');
  const revision = await putEach(client, 'ac', 'second');
  await putEach(client, 'cd', 'third');
  await journal();
  await world.backup();

  const { cluster } = await restoreInto(world.cli, ['--revision', revision, '--kubernetes']);
  expect((await world.cli.json(...live(cluster))).origin).toMatchObject({ snapshotId: base.id, revision, exact: true });
  await writeAndCompact(cluster, 'a');
  expect((await world.cli.json(...live(cluster, base.id))).origin).toMatchObject({
    revision,
    exact: false,
    keys: { same: 1, changed: 1, missing: 0 },
  });
});

test('a cluster that ran on is not taken for its restore, though both have one id', async () => {
  const cluster = await Cluster.start();
  const cli = commandLine({ LIFEBOAT_FOLDER: scratch('store') });
  await putEach(cluster.client(), 'abcdefghijklmnopqrst');
  const { id, clusterId } = await cli.json('backup', '--endpoints', cluster.endpoints);
  await putEach(cluster.client(), 'a', 'bad');
  expect((await cli.json(...live(cluster, id))).warnings).toEqual([expect.stringMatching(/^Nothing shows that/)]);

  await cluster.stop();
  const member = ['--data-dir', cluster.member(0).dataDir, '--initial-cluster', cluster.initialCluster];
  await cli.ok('restore', ...member, '--force');
  await cluster.start();
  await putEach(cluster.client(), 'a', 'later');
  expect((await cli.json(...live(cluster, id))).warnings).toEqual([]);
  expect((await cli.json('backup', '--endpoints', cluster.endpoints)).clusterId).toBe(clusterId);
});
