// --k3s, --rke2 and --k0s, on copies of their layouts beside a real etcd. None of the three is run: where a printed step
// calls one, a stand-in takes the snapshot as its source says that it would, and stock etcdutl restores that.
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { Cluster, stateOf } from '../../local/etcd.ts';
import { Authority } from '../../local/pki.ts';
import { run, tempDir } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';
import { program } from '../../scripts/programs.mjs';
import { once } from '../support/agent.js';
import { newKey } from '../support/encryption.js';
import { systemdHost } from '../support/installed.js';
import { encryptionConfig, writeTree } from '../support/kits.js';
import { commandLine, etcd } from '../support/world.js';

let tls, key;
beforeAll(async () => {
  const ca = await Authority.create();
  const [server, client] = await Promise.all([ca.issue('server'), ca.issue('client')]);
  tls = { ca, server, client };
  key = await newKey();
});

const read = (path) => readFileSync(path, 'utf8');
const ENCRYPTION = encryptionConfig(Buffer.alloc(32).toString('base64'), 'key1');

const rancherFiles = (name, root, url) => ({
  [`etc/rancher/${name}/config.yaml`]: `data-dir: ${root}/data\n`,
  'data/server/db/etcd/config': stringify({ name: 'a-0f0f0f0f', 'advertise-client-urls': url }),
  'data/server/tls/etcd/server-ca.crt': read(tls.ca.cert),
  'data/server/tls/etcd/client.crt': read(tls.client.cert),
  'data/server/tls/etcd/client.key': read(tls.client.key),
  'data/server/cred/encryption-config.json': ENCRYPTION,
  'data/server/token': 'token',
});

const k0sFiles = (_, root, url) => ({
  'etc/systemd/system/k0scontroller.service': `[Service]\nExecStart=/usr/bin/k0s controller --data-dir=${root}/data\n`,
  'etc/k0s/k0s.yaml': stringify({
    spec: {
      api: { extraArgs: { 'encryption-provider-config': `${root}/etc/k0s/encryption-config.json` } },
      storage: { type: 'etcd', etcd: { extraArgs: { 'advertise-client-urls': url } } },
    },
  }),
  'etc/k0s/encryption-config.json': ENCRYPTION,
  'data/etcd/member/old': 'old',
  'data/pki/etcd/ca.crt': read(tls.ca.cert),
  'data/pki/apiserver-etcd-client.crt': read(tls.client.cert),
  'data/pki/apiserver-etcd-client.key': read(tls.client.key),
  'data/pki/ca.key': read(tls.ca.key),
  'data/pki/sa.key': 'key',
});

const script = (body) => [`#!/bin/sh\nset -e\necho "\${0##*/} $*" >> "$ROOT/calls"\n${body}\n`, 0o755];
const RESET = script(
  `cd /; for word; do case $word in --cluster-reset-restore-path=*) cp "\${word#*=}" "$ROOT/taken.db";; esac; done`,
);
const STAND_INS = {
  'bin/lifeboat': [`#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, 0o755],
  'bin/systemctl': script(''),
  'bin/rke2-killall.sh': script(''),
  'bin/k3s': RESET,
  'bin/rke2': RESET,
  'bin/k0s': script(`[ "$1" = restore ] || exit 0
for archive; do :; done
[ ! -e "$ROOT/data/etcd" ] && tar -xzOf "$archive" k0s.yaml | grep -q storage || exit 1
tar -xzOf "$archive" etcd-snapshot.db > "$ROOT/taken.db"`),
};

async function server(name) {
  const cluster = await etcd({ tls });
  await cluster.client().put('/registry/namespaces/kube-system').value('x');
  const root = tempDir('server');
  writeTree({ ...(name === 'k0s' ? k0sFiles : rancherFiles)(name, root, cluster.member(0).url), ...STAND_INS }, root);
  const env = { [`LIFEBOAT_${name.toUpperCase()}_ETC`]: join(root, 'etc') };
  const tools = [join(root, 'bin'), dirname(program('age')), dirname(program('zstd')), '/usr/bin', '/bin'];
  const paste = ({ commands }, cwd) =>
    run('sh', ['-c', commands.join(' && ')], { cwd, env: { ...env, ROOT: root, PATH: tools.join(':') } });
  return { cluster, root, env, paste, cli: commandLine(env), store: ['--folder', join(root, 'backups')] };
}

describe.each(['k3s', 'rke2', 'k0s'])('--%s', (name) => {
  test('serves a backup, a kit and a question, as a flag and in the file; restore refuses', async () => {
    const { cli, root, store } = await server(name);
    const flag = `--${name}`;
    expect(await cli.json('backup', flag, ...store, '--recipient', key.recipient)).toMatchObject({ revision: '2' });

    const settings = { [name]: true, folder: 'backups', recipients: key.recipient, identity: key.file };
    writeTree({ 'agent.json': JSON.stringify(settings) }, root);
    const configured = cli.with({ LIFEBOAT_CONFIG: join(root, 'agent.json') });
    await configured.ok('health');
    const { kit, paths } = await configured.json('kit', 'put');
    expect(kit).toMatchObject({ sources: [name], encryptionKeys: [expect.stringContaining('key1')] });
    expect(paths.filter((path) => /\/db\/|\/member\//.test(path))).toEqual([]);
    expect((await configured.run('objects')).stderr).toMatch(/--encryption-config \S+encryption-config.json/);

    for (const more of [[], ['--if-empty']]) {
      const refusal = await configured.error('restore', '--data-dir', join(root, 'new'), ...more);
      expect(refusal).toMatchObject({ exit: 2, hint: expect.stringContaining(`lifeboat plan ${flag}`) });
    }
    expect(existsSync(join(root, 'new'))).toBe(false);

    // A host that has lost everything still plans and verifies.
    rmSync(join(root, 'data'), { recursive: true });
    expect(await configured.json('plan')).toMatchObject({ distribution: name, kits: [{ id: kit.id }] });
    await configured.ok('verify');
    expect(await configured.error('backup')).toMatchObject({ message: expect.stringContaining('not started an etcd') });
  });

  const WAYS = { k3s: 'fetched', rke2: 'in a bundle', k0s: 'in an encrypted bundle' };
  test(`the plan's steps, pasted, restore a bumped snapshot that is ${WAYS[name]}, and delete nothing`, async () => {
    const { cli, cluster, root, store, paste } = await server(name);
    const isEncrypted = name !== 'rke2';
    await cli.ok('backup', `--${name}`, ...store, ...(isEncrypted ? ['--recipient', key.recipient] : []));
    const dir = tempDir('a place');
    // Both are relative to where the plan is made, and the steps run elsewhere.
    const planner = cli.with({ LIFEBOAT_FOLDER: relative('.', store[1]) });
    const identity = isEncrypted ? ['--identity', relative('.', key.file)] : [];
    const flags = [...(name === 'k3s' ? [] : ['--bundle', dir]), ...identity];
    const { steps } = await planner.json('plan', `--${name}`, ...flags);
    expect(JSON.stringify(steps)).not.toContain('../');
    if (name === 'k0s') expect(readdirSync(dir)).toEqual(['README.txt', 'snapshot.db.zst.age']);
    if (name !== 'k3s') expect((await run('sh', ['-n', join(dir, 'README.txt')])).code).toBe(0);

    const [supply, stop, restore, confirm, ...rejoin] = steps;
    for (const step of [supply, stop, restore]) expect(await paste(step, dir)).toMatchObject({ code: 0 });
    expect(statSync(join(dir, 'etcd-snapshot.db')).mode & 0o077).toBe(0);
    expect(read(join(root, 'calls'))).toMatch(/^systemctl stop .*--data-dir=.*\nsystemctl start \S+\n$/s);
    await cluster.restore(join(root, 'taken.db'));
    expect(BigInt((await stateOf(cluster.client())).revision)).toBeGreaterThan(10n ** 9n);
    expect(await paste(confirm, dir)).toMatchObject({ code: 0, stdout: expect.stringContaining('It descends from') });

    for (const step of rejoin) expect(await paste(step, dir)).toMatchObject({ code: 0 });
    const left = readdirSync(join(root, 'data'), { recursive: true }).join('\n');
    expect(left).toMatch(/\.before-restore-\w+\/(etcd\/config|member\/old)$/m);
    expect(left).not.toMatch(/^(server\/db|etcd)$/m);
  });
});

test('install takes --k3s, and its agent stores a backup and a kit', async () => {
  const { env } = await server('k3s');
  const host = systemdHost({ unitEnv: env });
  const flags = once('--k3s', '--folder', host.at('mnt/backups'), '--recipient', key.recipient, '--apply');
  expect(await host.cli.json('install', ...flags)).toMatchObject({
    snapshotId: expect.any(String),
    kitId: expect.any(String),
  });
  expect(host.settings()).toMatchObject({ k3s: true });
  expect(host.settings()).not.toHaveProperty('endpoints');
});

test('members that all advertise one loopback address, as under k0s, give a backup with no warning', async () => {
  const cluster = await Cluster.plan({ tls, size: 2 });
  onTestFinished(() => cluster.destroy());
  const { url } = cluster.member(0);
  cluster.options.flags = [`--advertise-client-urls=${url}`];
  await cluster.start();
  await cluster.client().put('a').value('x');
  const root = tempDir('server');
  writeTree(k0sFiles('k0s', root, url), root);
  const cli = commandLine({ LIFEBOAT_K0S_ETC: join(root, 'etc') });
  const { stdout, stderr } = await cli.ok('backup', '--k0s', '--folder', join(root, 'backups'), '-w', 'json');
  expect(JSON.parse(stdout).quorum).toMatchObject({ proved: true, voters: 2 });
  expect(stderr).not.toMatch(/warning|No endpoint reached/);
});

test('what does not fit is refused with its cause', async () => {
  const root = writeTree({ 'etc/k0s/k0s.yaml': '\uFEFFspec:\r\n  storage:\r\n    type: kine\r\n' });
  const cli = commandLine({ LIFEBOAT_K0S_ETC: join(root, 'etc'), LIFEBOAT_K3S_ETC: root, LIFEBOAT_FOLDER: root });
  for (const [args, cause] of [
    [['backup', '--k3s', '--kubeadm'], 'each say what this host runs'],
    [['backup', '--k3s', '--etcd-config', 'etcd.yaml'], "each name etcd's settings"],
    [['backup', '--k0s'], 'no etcd of its own'],
    [['plan', '--k0s'], 'no etcd of its own'],
    [['plan', '--k3s', '--script', 'scripts'], '--script is for a restore by lifeboat'],
  ])
    expect(await cli.error(...args)).toMatchObject({ exit: 2, message: expect.stringContaining(cause) });
});
