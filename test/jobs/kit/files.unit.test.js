// Reading a kit's files from a host, and writing them back.
import { generateKeyPairSync } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, renameSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import tar from 'tar-stream';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { tempDir } from '../../../local/processes.ts';
import { DISTRIBUTIONS } from '../../../shared/config/distributions/table.ts';
import { collect } from '../../../shared/core/async.ts';
import { gather } from '../../../shared/jobs/kit/gather.ts';
import { encryptionKeysIn, stampOf } from '../../../shared/jobs/kit/kit-facts.ts';
import { packEntries, unpackEntries } from '../../../shared/jobs/kit/kit-tar.ts';
import { placeFiles } from '../../../shared/jobs/kit/place-files.ts';
import { readTree, writeTree } from '../../support/kits.js';

afterEach(() => vi.unstubAllEnvs());

const quiet = { warn() {} };
const entriesOf = (path, report = quiet) => gather([{ path }], report);
const namesOf = async (root, { wanted }) =>
  (await gather(wanted, quiet)).filter(({ content }) => content).map(({ name }) => name.slice(root.length));

describe('what is gathered', () => {
  function kubeadmHost(configPath) {
    const root = tempDir('host');
    const flags = [
      `--encryption-provider-config=${configPath}`,
      '--service-account-key-file=/in/old.pub',
      '--service-account-key-file=/in/new.pub',
      '--audit-log-path=/in/audit.log',
    ];
    const container = {
      name: 'kube-apiserver',
      command: ['kube-apiserver', ...flags],
      volumeMounts: [{ name: 'own', mountPath: '/in' }],
    };
    const spec = { containers: [container], volumes: [{ name: 'own', hostPath: { path: join(root, 'srv') } }] };
    const names = [
      'k/admin.conf',
      'k/pki/ca.key',
      'k/tmp/db',
      'srv/enc.yaml',
      'srv/old.pub',
      'srv/new.pub',
      'srv/audit.log',
    ];
    const files = Object.fromEntries(names.map((name) => [name, name]));
    vi.stubEnv('LIFEBOAT_KUBEADM_DIR', join(root, 'k'));
    return writeTree({ ...files, 'k/manifests/kube-apiserver.yaml': JSON.stringify({ spec }) }, root);
  }

  test("--kubeadm follows the API server's flags through its volumes, also while it is stopped", async () => {
    const root = kubeadmHost('/in/enc.yaml');
    const expected = [
      'k/admin.conf',
      'k/manifests/kube-apiserver.yaml',
      'k/pki/ca.key',
      'srv/enc.yaml',
      'srv/new.pub',
      'srv/old.pub',
    ];
    expect(await namesOf(root, DISTRIBUTIONS.kubeadm.kitFiles())).toEqual(expected);
    renameSync(join(root, 'k/manifests'), join(root, 'k/stopped'));
    expect(await namesOf(root, DISTRIBUTIONS.kubeadm.kitFiles())).toEqual(expected);
  });

  test('an encryption configuration that cannot be found is never passed over', async () => {
    await expect(namesOf(kubeadmHost('/in/gone.yaml'), DISTRIBUTIONS.kubeadm.kitFiles())).rejects.toThrow(
      /There is no .*srv\/gone.yaml/,
    );
    kubeadmHost('/elsewhere/enc.yaml');
    expect(DISTRIBUTIONS.kubeadm.kitFiles().unplacedEncryption).toContain('/elsewhere/enc.yaml');
  });

  test('--k3s takes the token, the credentials and the settings, and not the database', async () => {
    const root = tempDir('host');
    const kept = ['data/server/cred/passwd', 'data/server/tls/server-ca.key', 'data/server/token', 'enc.json'];
    const config = `data-dir: ${root}/data\nkube-apiserver-arg:\n  - encryption-provider-config=${root}/enc.json\n`;
    const files = Object.fromEntries([...kept, 'data/server/db/etcd/db'].map((name) => [name, name]));
    writeTree({ ...files, 'etc/rancher/k3s/config.yaml.d/10.yaml': config, 'etc/rancher/node/password': 'p' }, root);
    vi.stubEnv('LIFEBOAT_K3S_ETC', join(root, 'etc'));
    const settings = ['etc/rancher/k3s/config.yaml.d/10.yaml', 'etc/rancher/node/password'];
    expect(await namesOf(root, DISTRIBUTIONS.k3s.kitFiles())).toEqual([...kept, ...settings]);
  });

  test('links are followed, and dead ones and loops are reported', async () => {
    const root = writeTree({ 'dir/a': 'a', target: 'far' });
    for (const [name, to] of Object.entries({ link: '../target', dead: 'nothing', loop: '.' })) {
      symlinkSync(to, join(root, 'dir', name));
    }
    const warnings = [];
    const entries = await entriesOf(join(root, 'dir'), { warn: (line) => warnings.push(line) });
    expect(entries.flatMap(({ content }) => content?.toString() ?? [])).toEqual(['a', 'far']);
    expect(warnings).toEqual([expect.stringContaining('dead is a link'), expect.stringContaining('loop is a link')]);
  });

  test('a data directory is too large', async () => {
    const root = writeTree({ db: Buffer.alloc(33 << 20) });
    await expect(entriesOf(root)).rejects.toMatchObject({ code: 'too-large' });
  });
});

describe('the plain document', () => {
  const withToken = (entries, token) =>
    entries.map((entry) => (entry.name.endsWith('/token') ? { ...entry, content: Buffer.from(token) } : entry));

  test('without a private key, the stamp does not depend on the content, and still notices a write', async () => {
    const root = writeTree({ token: '1234' });
    const entries = await entriesOf(root);
    expect(stampOf(withToken(entries, '9999'), 'id')).toEqual(stampOf(entries, 'id'));
    writeTree({ token: '9999' }, root);
    utimesSync(join(root, 'token'), 1, 1);
    expect(stampOf(await entriesOf(root), 'id')).not.toEqual(stampOf(entries, 'id'));
  });

  test('with one, it goes by content and mode, and not by times', async () => {
    const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    const root = writeTree({ token: '1234', key });
    const entries = await entriesOf(root);
    const stamp = stampOf(entries, 'id');
    expect(stampOf(withToken(entries, '9999'), 'id')).not.toEqual(stamp);
    utimesSync(join(root, 'token'), 1, 1);
    expect(stampOf(await entriesOf(root), 'id')).toEqual(stamp);
    chmodSync(join(root, 'key'), 0o600);
    expect(stampOf(await entriesOf(root), 'id')).not.toEqual(stamp);
  });

  test('keys are named as stored values name them', () => {
    const providers = [
      { kms: { apiVersion: 'v2', name: 'vault' } },
      { kms: { name: 'old' } },
      { secretbox: { keys: [{ name: 'k' }] } },
    ];
    const config = JSON.stringify({ kind: 'EncryptionConfiguration', resources: [{ providers }] });
    expect(encryptionKeysIn(config)).toEqual(['kms:v2:vault', 'kms:v1:old', 'secretbox:v1:k']);
    expect(encryptionKeysIn('# about an EncryptionConfiguration\n[')).toBeUndefined();
  });
});

describe('what is written', () => {
  const file = (name, content = 'new', mode = 0o600) => ({
    name,
    mode,
    uid: process.getuid(),
    gid: process.getgid(),
    mtime: new Date(0),
    content: Buffer.from(content),
  });

  test.each([
    ['a name that climbs out', [{ name: 'a/../../b' }]],
    ['an absolute name', [{ name: '/b' }]],
    ['a symbolic link', [{ name: 'a', type: 'symlink', linkname: '..' }]],
    ['a hard link', [{ name: 'a', type: 'link', linkname: '../b' }]],
    ['one name twice', [{ name: 'a' }, { name: 'a' }]],
    ['a file inside a file', [{ name: 'a/b' }, { name: 'a' }]],
  ])('an archive with %s is refused', async (_, headers) => {
    const pack = tar.pack();
    for (const header of headers) pack.entry(header, '');
    pack.finalize();
    const archive = Buffer.concat(await collect(pack));
    await expect(unpackEntries(archive, 'id')).rejects.toMatchObject({
      code: 'corrupt',
      message: expect.stringContaining('Nothing was written'),
    });
  });

  test('an archive that is cut short is refused, and set-user-id is dropped', async () => {
    const archive = await packEntries([file('a', 'x'.repeat(2000), 0o4755)]);
    await expect(unpackEntries(archive.subarray(0, 1024), 'id')).rejects.toMatchObject({ code: 'corrupt' });
    expect(await unpackEntries(archive, 'id')).toMatchObject([{ mode: 0o755 }]);
  });

  test.each(['etc', 'etc/key'])('a link at %s stops it before anything is written, even with --force', async (name) => {
    const outside = writeTree({ key: 'theirs' });
    const dir = writeTree(name === 'etc' ? {} : { 'etc/other': 'other' });
    symlinkSync(name === 'etc' ? outside : join(outside, 'key'), join(dir, name));
    await expect(placeFiles(dir, [file('a'), file('etc/key')], { force: true })).rejects.toThrow('a symbolic link');
    expect(readTree(outside)).toEqual({ key: ['theirs', '644'] });
    expect(readdirSync(dir)).toEqual(['etc']);
  });

  test('a file that differs is replaced only with --force, is kept, and stays out of the next kit', async () => {
    const dir = writeTree({ same: ['new', 0o600], other: 'old' });
    const entries = [file('absent'), file('other'), file('same')];
    const before = readTree(dir);
    await expect(placeFiles(dir, entries, {})).rejects.toMatchObject({ code: 'exists' });
    await placeFiles(dir, entries, { force: true, check: true });
    expect(readTree(dir)).toEqual(before);

    const placed = await placeFiles(dir, entries, { force: true });
    expect(placed.map(({ change }) => change)).toEqual(['created', 'replaced', 'unchanged']);
    const kept = placed[1].previous.slice(dir.length + 1);
    expect(readTree(dir)).toEqual({
      absent: ['new', '600'],
      other: ['new', '600'],
      same: ['new', '600'],
      [kept]: ['old', '644'],
    });
    expect((await entriesOf(dir)).filter(({ content }) => content)).toHaveLength(3);
  });

  test("the control plane's manifests do not go where the kubelet would start them", async () => {
    const dir = tempDir();
    vi.stubEnv('LIFEBOAT_KUBEADM_DIR', join(dir, 'k'));
    await placeFiles(
      dir,
      ['k/manifests/etcd.yaml', 'k/manifests/haproxy.yaml'].map((name) => file(name)),
      {},
    );
    expect(readdirSync(join(dir, 'k/manifests'))).toEqual(['haproxy.yaml']);
    expect(existsSync(join(dir, 'k/stopped/etcd.yaml'))).toBe(true);
  });
});
