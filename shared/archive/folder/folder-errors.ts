import { DISK_HINTS, errno, ignoring, LifeboatError, messageOf } from '../../core/errors.ts';

/** Never "no backup yet": a script may take that as leave to start an empty cluster. */
export const folderMissing = (path: string) =>
  new LifeboatError(
    'folder-missing',
    `There is no folder ${path}.`,
    'Check --folder, and that its disk is mounted. Only if you mean to begin a new store, `lifeboat init` creates it.',
  );

export const fileMissing = (path: string) =>
  new LifeboatError(
    'object-missing',
    `The file ${path} is missing.`,
    'If the folder is being copied, wait for that to end. Otherwise name another snapshot from `lifeboat list`.',
  );

/** Gives undefined for a write that finds the disk full. */
export const unlessFull = <T>(write: Promise<T>) => write.catch(ignoring('no-space'));

const NEEDS_RIGHTS = 'The folder is private to the user who made it. Run this as that user, or change its owner.';

const HINTS: Record<string, string> = {
  ...DISK_HINTS,
  EACCES: NEEDS_RIGHTS,
  EPERM: NEEDS_RIGHTS,
  EXDEV: 'Keep the whole folder on one file system.',
  EEXIST: 'A file has that name. Check --folder.',
  ENOTDIR: 'A file lies where a folder should be. Check --folder, --store-prefix and --cluster.',
};

/** `action` completes "Could not …". */
export function folderFailure(cause: unknown, folder: string, action: string): LifeboatError {
  if (cause instanceof LifeboatError) return cause;
  const code = errno(cause) ?? '';
  if (code === 'ENOSPC' || code === 'EDQUOT') {
    const hint =
      'Free some space there. `lifeboat prune` shows which backups may go, and --apply works on a full disk.';
    return new LifeboatError('no-space', `Could not ${action}: the disk of ${folder} is full.`, hint, { cause });
  }
  const hint = HINTS[code] ?? 'Check the disk or the server that holds the folder, and try again.';
  return new LifeboatError('file-failed', `Could not ${action} in ${folder} (${messageOf(cause)}).`, hint, { cause });
}
