// The checks of the store that `doctor` makes, in their order.
import { ScratchObjects, tryUpload } from '../../archive/scratch-objects.ts';
import { SECOND } from '../../core/units.ts';
import { newId } from '../../model/ids.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import { type Check, check, skipped } from './checks.ts';

const CLEANUP_TIMEOUT = 15 * SECOND;

async function checkAccess(store: Store): Promise<string> {
  await lastOwnBackup(store);
  await tryUpload(store.archive);
  return `${store.archive.location.name} can be read and written.`;
}

/** `mayDelete` is false for a role that is known to lack that right. It then writes no object, and so leaves none. */
export async function checkStore(store: Store, mayDelete: boolean): Promise<[Check, ...Check[]]> {
  const id = newId();
  const scratch = new ScratchObjects(store.archive, id);
  const afterWrite = Object.entries(await scratch.checksAfterWrite());
  const names = ['write', ...afterWrite.map(([name]) => name), 'delete'];

  const access = await check('bucket', () => checkAccess(store));
  if (access.state !== 'ok') return [access, ...names.map((name) => skipped(name))];
  if (!mayDelete || !(await scratch.mayDelete()))
    return [access, ...names.map((name) => skipped(name, 'This role may not delete, so it writes no test object.'))];

  const write = await check('write', () => scratch.write());
  const checks = [write];
  for (const [name, run] of afterWrite)
    checks.push(write.state === 'ok' ? await check(name, () => run(scratch.small)) : skipped(name));

  // With a signal of its own, so that Ctrl-C leaves nothing behind either.
  const cleanup = store.forCleanup(CLEANUP_TIMEOUT).archive;
  return [access, ...checks, await check('delete', () => new ScratchObjects(cleanup, id).remove())];
}
