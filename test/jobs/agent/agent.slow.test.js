import { randomUUID } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { awsEnv } from '../../../local/aws.ts';
import { Cluster } from '../../../local/etcd.ts';
import { Authority } from '../../../local/pki.ts';
import { AwsRelay, refusal } from '../../../local/relays/aws.ts';
import { once, startAgent } from '../../support/agent.js';
import { newKey } from '../../support/encryption.js';
import { commandLine, deploy, etcd, flipped, s3, scratch, servers } from '../../support/world.js';

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.client().put('first').value('1');
});
afterAll(() => cluster.destroy());

function inFolder(endpoints = cluster.endpoints) {
  const folder = scratch('store');
  return { folder, cli: commandLine({ LIFEBOAT_FOLDER: folder, ETCDCTL_ENDPOINTS: endpoints }) };
}

async function inBucket() {
  const Bucket = `agent-${randomUUID()}`;
  await s3.createBucket({ Bucket });
  const relay = await AwsRelay.start(servers.s3);
  const env = { ...awsEnv({ ...servers, s3: relay.url }), AWS_MAX_ATTEMPTS: '1' };
  return { relay, cli: commandLine({ ...env, LIFEBOAT_BUCKET: Bucket, ETCDCTL_ENDPOINTS: cluster.endpoints }) };
}

function runsIn(folder) {
  const dir = join(folder, 'default/state/runs');
  const names = readdirSync(dir).filter((name) => /^[^.]+\.json$/.test(name));
  return names.map((name) => JSON.parse(readFileSync(join(dir, name), 'utf8')));
}

test('it backs up at once, serves only its two routes, stops with 0, and does not repeat itself', async () => {
  const { cli } = await deploy(cluster);
  const agent = await startAgent(cli, ...once());
  const takenAt = await agent.until('a backup', () => agent.value('last_backup_timestamp_seconds'));
  const [manifest] = await cli.json('list');
  expect(takenAt).toBe(Date.parse(manifest.createdAt) / 1000);
  expect(await (await fetch(`${agent.url}/healthz`)).text()).toBe('ok\n');
  for (const path of ['/', '/snapshots', '/snapshots/latest', '/metrics/x'])
    expect((await fetch(agent.url + path)).status).toBe(404);
  expect((await fetch(`${agent.url}/metrics`, { method: 'POST' })).status).toBe(405);
  expect(await cli.error('agent', '--listen', new URL(agent.url).host)).toMatchObject({ exit: 2 });
  await agent.stop();

  const again = await startAgent(cli, ...once('--prune-schedule', '1s'));
  await again.hasRun('prune', 2);
  await again.reaches('store_readable', 1);
  expect(await again.value('last_backup_timestamp_seconds')).toBe(takenAt);
  expect(await cli.json('list')).toHaveLength(1);
});

test('two agents run each job once for each scheduled time, and neither counts a failure', async () => {
  const { cli, folder } = inFolder();
  // The drill and the prune share a lock. On one short schedule, the same one could win it every time.
  const args = ['--schedule', '1s', '--drill-schedule', '2s', '--prune-schedule', '3s'];
  const agents = await Promise.all([startAgent(cli, ...args), startAgent(cli, ...args)]);
  const total = async (task, result) => (await agents[0].runs(task, result)) + (await agents[1].runs(task, result));
  await agents[0].until('several of each', async () => {
    return (await total('backup')) >= 4 && (await total('drill')) >= 2 && (await total('prune')) >= 2;
  });
  const runs = runsIn(folder);
  for (const task of ['backup', 'drill', 'prune']) expect(await total(task, 'failed'), agents[0].child.log).toBe(0);
  await Promise.all(agents.map((agent) => agent.stop()));

  expect(runs.filter(({ state }) => state !== 'succeeded')).toEqual([]);
  const turns = runs.map(({ job, scheduledAt }) => `${job} ${scheduledAt}`);
  expect(new Set(turns).size).toBe(turns.length);
});

test('one agent keeps the journal, and another takes over', async () => {
  const { cli, folder } = inFolder();
  const isStored = async (key) => {
    const { header } = await cluster.client().put(key).value('v');
    return async () => (await cli.run('get', key, '--revision', header.revision)).code === 0;
  };
  const first = await startAgent(cli, ...once('--journal'));
  await first.hasRun('backup');
  await first.until('the first key', await isStored('journal/1'));
  const second = await startAgent(cli, ...once('--journal'));
  await second.reaches('store_readable', 1);
  await first.stop();
  await second.until('the second key', await isStored('journal/2'));
  expect(await second.runs('journal', 'failed')).toBe(0);
  await second.stop();
  expect(await cli.json('list')).toHaveLength(1);
  expect(runsIn(folder).filter(({ state }) => state === 'failed')).toEqual([]);
});

test('a stop in the middle of a backup and of the journal is listed as no failure', async () => {
  const { cli, relay } = await inBucket();
  const agent = await startAgent(cli, ...once('--journal', '--journal-interval', '1s', '--schedule', '2s'));
  await agent.until('the journal', () => agent.child.log.includes('Starting to follow'));
  const held = new Set();
  relay.intercept = (call, forward) => {
    const isUpload =
      call.operation === 'CreateMultipartUpload' || (call.operation === 'PutObject' && call.key.includes('/journal/'));
    if (!isUpload) return forward();
    held.add(call.operation);
    return new Promise(() => {});
  };
  await cluster.client().put('unstored').value('1');
  await agent.until('both uploads', () => held.size === 2);
  await agent.stop();
  relay.intercept = undefined;

  const { stdout } = await cli.run('status');
  expect(stdout).toMatch(/^called off: backup, .*\[interrupted\]/m);
  expect(stdout).not.toMatch(/^failed:|^failures.*x|BackupFail/m);
  const { runs } = JSON.parse((await cli.run('status', '-w', 'json')).stdout);
  expect(runs.filter(({ job }) => job === 'journal')).toEqual([]);
});

test('it starts without its store, and withdraws the gauges whenever the store is down', async () => {
  const { cli, relay } = await inBucket();
  const down = (call) => refusal(call, 503, 'ServiceUnavailable');
  relay.intercept = down;
  const agent = await startAgent(cli, ...once('--prune-schedule', '2s'));
  await agent.hasRun('backup', 1, 'failed');
  expect(await agent.value('store_readable')).toBe(0);
  expect((await fetch(`${agent.url}/healthz`)).status).toBe(200);

  relay.intercept = undefined;
  await agent.until('a backup', () => agent.value('last_backup_timestamp_seconds'));
  relay.intercept = down;
  await agent.reaches('store_readable', 0);
  expect(await agent.value('last_backup_timestamp_seconds')).toBeUndefined();
  await agent.stop();
});

test('it starts without etcd, retries before the next scheduled time, and reads replaced certificates', async () => {
  const [ca, oldCa] = await Promise.all([Authority.create(), Authority.create('old')]);
  const [server, client] = await Promise.all([ca.issue('server'), ca.issue('client')]);
  const secured = await etcd({ tls: { ca, server, client } });
  await secured.stop();
  const cacert = scratch('ca.crt');
  copyFileSync(oldCa.cert, cacert);
  const { cli } = inFolder(secured.endpoints);
  const agent = await startAgent(cli, ...once('--cacert', cacert, '--cert', client.cert, '--key', client.key));
  await agent.reaches('backup_failed', 1);
  expect((await fetch(`${agent.url}/healthz`)).status).toBe(200);

  await secured.start();
  await agent.until('the old CA to be refused', () => agent.child.log.includes('tls-wrong-ca'));
  copyFileSync(ca.cert, cacert);
  await agent.reaches('backup_failed', 0);
  expect(await agent.value('certificate_expiry_timestamp_seconds')).toBeGreaterThan(Date.now() / 1000);
  expect(await cli.json('list')).toHaveLength(1);
});

test("with a host's own file, it finds the other members even if etcd was down when it started", async () => {
  const pair = await etcd({ size: 2 });
  await pair.stop();
  const file = scratch('etcd.yaml');
  writeFileSync(file, `advertise-client-urls: ${pair.members[0].url}\n`);
  const { cli } = inFolder('');
  const agent = await startAgent(cli, ...once('--etcd-config', file, '--schedule', '1s'));
  await pair.start();
  await agent.hasRun('backup', 2);
  await agent.stop();
  expect((await cli.json('show')).quorum).toMatchObject({ voters: 2, healthy: 2 });
});

test('it encrypts, drills with an identity that it reads again, and ends if it is started without its recipient', async () => {
  const { cli } = inFolder();
  const identity = scratch('identity.txt');
  await cli.ok('keygen', '-o', identity);
  const key = readFileSync(identity, 'utf8');
  const config = join(identity, '../agent.json');
  const settings = { recipients: [key.match(/age1\w+/)[0]], identity: 'identity.txt', drillSchedule: '1s' };
  writeFileSync(config, JSON.stringify({ ...settings, schedule: '100y' }));
  const agent = await startAgent(cli, '--config', config);
  await agent.until('a whole drill', () => agent.child.log.includes('read back 1 snapshot whole.'));
  expect((await cli.json('list'))[0].encryption).toBeDefined();

  writeFileSync(identity, '');
  await agent.reaches('drill_failed', 1);
  writeFileSync(identity, key);
  await agent.reaches('drill_failed', 0);
  await agent.stop();
  expect(await cli.error('agent', '--schedule', '1s')).toMatchObject({ exit: 2, code: 'encryption-required' });
});

test('a drill that finds damage is reported by every agent, and is not retried into a pass', async () => {
  const { cli, folder } = inFolder();
  await cli.ok('backup');
  const { id } = await cli.json('backup');
  const files = readdirSync(folder, { recursive: true });
  const object = join(
    folder,
    files.find((name) => name.includes(id) && name.endsWith('.zst')),
  );
  writeFileSync(object, flipped(readFileSync(object)));
  const overdue = JSON.stringify({ formatVersion: 1, value: { at: -1 } });
  const notes = join(folder, 'default/state/notes');
  mkdirSync(notes, { recursive: true });
  writeFileSync(join(notes, 'done-drill.9999999999.json'), overdue);

  const finder = await startAgent(cli, ...once());
  await finder.reaches('drill_failed', 1);
  await finder.stop();
  const other = await startAgent(cli, ...once('--prune-schedule', '1s'));
  await other.hasRun('prune', 2);
  await other.reaches('store_readable', 1);
  expect(await other.value('drill_failed')).toBe(1);
  expect(runsIn(folder).filter(({ job }) => job === 'verify')).toHaveLength(1);
});

test.runIf(existsSync('/proc/self/fd'))('its connections to etcd and its files do not pile up', async () => {
  const { cli } = inFolder();
  const agent = await startAgent(cli, ...once('--schedule', '1s'));
  const dir = `/proc/${agent.child.process.pid}/fd`;
  const held = () => readdirSync(dir).filter((fd) => /^socket:|lifeboat-/.test(readlinkSync(join(dir, fd)))).length;
  await agent.hasRun('backup', 6);
  // Its two pipes, its listener, and this test's connections to that. One left by each backup would make ten.
  const atRest = await agent.until('a moment of rest', () => held() <= 6 && held());
  expect(atRest).toBeGreaterThan(0);
});

test('a setting that cannot work ends it at once, with exit 2, and with nothing created', async () => {
  const { cli, folder } = inFolder();
  const config = scratch('agent.json');
  writeFileSync(config, '{"keepDaily": "many"}');
  for (const [args, words] of [
    [['--schedule', '0 * * *'], '--schedule'],
    [['--max-age', '10m'], 'longest pause'],
    [['--listen', 'localhost'], '--listen'],
    [['--cacert', config], 'no certificate'],
    [['--identity', `${config}.missing`], 'Cannot read the identity'],
    [['--stack', 'EtcdLifeboat'], "a stack's functions"],
    [['--config', config], `${config}: keepDaily: "many"`],
  ]) {
    expect(await cli.error('agent', ...args)).toMatchObject({ exit: 2, message: expect.stringContaining(words) });
  }
  expect(existsSync(folder)).toBe(false);
});

test('it replaces a lost backup before the next is due, and tells when the whole store is gone', async () => {
  const { cli, folder } = inFolder();
  const first = await startAgent(cli, ...once());
  await first.hasRun('backup');
  await first.stop();
  rmSync(join(folder, (await cli.json('show')).object.key));

  const agent = await startAgent(cli, ...once('--prune-schedule', '1s'));
  await agent.until('a good backup', () => agent.value('last_backup_timestamp_seconds'));
  await agent.hasRun('backup');
  renameSync(folder, `${folder}.unmounted`);
  mkdirSync(folder, { recursive: true });
  await agent.until('the warning', () => agent.child.log.includes('no prune removed them'));
  await agent.reaches('store_readable', 0);
});

test('it refuses to start without the recipients that its store needs, though no backup is due', async () => {
  const { cli } = inFolder();
  await cli.ok('backup', ...(await newKey()).to);
  const { code, stderr } = await cli.spawn('agent', ...once()).finished;
  expect([code, stderr]).toEqual([2, expect.stringContaining('encryption-required')]);
});
