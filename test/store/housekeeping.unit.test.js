import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { Settings } from '../../shared/config/settings.ts';
import { collect } from '../../shared/core/async.ts';
import { HOUR, isoTime } from '../../shared/core/units.ts';
import { prune, pruneOptions } from '../../shared/jobs/maintain/prune.ts';
import { newId } from '../../shared/model/ids.ts';
import { Store } from '../../shared/store/store.ts';

const newStore = () =>
  Store.open({ signal: new AbortController().signal, report: console }, new Settings({ folder: tempDir() }));
const hoursAgo = (hours) => Date.now() - hours * HOUR;

test("the sweep removes a killed writer's ballots after a day, and no other object among the marks", async () => {
  const store = newStore();
  const { objects } = store.archive;
  async function write(key, age) {
    await objects.create(key, Buffer.from('{}'), 'application/json');
    utimesSync(join(objects.name, key), new Date(hoursAgo(age)), new Date(hoursAgo(age)));
    return key;
  }
  const mark = store.archive.markKey(newId(), 1);
  await write(`${mark}.ballot-000001-0123456789abcdef.claim`, 25);
  await write(`${mark}.ballot-000001-0123456789abcdef.vote`, 25);
  const staying = [
    await write(mark, 25),
    await write(`${mark}.ballot-000002-fedcba9876543210.vote`, 23),
    await write(`${mark}.ballot-notes.txt`, 25),
  ];
  expect((await prune(store, pruneOptions(new Settings({})))).ballotsExpired).toBe(2);
  expect((await collect(objects.list('default/marks/'))).map(({ key }) => key)).toEqual(staying);
});

test('a store with no table gives the runs since an id, newest first', async () => {
  const { runs } = newStore();
  const ids = [4, 2, 1].map((hours) => newId(hoursAgo(hours)));
  for (const id of ids) await runs.recordEnd({ id, job: 'backup', state: 'succeeded', startedAt: isoTime() });
  const since = await collect(runs.since(newId(hoursAgo(3))));
  expect(since.map(({ id }) => id)).toEqual([ids[2], ids[1]]);
});
