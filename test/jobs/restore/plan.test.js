import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { Cluster, stateOf } from '../../../local/etcd.ts';
import { run, waitFor } from '../../../local/processes.ts';
import { emptyHosts, standIn } from '../../support/restore.js';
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
  const scriptFor = async (...flags) =>
    (await world.cli.with(standIn()).json('plan', manifest.id, ...SOLO, '--script', scratch('plan'), ...flags))
      .members[0].script;
  const runScript = async (script, DATA_DIR = scratch('etcd'), ...args) => ({
    ...(await run('/bin/sh', [script, ...args], { env: { PATH: '/usr/bin:/bin', DATA_DIR } })),
    left: readdirSync(dirname(DATA_DIR)),
  });

  test('restore three members with no credentials, from a link that the endpoint signed', async () => {
    const hosts = await emptyHosts({ size: 3 });
    const plan = await world.cli
      .with(standIn())
      .json(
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
      expect(await runScript(script, hosts.member(index).dataDir)).toMatchObject({ code: 0 });
    await hosts.start();
    await world.cli.ok('verify', '--live', '--wait', '--endpoints', hosts.endpoints);
    expect((await stateOf(hosts.client())).kvs).toEqual(original.kvs);
  });

  test('fail cleanly on an expired link, a bad download, or a missing executable', async () => {
    const failure = (code, words) => ({ code, stderr: expect.stringContaining(words), left: [] });
    const expiring = await scriptFor('--expires', '1s');
    const link = readFileSync(expiring, 'utf8').match(/^link='(.*)'$/m)[1];
    await waitFor('the link to expire', async () => (await fetch(link)).status === 403);
    expect(await runScript(expiring)).toMatchObject(failure(5, 'has ended'));

    const script = await scriptFor();
    world.s3Relay.intercept = (_, forward) => forward().then((reply) => ({ ...reply, body: flipped(reply.body) }));
    const damaged = await runScript(script);
    world.s3Relay.intercept = undefined;
    expect(damaged).toMatchObject(failure(5, 'damaged'));

    rmSync(join(dirname(script), 'lifeboat'));
    expect(await runScript(script)).toMatchObject(failure(4, 'lifeboat is missing'));
  });
});
