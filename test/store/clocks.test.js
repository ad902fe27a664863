import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../local/etcd.ts';
import { DAY, HOUR, MINUTE } from '../../shared/core/units.ts';
import { idPrefix } from '../../shared/model/ids.ts';
import { clockOffBy, hostClockOffBy } from '../support/clock.js';
import { newKey } from '../support/encryption.js';
import { commandLine, deploy, scratch } from '../support/world.js';

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
});
afterAll(() => cluster.destroy());

const put = (value) => cluster.client().put('k').value(value);

function onFolder(folder = scratch('backups')) {
  return { folder, cli: commandLine({ LIFEBOAT_FOLDER: folder, ETCDCTL_ENDPOINTS: cluster.endpoints }) };
}

const heal = (cli) => cli.json('restore', '--if-empty', '--data-dir', scratch('data'));

test("no answer from a folder depends on its files' times", async () => {
  const { folder, cli } = onFolder();
  const key = await newKey();
  await put('old');
  await cli.ok('pin', (await cli.json('backup')).id);
  await cli.ok('kit', 'put', ...key.to, key.file);
  const { header } = await put('new');
  await cli.ok('journal');
  async function answers() {
    const { snapshots, windows, fresh } = await cli.json('status');
    const { stdout } = await cli.ok('get', 'k', '--time', 'now');
    const { revision } = await heal(cli);
    return { snapshots, windows, fresh, stdout, revision, kits: await cli.json('kit', 'list') };
  }
  const before = await answers();
  expect(before.revision).toBe(header.revision);

  for (const time of [0, Date.now() - HOUR, Date.now() + 9 * HOUR]) {
    for (const name of readdirSync(folder, { recursive: true })) utimesSync(join(folder, name), 0, new Date(time));
    expect(await answers()).toEqual(before);
  }
});

test('a backup from a fast clock is not fresh, and the next one is both fresh and the newest', async () => {
  const { cli } = onFolder();
  await cli.with(hostClockOffBy(8 * HOUR)).ok('backup');
  const { code, stdout, stderr } = await cli.run('status');
  expect([code, stdout, stderr]).toEqual([1, expect.stringMatching(/STALE.*ahead/), expect.stringContaining('clock')]);

  await put('corrected');
  const { id } = await cli.json('backup');
  expect(await cli.json('status')).toMatchObject({ fresh: true, snapshotId: id });
  expect((await cli.ok('get', 'k')).stdout).toContain('corrected');
  expect(await cli.with(clockOffBy(2 * HOUR)).error('status')).toMatchObject({ code: 'stale' });
});

test('a prune with a clock that is three days fast keeps what is minutes old', async () => {
  const { cli } = onFolder();
  for (const value of ['1', '2', '3']) {
    await cli.ok('backup');
    await put(value).then(() => cli.ok('journal'));
  }
  const fast = cli.with(hostClockOffBy(3 * DAY));
  await fast.ok('backup');
  expect(await fast.json('prune', '--apply')).toMatchObject({ journalExpired: 0 });
  expect(await cli.json('list')).toHaveLength(4);
});

test("a clock that is ahead of the store's stores nothing, and what one once left blocks no healing", async () => {
  const world = await deploy(cluster);
  const { folder, cli: onServer } = onFolder();
  const inBucket = world.cli.with({ LIFEBOAT_TABLE: '' });
  const { id, object } = await inBucket.json('backup');
  await onServer.ok('backup');
  const stored = async () => [
    ...(await world.keys('default/snapshots/')),
    ...(await world.keys('default/journal/')),
    ...readdirSync(folder, { recursive: true }).filter((name) => /snapshots|journal\//.test(name)),
  ];
  const before = await stored();
  await put('refused');
  for (const cli of [inBucket, onServer]) {
    for (const command of ['backup', 'journal'])
      expect(await cli.with(clockOffBy(10 * MINUTE)).error(command)).toMatchObject({ code: 'clock-wrong' });
  }
  expect(await stored()).toEqual(before);

  await world.write(`default/snapshots/${idPrefix(Date.now() + HOUR)}-00000000.db.zst`, await world.read(object.key));
  expect(await heal(inBucket)).toMatchObject({ snapshotId: id });
});
