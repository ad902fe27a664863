import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { stateOf } from '../../../local/etcd.ts';
import { enableAuth, PASSWORD } from '../../support/auth.js';
import { journaled } from '../../support/journal.js';
import { emptyHosts } from '../../support/restore.js';
import { dynamodb, scratch } from '../../support/world.js';

const restoredState = async (world, version, ...flags) =>
  stateOf((await (await emptyHosts({ version })).restore(await world.fetch(...flags))).client());
const named = async (world, suffix) => (await world.keys('default/journal/')).filter((key) => key.endsWith(suffix));

describe.each(['3.5', '3.4'])('etcd %s', (version) => {
  test('a cluster restored with the same flags, and written past its old revision, is never spliced onto the old history', async () => {
    const { cluster, client, world, journal } = await journaled({ version });
    await fill(client, 3, { batch: 1 });
    const base = await world.backup();
    await fill(client, 6, { batch: 1, from: 100 });
    const old = await stateOf(client);
    await journal();
    await cluster.restore(await world.fetch(base.id));
    await fill(cluster.client(), 6, { batch: 1, from: 200 });
    const fresh = await stateOf(cluster.client());

    const { gaps, snapshots, timeline } = await journal();
    expect([gaps, snapshots.length]).toEqual([['the history at revision 10 differs from the stored one'], 1]);
    await fill(cluster.client(), 3, { batch: 1 }).then(journal);
    const fetch = (...flags) => world.cli.error('fetch', '-o', scratch(), ...flags);
    expect(await fetch('--revision', 10)).toMatchObject({
      exit: 2,
      code: 'ambiguous-revision',
      timelines: [base.timeline, timeline],
    });
    expect(await fetch('--time', 'now')).toMatchObject({
      exit: 8,
      hint: expect.stringContaining(`${base.id} --time now`),
    });
    expect(await fetch(base.id, '--revision', 12)).toMatchObject({ exit: 4 });
    expect(await restoredState(world, version, '--time', 'now', '--timeline', base.timeline)).toEqual(old);
    expect(await restoredState(world, version, '--revision', 10, '--timeline', timeline)).toEqual(fresh);

    // Even under the old timeline's name, the new segment is refused: only digests authorise a replay.
    const spliced = (await named(world, '.seg.zst')).at(-1);
    await world.write(spliced.replace(timeline, base.timeline), await world.read(spliced));
    expect(await fetch(base.id, '--revision', 12)).toMatchObject({ exit: 5 });
  });

  test('compaction makes a gap, never a lost delete; a full backup follows, and a restore into the gap is refused', async () => {
    const { client, world, journal } = await journaled({ version });
    await client.put('doomed').value('x');
    await journal();
    await client.put('a').value('1');
    await journal();
    await client.put('a').value('2');
    const during = new Date().toISOString();
    const { header } = await client.kv.txn({
      success: [{ request_put: { key: Buffer.from('b') } }, { request_delete_range: { key: Buffer.from('doomed') } }],
    });
    await client.kv.compact({ revision: header.revision, physical: true });

    expect(await journal()).toMatchObject({
      gaps: [expect.stringContaining('compacted')],
      snapshots: [expect.any(String)],
      revision: '5',
    });
    expect(world.stack.function('Journal').metric('JournalGaps')).toEqual([0, 0, 0, 1]);
    for (const point of [
      ['--revision', 4],
      ['--time', during],
    ]) {
      expect(await world.cli.error('fetch', '-o', scratch(), ...point)).toMatchObject({
        exit: 4,
        message: expect.stringContaining('gap'),
        before: '3',
        after: '5',
      });
    }
    // That backup is compacted at its own revision, and the journal goes on from it.
    expect(await journal()).toMatchObject({ gaps: [], snapshots: [] });
    await client.put('a').value('3');
    expect(await journal()).toMatchObject({ gaps: [], segments: 1 });
    await client.put('a').value('4');
    expect(await journal()).toMatchObject({ gaps: [], segments: 1 });
    expect((await restoredState(world, version, '--time', 'now')).kvs).toEqual((await stateOf(client)).kvs);
    expect((await world.cli.json('show')).resets).toBeUndefined();
  });

  test("a backlog above gRPC's 4 MiB, with the link cut and an expired token, loses nothing", async () => {
    const { client, relay, world, journal } = await journaled({ version, relayed: true });
    await world.backup();
    await fill(client, 60, { batch: 4, value: () => randomBytes(300_000) });
    const state = await stateOf(client);
    await enableAuth({ client: () => client });
    await world.cli.ok('backup', '--cluster', 'elsewhere', '--user', `root:${PASSWORD}`);

    // A reply that is `created` and `canceled`, for a token that has expired.
    const reason = Buffer.from('rpc error: code = Unauthenticated desc = etcdserver: invalid auth token');
    const faults = [
      [0, Buffer.concat([Buffer.from([0x18, 1, 0x20, 1, 0x32, reason.length]), reason])],
      [1, 'cut'],
    ];
    relay.tamper = (method, reply, index) =>
      method === 'Watch' && index === faults[0]?.[0] ? faults.shift()[1] : reply;
    const result = await world.cli.json('journal', '--user', `root:${PASSWORD}`);
    expect([faults, result.gaps, result.segments > 3]).toEqual([[], [], true]);
    const base = (await world.cli.json('list')).at(-1);
    expect(await restoredState(world, version, base.id, '--revision', state.revision)).toEqual(state);
    // Only 3.5 can say that auth has changed.
    expect(result.snapshots).toHaveLength(version === '3.5' ? 1 : 0);
    await expect(journal()).rejects.toThrow(/root role/);
  });
});

test('a compaction while the journal catches up is noticed before anything is stored', async () => {
  const { client, relay, world, journal } = await journaled({ relayed: true });
  await fill(client, 2, { batch: 1 }).then(world.backup);
  await fill(client, 5, { batch: 1 });
  relay.tamper = async (method, reply) => {
    // The first read after the watch opens finds the last stored revision whole.
    if (method !== 'Range' || !relay.calls.includes('Watch')) return reply;
    relay.tamper = undefined;
    await client.kv.compact({ revision: 6 });
    return reply;
  };
  expect(await journal()).toMatchObject({ segments: 0, gaps: ['etcd has compacted revision 4'] });
});

test('a scheduled backup sees a restore by the journal, though its last snapshot is older than the fork', async () => {
  const { cluster, client, world, journal } = await journaled();
  const base = await world.backup();
  await fill(client, 5, { batch: 1 }).then(journal);
  await cluster.restore(await world.fetch(base.id));
  expect((await world.backup()).resets[0].reasons).toEqual(['the revision fell from 6 to 1']);
});

test('a proved reset is not forgotten when its backup fails and compaction then removes the proof', async () => {
  const { cluster, client, relay, world, journal } = await journaled({ relayed: true });
  const base = await world.backup();
  await fill(client, 3, { batch: 1 }).then(journal);
  await cluster.restore(await world.fetch(base.id));
  await fill(cluster.client(), 9, { batch: 1, from: 50 });
  relay.tamper = (method, reply) => (method === 'Snapshot' ? 'cut' : reply);
  await expect(journal()).rejects.toThrow(/snapshot stream/);
  relay.tamper = undefined;
  await cluster.client().kv.compact({ revision: 8, physical: true });
  expect((await world.backup()).resets[0].reasons).toEqual(['the history at revision 4 differs from the stored one']);
});

test("a checkpoint from a fast clock does not become the journal's end", async () => {
  const { client, world, journal } = await journaled();
  await journal();
  const [key] = await named(world, '.checkpoint.json');
  await world.write(key.replace(/journal\/\d{4}/, 'journal/2996'), await world.read(key));
  await client.put('a').value('b').then(journal);
  expect((await world.cli.json('fetch', '--time', 'now', '-o', scratch())).file.revision).toBe('2');
});

test('above --max-backlog it takes a snapshot instead', async () => {
  const { client, world } = await journaled();
  await world.backup();
  await fill(client, 11, { batch: 1 });
  expect(await world.cli.json('journal', '--max-backlog', 10)).toMatchObject({
    segments: 0,
    revision: '12',
    gaps: [expect.stringContaining('11 revisions are waiting')],
  });
});

test('two runs at once store overlapping segments, and each revision is applied once', async () => {
  const { client, world, journal } = await journaled();
  await world.backup();
  await fill(client, 5, { batch: 1 });
  const Key = { pk: { S: 'default#locks' }, sk: { S: 'journal' } };
  world.s3Relay.intercept = async ({ operation }, forward) => {
    if (operation !== 'PutObject') return forward();
    world.s3Relay.intercept = undefined;
    expect(await journal()).toEqual({ busy: true });
    await dynamodb.deleteItem({ TableName: world.stack.env.LIFEBOAT_TABLE, Key });
    await fill(client, 3, { batch: 1 }).then(journal);
    return forward();
  };
  await journal();
  await fill(client, 2, { batch: 1 }).then(journal);
  expect((await named(world, '.seg.zst')).map((key) => key.match(/_(\d+-\d+)\./)[1])).toEqual(['2-6', '2-9', '10-11']);
  const joined = await world.backup();
  await fill(client, 1).then(journal);
  expect(await restoredState(world, '3.5', '--revision', 12)).toEqual(await stateOf(client));
  expect((await world.stack.fire('DrillSchedule')).verified[0]).toBe(joined.id);
});

test('--follow stays on one watch, survives a restart of etcd, and ends cleanly on Ctrl-C', async () => {
  const { cluster, client, relay, world, stored } = await journaled({ relayed: true });
  await client.put('a').value('0');
  const follow = world.cli.spawn('journal', '--follow', '-w', 'json');
  await stored(2);
  await client.put('a').value('1');
  await stored(3);
  expect(relay.calls.filter((method) => method === 'Watch')).toHaveLength(1);
  await cluster.stop().then(() => cluster.start());
  await cluster.client().put('a').value('2');
  await stored(4);
  await follow.stop('SIGINT');
  const { code, stdout } = await follow.finished;
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { revision: '4', gaps: [] }]);
});

test("prune applies the journal's retention", async () => {
  const { client, world, journal } = await journaled({ config: { keepJournal: '1ms' } });
  await world.backup();
  for (const _ of [1, 2]) await fill(client, 2, { batch: 1 }).then(journal).then(world.backup);
  expect((await world.stack.fire('PruneSchedule')).journalExpired).toBe(2);
  expect((await world.cli.json('status', '--keys-elsewhere')).windows).toMatchObject([{ from: '3', to: '5' }]);
  expect((await world.cli.ok('fetch', '--revision', 4, '-o', scratch())).stdout).toContain('replayed onto');
});
