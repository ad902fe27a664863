// Earlier releases kept readable copies of any store in the cache, unasked. Nothing tells them from the encrypted ones.
import { lstat, readdir, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { errno, messageOf } from '../../core/errors.ts';
import type { Reporter } from '../../core/reporter.ts';

export const OWN_FILE = /^[0-9a-f]{64}(\.[0-9a-f-]{36}\.draft)?$/;

/** It follows no link, and leaves other files alone. */
export async function removeOldCopies(dir: string | undefined, report: Reporter): Promise<void> {
  if (!dir) return;
  const folder = join(dir, 'v1');
  const stats = await lstat(folder).catch(() => undefined);
  if (!stats?.isDirectory() || stats.uid !== process.geteuid?.()) return;
  try {
    for (const name of await readdir(folder)) if (OWN_FILE.test(name)) await rm(join(folder, name), { force: true });
    await rmdir(folder);
  } catch (error) {
    // Another command was quicker, or the folder also holds something else.
    if (errno(error) === 'ENOENT' || errno(error) === 'ENOTEMPTY') return;
    report.warn(`${folder} may hold readable copies of backups, and must be removed by hand: ${messageOf(error)}.`);
  }
}
