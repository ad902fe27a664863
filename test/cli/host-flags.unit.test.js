import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import definePlan from '../../cli/commands/plan.ts';
import defineRestore from '../../cli/commands/restore.ts';
import defineVerify from '../../cli/commands/verify.ts';
import { flagsFromHost } from '../../cli/flags/host-flags.ts';
import { tempDir } from '../../local/processes.ts';
import { kubeadm } from '../../shared/config/distributions/kubeadm.ts';
import { readEtcdConfig } from '../../shared/config/host-files.ts';

const COMMANDS = { plan: definePlan, restore: defineRestore, verify: defineVerify };

afterEach(() => vi.unstubAllEnvs());

function write(text, file = join(tempDir(), 'settings')) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

/** What a file adds to a command line, and what is said of it. */
function take(text, line = 'restore') {
  const [name, ...args] = line.split(' ');
  const command = new Command(name);
  COMMANDS[name](command);
  const { operands } = command.parseOptions(args);
  const said = [];
  const flags = flagsFromHost(command, readEtcdConfig(write(text)), { info: (message) => said.push(message) });
  return { flags, operands, said: said.join('\n') };
}

const MOUNTS = { '/data': '/mnt/etcd', '/data/log': '/mnt/fast', '/certs': '/etc/kubernetes/pki/etcd' };

function pod(container, mounts = MOUNTS) {
  const volumeMounts = Object.keys(mounts).map((mountPath, index) => ({ name: `v${index}`, mountPath }));
  const volumes = Object.values(mounts).map((path, index) => ({ name: `v${index}`, hostPath: { path } }));
  return stringify({ kind: 'Pod', spec: { containers: [{ name: 'etcd', volumeMounts, ...container }], volumes } });
}

const POD = pod({
  command: ['etcd', '--name=old', '--client-cert-auth', '--data-dir', '/data', '--trusted-ca-file=/certs/ca.crt'],
  args: ['-name=cp-1', '--initial-advertise-peer-urls=https://cp-1:2380', '--advertise-client-urls=https://cp-1:2379'],
  env: [{ name: 'ETCD_WAL_DIR', value: '/data/log/wal' }],
});

const YAML = `name: cp-1
data-dir: /mnt/etcd/
wal-dir: '/mnt/fast/wal'  # its own disk
discovery:
initial-advertise-peer-urls: https://cp-1:2380
listen-client-urls: https://0.0.0.0:2379
client-transport-security: { cert-file: /pki/server.crt, key-file: /pki/server.key, trusted-ca-file: /pki/ca.crt }
peer-transport-security: { cert-file: /pki/peer.crt, key-file: /pki/peer.key, trusted-ca-file: /pki/peer-ca.crt }
`;

const SYSTEMD = `#[Member]
; ETCD_NAME=old
ETCD_NAME = cp-1
ETCD_DATA_DIR="/mnt/etcd"
#ETCD_WAL_DIR=""
ETCD_WAL_DIR=/mnt/\\
fast/wal
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://cp-1:2380
`;

const SHELL = `set -a
export ETCD_NAME='cp-1'   # as in --name
export ETCD_DATA_DIR=/mnt/etcd;
export ETCD_WAL_DIR="/mnt/fast/wal"
export ETCD_INITIAL_ADVERTISE_PEER_URLS=https://cp-1:2380
export ETCD_LOG_OUTPUTS=$HOME/log
`;

const MEMBER = {
  name: 'cp-1',
  initialAdvertisePeerUrls: 'https://cp-1:2380',
  dataDir: '/mnt/etcd',
  walDir: '/mnt/fast/wal',
};

describe('a restore', () => {
  test.each([
    ["a pod's manifest, through its mounts", POD],
    ["etcd's YAML file", YAML],
    ["systemd's environment file", SYSTEMD],
    ['a shell file', SHELL],
    ['a file from Windows', `\ufeff${SYSTEMD.replaceAll('\n', '\r\n')}`],
  ])('takes the member from %s, and says so', (_, text) => {
    const { flags, said } = take(text);
    expect(flags).toEqual(MEMBER);
    expect(said).toContain('--data-dir /mnt/etcd --wal-dir /mnt/fast/wal');
  });

  test('follows --config-file, which makes etcd ignore the rest', () => {
    expect(take(`ETCD_NAME=ignored\nETCD_CONFIG_FILE=${write(YAML)}`).flags).toEqual(MEMBER);
  });

  test('lets flags win, also over a value that cannot be read', () => {
    const text = SHELL.replace("'cp-1'", '$(hostname)');
    expect(() => take(text)).toThrow('sets name, but not to a plain value');
    expect(take(text, 'restore --name cp-2 --data-dir /a --wal-dir /b').flags).toEqual({
      initialAdvertisePeerUrls: 'https://cp-1:2380',
    });
  });

  test("the file wins over a flag's default", () => {
    expect(take(YAML, 'plan').flags.dataDir).toBe('/mnt/etcd');
  });

  test('says what it assumes', () => {
    const { flags, said } = take('ETCD_DATA_DIR=/mnt/etcd\nETCD_WAL_DIR=/mnt/etcd/member/wal');
    expect(flags).toEqual({ dataDir: '/mnt/etcd' });
    expect(said).toContain('the write-ahead log lies in the data directory');
  });

  test.each([
    ['only the data elsewhere', YAML, 'restore --data-dir /tmp/trial', 'a log that does not belong to its data'],
    ['only the log elsewhere', YAML, 'restore --wal-dir /tmp/trial', 'a log that does not belong to its data'],
    ['a log among flags', `${SYSTEMD}DAEMON_ARGS="--wal-dir /wal"`, 'restore', 'sets wal-dir, but not'],
    ['a log in mid-line', `${SYSTEMD}export A=1 ETCD_WAL_DIR=/wal`, 'restore', 'sets wal-dir, but not'],
    ['a relative directory', 'data-dir: cp-1.etcd', 'restore', 'depends on the directory in which etcd starts'],
    ['no directory', 'name: cp-1', 'restore', 'sets no data directory'],
    ['a directory that is not mounted', pod({ command: ['etcd', '--data-dir=/database'] }), 'restore', 'no hostPath'],
    ['a pod that starts a shell', pod({ command: ['sh', '-c', 'etcd'] }), 'restore', 'starts etcd through sh'],
    ['another file', 'server: https://cp-1:6443', 'restore', "sets none of etcd's name"],
    ['broken YAML', 'name: a\nname: b', 'restore', 'is not valid YAML, at line 2.'],
  ])('refuses %s', (_, text, line, message) => {
    expect(() => take(text, line)).toThrow(message);
  });

  test('--kubeadm implies the bump unless one is given, and leaves the id alone', () => {
    const { flags, operands, said } = take(POD, 'restore --kubeadm latest');
    expect(flags.kubernetes).toBe(true);
    expect(operands).toEqual(['latest']);
    expect(said).toContain('--kubeadm implies --kubernetes');
    expect(take(POD, 'restore --kubeadm --bump-revision 5').flags).toEqual(MEMBER);
    expect(take(POD, 'restore --kubeadm --no-bump').flags).toEqual(MEMBER);
  });
});

describe('a connection', () => {
  test("uses kubeadm's health-check client", () => {
    expect(take(POD, 'verify --live').flags).toEqual({
      endpoints: 'https://cp-1:2379',
      cacert: '/etc/kubernetes/pki/etcd/ca.crt',
      cert: '/etc/kubernetes/pki/etcd/healthcheck-client.crt',
      key: '/etc/kubernetes/pki/etcd/healthcheck-client.key',
    });
  });

  test("borrows the server's certificate only if nothing names a client's", () => {
    const { flags, said } = take(YAML, 'verify --live');
    const server = { endpoints: 'https://127.0.0.1:2379', cacert: '/pki/ca.crt' };
    expect(flags).toEqual({ ...server, cert: '/pki/server.crt', key: '/pki/server.key' });
    expect(said).toContain("the server's certificate also serves as a client's");

    const named = `${SYSTEMD}ETCDCTL_CERT=/pki/admin.crt\nETCDCTL_KEY=/pki/admin.key`;
    expect(take(named, 'verify --live').flags).toMatchObject({ cert: '/pki/admin.crt', key: '/pki/admin.key' });
    vi.stubEnv('ETCDCTL_CERT', '/home/me.crt');
    expect(take(YAML, 'verify --live').flags).toEqual(server);
  });

  test('takes nothing that flags give in another way, or that is not needed', () => {
    expect(take(POD, 'verify --live --discovery-srv example.test --secret client').flags).toEqual({});
    expect(take(POD, 'verify').flags).toEqual({});
  });
});

test("kubeadm's manifest is found in either folder, and two that differ are refused", () => {
  const dir = tempDir();
  vi.stubEnv('LIFEBOAT_KUBEADM_DIR', dir);
  expect(kubeadm.etcd).toThrow('There is no manifest of etcd');
  const stopped = write(POD, join(dir, 'stopped/etcd.yaml'));
  expect(kubeadm.etcd().file).toBe(stopped);
  const active = write(POD, join(dir, 'manifests/etcd.yaml'));
  expect(kubeadm.etcd().file).toBe(active);
  write(POD.replace('/mnt/fast', '/mnt/slow'), active);
  expect(kubeadm.etcd).toThrow('differ');
});
