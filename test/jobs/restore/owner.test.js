import {
  chmodSync,
  chownSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../../local/etcd.ts';
import { Child, run } from '../../../local/processes.ts';
import { CLI } from '../../../local/stack.ts';
import { emptyHosts } from '../../support/restore.js';
import { fakeSystemd } from '../../support/systemd.js';
import { commandLine, scratch } from '../../support/world.js';

const UID = 1234;
const cli = commandLine({ LIFEBOAT_FOLDER: scratch('store') });

/** A folder of root's that any user may enter, as /var/lib is. */
function openFolder() {
  const dir = mkdtempSync(join(tmpdir(), 'lifeboat-owner-'));
  chmodSync(dir, 0o755);
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

function folderOf(uid, gid, mode, path) {
  mkdirSync(path);
  chownSync(path, uid, gid);
  chmodSync(path, mode);
  return path;
}

/** Starts etcd as its own user, and returns the value of the key that was backed up. */
async function startAsEtcd(dataDir, flags = []) {
  const hosts = await emptyHosts();
  const program = join(openFolder(), 'etcd');
  copyFileSync(hosts.tool('etcd'), program);
  const { url } = hosts.member(0);
  const peerUrl = hosts.initialCluster.split('=')[1];
  const server = new Child('setpriv', [
    ...[`--reuid=${UID}`, `--regid=${UID}`, '--clear-groups', program, '--data-dir', dataDir, ...flags],
    ...['--listen-client-urls', url, '--advertise-client-urls', url, '--listen-peer-urls', peerUrl],
  ]);
  onTestFinished(() => server.stop());
  await server.until(() => hosts.ctl(['get', 'kept', '-w', 'json'], hosts.members));
  return (await hosts.ctl(['get', 'kept', '--print-value-only'], hosts.members)).trim();
}

describe.skipIf(process.getuid() !== 0)('after a restore as root', () => {
  beforeAll(async () => {
    const source = await Cluster.start();
    await source.client().put('kept').value('yes');
    await cli.ok('backup', '--endpoints', source.endpoints);
    await source.destroy();
  });

  test("a lone member heals under Debian's unit, with every folder gone and a strict umask", async () => {
    const root = openFolder();
    const [dataDir, walDir] = [join(root, 'lib/etcd/default'), join(root, 'fast/etcd/wal')];
    const environmentFile = scratch('etcd');
    writeFileSync(environmentFile, `## etcd's options\nDAEMON_ARGS="--wal-dir ${walDir}"\n`);
    const config = scratch('agent.json');
    writeFileSync(config, JSON.stringify({ folder: cli.env.LIFEBOAT_FOLDER, etcdConfig: environmentFile }));
    const env = { PATH: fakeSystemd({ dataDir, environmentFile, user: UID }) };
    const command = [process.execPath, CLI, 'restore', '--if-empty', '--config', config];
    const { code, stderr } = await run('/bin/sh', ['-c', 'umask 177; exec "$@"', 'sh', ...command], { env });
    expect(code, stderr).toBe(0);
    expect(await startAsEtcd(dataDir, ['--wal-dir', walDir])).toBe('yes');
  });

  test('a member that may start empty gets its folders too', async () => {
    const root = openFolder();
    const [dataDir, walDir] = [join(root, 'etcd/default'), join(root, 'fast/wal')];
    const PATH = fakeSystemd({ dataDir, user: UID, args: ` --wal-dir ${walDir}` });
    const empty = cli.with({ LIFEBOAT_CLUSTER: 'new', PATH });
    await empty.ok('restore', '--if-empty', '--allow-new', '--data-dir', dataDir, '--wal-dir', walDir);
    expect(await startAsEtcd(dataDir, ['--wal-dir', walDir])).toBe('');
  });

  const sharedVolume = (root) => folderOf(0, UID, 0o2775, join(root, 'volume'));
  function pod(dataDir, securityContext) {
    const file = scratch('etcd.yaml');
    const etcd = { name: 'etcd', command: ['etcd', '--data-dir=/d'], volumeMounts: [{ name: 'd', mountPath: '/d' }] };
    const volumes = [{ name: 'd', hostPath: { path: dataDir } }];
    writeFileSync(file, JSON.stringify({ spec: { securityContext, containers: [etcd], volumes } }));
    return ['--etcd-config', file];
  }

  test.each([
    ['the folder above', (root) => [join(folderOf(UID, UID, 0o700, join(root, 'etcd')), 'default')]],
    ['the old data', (root) => [join(folderOf(UID, UID, 0o700, join(sharedVolume(root), 'member')), '..'), '--force']],
    ["a pod's runAsUser", (root) => [folderOf(0, 0, 0o755, join(root, 'd')), ...pod(root, { runAsUser: UID })]],
    ['--owner', (root) => [sharedVolume(root), '--owner', `${UID}:${UID}`]],
  ])('the files belong to the user that %s shows', async (_, prepare) => {
    const [dataDir, ...flags] = prepare(openFolder());
    await cli.ok('restore', '--data-dir', dataDir, ...flags);
    const owners = readdirSync(dataDir, { recursive: true }).map((name) => statSync(join(dataDir, name)).uid);
    expect(new Set(owners)).toEqual(new Set([UID]));
    expect(await startAsEtcd(dataDir)).toBe('yes');
  });

  test('a pod needs no way through the folders above its hostPath', async () => {
    const dataDir = join(folderOf(0, 0, 0o700, join(openFolder(), 'a')), 'b');
    await cli.ok('restore', ...pod(dataDir, {}), '--owner', UID);
    expect(statSync(join(dataDir, 'member')).uid).toBe(UID);
  });

  test.each([
    ['a volume of a group', (root) => ({ dataDir: sharedVolume(root) }), 'nothing shows which user'],
    [
      'a pod that is only not root',
      (root) => ({ dataDir: root, flags: pod(root, { runAsNonRoot: true }) }),
      'does not name its user',
    ],
    ["a unit's user that is missing", (root) => ({ dataDir: root, user: 'no-such-user' }), 'this host does not have'],
    [
      'a closed folder on the way',
      (root) => ({ dataDir: join(folderOf(0, 0, 0o700, join(root, 'a')), 'b'), user: UID }),
      'may not enter',
    ],
    ...[0o700, 0o750].map((mode) => [
      `a folder of mode ${mode.toString(8)} on the way of --owner`,
      (root) => ({ dataDir: join(folderOf(0, 0, mode, join(root, 'a')), 'b'), flags: ['--owner', UID] }),
      'may not enter',
    ]),
  ])('%s is refused, and nothing changes', async (_, prepare, message) => {
    const root = openFolder();
    const { dataDir, user, flags = [] } = prepare(root);
    const before = readdirSync(root, { recursive: true });
    const onHost = cli.with({ PATH: fakeSystemd({ dataDir, user }) });
    expect((await onHost.error('restore', '--data-dir', dataDir, ...flags)).message).toContain(message);
    expect(readdirSync(root, { recursive: true })).toEqual(before);
  });
});
