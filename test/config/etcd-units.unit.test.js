import { mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { readEtcdConfig } from '../../shared/config/host-files.ts';
import { readHostEtcds } from '../../shared/jobs/restore/host-etcds.ts';
import { openPlaces } from '../../shared/jobs/restore/places.ts';
import { checkStartSettings } from '../../shared/jobs/restore/start-settings.ts';

let dir;
beforeEach(() => {
  dir = tempDir();
  // Not even root can read a folder as a file.
  mkdirSync(join(dir, 'unreadable'));
  writeFileSync(join(dir, 'own.yml'), `data-dir: ${dir}/data`);
  writeFileSync(join(dir, 'other.yml'), `data-dir: ${dir}/other`);
  writeFileSync(join(dir, 'broken.yml'), 'data-dir: [');
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const unit = (id, command, ...lines) =>
  [`Id=${id}.service`, `ExecStart={ path=/x ; argv[]=/usr/bin/${command} ; }`, ...lines, ''].join('\n');
const UNREADABLE = 'EnvironmentFiles=DIR/unreadable (ignore_errors=yes)';

function onHost(...units) {
  const shown = units.join('\n').replaceAll('DIR/', `${dir}/`);
  writeFileSync(join(dir, 'systemctl'), `#!/bin/sh\necho '${shown}'\n`, { mode: 0o755 });
  vi.stubEnv('PATH', dir);
  vi.stubEnv('LIFEBOAT_KUBEADM_DIR', dir);
}

const check = (named) =>
  checkStartSettings(readHostEtcds(join(dir, 'data'), named && readEtcdConfig(join(dir, named))));

test('a unit whose settings are lost does not hide what another unit would do to a restore', () => {
  onHost(
    unit('etcd-events', 'etcd --config-file DIR/lost.yml'),
    unit('etcd', 'etcd --data-dir DIR/data --force-new-cluster'),
  );
  expect(check).toThrow('etcd.service starts etcd with force-new-cluster');
});

test.each([
  ['its variables cannot be read', 'etcd', UNREADABLE],
  ['a file that it needs is lost', 'etcd', 'EnvironmentFiles=DIR/lost (ignore_errors=no)'],
  ['they may overrule its own directory', 'etcd', UNREADABLE, 'Environment=ETCD_DATA_DIR=DIR/other'],
  ['they may overrule its flag', 'etcd --data-dir DIR/other $DAEMON_ARGS', UNREADABLE],
  ['its directory lies just below', 'etcd --data-dir DIR/data/default', UNREADABLE],
  ['they go to a wrapper', 'start-member', UNREADABLE],
  ['its YAML file is lost', 'etcd --data-dir DIR/other --config-file DIR/lost.yml'],
  ['its YAML file is broken', 'etcd --config-file DIR/broken.yml'],
])('a unit that may have the directory is refused if %s, unless a named file has it', (_, ...settings) => {
  onHost(unit('etcd', ...settings));
  expect(check).toThrow(new RegExp(`etcd.service may start etcd on ${dir}/data.* ${dir}/(unreadable|lost|broken)`));
  expect(check('own.yml')).toHaveLength(1);
});

test('no other file vouches for a unit that shows the directory', () => {
  onHost(unit('etcd', 'etcd', UNREADABLE, 'Environment=ETCD_DATA_DIR=DIR/data'));
  expect(() => check('own.yml')).toThrow(`etcd.service starts etcd on ${dir}/data`);
});

test.each([
  ['a flag gives another directory', unit('etcd', 'etcd $DAEMON_ARGS --data-dir DIR/other', UNREADABLE)],
  ['its YAML file gives another', unit('etcd', 'etcd --config-file DIR/other.yml', UNREADABLE)],
  ['an optional file is not there', unit('etcd', 'etcd', 'EnvironmentFiles=DIR/lost (ignore_errors=yes)')],
  ['it is a job', unit('etcd-backup', 'etcd-backup.sh', UNREADABLE, 'Type=oneshot')],
  ['it runs another program', unit('etcd-metrics', 'exporter', UNREADABLE)],
])('a unit is no obstacle if %s', (_, shown) => {
  onHost(shown);
  expect(check()).toEqual([]);
});

test('nor is it if another unit has the directory', () => {
  onHost(unit('etcd-events', 'etcd', UNREADABLE), unit('etcd', 'etcd --data-dir DIR/data'));
  expect(check()).toMatchObject([{ file: 'etcd.service' }]);
});

test("a user's own restore is not held up by another user's etcd", () => {
  vi.spyOn(process, 'getuid').mockReturnValue(1000);
  onHost(unit('etcd', 'etcd', UNREADABLE, 'User=someone-else'));
  expect(check()).toEqual([]);
  onHost(unit('etcd', 'etcd', UNREADABLE, `User=${userInfo().username}`));
  expect(check).toThrow('may start etcd');
});

const open = (options) => openPlaces({ dataDir: join(dir, 'data'), force: true, ...options });
const withFile = (file) => ({ host: readEtcdConfig(join(dir, file)) });
const asUser = (uid) => vi.spyOn(process, 'getuid').mockReturnValue(uid);

function write(path, text) {
  mkdirSync(dirname(join(dir, path)), { recursive: true });
  writeFileSync(join(dir, path), text, { mode: 0o755 });
}

const pod = (...flags) =>
  JSON.stringify({
    metadata: { name: 'etcd' },
    spec: { containers: [{ name: 'etcd', command: ['etcd', ...flags] }] },
  });

const IN_SHELL = JSON.stringify({
  metadata: { name: 'etcd-server' },
  spec: { containers: [{ name: 'server', command: ['sh', '-c', 'exec etcd'] }] },
});

test('an etcd that systemd is about to restart must be stopped first', async () => {
  onHost(unit('etcd', 'etcd --data-dir DIR/data', 'SubState=auto-restart'));
  const step = 'Run `systemctl stop etcd.service` first.';
  await expect(open()).rejects.toMatchObject({ code: 'etcd-running', hint: step });
  expect((await open({ check: true })).toDo).toEqual([step]);
  expect((await open({ dataDir: join(dir, 'other') })).toDo).toEqual([]);
  onHost(unit('etcd', 'etcd --data-dir DIR/data', 'SubState=dead'));
  expect((await open()).toDo).toEqual([]);
});

test.each([
  ['is in its steps before the start', 'etcd --data-dir DIR/data', 'SubState=start-pre'],
  ['hides its directory behind a shell', 'sh -c exec etcd --data-dir DIR/data', 'SubState=auto-restart'],
])('so must one that %s', async (_, ...settings) => {
  asUser(0);
  onHost(unit('etcd', ...settings));
  await expect(open()).rejects.toMatchObject({ hint: 'Run `systemctl stop etcd.service` first.' });
});

test('a restarting unit that hides its directory is no obstacle if another unit has this one', async () => {
  asUser(0);
  onHost(unit('etcd-events', 'sh -c etcd', 'SubState=auto-restart'), unit('etcd', 'etcd --data-dir DIR/data'));
  expect((await open()).toDo).toEqual([]);
});

test('a systemctl that is missing holds up a restore only where systemd runs', async () => {
  onHost();
  vi.stubEnv('LIFEBOAT_INSTALL_ROOT', dir);
  vi.stubEnv('PATH', join(dir, 'unreadable'));
  asUser(0);
  expect((await open()).toDo).toEqual([]);
  mkdirSync(join(dir, 'run/systemd/system'), { recursive: true });
  await expect(open()).rejects.toThrow('`systemctl show` failed');
});

test('a systemctl that fails holds up a restore only where systemd runs', async () => {
  onHost();
  vi.stubEnv('LIFEBOAT_INSTALL_ROOT', dir);
  write('systemctl', '#!/bin/sh\necho Connection timed out >&2; exit 1');
  asUser(0);
  expect((await open()).toDo).toEqual([]);

  mkdirSync(join(dir, 'run/systemd/system'), { recursive: true });
  await expect(open(withFile('own.yml'))).rejects.toThrow('`systemctl show` failed: Connection timed out');
  expect((await open({ isHealing: true })).toDo).toEqual([]);

  asUser(1000);
  expect((await open()).toDo).toEqual([]);
  mkdirSync(join(dir, 'data/member'), { recursive: true });
  await expect(open()).rejects.toMatchObject({ hint: expect.stringContaining('--etcd-config') });
  expect((await open(withFile('own.yml'))).toDo).toEqual([]);
});

test.each([
  ['is broken', 'manifests/etcd.yaml', 'spec: ['],
  ['is broken and stopped', 'stopped/etcd.yaml', 'spec: ['],
  ['cannot be read', 'manifests/etcd.yaml/folder', ''],
  ['names a file that cannot be found', 'manifests/store.yaml', pod('--config-file=/lost.yml')],
  ['runs a shell in a pod of another name', 'manifests/etcd.yaml', IN_SHELL],
  ['computes its directory', 'manifests/etcd.yaml', pod('--data-dir=$(DATA)')],
])('a manifest of etcd that %s is refused, unless a named file has the directory', async (_, path, text) => {
  onHost();
  asUser(0);
  write(path, text);
  await expect(open()).rejects.toThrow(`.yaml may start etcd on ${dir}/data`);
  expect((await open(withFile('own.yml'))).toDo).toEqual([]);
});

test('a named manifest that computes its directory must be moved like any other', async () => {
  onHost();
  write('manifests/etcd.yaml', pod('--data-dir=$(DATA)'));
  await expect(open(withFile('manifests/etcd.yaml'))).rejects.toThrow('A manifest of the control plane is in place');
});

test.each([
  ['computes its directory', pod('--data-dir=$(DATA)')],
  ['runs a shell', IN_SHELL],
])('a stopped copy does not hide an active manifest that %s', async (_, text) => {
  onHost();
  const spec = {
    containers: [
      { name: 'etcd', command: ['etcd', '--data-dir=/data'], volumeMounts: [{ name: 'data', mountPath: '/data' }] },
    ],
    volumes: [{ name: 'data', hostPath: { path: join(dir, 'data') } }],
  };
  write('stopped/etcd.yaml', JSON.stringify({ metadata: { name: 'etcd' }, spec }));
  expect((await open()).toDo).toEqual([]);
  write('manifests/etcd.yaml', text);
  await expect(open()).rejects.toMatchObject({
    hint: expect.stringContaining(`Move ${dir}/manifests/etcd.yaml into ${dir}/stopped`),
  });
});

test("another program's broken manifest is no obstacle", async () => {
  onHost();
  asUser(0);
  write('manifests/haproxy.yaml', 'spec: [');
  expect((await open()).toDo).toEqual([]);
});
