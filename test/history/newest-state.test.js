// What a command takes when no point is given, and what damage costs.
import { expect, test } from 'vitest';
import { fill } from '../../local/data.ts';
import { MINUTE } from '../../shared/core/units.ts';
import { clockOffBy } from '../support/clock.js';
import { journaled } from '../support/journal.js';
import { flipped, scratch } from '../support/world.js';

const fetched = async (cli, ...args) => Number((await cli.json('fetch', '-o', scratch(), ...args)).file.revision);
const journalKeys = async (world, ending) =>
  (await world.keys('default/journal/')).filter((key) => key.endsWith(ending));

/** A snapshot at revision 2, and then one run of the journal for each of the revisions 3 to 5. */
async function withThreeRuns() {
  const setup = await journaled();
  await setup.client.put('k').value('2');
  const base = await setup.world.backup();
  for (const value of ['3', '4', '5']) await setup.client.put('k').value(value).then(setup.journal);
  return { ...setup, base, cli: setup.world.cli };
}

test('restore, plan and fetch take the journal too, even with its last checkpoint empty or gone; "latest" is a snapshot', async () => {
  const { world, cli } = await withThreeRuns();
  const overUrl = ['--url', world.stack.url];
  expect((await cli.json('restore', '--data-dir', scratch('data'))).revision).toBe('5');
  expect((await cli.json('plan')).revision).toBe('5');
  expect([await fetched(cli), await fetched(cli, ...overUrl), await fetched(cli, 'latest')]).toEqual([5, 5, 2]);

  const last = (await journalKeys(world, '.checkpoint.json')).at(-1);
  for (const damage of [() => world.write(last, Buffer.alloc(0)), () => world.remove(last)]) {
    await damage();
    expect([await fetched(cli), await fetched(cli, ...overUrl), (await cli.json('status')).end.revision]).toEqual([
      5,
      5,
      '5',
    ]);
  }
});

test('a large delete in the journal is refused as after a backup, but the end of a lease is not', async () => {
  const { client, world, journal } = await journaled();
  await fill(client, 120);
  const { ID } = await client.leaseClient.leaseGrant({ TTL: 600 });
  for (let index = 0; index < 200; index++) await client.kv.put({ key: Buffer.from(`leased/${index}`), lease: ID });
  const base = await world.backup();
  await client.leaseClient.leaseRevoke({ ID });
  await journal();
  const before = await fetched(world.cli);
  expect(before).toBe(Number(base.revision) + 1);

  await client.delete().prefix('/registry/');
  await journal();
  const dataDir = ['--data-dir', scratch('data')];
  for (const command of [
    ['fetch', '-o', scratch()],
    ['fetch', '-o', scratch(), base.id, '--time', 'now'],
    ['fetch', '-o', scratch(), '--time', '0s ago'],
    ['plan'],
    ['restore', ...dataDir],
    ['restore', '--if-empty', ...dataDir],
  ])
    expect(await world.cli.error(...command), command.join(' ')).toMatchObject({ exit: 8, before: base.id });
  expect((await world.cli.error('plan')).hint).toContain(`${base.id} --revision ${base.revision}.`);
  expect(await fetched(world.cli, '--revision', before + 1)).toBe(before + 1);
});

test('a hold that no manifest explains is an open reset, over the endpoint too', async () => {
  const { world, cli, base } = await withThreeRuns();
  const mark = {
    formatVersion: 1,
    seq: 1,
    kind: 'hold',
    at: new Date().toISOString(),
    by: 'test',
    reason: 'reset: wiped',
  };
  await world.write(`default/marks/${base.id}/000001.json`, JSON.stringify(mark));
  for (const way of [[], ['--url', world.stack.url]]) {
    for (const command of [['status'], ['fetch', '-o', scratch()]])
      expect(await cli.error(...command, ...way)).toMatchObject({ exit: 8, message: expect.stringContaining(base.id) });
  }
});

test('history reads no further than it is asked, and checks what it reads', async () => {
  const { world, cli } = await withThreeRuns();
  const last = (await journalKeys(world, '.seg.zst')).at(-1);
  await world.write(last, flipped(await world.read(last)));
  const early = await cli.ok('history', 'k', '--revision', 4, '-w', 'json');
  expect(early.stderr).not.toContain('corrupt');
  expect(JSON.parse(early.stdout).map(({ revision }) => revision)).toEqual(['2', '3', '4']);
  expect((await cli.ok('history', 'k')).stderr).toMatch(/is corrupt.*from revision 5 to 5 may be missing/);
  for (const command of [['verify'], ['fetch', '-o', scratch()]])
    expect(await cli.error(...command)).toMatchObject({ exit: 5, hint: expect.stringContaining('--revision 4') });
});

test('the originals stand in for a damaged roll-up', async () => {
  const { client, world, cli, base, journal } = await withThreeRuns();
  await world.backup();
  await client.put('k').value('6').then(journal);
  const originals = await journalKeys(world, '.seg.zst');
  const contents = await Promise.all(originals.map(world.read));
  await cli.ok('rollup', '--wait', '0');
  await Promise.all(originals.map((key, index) => world.write(key, contents[index])));
  const [rollUp] = (await world.keys('default/journal/')).filter(
    (key) => /-r\w+_.*\.seg\./.test(key) && !originals.includes(key),
  );
  await world.write(rollUp, flipped(await world.read(rollUp)));
  expect(await fetched(cli, base.id, '--revision', 4)).toBe(4);
});

test('status fails while a journal that should run has stopped', async () => {
  const { cli } = await withThreeRuns();
  const later = cli.with(clockOffBy(11 * MINUTE));
  expect(await later.error('status')).toMatchObject({ exit: 1, message: expect.stringContaining('journal of') });
  expect((await later.json('status', '--no-journal')).journal.stopped).toBe(false);
});

/** The point with which a hint leads. */
const firstChoice = ({ hint }) => hint.match(/^For the [\w ]+, give ([\w -]+)[,.]/)[1].split(' ');

test('every message about an open reset leads with the end of the old journal', async () => {
  const { cluster, world, cli, base } = await withThreeRuns();
  await cluster.destroy().then(() => cluster.start());
  await world.backup();
  for (const command of [['status'], ['plan'], ['show'], ['plan', '--url', world.stack.url]])
    expect(firstChoice(await cli.error(...command))).toEqual([base.id, '--time', 'now']);
  expect((await world.runs())[0].warnings.join()).toContain(`lifeboat plan ${base.id} --time now`);
  expect((await cli.json('plan', base.id, '--time', 'now')).revision).toBe('5');
});

test('after a large delete the hints lead to the last write before it, though other keys have come since', async () => {
  const { client, world, journal } = await journaled();
  await fill(client, 120);
  await world.backup();
  const { header } = await client.put('last').value('write');
  await client.delete().prefix('/registry/');
  await journal();
  await world.backup();
  for (const added of [0, 150]) {
    await fill(client, added, { from: 1000 });
    await journal();
    const refusal = await world.cli.error('plan', ...firstChoice(await world.cli.error('status')));
    expect((await world.cli.json('plan', ...firstChoice(refusal))).revision).toBe(header.revision);
  }
});

test('a plan warns once that the journal holds more, and its restore does not', async () => {
  const { cli, base } = await withThreeRuns();
  const file = scratch('plan.json');
  expect((await cli.ok('plan', base.id, '-o', file)).stderr).toContain('The journal holds more');
  expect((await cli.ok('restore', '--plan', file, '--data-dir', scratch('data'))).stderr).not.toContain('--time now');
});
