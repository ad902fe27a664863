import { collect } from '../../core/async.ts';
import { corrupt, hasCode, LifeboatError, unlessDamaged } from '../../core/errors.ts';
import type { Point } from '../../history/choose-point.ts';
import { hasKeys } from '../../history/required-keys.ts';
import type { Source } from '../../history/source.ts';
import { storeSource } from '../../history/store-source.ts';
import type { JournalEntry } from '../../model/journal-entries.ts';
import type { Listed } from '../../model/manifest.ts';
import { ownFirst, usableFor } from '../../model/uses.ts';
import { withPointFile } from '../../points/point.ts';
import { hashes } from '../../snapshot/check.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import type { Store } from '../../store/store.ts';
import { type RunOptions, withRun } from '../../store/with-run.ts';
import { checkStoredSegments, checkStoredSnapshot } from './stored-bytes.ts';
import { markingDamage, verifyAndMark } from './verify.ts';

/** How many damaged snapshots one drill goes through in search of a sound `latest`. */
const MAX_TRIES = 3;

/** Whether the journal claims to lead from one snapshot to a later one. Where it does not, there is nothing to try. */
function claimsToJoin(journal: JournalEntry[], base: Listed, newest: Listed): boolean {
  const start = BigInt(base.revision);
  const end = BigInt(newest.revision);
  const own = journal.filter(({ timeline }) => timeline === newest.timeline);
  const beginsInTime = own.some(({ from }) => from <= start + 1n);
  const reachesEnd = own.some(({ to }) => to >= end);
  const hasGap = own.some(({ kind, to, time }) => kind === 'gap' && to < end && time >= Date.parse(base.createdAt));
  return beginsInTime && reachesEnd && !hasGap;
}

/** The snapshot before `newest` and the segments that lead from it to `newest`, where the journal covers that. */
async function replayTo(source: Source, all: Listed[], newest: Listed): Promise<Point | undefined> {
  const revision = BigInt(newest.revision);
  const base = usableFor('restore', all).find(
    (each) => each.timeline === newest.timeline && each.revisionDigest && BigInt(each.revision) < revision,
  );
  if (!base || !claimsToJoin(await source.journal(), base, newest)) return undefined;

  try {
    return await source.locate({ id: base.id, revision });
  } catch (error) {
    // The journal has recorded no gap here, so a hole is damage.
    throw hasCode(error, 'not-recoverable') ? corrupt(error.message, error) : error;
  }
}

/** What is known of a snapshot that has been read back. Without an identity for it, that is nothing of its keys. */
interface ReadBack {
  keyspaceDigest?: string;
}

async function checkSnapshot(store: Store, source: Source, manifest: Listed): Promise<ReadBack> {
  if (await hasKeys(source, [manifest])) return verifyAndMark(store, manifest);
  await markingDamage(store, manifest, () => checkStoredSnapshot(source, manifest));
  return {};
}

/** Replays the journal up to `newest`, and compares the two. `whole` is false if only its stored bytes could be checked. */
async function checkJournal(source: Source, all: Listed[], newest: Listed, { keyspaceDigest }: ReadBack) {
  const point = await replayTo(source, all, newest);
  if (!point) return { whole: true };
  const { base, segments } = point;
  if (!keyspaceDigest || !(await hasKeys(source, [base], segments))) {
    await checkStoredSegments(segments);
    return { whole: false };
  }
  const replayed = await withPointFile(source, point, (path) => withDatabase(path, source.signal, hashes));
  if (replayed.keyspaceDigest !== keyspaceDigest)
    throw corrupt(`Replaying the journal onto ${base.id} does not give the keys of ${newest.id}.`);
  return { whole: true, replayedFrom: base.id };
}

/** An identity that opens none of the new backups is a mistake, which would otherwise weaken every drill in silence. */
async function requireUsefulIdentity({ codec }: Source): Promise<void> {
  if (codec.encrypts && (await codec.identities()).length)
    await codec.requireIdentity('Each new backup', codec.recipients);
}

/** The next older snapshot in the rotation, which starts again at the newest once it has reached the oldest. */
async function takeTurn({ runs }: Store, older: Listed[]): Promise<Listed | undefined> {
  const lastId = String((await runs.readNote('drill'))?.lastId ?? '');
  const next = older.find(({ id }) => id < lastId) ?? older[0];
  // Moved on first, so that a snapshot which outlasts the deadline does not hold up the rotation.
  if (next) await runs.writeNote('drill', { lastId: next.id });
  return next;
}

/** The daily proof that backups can be read: the newest, the journal up to it, and one older one in rotation. */
export const drill = (outer: Store, options: RunOptions) =>
  withRun(outer, 'verify', options, async (store, run) => {
    const source = storeSource(store);
    const listed = await collect(source.list());
    const all = usableFor('copy', listed);
    // A pass would end the alarm that the damage raised, with nothing to restore from.
    if (listed.length && !all.length)
      throw new LifeboatError('corrupt', `Every snapshot of ${store.root} is marked corrupt.`, 'Take a backup now.');
    const tried = new Set<string>();
    const verified: string[] = [];
    const storedBytesOnly: string[] = [];
    const failures: LifeboatError[] = [];

    /** Damage is noted, so that the rest of the drill still runs. */
    const attempt = <T>(work: Promise<T>) => unlessDamaged(work, (error) => failures.push(error));
    async function readBack(manifest: Listed) {
      tried.add(manifest.id);
      const result = await attempt(checkSnapshot(store, source, manifest));
      if (result) (result.keyspaceDigest ? verified : storedBytesOnly).push(manifest.id);
      return result;
    }

    let replayedFrom: string | undefined;
    for (const manifest of ownFirst(all).slice(0, MAX_TRIES)) {
      const result = await readBack(manifest);
      if (!result) continue;
      run.snapshotId = manifest.id;
      const journal = await attempt(checkJournal(source, all, manifest, result));
      replayedFrom = journal?.replayedFrom;
      run.checked = result.keyspaceDigest && journal?.whole ? 'whole' : 'stored-bytes';
      break;
    }

    const next = await takeTurn(
      store,
      all.filter(({ id }) => !tried.has(id)),
    );
    if (next) await readBack(next);

    const [failure, ...others] = failures;
    for (const other of others) store.report.warn(other.message);
    if (failure) throw failure;
    if (!all.length) store.report.warn('There is no snapshot to read back.');
    await requireUsefulIdentity(source);
    return { verified, replayedFrom, storedBytesOnly: storedBytesOnly.length ? storedBytesOnly : undefined };
  });
