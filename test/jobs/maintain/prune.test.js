import { randomUUID } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../../local/etcd.ts';
import { refusal } from '../../../local/relays/aws.ts';
import { DAY, HOUR } from '../../../shared/core/units.ts';
import { newId } from '../../../shared/model/ids.ts';
import { curl } from '../../support/http.js';
import { ONLY_NEWEST, seed } from '../../support/seed.js';
import { deploy, dynamodb, s3, scratch, thrown } from '../../support/world.js';

const daysAgo = (...days) => days.map((day) => Date.now() - day * DAY);
const ids = (manifests) => manifests.map(({ id }) => id);

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.client().put('a').value('b');
});

async function withHistory(times, config) {
  const world = await deploy(cluster, config);
  const manifest = await world.backup();
  return {
    world,
    manifest,
    old: await seed(world, { manifest, times }),
    listed: async () => ids((await curl(world.stack.url, '/v1/snapshots')).json.items),
  };
}

/** Makes every object look two weeks old. */
function ageObjects(world) {
  world.s3Relay.intercept = async ({ operation }, forward) => {
    const reply = await forward();
    const aged = String(reply.body).replace(/(?<=<LastModified>)[^<]+/g, new Date(Date.now() - 14 * DAY).toISOString());
    return operation === 'ListObjectsV2' ? { ...reply, body: Buffer.from(aged) } : reply;
  };
}

test('prune shows its plan, and only --apply or the schedule carries it out', async () => {
  const { world, manifest, old, listed } = await withHistory(daysAgo(1, 400, 401, 402), {
    keepDaily: 0,
    keepWeekly: 0,
    keepMonthly: 0,
  });
  expect((await world.cli.json('pin', old[3].id, '--reason', 'audit')).flags).toEqual(['pinned']);
  await world.cli.ok('pin', old[2].id);
  await world.cli.ok('unpin', old[2].id);
  expect(JSON.parse(await world.read(`default/marks/${old[3].id}/000001.json`))).toMatchObject({
    kind: 'pin',
    reason: 'audit',
    by: expect.stringContaining('@'),
  });

  const plan = await world.cli.json('prune', '--stack', await world.stack.publishOutputs());
  expect(plan.snapshots.map(({ keep, reasons }) => [keep, reasons.join()])).toEqual([
    [true, 'newest good,within 2d'],
    [true, 'within 2d'],
    [false, 'no rule keeps it'],
    [false, 'no rule keeps it'],
    [true, 'pinned'],
  ]);
  expect(await listed()).toHaveLength(5);
  expect(await world.stack.fire('PruneSchedule')).toMatchObject({ kept: 3, removed: 2 });
  expect(await listed()).toEqual(ids([manifest, old[0], old[3]]));
  expect(await world.keys('default/snapshots/')).toHaveLength(6);
  expect(await world.stack.fire('PruneSchedule')).toMatchObject({ kept: 3, removed: 0 });

  ageObjects(world);
  await world.stack.fire('PruneSchedule');
  expect(await world.keys('default/marks/')).toEqual([`default/marks/${old[3].id}/000001.json`]);
});

test('a pin that races with the prune wins', async () => {
  const { world, old, listed } = await withHistory(daysAgo(9));
  world.s3Relay.intercept = async ({ operation, key }, forward) => {
    if (operation === 'PutObject' && key.includes(old[0].id)) {
      world.s3Relay.intercept = undefined;
      await world.cli.ok('pin', old[0].id);
    }
    return forward();
  };
  expect((await world.cli.json('prune', '--apply', ...ONLY_NEWEST)).snapshots[1]).toMatchObject({ keep: true });
  expect(await listed()).toContain(old[0].id);
});

test('listed means restorable: killed after any step, prune leaves nothing listed that cannot be fetched', async () => {
  const { world, manifest, listed } = await withHistory([], { keepDaily: 0, keepWeekly: 0, keepMonthly: 0 });
  const Key = { pk: { S: 'default#locks' }, sk: { S: 'prune' } };
  for (const step of [1, 2, 3, 4]) {
    await seed(world, { manifest, times: daysAgo(9) });
    const prune = world.cli.spawn('prune', '--apply', ...ONLY_NEWEST);
    let steps = 0;
    world.s3Relay.intercept = world.dynamoRelay.intercept = async ({ operation, key }, forward) => {
      const reply = await forward();
      const isStep = /^(PutObject|Delete)/.test(operation) && !key.endsWith('/probe');
      if (isStep && ++steps === step) await prune.stop();
      return reply;
    };
    expect((await prune.finished).code).toBe(null);
    world.s3Relay.intercept = world.dynamoRelay.intercept = undefined;
    const inTable = await listed();
    const inBucket = ids(await world.cli.json('list', '--no-table'));
    expect([inTable[0], inBucket[0]]).toEqual([manifest.id, manifest.id]);
    for (const id of [...inTable, ...inBucket]) {
      expect((await curl(world.stack.url, `/v1/snapshots/${id}/db`)).status).toBe(200);
    }
    await dynamodb.deleteItem({ TableName: world.stack.env.LIFEBOAT_TABLE, Key });
    await world.stack.fire('PruneSchedule');
    expect([await listed(), await world.keys('default/snapshots/')]).toEqual([
      [manifest.id],
      [manifest.object.key, expect.any(String)],
    ]);
  }
});

test('the sweep adopts a snapshot that missed the table, and removes only its own leftovers, after a grace period', async () => {
  const { world, manifest, listed } = await withHistory([]);
  const failing = async (relay, operation, key) => {
    relay.intercept = (call, forward) =>
      call.operation === operation && key.test(call.key) ? refusal(call, 403, 'AccessDenied') : forward();
    await thrown(world.backup());
    relay.intercept = undefined;
  };
  await failing(world.dynamoRelay, 'PutItem', /#snapshots/);
  await failing(world.s3Relay, 'PutObject', /json$/);
  const foreign = ['default/snapshots/notes.txt', `default/snapshots/${newId(1e12)}.db.zst`];
  for (const key of foreign) await world.write(key, 'not ours');
  await world.remove(`default/snapshots/${manifest.id}.json`);

  const { swept } = await world.stack.fire('PruneSchedule');
  expect(swept).toEqual({ adopted: [expect.any(String)], orphans: [], finished: [], lost: [] });
  expect(await listed()).toEqual([swept.adopted[0], manifest.id]);
  expect(JSON.parse(await world.read(`default/snapshots/${manifest.id}.json`))).toEqual(manifest);

  ageObjects(world);
  expect((await world.stack.fire('PruneSchedule')).swept.orphans).toHaveLength(1);
  const keys = await world.keys('default/snapshots/');
  expect([keys.length, keys]).toEqual([6, expect.arrayContaining(foreign)]);
});

test('nothing good is lost: a snapshot whose object is gone does not push out the one before it', async () => {
  const { world, manifest, old } = await withHistory(daysAgo(9));
  await world.remove(manifest.object.key);
  await world.cli.ok('prune', ...ONLY_NEWEST).then(({ stdout }) => expect(stdout).toContain('newest good'));
  expect(await world.stack.fire('PruneSchedule')).toMatchObject({ swept: { lost: [manifest.id] }, removed: 0 });
  expect(world.stack.function('Maintain').metric('DrillFailed')).toEqual([1]);
  expect((await world.cli.json('show')).id).toBe(old[0].id);
});

test('a deleting mark on the newest backup is revoked, and a mark from a later release stops the prune', async () => {
  const { world, manifest, old, listed } = await withHistory(daysAgo(9));
  const markAs = ({ id }, kind) =>
    world.write(
      `default/marks/${id}/000001.json`,
      JSON.stringify({ formatVersion: 1, seq: 1, kind, at: manifest.createdAt, by: 'someone' }),
    );
  await Promise.all([markAs(manifest, 'deleting'), markAs(old[0], 'legal-hold')]);
  await world.cli.ok('prune', '--apply', ...ONLY_NEWEST);
  expect([await listed(), (await world.cli.json('show')).id]).toEqual([ids([manifest, old[0]]), manifest.id]);
});

test('a table that is empty or behind does not hide what the bucket holds', async () => {
  const { world, manifest, old } = await withHistory(daysAgo(1));
  const forget = ({ id }) =>
    dynamodb.deleteItem({
      TableName: world.stack.env.LIFEBOAT_TABLE,
      Key: { pk: { S: 'default#snapshots' }, sk: { S: id } },
    });
  await forget(manifest);
  expect(await world.cli.ok('show')).toMatchObject({
    stdout: expect.stringContaining(manifest.id),
    stderr: expect.stringContaining(`${manifest.id} is in the bucket but not in the table`),
  });
  await forget(old[0]);
  expect((await curl(world.stack.url, '/v1/snapshots/latest')).json.id).toBe(manifest.id);
});

test('in an existing versioned bucket, space is freed after the undo period; Object Lock waits, and is no error', async () => {
  const Bucket = `locked-${randomUUID()}`;
  await s3.createBucket({ Bucket, ObjectLockEnabledForBucket: true });
  const { world, old } = await withHistory(daysAgo(7, 8, 9), {
    bucket: Bucket,
    keepLast: 2,
    keepDaily: 0,
    keepWeekly: 0,
    keepMonthly: 0,
  });
  const [deletedByHand, locked, free] = old;
  await s3.putObjectRetention({
    Bucket,
    Key: locked.object.key,
    Retention: { Mode: 'COMPLIANCE', RetainUntilDate: new Date(Date.now() + HOUR) },
  });
  const versions = async ({ id }) =>
    ((await s3.listObjectVersions({ Bucket, Prefix: `default/snapshots/${id}.db` })).Versions ?? []).length;

  expect(await world.stack.fire('PruneSchedule')).toMatchObject({ removed: 2, freed: 0 });
  expect(await versions(free)).toBe(1);
  await world.remove(deletedByHand.object.key);
  await world.cli.ok('pin', deletedByHand.id);
  world.s3Relay.intercept = async ({ operation }, forward) => {
    const reply = await forward();
    const aged = String(reply.body).replace(/(?<=<LastModified>)\d{4}/g, '2000');
    return operation === 'ListObjectVersions' ? { ...reply, body: Buffer.from(aged) } : reply;
  };
  expect(await world.stack.fire('PruneSchedule')).toMatchObject({ freed: 3, locked: 1 });
  expect([await versions(deletedByHand), await versions(locked), await versions(free)]).toEqual([1, 1, 0]);
});

test('a copy of the bucket restores alone and keeps its marks, in whatever order its objects arrive', async () => {
  const { world, manifest, old } = await withHistory(daysAgo(1, 2));
  for (const command of ['pin', 'unpin', 'pin']) await world.cli.ok(command, old[0].id);
  const Bucket = `copy-${randomUUID()}`;
  await s3.createBucket({ Bucket });
  const copy = async (keys) => {
    for (const key of keys)
      await s3.putObject({ Bucket, Key: `moved/${key.replace('default', 'renamed')}`, Body: await world.read(key) });
  };
  const replica = world.cli.with({
    LIFEBOAT_BUCKET: Bucket,
    LIFEBOAT_TABLE: '',
    LIFEBOAT_STORE_PREFIX: 'moved',
    LIFEBOAT_CLUSTER: 'renamed',
  });
  const late = [
    manifest.object.key,
    `default/marks/${old[0].id}/000001.json`,
    `default/marks/${old[0].id}/000002.json`,
    `default/snapshots/${old[1].id}.json`,
  ];

  await copy((await world.keys()).filter((key) => !late.includes(key)));
  const early = await replica.ok('show', '-w', 'json');
  expect(JSON.parse(early.stdout)).toMatchObject({ id: old[0].id, flags: ['pinned'] });
  expect(early.stderr).toContain(`${manifest.id}, was passed over`);
  const table = `table-${randomUUID()}`;
  await replica.ok('init', '--table', table);
  expect(await replica.json('reindex', '--table', table)).toEqual({
    indexed: 1,
    current: 0,
    skipped: [old[1].id, manifest.id],
  });

  await copy(late);
  expect((await replica.json('restore', '--data-dir', scratch('data'))).snapshotId).toBe(manifest.id);
  await replica.ok('reindex', '--table', table);
  expect(await replica.json('list', '--table', table)).toEqual(await world.cli.json('list'));
});

test('a mark that another prune makes meanwhile, for a backup that this one has missed, is not revoked', async () => {
  const { world, manifest, old, listed } = await withHistory(daysAgo(2));
  const marks = `default/marks/${old[0].id}/`;
  let hasListedSnapshots = false;
  let newer;
  world.s3Relay.intercept = async (call, forward) => {
    const prefix = call.query.get('prefix');
    hasListedSnapshots ||= prefix === 'default/snapshots/';
    if (hasListedSnapshots && prefix === 'default/marks/') {
      world.s3Relay.intercept = undefined;
      [newer] = await seed(world, { manifest, times: daysAgo(1) });
      const mark = { formatVersion: 1, seq: 1, kind: 'deleting', at: new Date().toISOString(), by: 'another prune' };
      await world.write(`${marks}000001.json`, JSON.stringify(mark));
    }
    return forward();
  };
  await world.cli.ok('prune', '--apply', '--keep-last', 2, ...ONLY_NEWEST);
  expect([await world.keys(marks), await listed()]).toEqual([[`${marks}000001.json`], [manifest.id, newer.id]]);
});
