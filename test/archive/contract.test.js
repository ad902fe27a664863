// What the archive relies on, asked of every kind of store. A new kind is one more row of KINDS.
import { randomBytes, randomUUID } from 'node:crypto';
import { queryObjects } from 'node:v8';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { awsEnv } from '../../local/aws.ts';
import { AwsRelay } from '../../local/relays/aws.ts';
import { imitate, PROFILES } from '../../local/relays/store-profiles.ts';
import { FolderObjects } from '../../shared/archive/folder/folder-objects.ts';
import { s3Objects } from '../../shared/archive/object-store.ts';
import { collect } from '../../shared/core/async.ts';
import { BufferPool, sha256 } from '../../shared/core/bytes.ts';
import { MINUTE, MiB } from '../../shared/core/units.ts';
import { patchFs } from '../support/patched-fs.js';
import { scratch, servers, thrown } from '../support/world.js';

// Some file systems are imitated, by what `link` does under a folder with that name.
patchFs((fs) => {
  const failure = (code) => Object.assign(new Error(code), { code });
  async function link(draft, path) {
    if (path.includes('/no-links/')) throw failure('EPERM');
    await fs.link(draft, path);
    if (path.includes('/lost-replies/')) throw failure('EEXIST');
  }
  return { link };
});

// Other S3 servers are imitated, for a bucket whose name starts with theirs.
const relay = await AwsRelay.start(servers.s3);
const imitations = new Map(Object.entries(PROFILES).map(([name, profile]) => [name, imitate(profile)]));
relay.intercept = (call, forward) => imitations.get(call.bucket.split('-')[0])?.(call, forward) ?? forward();

for (const [name, value] of Object.entries(awsEnv({ ...servers, s3: relay.url }))) vi.stubEnv(name, value);

const inFolder = (path, signal) => new FolderObjects(path, signal);

/** Each has a name for a place that does not exist yet, and a way to open it. */
const KINDS = [
  { kind: 'a bucket', newName: randomUUID, open: s3Objects },
  // One for each way to treat conditional writes: refused, enforced only on small objects, and ignored.
  ...['b2', 'ceph', 'google'].map((name) => ({
    kind: `an imitation of ${name}`,
    newName: () => `${name}-${randomUUID()}`,
    open: s3Objects,
  })),
  { kind: 'a folder', newName: () => scratch('folder'), open: inFolder },
  { kind: 'a folder without hard links', newName: () => scratch('no-links'), open: inFolder },
  { kind: 'a folder on NFS that loses replies', newName: () => scratch('lost-replies'), open: inFolder },
];

const { signal } = new AbortController();
const report = { info() {}, warn() {} };
const keysOf = async (listing) => (await collect(listing)).map(({ key }) => key);

async function* streamOf(...chunks) {
  yield* chunks;
}

describe.each(KINDS)('$kind', ({ newName, open }) => {
  const name = newName();
  let objects;
  const create = (key, text = key, exclusion = undefined) =>
    objects.create(key, Buffer.from(text), 'application/json', exclusion);

  beforeAll(async () => {
    objects = open(name, signal);
    expect(await objects.prepare(report)).toBe(true);
    await objects.configure?.(true, report);
    expect(await objects.prepare(report)).toBe(false);
  });

  test('gives back what was created, with its size and time', async () => {
    expect(await create('read/a.json', 'content')).toBe(true);
    expect(await create('read/empty.json', '')).toBe(true);
    const { body, modified } = await objects.get('read/a.json');
    expect(String(body)).toBe('content');
    expect(Math.abs(modified - Date.now())).toBeLessThan(MINUTE);
    expect(await objects.head('read/a.json')).toMatchObject({ size: 7, modified });
    expect((await objects.get('read/empty.json')).body).toHaveLength(0);
    for (const absent of ['read/b.json', 'nowhere/b.json', 'read']) {
      expect(await objects.get(absent)).toBeUndefined();
      expect(await objects.head(absent)).toBeUndefined();
    }
  });

  test('never overwrites, and takes the same content for a repeat of its own write', async () => {
    await create('once/a.json', 'first');
    expect(await create('once/a.json', 'other')).toBe(false);
    expect(await create('once/a.json', 'first')).toBe(true);
    const refusal = await thrown(objects.upload('once/a.json', streamOf(Buffer.from('other'))));
    expect(refusal.code).toBe('conflict');
    expect(String((await objects.get('once/a.json')).body)).toBe('first');
  });

  test('lets exactly one of many racing writers win', async () => {
    for (let round = 0; round < 5; round++) {
      const key = `race/${round}.json`;
      const contents = Array.from({ length: 8 }, (_, writer) => `writer ${writer}`);
      const outcomes = await Promise.all(contents.map((content) => create(key, content, 'agreed')));
      const winners = contents.filter((_, index) => outcomes[index]);
      expect(winners).toEqual([String((await objects.get(key)).body)]);
    }
  });

  test("lists in the order of the keys' bytes, by any prefix and from any key", async () => {
    const keys = ['B', 'a-b', 'a.json', 'a/b/c', 'a/c', 'a0', 'b/a', 'é'].map((key) => `order/${key}`);
    for (const key of keys.toReversed()) await create(key);
    expect(await keysOf(objects.list('order/'))).toEqual(keys);
    // A slow store's time limit is measured, and so is no whole number.
    expect(await keysOf(objects.list('order/', undefined, MINUTE + 0.5))).toEqual(keys);
    expect(await keysOf(objects.list('order/a'))).toEqual(keys.slice(1, 6));
    for (const [index, key] of keys.entries())
      expect(await keysOf(objects.list('order/', key))).toEqual(keys.slice(index + 1));
    expect(await keysOf(objects.list('order/', 'order/a/bb'))).toEqual(keys.slice(4));
    expect(await keysOf(objects.list('order/none/'))).toEqual([]);
    expect(await collect(objects.list('order/B'))).toMatchObject([{ size: 7, modified: expect.any(Number) }]);
    expect(await objects.folders('order/')).toEqual(['a', 'b']);
  });

  test('streams an object in, and any range of it out', async () => {
    const content = randomBytes(6 * MiB);
    const key = 'stream/a.db.zst';
    const stored = await objects.upload(key, streamOf(content.subarray(0, 10), content.subarray(10)));
    expect(stored).toEqual({ size: content.length, sha256: sha256(content) });
    expect(await objects.head(key)).toMatchObject({ size: content.length, uploadedByUs: true });
    const object = objects.open(key, content.length);
    expect(sha256(Buffer.concat(await collect(object.stream())))).toBe(stored.sha256);
    expect(await object.read(MiB - 3, 9)).toEqual(content.subarray(MiB - 3, MiB + 6));
    expect((await thrown(objects.open(key, content.length + 1).read(0, 1))).code).toBe('corrupt');
    expect((await thrown(objects.open('stream/none', 1).read(0, 1))).code).toBe('object-missing');
  });

  test('shows nothing of an upload that is under way, has failed or was cancelled', async () => {
    const before = await keysOf(objects.list(''));
    const cause = new Error('the source broke');
    async function* source(end) {
      yield Buffer.from('half');
      expect(await keysOf(objects.list(''))).toEqual(before);
      end();
    }
    const failing = source(() => {
      throw cause;
    });
    expect(await thrown(objects.upload('half/a', failing))).toBe(cause);

    const run = new AbortController();
    const cancelled = source(() => run.abort(cause));
    expect(await thrown(open(name, run.signal).upload('half/a', cancelled))).toBe(cause);
    expect(await keysOf(objects.list(''))).toEqual(before);
  });

  test('deletes, twice if asked, after which the key is free', async () => {
    await create('gone/sub/a.json', 'first');
    await objects.delete('gone/sub/a.json');
    await objects.delete('gone/sub/a.json');
    expect(await keysOf(objects.list('gone/'))).toEqual([]);
    expect(await objects.destroy(await objects.listHidden('gone/'))).toEqual([]);
    expect(await objects.listHidden('gone/')).toEqual([]);
    expect(await objects.folders('gone/')).toEqual([]);
    expect(await create('gone/sub/a.json', 'second')).toBe(true);
  });

  test('deletes many at once, absent ones too, and no others', async () => {
    for (const name of ['a', 'b&<c', 'kept']) await create(`many/${name}`, name);
    await objects.deleteMany([]);
    await objects.deleteMany(['many/a', 'many/absent', 'many/b&<c']);
    expect(await keysOf(objects.list('many/'))).toEqual(['many/kept']);
  });

  test('keeps no buffer of an upload that has ended, although its signal lives on', async () => {
    await objects.upload('ended/a', streamOf(Buffer.from('x')));
    await expect.poll(() => queryObjects(BufferPool), { timeout: MINUTE }).toBe(0);
  });

  test('never takes a missing store for an empty one, and makes none by the way', async () => {
    const missing = open(newName(), signal);
    const calls = [
      () => missing.create('a/b', Buffer.from('x'), 'application/json'),
      () => missing.upload('a/b', streamOf(Buffer.from('x'))),
      () => missing.delete('a/b'),
      () => missing.deleteMany(['a/b']),
      () => missing.get('a/b'),
      () => missing.head('a/b'),
      () => missing.open('a/b', 1).read(0, 1),
      () => missing.folders(''),
      () => collect(missing.list('a/')),
    ];
    for (const call of calls)
      expect(await thrown(call()), String(call)).toMatchObject({ code: `${missing.kind}-missing`, exitCode: 1 });
  });
});
