import { readFileSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { fill, seeded } from '../../local/data.ts';
import { stateOf } from '../../local/etcd.ts';
import { output, waitFor } from '../../local/processes.ts';
import { randomWriter } from '../../local/workload.ts';
import { program } from '../../scripts/programs.mjs';
import { sha256 } from '../../shared/core/bytes.ts';
import { curl } from '../support/http.js';
import { journaled } from '../support/journal.js';
import { emptyHosts, restoreInto, standIn } from '../support/restore.js';
import { flipped, scratch } from '../support/world.js';

const structureCheck = (file) =>
  output(program('etcd3.5', 'etcdutl'), ['snapshot', 'status', file, '-w', 'json']).then(JSON.parse);

describe.each(['3.5', '3.4'])('etcd %s', (version) => {
  test('exact: after random writes, backups and journal runs, any revision comes back as it was', async () => {
    const seed = Number(process.env.LIFEBOAT_SEED ?? version.at(-1));
    const random = seeded(seed);
    const { cluster, client, world, journal } = await journaled({ version });
    // etcd 3.4 forgets leases with negative ids whenever it starts.
    const write = randomWriter(random, { negativeLeases: version !== '3.4' });
    // Enough for a tree of three levels, whose right edge the replay has to rebuild.
    await fill(client, 400, { batch: 20 });
    const first = Number((await world.backup()).revision);
    await journal();
    for (let round = 0; round < 8; round++) {
      for (let count = 10 + random() * 60; count > 0; count--) await write(client);
      await (random() < 0.3 ? world.backup() : journal());
    }
    const last = Number((await journal()).revision);

    const restored = await emptyHosts({ version });
    let leasedKeys = 0;
    for (const revision of [last, ...[1, 2, 3, 4].map(() => first + 1 + Math.floor(random() * (last - first)))]) {
      const file = await world.fetch('--revision', revision);
      expect((await structureCheck(file)).revision).toBe(revision);
      await restored.restore(file);
      expect(await stateOf(restored.client()), `seed ${seed}, revision ${revision}`).toEqual(
        await stateOf(client, String(revision)),
      );
      const { leases } = await restored.client().leaseClient.leaseLeases();
      const leased = (await stateOf(restored.client())).kvs.filter(({ lease }) => lease !== '0');
      for (const { lease } of leased) expect(leases).toContainEqual({ ID: lease });
      leasedKeys += leased.length;
      expect((await restored.client().put('still').value('writable')).header.revision).toBe(String(revision + 1));
    }
    expect(leasedKeys, `seed ${seed} left no key with a lease`).toBeGreaterThan(0);
    await cluster.stop();
  });

  test('leased keys are there after a restore and then expire, whenever their lease was granted or ended', async () => {
    const { client, world, journal } = await journaled({ version });
    const leased = async (key, ttl) => {
      const lease = client.lease(ttl);
      await lease.put(key).value('x');
      return lease;
    };
    // Long enough to outlast a late renewal, and the first read after the restore.
    const shortTtl = 10;
    const early = await leased('granted before', shortTtl);
    await world.backup();
    const late = await leased('granted after', shortTtl);
    const ended = await leased('ended', 1000);
    const { header } = await ended.put('ended too').value('x');
    await ended.revoke();
    await journal();
    for (const lease of [early, late]) lease.release();

    const restored = (
      await (await emptyHosts({ version })).restore(await world.fetch('--revision', header.revision))
    ).client();
    expect(await restored.getAll().keys()).toEqual(['ended', 'ended too', 'granted after', 'granted before']);
    await waitFor('the short leases to end', async () => (await restored.getAll().keys()).length === 2);
    // The slow suite waits out this one's minute. Here it is ended by hand: its keys must hang on it.
    const [{ lease: ID }] = (await restored.get('ended').exec()).kvs;
    expect((await restored.leaseClient.leaseTimeToLive({ ID })).grantedTTL).toBe('60');
    await restored.leaseClient.leaseRevoke({ ID });
    expect(await restored.getAll().keys()).toEqual([]);
  });

  test('--compact keeps only the live versions, and etcd goes on from it', async () => {
    const { client, world, journal } = await journaled({ version });
    for (let round = 0; round < 5; round++) await fill(client, 600);
    await world.backup();
    await client.delete().prefix('/registry/events/');
    await journal();
    const [whole, compact] = [await world.fetch('--time', 'now'), await world.fetch('--time', 'now', '--compact')];
    expect(statSync(compact).size).toBeLessThan(statSync(whole).size / 6);
    await structureCheck(compact);

    const { kvs, revision } = await stateOf(client);
    const restored = (await (await emptyHosts({ version })).restore(compact)).client();
    expect(await stateOf(restored)).toMatchObject({ kvs, revision, compactRevision: revision });
    const { header } = await restored.delete().all();
    await restored.kv.compact({ revision: header.revision, physical: true });
    await restored.maintenance.defragment();
    expect(await restored.getAll().keys()).toEqual([]);
  });
});

test('--time never includes a later change, says what it chose, and works by every way in', async () => {
  const { client, world, journal } = await journaled();
  const base = await world.backup();
  const { revision } = (await client.put('a').value('1')).header;
  await journal();
  await client.put('a').value('2');
  const between = new Date().toISOString();
  await client.put('a').value('3');
  await journal();

  const hashes = new Set();
  for (const way of [[], ['--no-table'], ['--url', world.stack.url]]) {
    const { stdout, stderr } = await world.cli.ok('fetch', '--time', between, '-o', scratch(), '-w', 'json', ...way);
    const { file } = JSON.parse(stdout);
    expect([file.revision, stderr]).toEqual([
      revision,
      expect.stringMatching(`Chose revision ${revision}, as of .*s before ${between}`),
    ]);
    hashes.add(file.sha256).add(sha256(readFileSync(file.path)));
  }
  expect(hashes.size).toBe(1);
  expect(await world.cli.error('fetch', '--time', '1h ago', '-o', scratch())).toMatchObject({
    exit: 4,
    after: base.revision,
  });
  expect((await curl(world.stack.url, '/v1/replay?time=now')).json).toMatchObject({
    base: { id: base.id },
    revision: '4',
    segments: [{ to: '2' }, { from: '3' }],
  });
  expect((await curl(world.stack.url, '/v1/replay?revision=99')).json).toMatchObject({ status: 404, before: '4' });
  expect((await curl(world.stack.url, '/v1/journal')).json.items).toHaveLength(4);

  expect((await restoreInto(world.cli, ['latest'])).result.warnings).toEqual([
    expect.stringContaining('The journal holds more: up to revision 4'),
  ]);
  expect((await world.cli.ok('status', '--keys-elsewhere')).stdout).toMatch(
    /journal +·+━.*recoverable: revisions 1 to 4/s,
  );
});

test('with several members a time goes through plan, which fixes the revision, for commands and for scripts', async () => {
  const { client, world, journal } = await journaled();
  await world.backup();
  await fill(client, 10, { batch: 1 });
  await journal();
  const hosts = await emptyHosts({ size: 2 });
  const members = ['--initial-cluster', hosts.initialCluster, '--time', 'now'];
  expect(await world.cli.error('restore', '--name', 'm1', '--data-dir', scratch('data'), ...members)).toMatchObject({
    exit: 2,
  });

  const { kvs } = await stateOf(client);
  const plan = await world.cli
    .with(standIn())
    .json('plan', ...members, '--kubernetes', '--script', scratch('plan'), '--data-dir', hosts.member(0).dataDir);
  await client.put('later').value('x').then(journal);
  await world.cli.ok(...plan.members[0].args);
  await output('sh', [plan.members[1].script], {
    env: { PATH: world.cli.env.PATH, DATA_DIR: hosts.member(1).dataDir },
  });
  await world.cli.ok('verify', '--live', '--endpoints', (await hosts.start()).endpoints);
  expect((await stateOf(hosts.client())).kvs).toEqual(kvs);
});

test('a missing or altered segment is refused by name, and fails the drill', async () => {
  const { client, world, journal } = await journaled();
  const base = await world.backup();
  for (let round = 0; round < 3; round++) await fill(client, 5, { batch: 1 }).then(journal);
  const [, middle] = (await world.keys('default/journal/')).filter((key) => key.endsWith('.seg.zst'));
  const original = await world.read(middle);
  const fetchNow = () => world.cli.error('fetch', base.id, '--time', 'now', '-o', scratch());
  await world.backup();
  const drill = () => world.stack.fire('DrillSchedule');
  expect((await drill()).replayedFrom).toBe(base.id);

  await world.write(middle, flipped(original));
  expect(await fetchNow()).toMatchObject({ exit: 5, message: expect.stringContaining(middle.split('/').at(-1)) });
  await expect(drill()).rejects.toThrow(/journal segment .* is corrupt/);
  await world.remove(middle);
  expect(await fetchNow()).toMatchObject({
    exit: 4,
    message: expect.stringContaining('no segment for revisions 7 to 11'),
    before: '6',
  });
  await expect(drill()).rejects.toThrow(/no segment for revisions 7 to 11/);
});
