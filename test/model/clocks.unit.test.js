import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { RecoveryFolder } from '../../shared/archive/recovery-folder.ts';
import { Settings } from '../../shared/config/settings.ts';
import { DAY, HOUR, isoTime } from '../../shared/core/units.ts';
import { lagOf } from '../../shared/history/journal-health.ts';
import { withoutJumps } from '../../shared/model/clocks.ts';
import { Store } from '../../shared/store/store.ts';

const hourly = (from, count) => Array.from({ length: count }, (_, index) => from + index * HOUR);

test.for([
  ['a steady schedule', hourly(0, 100), 99 * HOUR],
  ['a weekly schedule', [0, 7 * DAY, 14 * DAY], 14 * DAY],
  ['a jump', [...hourly(0, 3), 3 * DAY], 3 * HOUR],
  ['a jump after the first backup', [0, ...hourly(3 * DAY, 2)], 2 * HOUR],
  ['two jumps', [...hourly(0, 3), 3 * DAY, 6 * DAY], 4 * HOUR],
  ['a jump, a day ago', [...hourly(0, 3), ...hourly(3 * DAY, 25)], 27 * HOUR],
  ['a jump, two days ago', [...hourly(0, 3), ...hourly(3 * DAY, 49)], 5 * DAY],
])('the time that a prune goes by, after %s', ([, times, wanted]) => {
  expect(withoutJumps(times, 2 * DAY)).toBe(wanted);
});

test('a journal that is dated ahead has not just stored something', () => {
  const entry = { kind: 'checkpoint', time: 9 * HOUR };
  expect(lagOf([{ ...entry, storedAt: 9 * HOUR }], HOUR)).toBe(8 * 3600);
  expect(lagOf([{ ...entry, storedAt: HOUR - 5000 }], HOUR)).toBe(5);
});

function newStore() {
  const folder = tempDir();
  const store = Store.open({ signal: new AbortController().signal, report: console }, new Settings({ folder }));
  const redate = (key, time) => utimesSync(join(folder, 'default', key), 0, new Date(time));
  return { store, redate };
}

test("an agreed plan stands when its file's time changes", async () => {
  const { store, redate } = newStore();
  const folder = new RecoveryFolder(store.archive);
  const waiting = [{ name: 'a', ticket: 't', run: 'r', terms: '0'.repeat(64), confirmed: true, at: isoTime() }];
  const proposal = { initialCluster: 'a=http://a:2380', start: null, tickets: ['t'] };
  await folder.append(0, { formatVersion: 1, waiting, plan: null, proposal });
  redate('marks/recovery/0000000001.json', Date.now() + HOUR);
  expect((await folder.newest()).recovery.plan).toEqual(proposal);
});

test('a lock that is dated ahead holds nobody up', async () => {
  const { store, redate } = newStore();
  const lock = await store.runs.tryLock('backup', 'first');
  expect(await store.runs.lockHolder('backup')).toBe('first');
  redate('state/locks/backup.9999999999.json', Date.now() + HOUR);
  expect(await store.runs.lockHolder('backup')).toBeUndefined();
  await lock.release();
});
