import { chownSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { Cluster, stateOf } from '../../../local/etcd.ts';
import { waitFor } from '../../../local/processes.ts';
import { program } from '../../../scripts/programs.mjs';
import { enableAuth, PASSWORD } from '../../support/auth.js';
import { fakeTool, restoreInto } from '../../support/restore.js';
import { seed } from '../../support/seed.js';
import { deploy, etcd, scratch } from '../../support/world.js';

let source, world, manifest, original;

beforeAll(async () => {
  source = await Cluster.start();
  await fill(source.client(), 300);
  original = await stateOf(source.client());
  world = await deploy(source);
  manifest = await world.backup();
});
afterEach(() => {
  world.s3Relay.intercept = undefined;
});

const downloads = () => world.s3Relay.calls.filter(({ key }) => key.endsWith('.zst')).length;
const STOCK = ['--tool', 'etcdutl'];
const etcdutl = program('etcd3.5', 'etcdutl');

test('exact: a restored member serves the same data, and Kubernetes data with --no-bump gets a warning', async () => {
  const before = downloads();
  const { cluster, result } = await restoreInto(world.cli);
  // Other tests rely on this count to show that nothing was downloaded.
  expect(downloads()).toBeGreaterThan(before);
  expect(await stateOf(cluster.client())).toEqual(original);
  expect(result).toMatchObject({
    snapshotId: manifest.id,
    movedAside: [],
    warnings: [expect.stringContaining('--no-bump')],
  });
  expect(readdirSync(dirname(result.dataDir))).toEqual(['m1']);
});

test("3.4's etcdctl restores a 3.4 snapshot, with ETCDCTL_* set and a separate WAL directory", async () => {
  const old = await etcd({ version: '3.4' });
  await fill(old.client(), 10);
  const own = await deploy(old);
  await own.backup();
  const cli = own.cli.with({ PATH: dirname(program('etcd3.4')) });
  const walDir = scratch('wal');
  const { cluster } = await restoreInto(cli, ['--wal-dir', walDir, ...STOCK], {
    version: '3.4',
    flags: ['--wal-dir', walDir],
  });
  expect(await stateOf(cluster.client())).toEqual(await stateOf(old.client()));
  expect(await cli.error('restore', '--data-dir', scratch('data'), ...STOCK)).toMatchObject({
    code: 'tool-missing',
    message: expect.stringContaining('--bump-revision'),
  });
});

test("without a tool that can restore, such as with 3.6's etcdctl alone, nothing is downloaded", async () => {
  const before = downloads();
  const log = scratch('termination-log');
  const PATH = fakeTool('etcdctl', 'echo "etcdctl version: 3.6.6"');
  const error = await world.cli
    .with({ PATH })
    .error('restore', '--data-dir', scratch('data'), '--termination-log', log, ...STOCK);
  expect(error).toMatchObject({
    exit: 1,
    code: 'tool-missing',
    message: expect.stringMatching(/etcdutl is not on PATH; etcdctl 3.6.6 has no/),
  });
  expect(readFileSync(log, 'utf8')).toContain(error.message);
  expect(downloads()).toBe(before);
});

test('too little space is found before the download', async () => {
  const [huge] = await seed(world, { manifest: { ...manifest, size: 2 ** 50 }, times: [1e12] });
  const before = downloads();
  expect(await world.cli.error('restore', huge.id, '--data-dir', scratch('data'))).toMatchObject({ code: 'no-space' });
  expect(downloads()).toBe(before);
});

test('nothing good is lost: data is refused and untouched, and --force only moves it aside', async () => {
  const dir = scratch('etcd');
  mkdirSync(join(dir, 'member'), { recursive: true });
  mkdirSync(join(dir, 'lost+found'));
  writeFileSync(join(dir, 'member', 'precious'), 'mine');
  if (process.getuid() === 0) chownSync(dir, 1234, 1234);
  expect(await world.cli.error('restore', '--data-dir', dir)).toMatchObject({ exit: 1, code: 'exists' });
  const failing = world.cli.with({
    PATH: fakeTool('etcdutl', `case "$*" in *--name*) echo "Error: boom" >&2; exit 1;; esac; exec ${etcdutl} "$@"`),
  });
  expect(await failing.error('restore', '--data-dir', dir, '--force', ...STOCK)).toMatchObject({
    code: 'tool-failed',
    message: expect.stringContaining('boom'),
  });
  expect(readdirSync(dirname(dir), { recursive: true }).sort()).toEqual([
    'etcd',
    'etcd/lost+found',
    'etcd/member',
    'etcd/member/precious',
  ]);

  const { movedAside } = await world.cli.json('restore', '--data-dir', dir, '--force');
  expect(readFileSync(join(movedAside[0], 'member', 'precious'), 'utf8')).toBe('mine');
  expect(readdirSync(dir).sort()).toEqual(['lost+found', 'member']);
  expect(statSync(join(dir, 'member/snap/db')).uid).toBe(statSync(dir).uid);
});

test.for([[], STOCK])('content that differs from its manifest is not installed, with %j', async (tool) => {
  const key = manifest.object.key.replace('.db.zst', '.json');
  const sound = await world.read(key);
  await world.write(key, JSON.stringify({ ...JSON.parse(sound), sha256: '0'.repeat(64) }));
  const dir = scratch('etcd');
  const error = await world.cli
    .error('restore', manifest.id, '--data-dir', dir, ...tool)
    .finally(() => world.write(key, sound));
  expect(error).toMatchObject({
    exit: 5,
    message: expect.stringContaining("The content does not match the manifest's"),
  });
  expect(readdirSync(dirname(dir))).toEqual([]);
});

test.each(['the download', 'the restore tool'])(
  'killed during %s, it leaves no data directory, and a rerun under another host name cleans up',
  async (moment) => {
    const dir = scratch('etcd');
    let reached = false;
    if (moment === 'the download') {
      world.s3Relay.intercept = (call, forward) => {
        reached = call.key.endsWith('.zst');
        return reached ? new Promise(() => {}) : forward();
      };
    }
    const PATH = fakeTool('etcdutl', `${etcdutl} "$@"; case "$*" in *--name*) kill -9 $PPID;; esac`);
    const child = world.cli
      .with({ PATH })
      .spawn('restore', '--data-dir', dir, ...(moment === 'the download' ? [] : STOCK));
    await waitFor(moment, () => reached || !child.running);
    await child.stop();
    world.s3Relay.intercept = undefined;
    expect(readdirSync(dirname(dir))).toEqual([expect.stringMatching(/^\.lifeboat-/)]);

    const [draft] = readdirSync(dirname(dir));
    renameSync(join(dirname(dir), draft), join(dirname(dir), '.lifeboat-0badc0de-1-abcdef'));
    await world.cli.ok('restore', '--data-dir', dir);
    expect(readdirSync(dirname(dir))).toEqual(['etcd']);
  },
);

test("peer names need not resolve: the tool is given the cluster's own spelling, which it does not look up", async () => {
  const peers = ['--initial-cluster', 'a=https://a.invalid:2380, b=https://127.0.0.1:1'];
  const restore = (...flags) => [manifest.id, '--data-dir', scratch('data'), '--no-bump', ...peers, ...flags];
  const { warnings } = await world.cli.json(
    'restore',
    ...restore('--name', 'a', '--initial-advertise-peer-urls', 'https://127.0.0.1:2380'),
  );
  expect(warnings[0]).toContain('https://a.invalid:2380');
  expect(
    await world.cli.error('restore', ...restore('--name', 'a', '--initial-advertise-peer-urls', 'https://127.0.0.1:1')),
  ).toMatchObject({ exit: 2 });
});

test('an older tool, which fails while a name has two addresses in turn, is tried again', async () => {
  const tried = scratch('tried');
  const flaky = `case "$*" in *--name*) [ -e ${tried} ] || { : >${tried}; echo 'Error: "http://127.0.0.1:1"(resolved from "http://a:1") != "http://127.0.0.2:1"'; exit 1; };; esac`;
  const { stderr } = await world.cli
    .with({ PATH: fakeTool('etcdutl', `${flaky}; exec ${etcdutl} "$@"`) })
    .ok('restore', '--data-dir', scratch('data'), ...STOCK);
  expect(stderr).toContain('Trying again');
});

test('--kubernetes goes past every revision that was ever seen, also on a second restore', async () => {
  const started = BigInt(Date.now()) * 1000n;
  const revisionAfter = async () => {
    const { cluster, result } = await restoreInto(world.cli, [manifest.id, '--kubernetes']);
    expect(result.warnings).toEqual([]);
    await expect(cluster.client().kv.range({ key: Buffer.from('a'), revision: manifest.revision })).rejects.toThrow(
      /compacted/,
    );
    return BigInt((await cluster.client().put('a').value('b')).header.revision);
  };
  const first = await revisionAfter();
  expect(first).toBeGreaterThan(started);
  expect(await revisionAfter()).toBeGreaterThan(first + 100_000n);

  await seed(world, { manifest: { ...manifest, revision: String(2n ** 60n) }, times: [1e12] });
  expect(await revisionAfter()).toBe(2n ** 60n + 10n ** 9n + 1n);
});

test('auth, leases and alarms survive, and leased keys still expire', async () => {
  const cluster = await etcd();
  // Before the lease, since its renewals stand still while this process synthesizes a stack.
  const own = await deploy(cluster);
  const client = cluster.client();
  const lease = client.lease(5);
  await lease.put('leased').value('soon gone');
  const leaseId = await lease.grant();
  await client.maintenance.alarm({ action: 1, memberID: '1', alarm: 1 });
  await enableAuth(cluster);
  await own.cli.ok('backup', '--user', `root:${PASSWORD}`);
  lease.release();

  const { cluster: restored, result } = await restoreInto(own.cli);
  expect(result.warnings).toEqual([expect.stringMatching(/NOSPACE alarm.*lifeboat defrag/)]);
  await expect(restored.client().get('leased').string()).rejects.toThrow(/user name is empty/);
  const root = restored.client(undefined, { username: 'root', password: PASSWORD });
  expect((await root.get('leased').exec()).kvs[0].lease).toBe(leaseId);
  await waitFor('the lease to end', async () => (await root.get('leased').string()) === null);
});

test('--tool takes a path, and a peer URL that was assumed is said', async () => {
  const { stderr } = await world.cli.with({ PATH: '' }).ok('restore', '--data-dir', scratch('data'), '--tool', etcdutl);
  expect(stderr).toContain(`with ${etcdutl}`);
  expect(stderr).toContain("the member's is http://localhost:2380");
});
