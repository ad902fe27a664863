// The files that `install` writes. Each is planned first, and one that is replaced stays beside the new one.
import { chmod, copyFile, link, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { makeFolders, publishFile, statIfExists } from '../../core/files.ts';
import { readSettingsFile } from '../../core/settings-file.ts';
import { idPrefix } from '../../model/ids.ts';

export interface FileChange {
  path: string;
  change: 'create' | 'replace' | 'keep';
  mode: number;
  /** May hold secrets, and so is never shown. */
  source: { text: string } | { copyOf: string };
  /** What a person may see of the content. */
  details: string[];
}

export const textIfExists = async (path: string) =>
  (await statIfExists(path, { follow: true })) ? readSettingsFile(path) : undefined;

export async function planText(path: string, text: string, mode: number, details: string[] = []): Promise<FileChange> {
  const planned = { path, mode, source: { text }, details };
  if (!(await statIfExists(path))) return { ...planned, change: 'create' };
  return { ...planned, change: (await textIfExists(path)) === text ? 'keep' : 'replace' };
}

export async function planCopy(path: string, copyOf: string, mode: number): Promise<FileChange> {
  const planned = { path, mode, source: { copyOf }, details: [`a copy of ${copyOf}`] };
  if (!(await statIfExists(path))) return { ...planned, change: 'create' };
  const present = await readFile(path).catch(() => undefined);
  if (present?.equals(await readFile(copyOf))) return { ...planned, change: 'keep', details: [] };
  return { ...planned, change: 'replace' };
}

/** Returns where the old file is kept, if there was one. systemd passes over a name that starts with a dot. */
export async function applyChange({ path, change, mode, source }: FileChange): Promise<string | undefined> {
  if (change === 'keep') return undefined;
  const isPrivate = (mode & 0o077) === 0;
  await makeFolders(dirname(path), isPrivate ? 0o700 : 0o755);
  const present = await statIfExists(path);
  const previous = present && join(dirname(path), `.${basename(path)}.before-install-${idPrefix(Date.now())}`);
  if (previous) await (present.isFile() ? link : rename)(path, previous);
  await publishFile(path, true, async (draft) => {
    if ('text' in source) await writeFile(draft, source.text, { mode });
    else await copyFile(source.copyOf, draft);
    await chmod(draft, mode);
  });
  return previous;
}
