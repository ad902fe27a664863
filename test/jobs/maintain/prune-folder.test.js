import { cpSync, existsSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../../local/etcd.ts';
import { Settings } from '../../../shared/config/settings.ts';
import { noProgress } from '../../../shared/core/reporter.ts';
import { takeTurn } from '../../../shared/jobs/agent/turns.ts';
import { prune } from '../../../shared/jobs/maintain/prune.ts';
import { DEFAULT_POLICY } from '../../../shared/model/retention.ts';
import { Store } from '../../../shared/store/store.ts';
import { patchFs } from '../../support/patched-fs.js';
import { ONLY_NEWEST } from '../../support/seed.js';
import { commandLine, scratch } from '../../support/world.js';

const sample = scratch('sample');
/** Oldest first. */
const ids = [];
const on = (folder) => commandLine({ LIFEBOAT_FOLDER: folder });
const idsIn = async (folder) => (await on(folder).json('list')).map(({ id }) => id).reverse();
const filesIn = (folder) => readdirSync(folder, { recursive: true }).sort();
const objectOf = (folder, id) => join(folder, `default/snapshots/${id}.db.zst`);

function newFolder() {
  const folder = scratch('store');
  cpSync(sample, folder, { recursive: true });
  return folder;
}

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  for (let count = 0; count < 4; count++)
    ids.push((await on(sample).json('backup', '--endpoints', cluster.endpoints)).id);
});
afterAll(() => cluster.destroy());

/** The disk is full for as long as this file is there. */
let filler;
patchFs((real) => ({
  async open(path, flags, ...rest) {
    if (flags === 'wx' && filler && existsSync(filler)) throw Object.assign(new Error('full'), { code: 'ENOSPC' });
    return real.open(path, flags, ...rest);
  },
}));
afterEach(() => {
  filler = undefined;
});

/** It has every snapshot, and the marks with which its source has pruned all but the newest. */
async function newMirror() {
  const [source, mirror] = [newFolder(), newFolder()];
  await on(source).ok('prune', '--apply', ...ONLY_NEWEST);
  cpSync(source, mirror, { recursive: true });
  return mirror;
}

test("another store's deletion is finished only where today's rules want it", async () => {
  const mirror = await newMirror();
  const { swept } = await on(mirror).json('prune', '--apply', '--keep-last', 3, ...ONLY_NEWEST);
  expect([swept.finished, await idsIn(mirror)]).toEqual([[ids[0]], ids.slice(1)]);
  await on(mirror).ok('verify', ids[1]);
});

test('the trial run changes nothing, and shows all that --apply then does', async () => {
  const mirror = await newMirror();
  rmSync(join(mirror, `default/snapshots/${ids[0]}.json`));
  rmSync(join(mirror, `default/snapshots/${ids[1]}.json`));
  rmSync(join(mirror, `default/marks/${ids[1]}`), { recursive: true });
  utimesSync(objectOf(mirror, ids[1]), 1, 1);
  const files = filesIn(mirror);

  const { stdout } = await on(mirror).ok('prune');
  expect(stdout).toMatch(new RegExp(`${ids[0]} +remove +an earlier prune began`));
  expect(stdout).toMatch(new RegExp(`${ids[1]} +remove +no manifest`));
  expect(stdout).toMatch(new RegExp(`${ids[2]} +repair +it must stay`));
  expect(stdout).toContain('removes 2 snapshots');
  const { rollUp: _, ...plan } = await on(mirror).json('prune');
  expect(filesIn(mirror)).toEqual(files);

  expect(await on(mirror).json('prune', '--apply')).toEqual({ ...plan, applied: true });
  expect(ids.filter((id) => existsSync(objectOf(mirror, id)))).toEqual(ids.slice(2));
});

test("an agent's prune frees a full disk, keeps a pin, and then writes the marks and repairs that had no room", async () => {
  const folder = newFolder();
  await on(folder).ok('pin', ids[1]);
  rmSync(objectOf(folder, ids[2]));
  const report = { info() {}, warn() {}, progress: noProgress };
  const store = Store.open(
    { signal: new AbortController().signal, report, actor: async () => 'test' },
    new Settings({ folder }),
  );
  const policy = { ...DEFAULT_POLICY, keepWithin: 0, keepDaily: 0, keepWeekly: 0, keepMonthly: 0 };
  filler = objectOf(folder, ids[0]);
  await expect(store.runs.tryLock('backup', 'other')).rejects.toMatchObject({ code: 'no-space' });

  const work = () => prune(store, { policy }).then(() => ({}));
  expect(await takeTurn(store, { task: 'prune', scheduledAt: 'now', isDue: async () => true, work })).toBe('succeeded');
  expect(await idsIn(folder)).toEqual(ids.slice(1));
  const marks = await Promise.all(ids.map((id) => store.marks(id)));
  expect(marks.map((each) => each.map(({ kind }) => kind).join())).toEqual(['deleting', 'pin', 'corrupt', '']);
});
