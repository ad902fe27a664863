import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { stateOf } from '../../../local/etcd.ts';
import { output, run, waitFor } from '../../../local/processes.ts';
import { emptyHosts, standIn } from '../../support/restore.js';
import { commandLine, deploy, etcd, flipped, scratch } from '../../support/world.js';

/** A host with no store and no credentials. */
const offline = commandLine({});
const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

/** A cluster with a few keys, and one backup of it. */
async function backedUp(options) {
  const cluster = await etcd(options);
  for (const key of ['a', 'b', 'c', '/registry/namespaces/default']) await cluster.client().put(key).value('precious');
  const world = await deploy(cluster);
  return { cluster, world, manifest: await world.backup(), original: await stateOf(cluster.client()) };
}

const verifyArgs = (file, { endpoints }) => ['verify', '--live', '--plan', file, '--endpoints', endpoints];

test("a bundle restores the snapshot's own members offline, and verify tells that restore from any other", async () => {
  const { cluster, world, original } = await backedUp({ size: 2 });
  const dir = scratch('bundle');
  const plan = await world.cli.with(standIn()).json('plan', '--kubernetes', '--bundle', dir);
  const file = join(dir, 'plan.json');
  const verify = verifyArgs(file, cluster);
  expect(readJson(file).members).toEqual(cluster.members.map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] })));
  expect(readFileSync(file, 'utf8')).not.toMatch(/precious|registry|Signature/);
  expect(await output(plan.executable, ['--version'])).toMatch(/^\d+\./);
  expect((await offline.error(...verify)).message).toContain('the cluster that was backed up');

  const restoreArgs = ({ name, dataDir }) => ['restore', '--plan', file, '--name', name, '--data-dir', dataDir];
  const { toDo } = await offline.json(...restoreArgs(cluster.member(0)), '--check');
  expect(toDo).toEqual([expect.stringContaining('Stop the etcd'), expect.stringContaining('--force')]);
  expect(readdirSync(dirname(cluster.member(0).dataDir)).sort()).toEqual(['m1', 'm2']);

  await cluster.stop();
  const { name, dataDir } = cluster.member(0);
  const tooDeep = await offline.error(...restoreArgs({ name, dataDir: join(dataDir, 'member') }), '--force');
  expect(tooDeep.hint).toBe(`Give --data-dir ${dataDir}.`);
  expect((await offline.error(...restoreArgs({ name: 'm9', dataDir }))).message).toContain('not one of the members');
  for (const member of cluster.members)
    expect((await offline.json(...restoreArgs(member), '--force')).warnings.join()).not.toContain('already run');
  await cluster.start();
  expect((await stateOf(cluster.client())).kvs).toEqual(original.kvs);
  expect(await offline.json(...verify)).toMatchObject({ clusterId: plan.clusterId, plan: { exact: true } });
  await cluster.client().put('a').value('later');
  expect((await offline.json(...verify)).plan).toMatchObject({ exact: true, sameKeys: 4 });
  const { header } = await cluster.client().put('d').value('later');
  await cluster.client().kv.compact({ revision: header.revision, physical: true });
  expect((await offline.json(...verify)).plan).toMatchObject({ exact: false, sameKeys: 3 });

  expect((await offline.error(...restoreArgs(cluster.member(0)), '--check')).message).toContain('has been a member');

  // Both members must be up for the removal, or there is no quorum for it.
  const [kept, removed] = cluster.members;
  const id = await cluster.idOf(removed);
  await waitFor('the removal', () => cluster.ctl(['member', 'remove', id], [kept]));
  const error = await offline.error(...verifyArgs(file, { endpoints: kept.url }), '--wait');
  expect(error.message).toContain('It lacks m2');
});

test("verify --plan fails on a cluster that started empty with the plan's id, however much it is written to", async () => {
  const { world } = await backedUp();
  const hosts = await emptyHosts({ flags: ['--initial-cluster-token', 'same'] });
  const file = scratch('plan.json');
  await world.cli.ok(
    'plan',
    '--no-bump',
    '--initial-cluster',
    hosts.initialCluster,
    '--initial-cluster-token',
    'same',
    '-o',
    file,
  );
  await hosts.start();
  const failure = async () => (await offline.error(...verifyArgs(file, hosts))).message;
  expect(await failure()).toContain('It is at revision 1');
  for (const key of ['c', 'b', 'a', 'd', 'e']) await hosts.client().put(key).value('other');
  expect(await failure()).toContain("differ from the plan's");
  await hosts.client().kv.compact({ revision: 6, physical: true });
  expect(await failure()).toContain('from another point or history');
});

test('plan shows how --initial-cluster differs, and restore --plan refuses what contradicts the plan', async () => {
  const { cluster, world } = await backedUp();
  const file = scratch('plan.json');
  const members = `m7=${cluster.member(0).peerUrl},m2=${(await emptyHosts()).member(0).peerUrl}`;
  const { stdout } = await world.cli.ok('plan', '--no-bump', '--initial-cluster', members, '-o', file);
  expect(stdout).toMatch(/m7, at .* was named m1\.\n.*m2, at .* is new\./);
  expect(stdout).toContain('/var/lib/etcd is assumed');
  const { stderr } = await world.cli.ok('plan', '--initial-cluster', 'm1=http://127.0.0.1:2379');
  expect(stderr).toContain('has a client port');
  expect(await world.cli.error('plan', '-o', file)).toMatchObject({ code: 'exists' });

  const dataDir = scratch('data');
  const bare = world.cli.with({ LIFEBOAT_BUCKET: '', LIFEBOAT_TABLE: '' });
  const restore = (path, ...flags) => ['restore', '--plan', path, '--data-dir', dataDir, '--name', 'm7', ...flags];
  const contradictions = [
    ['--revision', '2'],
    ['--kubernetes'],
    ['--initial-advertise-peer-urls', 'http://127.0.0.1:1'],
  ];
  for (const flags of contradictions) expect(await bare.error(...restore(file, ...flags))).toMatchObject({ exit: 2 });
  for (const [change, words] of [
    [{ sha256: '0'.repeat(64) }, "the plan's SHA-256"],
    [{ bumpRevision: '7' }, 'bumpRevision'],
  ]) {
    const edited = scratch('edited.json');
    writeFileSync(edited, JSON.stringify({ ...readJson(file), ...change }));
    expect((await bare.error(...restore(edited))).message).toContain(words);
  }
  expect(readdirSync(dirname(dataDir))).toEqual([]);
  expect(await bare.json(...restore(file))).toMatchObject({ name: 'm7', warnings: readJson(file).warnings });
});

test('a damaged bundle is refused', async () => {
  const { world } = await backedUp();
  const dir = scratch('bundle');
  await world.cli.with(standIn()).ok('plan', '--bundle', dir);
  const packed = join(dir, 'snapshot.db.zst');
  writeFileSync(packed, flipped(readFileSync(packed)));
  const dataDir = scratch('data');
  const error = await offline.error('restore', '--plan', join(dir, 'plan.json'), '--data-dir', dataDir);
  expect(error).toMatchObject({ exit: 5, message: expect.stringContaining('is damaged') });
  expect(existsSync(dataDir)).toBe(false);
});

test('verify --live --revision checks the revision that a replay restored', async () => {
  const { cluster, world, manifest } = await backedUp();
  for (const key of ['x', 'y', 'z', 'w']) await cluster.client().put(key).value('journalled');
  await world.cli.ok('journal');
  await cluster.stop();
  const place = ['--data-dir', cluster.member(0).dataDir, '--initial-cluster', cluster.initialCluster, '--force'];
  const { stdout } = await world.cli.ok('restore', manifest.id, '--revision', 8, '--kubernetes', ...place);
  expect(stdout).toContain(`verify --live --wait ${manifest.id} --revision 8`);
  await cluster.start();
  const verify = ['verify', '--live', manifest.id, '--endpoints', cluster.endpoints, '--revision'];
  expect((await world.cli.json(...verify, 8)).origin).toMatchObject({ revision: '8', exact: true });
  for (const other of [7, 9]) expect((await world.cli.error(...verify, other)).message).toContain('holds revision 8');
});

test('a script checks, warns, and replaces the data and a separate WAL', async () => {
  const WAL_DIR = scratch('wal');
  const { cluster, world, original } = await backedUp({ flags: ['--wal-dir', WAL_DIR] });
  await cluster.client().delete().key('a');
  const { dataDir } = cluster.member(0);
  const { members } = await world.cli
    .with(standIn())
    .json('plan', '--no-bump', '--data-dir', dataDir, '--script', scratch("today's scripts"));
  const script = (flag, env) => run('/bin/sh', [members[0].script, flag], { env: { PATH: '/usr/bin:/bin', ...env } });

  const checked = await script('--check', { WAL_DIR });
  expect(checked).toMatchObject({ code: 0, stderr: expect.stringContaining('holds Kubernetes data') });
  expect(checked.stdout).toContain(`To do: Stop the etcd that is running on ${dataDir}.`);
  expect([readdirSync(dirname(dataDir)), readdirSync(dirname(WAL_DIR))]).toEqual([['m1'], ['wal']]);

  await cluster.stop();
  expect(await script('--force')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('keeps its WAL elsewhere'),
  });
  const restored = await script('--force', { WAL_DIR });
  expect(restored).toMatchObject({ code: 0 });
  await cluster.start();
  const [, confirm] = restored.stdout.match(/^Then confirm: (.*)$/m);
  expect(await output('/bin/sh', ['-c', confirm], { env: { PATH: '/usr/bin:/bin' } })).toContain("the plan's restore");
  expect((await stateOf(cluster.client())).kvs).toEqual(original.kvs);
});

test('with no Node that would run on another host, a bundle is refused before anything is written', async () => {
  const { world } = await backedUp();
  const dir = scratch('bundle');
  const error = await world.cli.with({ LIFEBOAT_EXE_NODE: scratch('node') }).error('plan', '--bundle', dir);
  expect(error).toMatchObject({ code: 'tool-missing', hint: expect.stringMatching(/nodejs.org.*LIFEBOAT_EXECUTABLE/) });
  expect(existsSync(dir)).toBe(false);
});
