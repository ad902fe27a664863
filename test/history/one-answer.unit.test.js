// Where the stored history ends, as `status`, `--time now`, a bare `restore` and `--if-empty` each see it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { Settings } from '../../shared/config/settings.ts';
import { isoTime } from '../../shared/core/units.ts';
import { choosePoint } from '../../shared/history/choose-point.ts';
import { NOW } from '../../shared/history/locate.ts';
import { pointToRestore } from '../../shared/history/restore-point.ts';
import { storeSource } from '../../shared/history/store-source.ts';
import { newestState } from '../../shared/jobs/heal/newest-state.ts';
import { status } from '../../shared/jobs/inspect/status.ts';
import { newId } from '../../shared/model/ids.ts';
import { journalName } from '../../shared/model/journal-entries.ts';
import { Store } from '../../shared/store/store.ts';
import { livedStores, reaches } from '../support/histories.js';
import { runs } from '../support/property.js';

const DIGEST = '0'.repeat(64);

/** A folder with these names. Choosing a point reads manifests and a checkpoint, and those checkpoints are empty. */
async function sourceWith({ snapshots, journal }) {
  const folder = tempDir();
  const quiet = { info() {}, warn() {} };
  const store = Store.open({ signal: new AbortController().signal, report: quiet }, new Settings({ folder }));
  await store.createIfFolder();
  for (const name of ['snapshots', 'journal']) mkdirSync(join(folder, 'default', name), { recursive: true });
  for (const snapshot of snapshots) {
    const id = newId(Date.parse(snapshot.createdAt));
    const object = { key: `default/snapshots/${id}.db.zst`, versionId: null, size: 1, sha256: DIGEST };
    const facts = {
      cluster: 'default',
      authRevision: '0',
      authEnabled: false,
      etcdVersion: '3.5.0',
      clusterId: '1',
      memberId: '1',
    };
    const manifest = {
      formatVersion: 1,
      ...snapshot,
      ...facts,
      id,
      object,
      revisionDigest: DIGEST,
      sha256: DIGEST,
      size: 1,
      liveKeys: 1,
    };
    writeFileSync(join(folder, object.key), 'x');
    writeFileSync(join(folder, `default/snapshots/${id}.json`), JSON.stringify(manifest));
  }
  for (const { kind, time, timeline, from, to } of journal)
    writeFileSync(join(folder, 'default/journal', journalName(kind, time, timeline, from, to)), '');
  return storeSource(store);
}

/** A store that has lived, and has then lost some of the journal's objects. */
const damagedStores = fc
  .tuple(livedStores, fc.array(fc.nat(5), { maxLength: 3 }))
  .map(([{ snapshots, journal }, lost]) => ({
    snapshots,
    journal: journal.filter((_, index) => !lost.includes(journal.length - 1 - index)),
  }));

const answerOf = (asking) =>
  asking.then(
    ({ base, revision, asOf }) => `${base.id} ${revision} ${isoTime(asOf)}`,
    (error) => error.code ?? Promise.reject(error),
  );

test('all four give the last revision that can be restored, or all know that later ones are lost', async () => {
  const seen = new Set();
  const property = fc.asyncProperty(damagedStores, async (stored) => {
    const source = await sourceWith(stored);
    const { end, journal } = await status(source);
    const now = await answerOf(choosePoint(source, { time: NOW }));
    const bare = await answerOf(pointToRestore(source, {}).then(({ point }) => point));
    const healed = await answerOf(newestState(source));
    expect([bare, healed]).toEqual([now, now]);

    const newest = stored.snapshots.at(-1);
    const revision = BigInt(end.revision);
    expect([reaches(newest, stored.journal, revision), reaches(newest, stored.journal, revision + 1n)]).toEqual([
      true,
      false,
    ]);
    const hasHole = journal?.holes.some(({ open }) => open) ?? false;
    expect(now).toBe(hasHole ? 'not-recoverable' : `${end.snapshotId} ${end.revision} ${end.asOf}`);
    const isCheckpointed = stored.journal.some(({ kind, to }) => kind === 'checkpoint' && to === revision);
    seen.add(hasHole ? 'hole' : `${revision > newest.revision} ${isCheckpointed}`);
  });
  await fc.assert(property, runs(150));
  expect([...seen]).toEqual(expect.arrayContaining(['hole', 'true true', 'true false', 'false false']));
}, 120_000);
