import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { awsEnv, CREDENTIALS } from '../../../local/aws.ts';
import { Cluster, stateOf } from '../../../local/etcd.ts';
import { AwsRelay, refusal } from '../../../local/relays/aws.ts';
import { sha256 } from '../../../shared/core/bytes.ts';
import { hostClockOffBy } from '../../support/clock.js';
import { newKey } from '../../support/encryption.js';
import { restoreInto } from '../../support/restore.js';
import { ONLY_NEWEST } from '../../support/seed.js';
import { commandLine, flipped, s3, scratch, servers } from '../../support/world.js';

const PRUNE_TO_ONE = ['prune', '--apply', '--keep-last', 1, ...ONLY_NEWEST, '--keep-journal', 0];

let cluster;
let relay;
let cli;
/** Two snapshots with a journal between them, of which each test gets its own copy. */
let sample;
let older;
let newer;

const put = (key, value) => cluster.client().put(key).value(value);
const on = (folder) => cli.with({ LIFEBOAT_FOLDER: folder });
const idsIn = async (store) => (await store.json('list')).map(({ id }) => id);
const objectOf = (folder, { object }) => join(folder, object.key);

function newSource() {
  const from = scratch('from');
  cpSync(sample, from, { recursive: true });
  const to = scratch('to');
  return { from, to, source: on(from), copy: ['copy', '--to-folder', to] };
}

async function newBucket() {
  const Bucket = randomUUID();
  await s3.createBucket({ Bucket });
  return { Bucket, bucket: cli.with({ LIFEBOAT_BUCKET: Bucket }) };
}

/** The hash of each file, by its path, apart from `state/`. */
function contentOf(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name)).filter((path) => !path.includes('/state/'));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), sha256(readFileSync(path))]));
}

beforeAll(async () => {
  cluster = await Cluster.start();
  relay = await AwsRelay.start(servers.s3);
  cli = commandLine({ ...awsEnv({ ...servers, s3: relay.url }), ETCDCTL_ENDPOINTS: cluster.endpoints });
  sample = scratch('sample');
  await put('k', 'first');
  older = await on(sample).json('backup');
  await put('k', 'second');
  await on(sample).ok('journal');
  newer = await on(sample).json('backup');
});
afterAll(() => cluster.destroy());

test('a folder goes to a bucket and back byte for byte, with no key, and a second run writes nothing', async () => {
  const { from, to, source } = newSource();
  const key = await newKey();
  await source.ok('pin', older.id);
  await source.ok('backup', ...key.to);
  await put('k', 'third');
  await source.ok('journal', ...key.to);
  await source.ok('kit', 'put', ...key.to, key.file);
  const expected = contentOf(from);
  cpSync('test/fixtures/recovery-1', join(from, 'default/marks/recovery'), { recursive: true });

  const name = randomUUID();
  const withTable = cli.with({ LIFEBOAT_BUCKET: name, LIFEBOAT_TABLE: name });
  await withTable.ok('init');
  const first = await source.json('copy', '--to-bucket', name, '--to-table', name);
  expect(first).toMatchObject({ snapshots: { copied: 3 }, kits: { copied: 1 }, marks: { copied: 1 }, failed: [] });
  expect(await withTable.json('reindex')).toMatchObject({ indexed: 0, current: 3 });
  relay.calls.length = 0;
  expect(await source.json('copy', '--to-bucket', name)).toMatchObject({ snapshots: { present: 3 }, bytes: 0 });
  expect(relay.calls.filter(({ operation }) => !/^(List|Get|Head)/.test(operation))).toEqual([]);

  await withTable.ok('copy', '--to-folder', to);
  expect(contentOf(to)).toEqual(expected);
  expect(readdirSync(join(to, 'default/state'))).toEqual(['copies']);
  const restored = await restoreInto(on(to), ['--time', 'now', ...key.open]);
  expect(await stateOf(restored.cluster.client())).toEqual(await stateOf(cluster.client()));
});

test('damage in the source fails the command, stays out of the destination, and stops nothing else', async () => {
  const { from, to, source, copy } = newSource();
  const segment = Object.keys(contentOf(from)).find((path) => path.endsWith('.seg.zst'));
  for (const path of [objectOf(from, newer), join(from, segment)]) writeFileSync(path, flipped(readFileSync(path)));
  const { code, stdout } = await source.run(...copy, '-w', 'json');
  expect(code).toBe(5);
  expect(JSON.parse(stdout).failed.map(({ name }) => name)).toEqual([newer.id, relative('default', segment)]);
  const lacking = Object.keys(contentOf(from)).filter((path) => !(path in contentOf(to)));
  expect(lacking.sort()).toEqual([segment, newer.object.key, `default/snapshots/${newer.id}.json`]);
});

test("neither a deletion nor the damage of the source's own copy is carried into the archive", async () => {
  const { from, to, source, copy } = newSource();
  await source.ok(...copy);
  writeFileSync(objectOf(from, newer), flipped(readFileSync(objectOf(from, newer))));
  expect((await source.error('verify', newer.id)).code).toBe('corrupt');
  expect((await source.json('show', newer.id)).flags).toEqual(['corrupt']);
  await source.ok(...copy);
  expect((await on(to).json('show')).id).toBe(newer.id);

  const last = await source.json('backup');
  await source.ok(...PRUNE_TO_ONE);
  expect(await idsIn(source)).not.toContain(older.id);
  await source.ok(...copy);
  expect(await idsIn(on(to))).toEqual([last.id, newer.id, older.id]);
});

test('bytes that the destination spoils are never listed, nor overwritten', async () => {
  const { source } = newSource();
  const { Bucket, bucket } = await newBucket();
  const Body = flipped(readFileSync(objectOf(sample, newer)));
  relay.intercept = async (call, forward) => {
    const reply = await forward();
    if (call.operation === 'CompleteMultipartUpload' && call.key === newer.object.key)
      await s3.putObject({ Bucket, Key: call.key, Body });
    return reply;
  };
  expect((await source.error('copy', '--to-bucket', Bucket)).code).toBe('conflict');
  relay.intercept = undefined;
  expect((await source.error('copy', '--to-bucket', Bucket)).code).toBe('conflict');
  expect(await idsIn(bucket)).toEqual([older.id]);
});

test('stopped after any write, a copy resumes, and `latest` is never the wiped state', async () => {
  const { source } = newSource();
  const { Bucket, bucket } = await newBucket();
  const backup = () => source.json('backup', '--reset-min-keys', 1);
  await cluster.client().delete().all();
  await source.run('backup', '--reset-min-keys', 1);
  await source.ok('copy', '--to-bucket', Bucket);
  expect((await bucket.error('show')).code).toBe('reset-pending');
  await put('k', 'back');
  const mended = await backup();
  expect((await source.json('show')).id).toBe(mended.id);

  // Each run may make one more object.
  let allowed = 0;
  relay.intercept = (call, forward) => {
    const isWrite =
      ['PutObject', 'CompleteMultipartUpload'].includes(call.operation) && call.key.startsWith('default/');
    return isWrite && allowed-- <= 0 ? refusal(call, 403, 'AccessDenied') : forward();
  };
  const seen = [];
  for (let code = 1; code && seen.length < 10; ) {
    allowed = 1;
    ({ code } = await source.run('copy', '--to-bucket', Bucket));
    const shown = await bucket.run('show', '-w', 'json');
    seen.push(shown.code ? shown.code : JSON.parse(shown.stdout).id);
  }
  relay.intercept = undefined;
  expect(seen).toEqual([8, mended.id, mended.id]);
  expect((await bucket.json('show', newer.id)).flags).toEqual((await source.json('show', newer.id)).flags);
});

test('what the destination has pruned is not copied again, even once its marks are gone', async () => {
  const { to, source, copy } = newSource();
  await source.ok(...copy);
  await on(to).ok(...PRUNE_TO_ONE);
  const pruned = { snapshots: { pruned: 1 }, journal: { copied: 0, present: 0 }, bytes: 0 };
  expect(await source.json(...copy)).toMatchObject(pruned);
  rmSync(join(to, 'default/marks'), { recursive: true });
  expect(await source.json(...copy)).toMatchObject(pruned);

  // The last copy was so long ago that it never saw the mark.
  const copies = join(to, 'default/state/copies');
  const record = readFileSync('test/fixtures/copy-1/record.json', 'utf8');
  writeFileSync(join(copies, readdirSync(copies)[0]), record.replace('20191231T000000000Z-00000001', older.id));
  expect((await source.json(...copy)).snapshots).toEqual({ copied: 0, present: 1, pruned: 1 });
});

test('what the destination has lost, or swept away half copied, is copied again', async () => {
  const { from, to, source, copy } = newSource();
  await source.ok(...copy);
  for (const folder of ['snapshots', 'journal']) rmSync(join(to, 'default', folder), { recursive: true });
  await source.ok(...copy);
  expect(contentOf(to)).toEqual(contentOf(from));

  rmSync(join(to, `default/snapshots/${older.id}.json`));
  utimesSync(objectOf(to, older), 1, 1);
  expect((await on(to).json('prune', '--apply')).swept.orphans).toEqual([older.id]);
  await source.ok(...copy);
  expect(await idsIn(on(to))).toEqual([newer.id, older.id]);
});

test('a bucket is refused as its own destination under any address, and is left as it was', async () => {
  const { Bucket, bucket } = await newBucket();
  await s3.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: 'Enabled' } });
  await on(sample).ok('copy', '--to-bucket', Bucket);
  const versions = async () => {
    const { Versions, DeleteMarkers } = await s3.listObjectVersions({ Bucket });
    return { Versions, DeleteMarkers };
  };
  const before = await versions();
  for (const route of [[], ['--to-endpoint', servers.s3]])
    expect((await bucket.error('copy', '--to-bucket', Bucket, ...route)).message).toMatch(/is the source itself/);
  expect(await versions()).toEqual(before);
});

test('a replica with the same files and times is another store', async () => {
  const { from, to, source, copy } = newSource();
  cpSync(from, to, { recursive: true });
  for (const folder of [from, to])
    for (const path of Object.keys(contentOf(from))) utimesSync(join(folder, path), 1, 1);
  rmSync(objectOf(to, newer));
  rmSync(join(to, `default/snapshots/${newer.id}.json`));
  expect((await source.json(...copy)).snapshots).toMatchObject({ copied: 1, present: 1 });
  expect(contentOf(to)).toEqual(contentOf(from));
});

test('it refuses itself, an empty source, another history, and plain backups among encrypted ones', async () => {
  const { from, to, source, copy } = newSource();
  const alias = scratch('alias');
  symlinkSync(from, alias);
  expect((await source.error('copy', '--to-folder', alias)).message).toMatch(/is the source itself/);
  const inner = join(alias, 'default/snapshots/copy');
  expect((await source.error('copy', '--to-folder', inner)).message).toMatch(/lies inside the source/);
  expect(existsSync(inner)).toBe(false);
  const byPrefix = await source.error('copy', '--to-folder', from, '--to-store-prefix', 'default/x');
  expect(byPrefix.message).toMatch(/lies inside the source/);
  expect((await source.error('copy', '--to-folder', import.meta.filename)).hint).toContain('--to-folder');
  expect((await source.error('copy')).code).toBe('usage');
  expect((await source.error('copy', '--to-bucket', 's3://one/two')).hint).toContain('--to-store-prefix');
  expect((await source.error(...copy, '--cluster', 'typo')).code).toBe('no-backup');
  expect(existsSync(to)).toBe(false);

  const stranger = scratch('stranger');
  await on(stranger).ok('backup');
  const before = contentOf(stranger);
  expect((await source.error('copy', '--to-folder', stranger)).code).toBe('mixed-clusters');
  expect(contentOf(stranger)).toEqual(before);
  await source.ok('copy', '--to-folder', stranger, '--to-store-prefix', 'other');

  await source.ok(...copy);
  await on(to).ok('backup', ...(await newKey()).to);
  const plain = await source.json('backup');
  expect((await source.error(...copy)).code).toBe('encryption-required');
  expect(await idsIn(on(to))).not.toContain(plain.id);
  await source.ok(...copy, '--no-encryption');
  expect(await idsIn(on(to))).toContain(plain.id);
});

test('it refuses a destination that began as a copy, and then took backups of another cluster', async () => {
  const { to, source, copy } = newSource();
  await source.ok(...copy);
  const other = await Cluster.start();
  await on(to).run('backup', '--endpoints', other.endpoints);
  await other.destroy();
  await source.ok('backup');
  expect((await source.error(...copy)).message).toMatch(/began as one/);
});

test('the destination can have an endpoint, a region and credentials of its own', async () => {
  const { source } = newSource();
  const [ours, theirs] = [await newBucket(), await newBucket()];
  await source.ok('copy', '--to-bucket', ours.Bucket);
  const far = await AwsRelay.start(servers.s3);
  const credentials = scratch('credentials');
  const profile = (secret) =>
    writeFileSync(
      credentials,
      `[far]\naws_access_key_id=${CREDENTIALS.accessKeyId}\naws_secret_access_key=${secret}\n`,
    );
  const bucket = ours.bucket.with({ AWS_SHARED_CREDENTIALS_FILE: credentials });
  const copy = ['copy', '--to-bucket', theirs.Bucket, '--to-profile', 'far'];
  const route = ['--to-endpoint', far.url, '--to-region', 'far-1'];

  expect((await bucket.error(...copy, ...route)).code).toBe('aws-denied');
  expect(far.calls).toEqual([]);
  profile('wrong');
  expect((await bucket.error(...copy)).hint).toMatch(/--to-endpoint/);
  expect((await bucket.spawn(...copy, ...route).finished).code).toBe(6);
  profile(CREDENTIALS.secretAccessKey);
  expect((await bucket.spawn(...copy, ...route).finished).code).toBe(0);
  expect(new Set(far.calls.map((call) => call.bucket))).toEqual(new Set([theirs.Bucket]));
  expect(far.calls[0].headers.authorization).toContain('/far-1/s3/');
  expect(await idsIn(theirs.bucket)).toEqual([newer.id, older.id]);
});

test('a copy that the destination knows to be damaged, and a snapshot with no manifest, are not passed over in silence', async () => {
  const { from, to, source, copy } = newSource();
  await source.ok(...copy);
  writeFileSync(objectOf(to, newer), flipped(readFileSync(objectOf(to, newer))));
  await on(to).error('verify');
  expect((await source.error(...copy)).code).toBe('conflict');

  rmSync(objectOf(to, newer));
  rmSync(join(from, `default/snapshots/${older.id}.json`));
  const { stderr } = await source.ok(...copy);
  expect(stderr).toContain(`lifeboat verify ${newer.id}`);
  expect(stderr).toContain(`${older.object.key} has no manifest`);
  await on(to).ok('verify', newer.id);
  expect((await on(to).json('show')).id).toBe(newer.id);
});

test('an object of the right size and the wrong content fails the copy, until it is removed', async () => {
  const { from, to, source, copy } = newSource();
  const key = await newKey();
  await source.ok('kit', 'put', ...key.to, key.file);
  await source.ok(...copy);
  const endings = [older.object.key, '.seg.zst', '.tar.age', '.checkpoint.json'];
  const paths = endings.map((ending) =>
    join(
      to,
      Object.keys(contentOf(to)).find((path) => path.endsWith(ending)),
    ),
  );
  for (const path of paths.slice(0, -1)) writeFileSync(path, flipped(readFileSync(path)));
  writeFileSync(
    paths[3],
    readFileSync(paths[3], 'utf8').replace(/(?<="revision": ?")\d/, (digit) => (digit % 9) + 1),
  );

  const { code, stdout } = await source.run(...copy, '-w', 'json');
  const blamed = JSON.parse(stdout).failed.map(({ message }) => message.split(' differs')[0]);
  expect([code, blamed.sort()]).toEqual([1, paths.toSorted()]);
  expect((await source.ok(...copy, '--size-only')).stdout).toContain('going by sizes');
  for (const path of paths) rmSync(path);
  await source.ok(...copy);
  expect(contentOf(to)).toEqual(contentOf(from));
});

test('a copy that a roll-up overtakes brings the roll-up', async () => {
  const source = on(scratch('from'));
  await source.ok('backup');
  const revisions = [];
  for (const value of ['1', '2', '3']) {
    if (value === '3') await source.ok('backup');
    revisions.push((await put('k', value)).header.revision);
    await source.ok('journal');
  }
  const { Bucket, bucket } = await newBucket();
  let rolledUp;
  relay.intercept = async (call, forward) => {
    if (call.operation === 'CompleteMultipartUpload') rolledUp ??= await source.json('rollup', '--wait', 0);
    return forward();
  };
  const copied = await source.json('copy', '--to-bucket', Bucket);
  relay.intercept = undefined;
  expect(rolledUp.removed).toBe(4);
  expect(copied).toMatchObject({ snapshots: { copied: 2, present: 0 }, journal: { copied: 4 }, failed: [] });
  expect((await bucket.json('status')).windows).toEqual((await source.json('status')).windows);
  expect((await bucket.ok('get', 'k', '--revision', revisions[0])).stdout.trim()).toBe('1');
});

test('backups that a fast clock has dated ahead are not copied to a bucket, which would not list them', async () => {
  const { source } = newSource();
  await source.with(hostClockOffBy(8 * 3_600_000)).ok('backup');
  const { Bucket, bucket } = await newBucket();
  expect((await source.error('copy', '--to-bucket', Bucket)).code).toBe('clock-wrong');
  expect(await idsIn(bucket)).toEqual([]);
});
