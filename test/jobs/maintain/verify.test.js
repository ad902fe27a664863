import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { stateOf } from '../../../local/etcd.ts';
import { compressSeekable } from '../../../shared/archive/codec/seekable.ts';
import { collect } from '../../../shared/core/async.ts';
import { sha256 } from '../../../shared/core/bytes.ts';
import { enableAuth, PASSWORD } from '../../support/auth.js';
import { curl } from '../../support/http.js';
import { fakeTool } from '../../support/restore.js';
import { deploy, etcd, flipped, scratch, thrown } from '../../support/world.js';

test.each(['3.5', '3.4'])(
  'verify --boot: our HashKV equals that of a real etcd %s, with compaction and with auth on',
  async (version) => {
    const cluster = await etcd({ version });
    const client = cluster.client();
    await fill(client, 300, { batch: 10 });
    await fill(client, 50, { batch: 10, value: String });
    const { header } = await client.delete().prefix('/registry/events/');
    await fill(client, 20, { batch: 5 });
    await client.kv.compact({ revision: header.revision, physical: true });
    const { hash, revision } = await stateOf(client);
    await enableAuth(cluster);
    const world = await deploy(cluster);
    await world.cli.ok('backup', '--user', `root:${PASSWORD}`);

    const cli = world.cli.with({ PATH: dirname(cluster.tool('etcd')) });
    expect(await cli.json('verify', '--boot')).toMatchObject({ revision, hashKV: Number(hash), booted: true });
    expect((await world.runs())[0]).toMatchObject({ job: 'verify', state: 'succeeded' });

    // It listens only on sockets in its private folder, however long that one's path is.
    const [TMPDIR, log] = [join(scratch('tmp'), 'x'.repeat(120)), scratch('log')];
    mkdirSync(TMPDIR, { recursive: true });
    const spy = fakeTool('etcd', `echo "$PWD $*" >${log}; exec ${cluster.tool('etcd')} "$@"`);
    await cli.with({ TMPDIR, PATH: `${spy}:${cli.env.PATH}` }).ok('verify', '--boot');
    expect(readFileSync(log, 'utf8')).toMatch(/x\/\.lifeboat-.*--listen-client-urls unix:.*--listen-peer-urls unix:/);
    expect(readFileSync(log, 'utf8')).not.toContain('http:');
    expect(readdirSync(TMPDIR)).toEqual([]);

    const PATH = `${fakeTool('etcd', 'echo "panic: too old" >&2')}:${cli.env.PATH}`;
    expect(await cli.with({ PATH }).error('verify', '--boot')).toMatchObject({
      code: 'tool-failed',
      message: expect.stringContaining('too old'),
    });
    expect((await cli.json('show')).flags).toBeUndefined();
  },
);

test('the drill reads the newest and, in rotation, an older one; one that fails is marked and stops being latest', async () => {
  const cluster = await etcd();
  await fill(cluster.client(), 100);
  const world = await deploy(cluster);
  const [a, b, c] = [await world.backup(), await world.backup(), await world.backup()];
  const drill = () => world.stack.fire('DrillSchedule');
  for (const older of [b, a, b]) expect((await drill()).verified).toEqual([c.id, older.id]);

  const object = await world.read(c.object.key);
  await world.write(c.object.key, flipped(object));
  expect((await thrown(drill())).name).toBe('corrupt');
  expect(world.stack.function('Maintain').metric('DrillFailed')).toEqual([0, 0, 0, 1]);
  expect((await world.runs())[0]).toMatchObject({
    job: 'verify',
    state: 'failed',
    reason: expect.stringContaining(c.id),
  });
  for (const way of [[], ['--no-table'], ['--url', world.stack.url]]) {
    expect(await world.cli.ok('show', ...way)).toMatchObject({
      stdout: expect.stringContaining(b.id),
      stderr: expect.stringContaining(`${c.id}, was passed over`),
    });
  }
  expect((await curl(world.stack.url, '/v1/snapshots/latest/db')).headers['lifeboat-passed-over']).toBe(c.id);

  await world.write(c.object.key, object);
  await world.cli.ok('verify', c.id);
  expect((await world.cli.json('show')).id).toBe(c.id);
});

test('damage in transit marks nothing, but a broken tree under valid checksums does', async () => {
  const cluster = await etcd();
  await fill(cluster.client(), 100);
  const world = await deploy(cluster);
  const manifest = await world.backup();
  world.s3Relay.intercept = async ({ key }, forward) => {
    const reply = await forward();
    if (!key.endsWith('.zst')) return reply;
    world.s3Relay.intercept = undefined;
    return { ...reply, body: flipped(reply.body, reply.body.length - 1) };
  };
  await world.cli.ok('verify');
  expect(world.s3Relay.intercept, 'the damage was done').toBeUndefined();
  expect((await world.cli.json('show', manifest.id)).flags).toBeUndefined();

  // As if etcd itself had streamed a damaged database.
  const file = readFileSync(await world.fetch());
  const page = file.lastIndexOf('/registry/pods/team-10/object-50') & ~4095;
  file.fill(0, page, page + 4096);
  createHash('sha256')
    .update(file.subarray(0, -32))
    .digest()
    .copy(file, file.length - 32);
  const object = Buffer.concat(await collect(compressSeekable([file])));
  await world.write(manifest.object.key, object);
  await world.write(
    `default/snapshots/${manifest.id}.json`,
    JSON.stringify({
      ...manifest,
      sha256: sha256(file),
      object: { ...manifest.object, size: object.length, sha256: sha256(object) },
    }),
  );
  await world.fetch(manifest.id);
  expect(await world.cli.error('verify', manifest.id)).toMatchObject({
    exit: 5,
    hint: expect.stringContaining('is marked corrupt'),
  });
});
