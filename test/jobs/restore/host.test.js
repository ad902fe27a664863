// A restore fits the layout that etcd runs with, and refuses what on the host would undo it.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../../local/etcd.ts';
import { Authority } from '../../../local/pki.ts';
import { tempDir } from '../../../local/processes.ts';
import { takeClient } from '../../../shared/config/host-values.ts';
import { emptyHosts, fakeTool } from '../../support/restore.js';
import { fakeSystemd } from '../../support/systemd.js';
import { commandLine, scratch } from '../../support/world.js';

const cli = commandLine({ LIFEBOAT_FOLDER: scratch('store') });

beforeAll(async () => {
  const source = await Cluster.start();
  await source.client().put('kept').value('yes');
  await cli.ok('backup', '--endpoints', source.endpoints);
  await source.destroy();
});

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

function pod(dataDir, ...flags) {
  const command = ['etcd', ...flags, '--name=m1', '--data-dir=/d'];
  const containers = [{ name: 'etcd', command, volumeMounts: [{ name: 'd', mountPath: '/d' }] }];
  const volumes = [{ name: 'd', hostPath: { path: dataDir } }];
  return JSON.stringify({ metadata: { name: 'etcd' }, spec: { containers, volumes } });
}

test.each(['wal', 'member/log', 'member/wal'])('a WAL in %s is replaced, and other files stay', async (inner) => {
  const hosts = await emptyHosts();
  const { dataDir } = hosts.member(0);
  const walDir = join(dataDir, inner);
  hosts.options.flags = ['--wal-dir', walDir];
  const config = write(join(dataDir, 'config'), `name: m1\ndata-dir: ${dataDir}\nwal-dir: ${walDir}\n`);
  await hosts.start();
  await hosts.client().put('kept').value('no');
  await hosts.stop();

  await cli.ok('restore', '--etcd-config', config, '--initial-cluster', hosts.initialCluster, '--force');
  expect(readFileSync(config, 'utf8')).toContain('name: m1');
  expect(await (await hosts.start()).client().get('kept').string()).toBe('yes');
});

test('the draft is made inside a directory that exists', async () => {
  const [dataDir, seen] = [tempDir(), scratch('arguments')];
  const PATH = fakeTool('etcdutl', `case "$*" in *--name*) echo "$3" >${seen}; exit 1;; esac; echo --data-dir`);
  await cli.with({ PATH }).error('restore', '--data-dir', dataDir, '--tool', 'etcdutl');
  expect(readFileSync(seen, 'utf8')).toContain(`${dataDir}/.lifeboat-`);
});

test.each([
  ['a log that no flag names', (dir) => void write(join(dir, 'wal/0-0.wal'), ''), 'Give --wal-dir'],
  ['the folder above the data', (dir) => void write(join(dir, 'default/member/snap/db'), ''), '/default.'],
  ["the folder above a unit's", (dir) => ({ dataDir: join(dir, 'default') }), '/default.'],
  ["a unit's own log", (dataDir) => ({ dataDir, args: ' --wal-dir /nonexistent' }), 'Give --wal-dir /nonexistent'],
  ['a unit that cannot be read', (dataDir) => ({ dataDir, environmentFile: tempDir() }), 'Put that file back'],
  ['a file', (dir) => void write(dir, ''), 'Name a directory'],
  ['a link to nowhere', (dir) => symlinkSync('/nonexistent', dir), 'Mount the disk'],
])('%s is refused', async (_, prepare, hint) => {
  const dataDir = scratch('etcd');
  const unit = prepare(dataDir);
  const onHost = cli.with(unit ? { PATH: fakeSystemd(unit) } : {});
  expect((await onHost.error('restore', '--data-dir', dataDir, '--force')).hint).toContain(hint);
});

test("a log is not put where the unit's etcd would never look", async () => {
  const dataDir = scratch('etcd');
  const onHost = cli.with({ PATH: fakeSystemd({ dataDir }) });
  const { message } = await onHost.error('restore', '--data-dir', dataDir, '--wal-dir', scratch('wal'));
  expect(message).toContain('gives etcd no wal-dir');
});

test("nor is a plan's log, where the host's own file names none", async () => {
  const [dataDir, plan] = [scratch('etcd'), scratch('plan.json')];
  await cli.ok('plan', '--initial-cluster', 'm1=http://127.0.0.1:2380', '--wal-dir', scratch('wal'), '-o', plan);
  const config = write(scratch('settings'), `name: m1\ndata-dir: ${dataDir}\n`);
  const { message } = await cli.error('restore', '--plan', plan, '--etcd-config', config);
  expect(message).toContain('gives etcd no wal-dir');
});

test("an unused unit whose directory lies inside the pod's is no obstacle", async () => {
  const [dataDir, kubeadmDir] = [scratch('etcd'), tempDir()];
  write(join(kubeadmDir, 'stopped/etcd.yaml'), pod(dataDir));
  const PATH = fakeSystemd({ dataDir: join(dataDir, 'default') });
  await cli.with({ PATH, LIFEBOAT_KUBEADM_DIR: kubeadmDir }).ok('restore', '--kubeadm');
  expect(readdirSync(dataDir)).toEqual(['member']);
});

test('force-new-cluster is refused in every form of the settings, also by a check and by self-healing', async () => {
  const dataDir = scratch('etcd');
  const variables = (line) => `ETCD_DATA_DIR=${dataDir}\n${line}\n`;
  const restore = (text, ...flags) => ['restore', '--etcd-config', write(scratch('settings'), text), ...flags];
  const refused = { exit: 2, message: expect.stringContaining('force-new-cluster') };
  for (const text of [
    `data-dir: ${dataDir}\nforce-new-cluster: true`,
    variables('ETCD_FORCE_NEW_CLUSTER="1"'),
    variables('DAEMON_ARGS="--force-new-cluster"'),
    pod(dataDir, '--force-new-cluster'),
  ])
    expect(await cli.error(...restore(text, '--check'))).toMatchObject(refused);
  const underUnit = cli.with({ PATH: fakeSystemd({ dataDir, args: ' --force-new-cluster' }) });
  expect(await underUnit.error('restore', '--data-dir', dataDir, '--if-empty')).toMatchObject(refused);
  expect(readdirSync(dirname(dataDir))).toEqual([]);
  await cli.ok(...restore(variables('ETCD_FORCE_NEW_CLUSTER=false')));
});

test('a manifest in place is a step to do, and a stray copy is refused, with or without --kubeadm', async () => {
  const [dir, dataDir] = [tempDir(), scratch('etcd')];
  const onHost = cli.with({ LIFEBOAT_KUBEADM_DIR: dir });
  const active = write(join(dir, 'manifests/etcd.yaml'), pod(dataDir));
  const ways = [['--kubeadm'], ['--data-dir', dataDir]];
  for (const way of ways) {
    expect((await onHost.json('restore', ...way, '--check')).toDo).toEqual([expect.stringContaining(active)]);
    expect((await onHost.error('restore', ...way)).hint).toContain(active);
  }
  await onHost.ok('restore', '--kubeadm', '--data-dir', scratch('trial'));

  mkdirSync(join(dir, 'stopped'));
  renameSync(active, join(dir, 'stopped/etcd.yaml'));
  for (const name of ['kube-apiserver', 'kube-controller-manager']) {
    const left = write(join(dir, `manifests/${name}.old`), JSON.stringify({ metadata: { name }, spec: {} }));
    expect((await onHost.json('restore', '--kubeadm', '--check')).toDo).toEqual([expect.stringContaining(left)]);
    expect((await onHost.error('restore', '--data-dir', dataDir)).hint).toContain(left);
    await onHost.ok('restore', '--kubeadm', '--data-dir', scratch('trial'));
    rmSync(left);
  }
  const stray = write(`${active}.backup`, pod(scratch('older')));
  for (const way of ways) expect((await onHost.error('restore', ...way, '--check')).message).toContain(stray);
  rmSync(stray);
  write(join(dir, 'manifests/.etcd.yaml.swp'), pod(dataDir));
  write(join(dir, 'manifests/notes.txt'), '{ not YAML');
  await onHost.ok('restore', '--kubeadm');
});

test('the manifest that has the directory says who the member is, with or without --kubeadm', async () => {
  const hosts = await emptyHosts();
  const [dir, { dataDir }] = [tempDir(), hosts.member(0)];
  const [, peerUrl] = hosts.initialCluster.split('=');
  write(join(dir, 'stopped/etcd.yaml'), pod(dataDir, `--initial-advertise-peer-urls=${peerUrl}`));
  const onHost = cli.with({ LIFEBOAT_KUBEADM_DIR: dir });
  expect(await onHost.json('restore', '--data-dir', dataDir)).toMatchObject({ name: 'm1', warnings: [] });
  const { members } = await (await hosts.start()).client().cluster.memberList({});
  expect(members).toMatchObject([{ peerURLs: [peerUrl] }]);

  for (const way of [['--kubeadm'], []]) {
    const { warnings } = await onHost.json('restore', ...way, '--data-dir', scratch('typo'), '--check');
    expect(warnings).toContainEqual(expect.stringContaining(`Restore with --data-dir ${dataDir}`));
  }
});

test('a tool that is older than the snapshot is refused', async () => {
  const PATH = fakeTool('etcdutl', 'echo "etcdutl version: 3.4.30 --data-dir"');
  const error = await cli.with({ PATH }).error('restore', '--data-dir', scratch('etcd'), '--tool', 'etcdutl');
  expect(error).toMatchObject({ code: 'tool-missing', message: expect.stringContaining('older release') });
});

test("without kubeadm's client, a pod lends its first certificate that a client may use", async () => {
  const ca = await Authority.create();
  const [serverOnly, both, peer] = [
    await ca.issue('a', { uses: 'serverAuth' }),
    await ca.issue('b'),
    await ca.issue('c'),
  ];
  function clientWith({ cert, key }) {
    const own = { 'trusted-ca-file': ca.cert, 'cert-file': cert, 'key-file': key };
    const flags = new Map(Object.entries({ ...own, 'peer-cert-file': peer.cert, 'peer-key-file': peer.key }));
    return takeClient({ flags, onHost: (path) => path }, true).values;
  }
  expect([clientWith(both), clientWith(serverOnly)]).toEqual([both, peer]);
});
