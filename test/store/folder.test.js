import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster, stateOf } from '../../local/etcd.ts';
import { AwsRelay } from '../../local/relays/aws.ts';
import { newKey } from '../support/encryption.js';
import { emptyHosts, restoreInto, standIn } from '../support/restore.js';
import { ONLY_NEWEST } from '../support/seed.js';
import { commandLine, etcd, flipped, scratch, servers } from '../support/world.js';

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
});
afterAll(() => cluster.destroy());

const put = (key, value) => cluster.client().put(key).value(value);

/** A command line with no AWS variable at all. */
function onFolder(folder = scratch('backups')) {
  return { folder, cli: commandLine({ LIFEBOAT_FOLDER: folder, ETCDCTL_ENDPOINTS: cluster.endpoints }) };
}

test('backup, journal, prune and restore work on a folder, and on a copy of it with new times', async () => {
  const { folder, cli } = onFolder();
  await put('k', 'first');
  const first = await cli.json('backup');
  await put('k', 'second');
  await cli.ok('journal');
  const second = await cli.json('backup');
  await cli.ok('prune', '--apply', '--keep-last', 1, ...ONLY_NEWEST, '--keep-journal', 0);
  expect(readdirSync(join(folder, 'default/snapshots'))).toEqual([`${second.id}.db.zst`, `${second.id}.json`]);
  expect(await cli.error('fetch', first.id, '-o', scratch())).toMatchObject({ code: 'not-found' });
  await put('k', 'third');
  await cli.ok('journal');

  const copy = onFolder();
  execFileSync('cp', ['-r', folder, copy.folder]);
  const restored = await restoreInto(copy.cli, ['--time', 'now']);
  expect(await stateOf(restored.cluster.client())).toEqual(await stateOf(cluster.client()));
  await copy.cli.ok('backup');
  expect(await copy.cli.json('status', '--all')).toMatchObject([{ cluster: 'default' }]);
  expect(await cli.json('verify', '--live')).toMatchObject({ comparedWithStore: true });
  expect((await cli.error('deleted')).message).toContain('No Kubernetes data');
  await cli.ok('doctor');

  const paths = [folder, ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name))];
  for (const path of paths) {
    const stats = statSync(path);
    expect(stats.mode & 0o777, path).toBe(stats.isDirectory() ? 0o700 : 0o600);
  }
});

test('a folder calls no AWS service, whatever variables are left over', async () => {
  const relay = await AwsRelay.start(servers.s3);
  const { folder, cli: plain } = onFolder();
  const cli = plain.with({
    AWS_ENDPOINT_URL: relay.url,
    AWS_ENDPOINT_URL_STS: relay.url,
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_EC2_METADATA_DISABLED: 'true',
    LIFEBOAT_TABLE: 'left-over',
    LIFEBOAT_STACK: 'left-over',
  });
  const { id } = await cli.json('backup');
  await cli.with({ LIFEBOAT_BUCKET: 'left-over' }).ok('pin', id, '--folder', folder);
  expect(await cli.json('list')).toMatchObject([{ id, flags: ['pinned'] }]);

  expect((await cli.with({ LIFEBOAT_BUCKET: 'other' }).error('list')).message).toMatch(/each name a store/);
  expect((await cli.error('list', '--folder', folder, '--bucket', 'other')).message).toMatch(/each name a store/);
  expect((await cli.error('list', '--table', 'named')).message).toBe('A folder has no table.');
  expect((await cli.error('backup', '--folder', 's3://bucket')).message).toMatch(/not the path of a folder/);
  expect(relay.calls).toEqual([]);
});

test('a folder that is missing is never "no backup yet", and only a command that adds backups creates it', async () => {
  const { folder, cli } = onFolder();
  const heal = ['restore', '--if-empty', '--allow-new', '--data-dir', scratch('data')];
  for (const command of [['list'], ['status'], ['kit', 'list'], ['prune', '--apply'], ['verify'], heal])
    expect(await cli.error(...command), command[0]).toMatchObject({ exit: 1, code: 'folder-missing' });
  expect(existsSync(folder)).toBe(false);

  expect(await cli.json('init')).toEqual({ folder: { name: folder, created: true } });
  expect(await cli.json(...heal)).toMatchObject({ outcome: 'new' });
  symlinkSync(scratch('unmounted'), join(folder, 'default'));
  expect(await cli.error(...heal)).toMatchObject({ exit: 1, code: 'folder-missing' });
});

test("a plan holds the folder's whole path, and its scripts get the snapshot beside them", async () => {
  const { folder, cli } = onFolder();
  await cli.ok('backup');
  const hosts = await emptyHosts();
  const [file, scripts] = [scratch('plan.json'), scratch('scripts')];
  const where = ['--folder', relative('.', folder), '--initial-cluster', hosts.initialCluster];
  const plan = await cli.with(standIn()).json('plan', ...where, '-o', file, '--script', scripts);
  expect(JSON.parse(readFileSync(file)).store).toEqual({ folder });
  expect(plan.linkExpiresAt).toBeNull();
  expect(existsSync(plan.bundle)).toBe(true);

  const { name, dataDir } = hosts.member(0);
  const elsewhere = onFolder().cli;
  await elsewhere.ok('restore', '--plan', file, '--name', name, '--data-dir', dataDir);
  await hosts.start();
  expect(await stateOf(hosts.client())).toEqual(await stateOf(cluster.client()));
});

test('a kit makes its folder, and comes back from it', async () => {
  const { cli } = onFolder();
  const key = await newKey();
  const out = scratch('out');
  mkdirSync(out);
  const { kit } = await cli.json('kit', 'put', ...key.to, key.file);
  await cli.ok('kit', 'get', kit.id, ...key.open, '-o', out);
  expect(readFileSync(join(out, key.file))).toEqual(readFileSync(key.file));
});

test('a restore with a bump starts its timeline at the bump, though the store holds an empty cluster', async () => {
  const young = await etcd();
  const cli = commandLine({ LIFEBOAT_FOLDER: scratch('backups'), ETCDCTL_ENDPOINTS: young.endpoints });
  expect((await cli.json('backup')).revision).toBe('1');
  await young.client().put('k').value('v');
  await cli.ok('backup');
  const restored = await restoreInto(cli, ['--bump-revision', 1000, '--mark-compacted']);
  const next = await cli.json('backup', '--endpoints', restored.cluster.endpoints);
  expect([next.timelineFrom, next.timelineParent]).toEqual(['1002', undefined]);
});

test('prune deletes nothing for a newest snapshot that is damaged, and a path one level too deep is no empty store', async () => {
  const { folder, cli } = onFolder();
  const [sound, damaged] = [await cli.json('backup'), await cli.json('backup')];
  const path = join(folder, damaged.object.key);
  writeFileSync(path, flipped(readFileSync(path)));
  expect((await cli.error('prune', '--apply', '--keep-last', 1, ...ONLY_NEWEST)).code).toBe('corrupt');
  expect((await cli.json('show')).id).toBe(sound.id);

  const tooDeep = ['--folder', join(folder, 'default'), '--data-dir', scratch('data')];
  expect(await cli.error('restore', '--if-empty', '--allow-new', ...tooDeep)).toMatchObject({
    exit: 2,
    hint: expect.stringContaining('--cluster default'),
  });
});
