import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../../../local/etcd.ts';
import { compressFrame, decompressFrame } from '../../../shared/archive/codec/zstd.ts';
import { parseJournalName, rollUpName, storedHashOf } from '../../../shared/model/journal-entries.ts';
import { decodeSegment, encodeSegment } from '../../../shared/snapshot/segment.ts';
import { newKey } from '../../support/encryption.js';
import { deploy, flipped, scratch } from '../../support/world.js';

const RUNS = 4;
let cluster;
let base;
let key;
/** Two folder stores of one history: a snapshot, some journal runs, a snapshot, and one more run. */
const samples = {};
/** The time and the revision after each of those runs. */
const moments = [];

beforeAll(async () => {
  cluster = await Cluster.start();
  base = await deploy(cluster);
  key = await newKey();
  Object.assign(samples, { plain: scratch('plain'), encrypted: scratch('encrypted') });
  const inBoth = (command) =>
    Promise.all([
      base.cli.ok(command, '--folder', samples.plain),
      base.cli.ok(command, '--folder', samples.encrypted, ...key.to),
    ]);
  const client = cluster.client();
  const { ID: lease } = await client.leaseClient.leaseGrant({ TTL: 900 });
  await client.put('first').value('x');
  await inBoth('backup');
  for (let run = 0; run <= RUNS; run++) {
    if (run === RUNS) await inBoth('backup');
    await client.put(`leased-${run}`).value('x').lease(lease);
    await client.delete().key(`leased-${run - 1}`);
    const { header } = await client.put('busy').value(String(run));
    await inBoth('journal');
    moments.push({ time: new Date().toISOString(), revision: header.revision });
  }
});
afterAll(() => cluster.destroy());

function copyOf(sample) {
  const folder = scratch('store');
  cpSync(samples[sample], folder, { recursive: true });
  const journal = join(folder, 'default/journal');
  const names = () => readdirSync(journal).filter((name) => parseJournalName(name, 0));
  return {
    folder,
    cli: base.cli.with({ LIFEBOAT_BUCKET: '', LIFEBOAT_TABLE: '', LIFEBOAT_FOLDER: folder, ETCDCTL_ENDPOINTS: '' }),
    names,
    entries: (kind) =>
      names().flatMap((name) => (parseJournalName(name, 0).kind === kind ? parseJournalName(name, 0) : [])),
    read: ({ name }) => readFileSync(join(journal, name)),
    write: ({ name }, bytes) => writeFileSync(join(journal, name), bytes),
    damage: ({ name }) => writeFileSync(join(journal, name), flipped(readFileSync(join(journal, name)), 0)),
  };
}

/** What a user can learn from the journal: the file at each moment and at a revision between, and each change with its times. */
async function answers(cli) {
  const points = [...moments.map(({ time }) => ['--time', time]), ['--revision', moments[1].revision - 1]];
  const files = [];
  for (const point of points) files.push((await cli.json('fetch', '-o', scratch(), ...point, ...key.open)).file.sha256);
  const { windows, journal } = await cli.json('status');
  return { files, windows, holes: journal.holes, history: await cli.json('history', '', '--prefix', ...key.open) };
}

const now = ['rollup', '--wait', '0'];

describe.each(['plain', 'encrypted'])('a journal that is %s', (sample) => {
  test('gives the same answers once it is rolled up with no identity, from far fewer objects', async () => {
    const { cli, names } = copyOf(sample);
    const before = await answers(cli);
    expect(new Set(before.files).size).toBe(RUNS + 2);
    expect(await cli.json(...now)).toEqual({ written: 2, removed: 2 * RUNS, waiting: 0, damaged: [] });
    // The last run's two objects stay as they are.
    expect(names()).toHaveLength(4);
    expect(await answers(cli)).toEqual(before);
    expect(await cli.json(...now)).toMatchObject({ written: 0, removed: 0 });
  });

  test('loses nothing to a roll-up that is damaged before its turn, which is made anew', async () => {
    const store = copyOf(sample);
    const originals = store.names().map((name) => [{ name }, store.read({ name })]);
    await store.cli.ok(...now);
    const rolledUp = store.names();
    for (const [entry, bytes] of originals) store.write(entry, bytes);
    for (const kind of ['segment', 'checkpoint']) store.damage(store.entries(kind).find(({ isRollUp }) => isRollUp));

    expect(await store.cli.error(...now)).toMatchObject({ exit: 5 });
    expect(store.names()).toEqual(originals.map(([{ name }]) => name));
    await store.cli.ok(...now);
    expect(store.names()).toEqual(rolledUp);
  });

  test('keeps a damaged object as it is, and rolls up the rest', async () => {
    const store = copyOf(sample);
    const damaged = [store.entries('segment')[2], store.entries('checkpoint')[1]];
    for (const entry of damaged) store.damage(entry);
    expect(await store.cli.error(...now)).toMatchObject({ exit: 5 });
    expect(store.names()).toEqual(expect.arrayContaining(damaged.map(({ name }) => name)));
    const fetch = ['fetch', '-o', scratch(), ...key.open];
    expect((await store.cli.json(...fetch, '--revision', moments[1].revision)).file.revision).toBe(moments[1].revision);
    expect(await store.cli.error(...fetch, '--force', '--time', moments[2].time)).toMatchObject({ exit: 5 });
  });

  test('is copied whichever side rolls it up first, and nothing twice', async () => {
    const source = copyOf(sample);
    const destination = copyOf(sample);
    await destination.cli.ok(...now);
    expect((await source.cli.json('copy', '--to-folder', destination.folder)).journal.copied).toBe(0);

    await source.cli.ok(...now);
    rmSync(destination.folder, { recursive: true });
    expect((await source.cli.json('copy', '--to-folder', destination.folder)).journal.copied).toBe(4);
    expect(destination.names()).toEqual(source.names());
  });
});

test('a roll-up that is sound in itself but holds other values removes only what it does hold', async () => {
  const store = copyOf('plain');
  const singles = store.entries('segment').slice(0, 2);
  const [first, second] = await Promise.all(
    singles.map(async (entry) => decodeSegment(await decompressFrame(store.read(entry), 2 ** 20))),
  );
  const { value } = second.revisions.at(-1).records[0];
  value[value.length - 1] ^= 1;
  const header = { ...first.header, to: second.header.to };
  const forged = await compressFrame(encodeSegment({ header, revisions: [...first.revisions, ...second.revisions] }));
  store.write({ name: rollUpName(singles, storedHashOf(forged)) }, forged);

  await store.cli.ok(...now);
  expect(singles.map(({ name }) => store.names().includes(name))).toEqual([false, true]);
});

test('a damaged index stays once some of its checkpoints are gone, so that a time in it is refused and not rounded down', async () => {
  const store = copyOf('plain');
  const leftOver = store.entries('checkpoint')[RUNS - 1];
  const bytes = store.read(leftOver);
  await store.cli.ok(...now);
  store.write(leftOver, bytes);
  const index = store.entries('checkpoint').find(({ isRollUp }) => isRollUp);
  store.damage(index);

  expect(await store.cli.error(...now)).toMatchObject({ exit: 5 });
  expect(store.names()).toContain(index.name);
  expect(await store.cli.error('fetch', '-o', scratch(), '--time', moments[1].time)).toMatchObject({ exit: 5 });
});

test('a run that is dated before a snapshot, and has a later revision, is not joined to those before it', async () => {
  const store = copyOf('plain');
  const segments = store.entries('segment');
  const [before, late] = segments.slice(-2);
  const name = before.name.split('-')[0] + late.name.slice(late.name.indexOf('-'));
  store.write({ name }, store.read(late));
  rmSync(join(store.folder, 'default/journal', late.name));

  await store.cli.ok(...now);
  expect(store.names()).toContain(name);
  expect(store.entries('segment').find(({ isRollUp }) => isRollUp)).toMatchObject({ to: before.to });
});

test('once a store is encrypted, its plain segments are not written again', async () => {
  const store = copyOf('plain');
  await base.cli.ok('backup', '--folder', store.folder, ...key.to);
  const segments = store.entries('segment');
  expect(await store.cli.json(...now)).toMatchObject({ written: 1 });
  expect(store.entries('segment')).toEqual(segments);
});

describe.each(['plain', 'encrypted'])('an interim roll-up that an earlier release left in a %s store', (sample) => {
  /** It has the bytes of an ordinary roll-up, and an `i` in its name. */
  async function withInterim() {
    const rolled = copyOf(sample);
    await rolled.cli.ok(...now);
    const rollUp = rolled.entries('segment').find(({ isRollUp }) => isRollUp);
    const store = copyOf(sample);
    const single = store.entries('segment')[1];
    const interim = { name: rollUp.name.replace('Z-r', 'Z-i') };
    store.write(interim, rolled.read(rollUp));
    const busy = ({ cli } = store) =>
      cli
        .ok('get', 'busy', '--no-cache', '--revision', moments[2].revision, ...key.open)
        .then(({ stdout }) => stdout.trim());
    return { store, single, interim, busy };
  }

  test('harms no reader when it is damaged, and is removed', async () => {
    const { store, interim, busy } = await withInterim();
    store.damage(interim);
    expect(await busy()).toBe('2');
    expect(await store.cli.json(...now)).toMatchObject({ damaged: [] });
    expect([store.names().includes(interim.name), await busy()]).toEqual([false, '2']);
  });

  test('is read, copied and kept if it alone has a revision', async () => {
    const { store, single, busy } = await withInterim();
    rmSync(join(store.folder, 'default/journal', single.name));
    expect(await busy()).toBe('2');
    const far = scratch('far');
    await store.cli.ok('copy', '--to-folder', far);
    await store.cli.ok(...now);
    expect([await busy(), await busy({ cli: store.cli.with({ LIFEBOAT_FOLDER: far }) })]).toEqual(['2', '2']);
  });

  test('becomes an ordinary roll-up if an original is damaged', async () => {
    const { store, single, interim, busy } = await withInterim();
    store.damage(single);
    expect(await store.cli.error(...now)).toMatchObject({ exit: 5 });
    expect([store.names().includes(interim.name), await busy()]).toEqual([false, '2']);
  });
});

test('what is young is left alone, and prune rolls up too', async () => {
  const { cli } = copyOf('plain');
  expect(await cli.json('rollup')).toEqual({ written: 0, removed: 0, waiting: 0, damaged: [] });
  const mistyped = await cli.error('rollup', '--cluster', 'defualt');
  expect(mistyped).toMatchObject({ exit: 4, hint: expect.stringContaining('holds default') });
  const store = copyOf('plain');
  // The names keep their order across a new year, and a leap day stays one.
  const aged = (name) => name.replace(/^\d{4}/, (year) => year - 8);
  for (const name of store.names()) store.write({ name: aged(name) }, store.read({ name }));
  expect((await store.cli.ok('prune')).stdout).toMatch(/It also rolls up \d+ journal objects/);
  expect((await store.cli.ok('prune', '--apply')).stderr).toContain('Stored 2 roll-ups, and removed 0');
});

test('the function removes only what readers have had time to finish with, and the endpoint serves the rest', async () => {
  // Its own processes, since the SDK remembers a server's clock.
  const world = await deploy(cluster, { journal: true }, { warm: false });
  const { cli } = copyOf('plain');
  await cli.ok('copy', '--to-bucket', world.Bucket, '--to-table', world.cli.env.LIFEBOAT_TABLE);
  const before = await answers(cli);
  const rollUp = () => world.stack.fire('ReportSchedule', undefined, 1);
  expect(await rollUp()).toMatchObject({ written: 0 });

  // The function goes by the store's clock, so this makes it an hour later.
  let isFresh = true;
  world.s3Relay.intercept = async (call, forward) => {
    // The SDK follows that clock too, so its requests are signed again with the true time.
    const reply = await forward(call);
    if (call.operation !== 'ListObjectsV2') return reply;
    const later = new Date(Date.now() + 3_600_000);
    const dated = String(reply.body).replace(/<LastModified>[^<]+</g, `<LastModified>${later.toISOString()}<`);
    const body = isFresh ? Buffer.from(dated) : reply.body;
    return { ...reply, headers: { ...reply.headers, date: later.toUTCString() }, body };
  };
  expect(await rollUp()).toMatchObject({ written: 2, removed: 0, waiting: 2 * RUNS });
  isFresh = false;
  expect(await rollUp()).toMatchObject({ written: 0, removed: 2 * RUNS });
  world.s3Relay.intercept = undefined;
  expect(world.s3Relay.calls.filter(({ operation }) => operation === 'DeleteObjects')).toHaveLength(2);

  const remote = cli.with({ LIFEBOAT_FOLDER: '', LIFEBOAT_URL: world.stack.url });
  expect(await answers(remote)).toEqual(before);
});

test('a time is looked for only in the journal that follows its snapshot', async () => {
  await base.cli.ok('copy', '--folder', samples.plain, '--to-bucket', base.Bucket);
  const start = base.s3Relay.calls.length;
  await base.fetch('--time', 'now');
  const listings = base.s3Relay.calls.slice(start).filter(({ query }) => query.get('prefix') === 'default/journal/');
  expect(listings.map(({ query }) => query.has('start-after'))).toEqual([true]);
});
