import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { Cluster, stateOf } from '../../../local/etcd.ts';
import { output, run, tempDir, waitFor } from '../../../local/processes.ts';
import { program } from '../../../scripts/programs.mjs';
import { emptyHosts } from '../../support/restore.js';
import { deploy, etcd, flipped, scratch } from '../../support/world.js';

let source, world, manifest, original;

beforeAll(async () => {
  source = await Cluster.start();
  await fill(source.client(), 300);
  await source.client().put('/registry/secrets/a/old').value('k8s:enc:aescbc:v1:retired:\x01');
  await source.client().put('/registry/secrets/a/old').value('k8s:enc:kms:v2:vault:\x01');
  original = await stateOf(source.client());
  world = await deploy(source);
  manifest = await world.backup();
});

const SOLO = ['--initial-cluster', 'm1=http://localhost:2380'];

test('restore with several members refuses what each could settle differently, and points to plan', async () => {
  const flags = ['--data-dir', scratch('data'), '--name', 'a', '--initial-cluster', 'a=http://a:2380,b=http://b:2380'];
  const refused = { exit: 2, hint: expect.stringContaining('lifeboat plan') };
  expect(await world.cli.error('restore', ...flags)).toMatchObject(refused);
  expect(await world.cli.error('restore', manifest.id, '--kubernetes', ...flags)).toMatchObject(refused);
});

test("the plan's commands give one cluster, though a newer backup arrives between them", async () => {
  const hosts = await emptyHosts({ size: 3 });
  const plan = await world.cli.json('plan', '--kubernetes', '--initial-cluster', hosts.initialCluster);
  expect(plan).toMatchObject({ snapshotId: manifest.id, encryptionKeys: ['kms:v2:vault'], kits: [] });
  expect(plan.warnings).toEqual([expect.stringContaining('No recovery kit is stored')]);
  const bare = world.cli.with({ LIFEBOAT_BUCKET: '', LIFEBOAT_TABLE: '' });
  for (const [index, { args }] of plan.members.entries()) {
    await bare.ok(...args.with(args.indexOf('--data-dir') + 1, hosts.member(index).dataDir));
    if (index === 0) await source.client().put('later').value('write').then(world.backup);
  }

  await hosts.start(hosts.members.slice(0, 2));
  const verify = ['verify', '--live', '--endpoints', hosts.endpoints];
  expect(await world.cli.error(...verify)).toMatchObject({
    exit: 3,
    message: expect.stringContaining(hosts.member(2).url),
  });
  const waiting = world.cli.spawn(...verify, '--wait', manifest.id, '-w', 'json');
  await waitFor('verify to wait', () => waiting.log.includes('Waiting'));
  await hosts.start();
  const { code, stdout } = await waiting.finished;
  expect(code).toBe(0);
  expect(JSON.parse(stdout).members).toHaveLength(3);
  expect(JSON.parse(stdout).clusterId).not.toBe(manifest.clusterId);
  expect((await stateOf(hosts.client())).kvs).toEqual(original.kvs);
});

test('verify --live fails when members were restored from different data, or from none', async () => {
  const hosts = await emptyHosts({ size: 2 });
  for (const { name, dataDir } of hosts.members) {
    const cluster = await etcd();
    await cluster.client().put('who').value(name);
    const id = (await world.cli.json('backup', '--cluster', name, '--endpoints', cluster.endpoints)).id;
    await world.cli.ok(
      'restore',
      id,
      '--cluster',
      name,
      '--name',
      name,
      '--data-dir',
      dataDir,
      '--initial-cluster',
      hosts.initialCluster,
    );
  }
  await hosts.start();
  expect(await world.cli.error('verify', '--live', '--wait', '--endpoints', hosts.endpoints)).toMatchObject({
    exit: 5,
    code: 'members-differ',
  });
  const empty = await etcd();
  expect((await world.cli.error('verify', manifest.id, '--live', '--endpoints', empty.endpoints)).message).toContain(
    'below the snapshot',
  );
});

describe('the scripts', () => {
  /** A host with the usual small tools, and no Node. */
  async function hostPath(...extra) {
    const dir = tempDir('path');
    const basics = 'sh awk cat chown cut date df dirname flock grep id ls mkdir mv rm sha256sum sync tail'.split(' ');
    const found = (await output('sh', ['-c', `for name in ${basics.join(' ')}; do command -v $name; done`]))
      .trim()
      .split('\n');
    for (const path of [...found, ...extra]) symlinkSync(path, join(dir, path.split('/').at(-1)));
    return dir;
  }
  const [curl, zstd, etcdutl] = [program('curl'), program('zstd'), program('etcd3.5', 'etcdutl')];
  const scriptFor = async (...flags) =>
    (await world.cli.json('plan', manifest.id, ...SOLO, '--script', scratch('plan'), ...flags)).members[0].script;
  const runScript = async (script, PATH, DATA_DIR = scratch('etcd'), ...args) => ({
    ...(await run('/bin/sh', [script, ...args], { env: { PATH, DATA_DIR } })),
    left: readdirSync(dirname(DATA_DIR)),
  });

  test('restore three members with no Node and no credentials, from a link that the endpoint signed', async () => {
    const [hosts, PATH] = await Promise.all([emptyHosts({ size: 3 }), hostPath(curl, zstd, etcdutl)]);
    const plan = await world.cli.json(
      'plan',
      manifest.id,
      '--url',
      world.stack.url,
      '--kubernetes',
      '--initial-cluster',
      hosts.initialCluster,
      '--script',
      scratch('my plan'),
    );
    for (const [index, { script }] of plan.members.entries())
      expect(await runScript(script, PATH, hosts.member(index).dataDir)).toMatchObject({ code: 0, stderr: '' });
    await hosts.start();
    await world.cli.ok('verify', '--live', '--wait', '--endpoints', hosts.endpoints);
    expect((await stateOf(hosts.client())).kvs).toEqual(original.kvs);
  });

  test('fail cleanly on an expired link, a bad download, or a missing tool', async () => {
    const PATH = await hostPath(curl, zstd, etcdutl);
    const expiring = await scriptFor('--expires', '1s');
    const link = readFileSync(expiring, 'utf8').match(/^link='(.*)'$/m)[1];
    await waitFor('the link to expire', async () => (await fetch(link)).status === 403);
    expect(await runScript(expiring, PATH)).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('The link ends by'),
      left: [],
    });

    const script = await scriptFor();
    const other = await world.read((await world.cli.json('backup', '--cluster', 'other')).object.key);
    for (const [damage, message] of [
      [flipped, 'damaged'],
      [() => other, 'does not match'],
    ]) {
      world.s3Relay.intercept = (_, forward) => forward().then((reply) => ({ ...reply, body: damage(reply.body) }));
      expect(await runScript(script, PATH)).toMatchObject({
        code: 5,
        stderr: expect.stringContaining(message),
        left: [],
      });
    }
    world.s3Relay.intercept = undefined;

    const calls = world.s3Relay.calls.length;
    expect(await runScript(script, await hostPath(curl, etcdutl))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('zstd'),
      left: [],
    });
    expect(await runScript(script, await hostPath(curl, zstd))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no etcdutl'),
      left: [],
    });
    expect(world.s3Relay.calls).toHaveLength(calls);
  });

  test('refuse data, and with --force move it aside', async () => {
    const [script, PATH, dir] = [await scriptFor(), await hostPath(curl, zstd, etcdutl), scratch('etcd')];
    mkdirSync(join(dir, 'member'), { recursive: true });
    writeFileSync(join(dir, 'member', 'precious'), 'mine');
    expect(await runScript(script, PATH, dir)).toMatchObject({ code: 1, left: ['etcd'] });
    expect(await runScript(script, PATH, dir, '--force')).toMatchObject({ code: 0, left: ['etcd'] });
    const [aside] = readdirSync(dir);
    expect(readFileSync(join(dir, aside, 'member/precious'), 'utf8')).toBe('mine');
    expect(existsSync(join(dir, 'member/snap/db'))).toBe(true);
  });
});
