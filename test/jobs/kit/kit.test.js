import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../../local/etcd.ts';
import { Authority } from '../../../local/pki.ts';
import { output, tempDir } from '../../../local/processes.ts';
import { refusal } from '../../../local/relays/aws.ts';
import { program } from '../../../scripts/programs.mjs';
import { newIdentity } from '../../../shared/age/key-pairs.ts';
import { DAY } from '../../../shared/core/units.ts';
import { newId } from '../../../shared/model/ids.ts';
import { encryptionConfig, readTree, writeTree } from '../../support/kits.js';
import { seed } from '../../support/seed.js';
import { deploy, flipped, s3, scratch } from '../../support/world.js';

const SECRET = Buffer.from('the key that encrypts at rest...').toString('base64');
const FIXTURE = 'test/fixtures/kit-2';

let world, manifest, ca, recipient, keyFile;

const hostWith = (authority, ...keys) =>
  writeTree({
    'pki/ca.crt': readFileSync(authority.cert, 'utf8'),
    'pki/ca.key': [readFileSync(authority.key, 'utf8'), 0o600],
    'enc.json': [encryptionConfig(SECRET, ...keys), 0o640],
  });

/** The command line for another cluster in the same bucket. */
const cliFor = (cluster) => world.cli.with({ LIFEBOAT_CLUSTER: cluster });
const put = (cli, host, dir, ...more) => cli.json('kit', 'put', dir, '--host', host, '--recipient', recipient, ...more);

function denyKits() {
  const isOfKits = ({ key, query }) => `${key}${query.get('prefix')}`.includes('/kits/');
  world.s3Relay.intercept = (call, forward) => (isOfKits(call) ? refusal(call, 403, 'AccessDenied') : forward());
  onTestFinished(() => {
    world.s3Relay.intercept = undefined;
  });
}

beforeAll(async () => {
  const identity = await newIdentity();
  recipient = identity.recipient;
  keyFile = join(writeTree({ key: [identity.secret, 0o600] }), 'key');
  ca = await Authority.create('kubernetes');
  const cluster = await Cluster.start();
  const rootCa = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: {},
    data: { 'ca.crt': readFileSync(ca.cert, 'utf8') },
  };
  await cluster.client().put('/registry/configmaps/kube-system/kube-root-ca.crt').value(JSON.stringify(rootCa));
  await cluster.client().put('/registry/secrets/a/b').value('k8s:enc:aescbc:v1:second:\x01');
  world = await deploy(cluster);
  manifest = await world.backup();
});

test('a kit comes back with its modes, through us and through age and tar, and the bucket shows no secret', async () => {
  const cli = cliFor('round');
  const host = hostWith(ca, 'first');
  chmodSync(join(host, 'pki'), 0o750);
  expect(await cli.error('kit', 'put', host)).toMatchObject({
    exit: 2,
    message: expect.stringContaining('always encrypted'),
  });
  const { kit } = await put(cli, 'cp-1', host);
  expect(kit).toMatchObject({
    files: 3,
    encryptionKeys: ['aescbc:v1:first'],
    authorities: [{ subject: 'CN=kubernetes' }],
  });

  const keys = await world.keys('round/');
  expect(keys).toEqual([`round/kits/${kit.id}.json`, `round/kits/${kit.id}.tar.age`]);
  const [document, archive] = await Promise.all(keys.map(world.read));
  const keyLine = readFileSync(ca.key, 'utf8').split('\n')[2];
  for (const hidden of [SECRET, keyLine, 'ca.key']) expect(`${document}${archive}`).not.toContain(hidden);

  const ours = scratch('out');
  const calls = world.s3Relay.calls.length;
  const refused = await cli.error('kit', 'get', '-o', ours);
  expect(refused).toMatchObject({ exit: 6, code: 'no-identity' });
  expect(JSON.stringify(refused)).toContain(recipient);
  expect(world.s3Relay.calls.slice(calls).map(({ key }) => key)).not.toContain(keys[1]);
  await cli.ok('kit', 'get', '-o', ours, '--identity', keyFile);
  expect(readTree(join(ours, host))).toEqual(readTree(host));

  const stock = writeTree({ kit: archive });
  await output('sh', ['-ec', '"$0" -d -i "$1" kit | tar xp', program('age'), keyFile], { cwd: stock });
  expect(readTree(join(stock, host))).toEqual(readTree(host));
});

test("-o / writes outside the distribution's folder only what is named", async () => {
  const host = writeTree({ 'k/pki/ca.key': 'key', 'k-other/job': 'job', 'srv/enc.yaml': 'keys' });
  mkdirSync(join(host, 'empty'));
  const tree = readTree(host);
  const cli = cliFor('in-place').with({ LIFEBOAT_KUBEADM_DIR: join(host, 'k'), LIFEBOAT_IDENTITY: keyFile });
  await put(cli, hostname(), host);
  rmSync(host, { recursive: true });

  const get = ['kit', 'get', '-o', '/', '--force'];
  const paths = ['k-other/job', 'srv/enc.yaml', 'empty'].map((name) => join(host, name));
  expect(await cli.error(...get)).toMatchObject({ exit: 2, paths });
  expect(await cli.error(...get, '--allow', join(host, 'k-other'))).toMatchObject({ exit: 2, paths: paths.slice(1) });
  expect(existsSync(host)).toBe(false);
  await cli.ok(...get, ...paths.flatMap((path) => ['--allow', path]));
  expect(readTree(host)).toEqual(tree);

  // What is in place already is not written, and so needs no naming.
  rmSync(join(host, 'k'), { recursive: true });
  await cli.ok(...get);
  expect(readTree(host)).toEqual(tree);
});

test("-o / takes this host's own kit, and another's only by name", async () => {
  const dir = writeTree({ 'pki/server.key': 'of another' });
  const cli = cliFor('own').with({ LIFEBOAT_KUBEADM_DIR: dir, LIFEBOAT_IDENTITY: keyFile });
  const { kit: others } = await put(cli, 'another', dir);
  const get = ['kit', 'get', '-o', '/', '--check'];
  expect((await cli.error(...get)).message).toContain(`from ${hostname()}`);
  const link = join(writeTree({ file: '' }), 'root');
  symlinkSync('/', link);
  expect((await cli.error('kit', 'get', '-o', link, '--check')).message).toContain(`from ${hostname()}`);
  expect(await cli.json(...get, '--host', 'another')).toMatchObject({ kit: others });
  expect(await cli.json(...get, others.id)).toMatchObject({ kit: others });

  const { kit } = await put(cli, hostname(), dir);
  await put(cli, 'a-third', dir);
  expect(await cli.json(...get)).toMatchObject({ kit });
});

test("a rebuilt host's kit is not taken unasked", async () => {
  const cli = cliFor('rebuilt').with({ LIFEBOAT_IDENTITY: keyFile });
  const host = hostWith(ca, 'first');
  const { kit: earlier } = await put(cli, 'cp-1', host);
  writeTree({ 'enc.json': encryptionConfig(SECRET, 'other') }, host);
  const { kit } = await put(cli, 'cp-1', host);
  const message = expect.stringContaining(earlier.id);
  expect(await cli.error('kit', 'get', '-o', scratch())).toMatchObject({ exit: 2, message });
  expect(await cli.json('kit', 'get', 'latest', '-o', scratch())).toMatchObject({ kit });
});

test('a kit is stored again only for new content, new recipients or damage, whatever other hosts store', async () => {
  const cli = cliFor('again');
  const [one, two] = [hostWith(ca, 'first'), hostWith(ca, 'other')];
  const { kit } = await put(cli, 'cp-1', one);
  await put(cli, 'cp-2', two);
  expect(await put(cli, 'cp-1', one)).toMatchObject({ stored: false, kit });
  expect(await cli.error('kit', 'get', '-o', scratch(), '--identity', keyFile)).toMatchObject({
    message: expect.stringContaining('Several kits'),
    hint: expect.stringContaining('--host'),
  });

  const key = `again/kits/${kit.id}.tar.age`;
  await world.write(key, flipped(await world.read(key)));
  const out = scratch('out');
  expect(await cli.error('kit', 'get', '--host', 'cp-1', '-o', out, '--identity', keyFile)).toMatchObject({ exit: 5 });
  expect(existsSync(out)).toBe(false);
  expect((await put(cli, 'cp-1', one)).stored).toBe(true);

  writeTree({ 'enc.json': [encryptionConfig(SECRET, 'first', 'second'), 0o640] }, one);
  expect((await put(cli, 'cp-1', one)).stored).toBe(true);
  expect((await put(cli, 'cp-1', one, '--recipient', (await newIdentity()).recipient)).stored).toBe(true);
});

test('plan says what the kit lacks, then names the one that fits, and does not depend on the kits', async () => {
  const host = hostWith(await Authority.create('kubernetes'), 'first');
  await put(world.cli, 'cp-1', host);
  expect((await world.cli.json('plan', '--kubernetes')).warnings).toEqual([
    expect.stringContaining('lacks the encryption key aescbc:v1:second'),
    expect.stringContaining("does not hold this snapshot's CA"),
  ]);

  writeTree({ 'pki/ca.crt': readFileSync(ca.cert, 'utf8'), 'enc.json': encryptionConfig(SECRET, 'second') }, host);
  const { kit } = await put(world.cli, 'cp-1', host);
  expect(await world.cli.json('plan', '--kubernetes')).toMatchObject({
    kits: [{ id: kit.id, host: 'cp-1' }],
    warnings: [],
  });

  denyKits();
  const warnings = [expect.stringContaining('could not be checked')];
  expect(await world.cli.json('plan', '--kubernetes')).toMatchObject({ kits: null, warnings });
});

test('prune removes only the kits that no snapshot needs, and leaves a cluster that is called "kits" alone', async () => {
  const model = JSON.parse(readFileSync(`${FIXTURE}/expected.json`)).kit;
  async function storedAgo(days, host) {
    const time = Date.now() - days * DAY;
    const id = newId(time);
    await world.write(`default/kits/${id}.tar.age`, 'archive');
    await world.write(`default/kits/${id}.json`, JSON.stringify({ ...model, id, host, createdAt: new Date(time) }));
    return id;
  }
  const [unneeded] = await Promise.all([storedAgo(30, 'a'), storedAgo(20, 'a'), storedAgo(5, 'a'), storedAgo(40, 'b')]);
  await seed(world, { manifest, times: [Date.now() - 10 * DAY] });
  await world.write(`default/kits/snapshots/${unneeded}.json`, JSON.stringify(manifest));
  const before = await world.keys('default/kits/');

  expect((await world.cli.json('prune')).kitsExpired).toEqual([unneeded]);
  expect(await world.keys('default/kits/')).toEqual(before);
  await world.stack.fire('PruneSchedule');
  expect(await world.keys('default/kits/')).toEqual(
    before.filter((key) => !key.startsWith(`default/kits/${unneeded}`)),
  );

  await world.cli.ok('prune', '--apply', '--undo-period', 0);
  const { Versions } = await s3.listObjectVersions({ Bucket: world.Bucket, Prefix: `default/kits/${unneeded}` });
  expect(Versions).toBeUndefined();

  denyKits();
  for (const args of [['prune'], ['prune', '--apply'], ['status']])
    expect(await world.cli.error(...args)).toMatchObject({ code: 'aws-denied' });
});

test("a host whose certificates are gone stores no kit of kubeadm's", async () => {
  const dir = tempDir();
  const pod = { kind: 'Pod', spec: { containers: [{ name: 'kube-apiserver', command: ['kube-apiserver'] }] } };
  writeTree({ 'manifests/kube-apiserver.yaml': JSON.stringify(pod) }, dir);
  const { recipient } = await newIdentity();
  const cli = cliFor('no-ca').with({ LIFEBOAT_KUBEADM_DIR: dir });
  expect((await cli.error('kit', 'put', '--kubeadm', '--recipient', recipient)).message).toContain('no CA');
  expect(await world.keys('no-ca/')).toEqual([]);
});

// fixtures/kit-2 is never regenerated. Its identity opens nothing else.
test('the first kit that was ever stored still opens', async () => {
  const { kit, tree } = JSON.parse(readFileSync(`${FIXTURE}/expected.json`));
  for (const name of readdirSync(`${FIXTURE}/kits`)) {
    await world.write(`frozen/kits/${name}`, readFileSync(`${FIXTURE}/kits/${name}`));
  }
  const out = tempDir();
  const got = await cliFor('frozen').json('kit', 'get', '-o', out, '--identity', `${FIXTURE}/test-identity.txt`);
  expect(got.kit).toEqual(kit);
  expect(readTree(out)).toEqual(tree);
});
