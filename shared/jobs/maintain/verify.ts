import { corrupt, hasCode, isDamage, LifeboatError, messageOf } from '../../core/errors.ts';
import { bootHash } from '../../datadir/boot.ts';
import { findTool } from '../../datadir/stock-tool.ts';
import { pointOf } from '../../history/choose-point.ts';
import { History } from '../../history/history.ts';
import { hasKeys, requireKeys } from '../../history/required-keys.ts';
import { choose, type Source } from '../../history/source.ts';
import { storeSource } from '../../history/store-source.ts';
import type { Listed } from '../../model/manifest.ts';
import { mayUse } from '../../model/uses.ts';
import { withPointFile } from '../../points/point.ts';
import { checkStructure, hashes } from '../../snapshot/check.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import { readExtent } from '../../snapshot/extent.ts';
import type { Store } from '../../store/store.ts';
import { withRun } from '../../store/with-run.ts';

/** Reads a snapshot back whole: both checksums, every page, every record. With `boot`, a real etcd must agree. */
export async function readBack(source: Source, manifest: Listed, boot = false) {
  const tool = boot ? await findTool([], source.signal) : undefined;
  return withPointFile(source, pointOf(manifest), async (path) => {
    const { revision, records, hashKV, keyspaceDigest } = await withDatabase(path, source.signal, async (bolt) => ({
      ...(await readExtent(bolt)),
      records: await checkStructure(bolt),
      ...(await hashes(bolt)),
    }));
    if (String(revision) !== manifest.revision)
      throw corrupt(`${manifest.id} is at revision ${revision}, and its manifest says ${manifest.revision}.`);
    const booted = tool && (await bootHash(source, tool, path, revision));
    if (tool && booted !== hashKV) {
      const message = `etcd started on ${manifest.id} with HashKV ${booted}, and the file gives ${hashKV}.`;
      throw new LifeboatError('check-failed', message, 'Try an etcd of the release that was backed up.');
    }
    return { snapshotId: manifest.id, revision: manifest.revision, records, hashKV, keyspaceDigest, booted: boot };
  });
}

/** A mark takes a snapshot out of `latest`, so damage must show twice: once may be the network's. */
async function checkTwice<T>(check: () => Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    if (!hasCode(error, 'corrupt')) throw error;
    return check();
  }
}

/** Returns what the user should do next. */
async function markCorrupt(store: Store, id: string, reason: string): Promise<string> {
  try {
    await store.mark(id, 'corrupt', (state) => !state.corrupt && !state.deleting, reason);
    return `${id} is marked corrupt, and "latest" passes over it. Take a backup now.`;
  } catch (error) {
    return `${id} could not be marked, so avoid it by naming another. ${messageOf(error)}`;
  }
}

/** Runs a check of a snapshot, and marks the snapshot if the check finds damage. */
export async function markingDamage<T>(store: Store, manifest: Listed, check: () => Promise<T>): Promise<T> {
  try {
    return await checkTwice(check);
  } catch (cause) {
    if (!isDamage(cause)) throw cause;
    // Without a table this may be a replica, where an object can still be on its way.
    if (cause.code === 'object-missing' && !store.hasTable) throw cause;
    const hint = await markCorrupt(store, manifest.id, cause.message);
    throw new LifeboatError(cause.code, cause.message, hint, { cause, details: { snapshotId: manifest.id } });
  }
}

/** Reads a snapshot back, and marks it by what was found. */
export async function verifyAndMark(store: Store, manifest: Listed, boot = false) {
  const result = await markingDamage(store, manifest, () => readBack(storeSource(store), manifest, boot));
  if (!mayUse(manifest, 'copy'))
    await store.mark(manifest.id, 'repaired', (state) => state.corrupt, 'it was read back whole');
  return result;
}

/** That a snapshot is sound must not be taken to mean that the changes after it are, which a restore takes too. */
async function readJournalAfter(source: Source, base: Listed): Promise<void> {
  const history = await History.after(source, base);
  if (await hasKeys(source, [], history.journal)) for await (const _ of history.revisionsAfter(base));
  else
    source.report.warn(
      `The journal after ${base.id} needs another identity. \`lifeboat status\` names its recipients.`,
    );
}

/** With a table, the result is recorded as a run. Without one it is not, so that the right to read is enough. */
export async function verify(outer: Store, id: string | undefined, boot: boolean) {
  const source = storeSource(outer);
  const manifest = await choose(source, id);
  // A forgotten identity is no failed check, and is not recorded as one.
  await requireKeys(source, [manifest]);
  async function check(store: Store) {
    const result = await verifyAndMark(store, manifest, boot);
    if (id === undefined) await readJournalAfter(storeSource(store), manifest);
    return result;
  }
  if (!outer.hasTable) return check(outer);
  return withRun(outer, 'verify', {}, (store, run) => {
    run.snapshotId = manifest.id;
    return check(store);
  });
}
