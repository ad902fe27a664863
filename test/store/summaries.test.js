// A summary spares `status` requests, and must never change its answer.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { refusal } from '../../local/relays/aws.ts';
import { Summary } from '../../shared/archive/summary.ts';
import { inParallel } from '../../shared/core/async.ts';
import { HOUR } from '../../shared/core/units.ts';
import { newId } from '../../shared/model/ids.ts';
import { seed } from '../support/seed.js';
import { deploy, etcd, s3 } from '../support/world.js';

const SUMMARIES = 'default/marks/summaries/';
const hoursAgo = (count, first = 1) => Array.from({ length: count }, (_, at) => Date.now() - (first + at) * HOUR);

function recordRun({ write }, time) {
  const [id, at] = [newId(time), new Date(time).toISOString()];
  const run = { formatVersion: 1, id, job: 'backup', state: 'succeeded', startedAt: at, finishedAt: at };
  return write(`default/state/runs/${id}.json`, JSON.stringify(run));
}

test('status from a bucket alone reads summaries, and still sees whatever has changed since', async () => {
  const world = await deploy(await etcd());
  const cli = world.cli.with({ LIFEBOAT_TABLE: '' });
  async function status() {
    world.s3Relay.calls.length = 0;
    const { stdout, stderr } = await cli.ok('status', '-w', 'json');
    const { snapshots, runs } = JSON.parse(stdout);
    return { answer: { snapshots, runs, stderr }, requests: world.s3Relay.calls.length };
  }
  const manifest = await cli.json('backup');
  const young = await status();
  const seeded = await seed(world, { manifest, times: hoursAgo(55), indexed: false });
  await inParallel(hoursAgo(55), (time) => recordRun(world, time));
  const before = await status();

  await cli.ok('rollup');
  const summarized = await status();
  expect(summarized.answer).toEqual(before.answer);
  expect(summarized.requests).toBeLessThanOrEqual(1.5 * young.requests);

  const [damaged, lost, pinned] = seeded;
  const keyOf = ({ id }) => `default/snapshots/${id}.json`;
  await world.write(keyOf(damaged), JSON.stringify(damaged).replace('{', '['));
  await world.remove(keyOf(lost));
  await cli.ok('pin', pinned.id);
  await seed(world, { manifest, times: hoursAgo(4, 100), indexed: false });
  const { answer } = await status();
  expect(answer.stderr).toContain(`Passing over ${damaged.id}`);
  expect(answer.snapshots).toHaveLength(56 - 2 + 4);
  expect(answer.snapshots[1]).toMatchObject({ id: pinned.id, flags: ['pinned'] });

  await cli.ok('rollup');
  const keys = await world.keys(SUMMARIES);
  expect(keys).toEqual([`${SUMMARIES}manifests.9999999998.json`, `${SUMMARIES}runs.9999999999.json`]);
  expect((await status()).answer).toEqual(answer);

  await world.write(keys[0], String(await world.read(keys[0])).replaceAll('good', 'gooe'));
  await world.write(keys[1], 'not JSON');
  expect((await status()).answer).toEqual(answer);
});

test('no summary keeps a pruned manifest, even one that a lock kept from being destroyed at once', async () => {
  const world = await deploy(await etcd());
  const cli = world.cli.with({ LIFEBOAT_TABLE: '' });
  const manifest = await cli.json('backup');
  await seed(world, { manifest, times: hoursAgo(50, 100), indexed: false });
  await cli.ok('rollup');

  world.s3Relay.intercept = (call, forward) =>
    call.operation === 'DeleteObject' && call.query.has('versionId') ? refusal(call, 403, 'AccessDenied') : forward();
  const rules = ['last', 'daily', 'weekly', 'monthly'].flatMap((rule) => [`--keep-${rule}`, rule === 'last' ? 1 : 0]);
  await cli.ok('prune', '--apply', ...rules);
  const [first, second] = ['9999999999', '9999999998'].map((number) => `${SUMMARIES}manifests.${number}.json`);
  const { documents } = JSON.parse(await world.read(second)).value;
  expect(documents.map(({ name }) => name)).toEqual([`${manifest.id}.json`]);

  async function versions() {
    const { Versions } = await s3.listObjectVersions({ Bucket: world.Bucket, Prefix: SUMMARIES });
    return Versions.map(({ Key }) => Key);
  }
  expect(await versions()).toEqual([second, first]);
  world.s3Relay.intercept = async ({ operation }, forward) => {
    const reply = await forward();
    const aged = String(reply.body).replace(/(?<=<LastModified>)\d{4}/g, '2000');
    return operation === 'ListObjectVersions' ? { ...reply, body: Buffer.from(aged) } : reply;
  };
  await cli.ok('prune', '--apply', '--undo-period', '1d', ...rules);
  expect(await versions()).toEqual([second]);
});

test('the first format of a summary is read', async () => {
  const body = readFileSync('test/fixtures/summary-1/manifests.9999999999.json');
  const objects = {
    kind: 'bucket',
    async *list(prefix) {
      yield { key: `${prefix}9999999999.json` };
    },
    get: async () => ({ body }),
  };
  const [{ name, size, modified, text }] = JSON.parse(body).value.documents;
  const summary = new Summary({ objects, root: 'default' }, 'manifests');
  const listed = { key: `default/snapshots/${name}`, size, modified };
  expect(String((await summary.get(listed)).body)).toBe(text);
  expect(await summary.get({ ...listed, modified: modified + 1 })).toBeUndefined();
});
