import { readdir, rmdir, unlink } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import type { Store } from '../../store/store.ts';

/**
 * Removes the folder that a failed import has just made, unless it holds more than the record of that run. Left there,
 * it would pass for a store with no backup yet.
 */
export async function discardIfUnused({ archive, root, report }: Store): Promise<void> {
  const top = archive.location.name;
  try {
    const entries = await readdir(top, { recursive: true, withFileTypes: true });
    const pathsOf = (areFolders: boolean) =>
      entries.filter((entry) => entry.isDirectory() === areFolders).map((entry) => join(entry.parentPath, entry.name));
    const files = pathsOf(false);
    if (!files.every((path) => path.startsWith(join(top, root, 'state') + sep))) return;

    for (const path of files) await unlink(path);
    // `rmdir` refuses a folder into which another process has written since.
    const deepestFirst = pathsOf(true).sort().reverse();
    for (const path of [...deepestFirst, top]) await rmdir(path);
    report.info(`Removed the folder ${top} again, since nothing was imported.`);
  } catch (cause) {
    report.warn(`Could not remove the new folder ${top}, which holds no backup: ${messageOf(cause)}`);
  }
}
