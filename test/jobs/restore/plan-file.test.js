import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { stateOf } from '../../../local/etcd.ts';
import { output, run, tempDir, waitFor } from '../../../local/processes.ts';
import { CLI } from '../../../local/stack.ts';
import { program } from '../../../scripts/programs.mjs';
import { emptyHosts } from '../../support/restore.js';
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
  const plan = await world.cli.json('plan', '--kubernetes', '--bundle', dir);
  const file = join(dir, 'plan.json');
  const verify = verifyArgs(file, cluster);
  expect(readJson(file).members).toEqual(cluster.members.map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] })));
  expect(readFileSync(file, 'utf8')).not.toMatch(/precious|registry|Signature/);
  expect(existsSync(join(dir, 'lifeboat'))).toBe(Boolean(plan.executable));
  expect(readFileSync(join(dir, 'README.txt'), 'utf8').includes('no executable')).toBe(!plan.executable);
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

  const again = await offline.json(...restoreArgs(cluster.member(0)), '--check');
  expect(again.warnings.join()).toContain("has already run in this plan's cluster");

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
  const members = `m7=${cluster.member(0).peerUrl},m2=http://127.0.0.1:2379`;
  const { stdout, stderr } = await world.cli.ok('plan', '--no-bump', '--initial-cluster', members, '-o', file);
  expect(stdout).toMatch(/m7, at .* was named m1\.\n.*m2, at .* is new\./);
  expect(stdout).toContain('/var/lib/etcd is assumed');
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
  await world.cli.ok('plan', '--bundle', dir);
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

let smallTools;

beforeAll(async () => {
  const names = 'sh awk cat chown cut date df dirname flock grep id ls mkdir mv rm sha256sum sync tail';
  const found = await output('sh', ['-c', `for name in ${names}; do command -v $name; done`]);
  smallTools = found.trim().split('\n');
});

function pathWith(...programs) {
  const dir = tempDir('path');
  for (const path of [...smallTools, ...programs]) symlinkSync(path, join(dir, path.split('/').at(-1)));
  return dir;
}

/** Stands in for the single executable, which takes long to build. It runs the same code. */
function putExecutableIn(dir) {
  writeFileSync(join(dir, 'lifeboat'), `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, { mode: 0o755 });
}

/** A member's script, on a host that has the stock tools and no Node. */
async function scriptFor({ cluster, world }) {
  const dir = scratch('scripts');
  const { dataDir } = cluster.member(0);
  const { members } = await world.cli.json('plan', '--no-bump', '--data-dir', dataDir, '--script', dir);
  const PATH = pathWith(program('curl'), program('zstd'), program('etcd3.5', 'etcdutl'));
  return { dir, dataDir, script: (flag, env) => run('/bin/sh', [members[0].script, flag], { env: { PATH, ...env } }) };
}

test('a script with the stock tools checks, warns and replaces the data', async () => {
  const { cluster, world, original } = await backedUp();
  await cluster.client().delete().key('a');
  const { dataDir, script } = await scriptFor({ cluster, world });

  const checked = await script('--check');
  expect(checked).toMatchObject({ code: 0, stderr: expect.stringContaining('holds Kubernetes data') });
  expect(checked.stdout).toContain(`To do: Stop the etcd that is running on ${dataDir}.`);
  expect([readdirSync(dirname(dataDir)), readdirSync(dataDir)]).toEqual([['m1'], ['member']]);

  await cluster.stop();
  expect(await script('--force')).toMatchObject({ code: 0 });
  await cluster.start();
  expect((await stateOf(cluster.client())).kvs).toEqual(original.kvs);
});

test('a script replaces a separate WAL with the executable, and refuses to without it', async () => {
  const WAL_DIR = scratch('wal');
  const { cluster, world, original } = await backedUp({ flags: ['--wal-dir', WAL_DIR] });
  await cluster.client().delete().key('a');
  const { dir, dataDir, script } = await scriptFor({ cluster, world });
  const refused = { code: 2, stderr: expect.stringContaining('keeps its WAL elsewhere') };
  for (const env of [{}, { WAL_DIR }]) expect(await script('--check', env)).toMatchObject(refused);

  putExecutableIn(dir);
  const PATH = pathWith();
  const checked = await script('--check', { PATH, WAL_DIR });
  expect(checked).toMatchObject({ code: 0, stderr: expect.stringContaining('holds Kubernetes data') });
  expect(checked.stdout).toContain(`To do: Stop the etcd that is running on ${dataDir}.`);
  expect([readdirSync(dirname(dataDir)), readdirSync(dirname(WAL_DIR))]).toEqual([['m1'], ['wal']]);

  await cluster.stop();
  expect(await script('--force', { PATH })).toMatchObject(refused);
  expect(await script('--force', { PATH, WAL_DIR })).toMatchObject({ code: 0 });
  await cluster.start();
  expect((await stateOf(cluster.client())).kvs).toEqual(original.kvs);
});
