// Writes a kit's files under one directory, and nowhere else. Everything is checked before anything is written.

import { chmod, chown, link, mkdir, readFile, realpath, utimes, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { manifestFolders } from '../../config/distributions/kubeadm.ts';
import { LifeboatError } from '../../core/errors.ts';
import { isWithin, makeFolders, publishFile, statIfExists, sync } from '../../core/files.ts';
import { plural, someOf } from '../../core/text.ts';
import { idPrefix } from '../../model/ids.ts';
import { type KitEntry, MODE_BITS, parentsOf } from './kit-tar.ts';

/** In the name under which a replaced file stays. */
export const REPLACED_MARK = '.before-kit-';

const CONTROL_PLANE_MANIFEST = /(^|\/)manifests(\/(?:etcd|kube-[^/]*)\.yaml)$/;
const DEFAULT_DIRECTORY_MODE = 0o755;
const SHOWN_CONFLICTS = 3;
const SHOWN_STRAYS = 20;

export interface PlaceOptions {
  force?: boolean;
  /** The only files and directories that may be written if the root is `/`. */
  allow?: string[];
  /** Change nothing. */
  check?: boolean;
}

export interface PlacedFile {
  path: string;
  /** In octal. */
  mode: string;
  change: 'created' | 'unchanged' | 'replaced';
  /** Where the file that was replaced is kept. */
  previous?: string;
  /** Set on a manifest that went to `stopped`. */
  stopped?: boolean;
}

type FileEntry = KitEntry & { content: Buffer };

const inTheWay = (path: string, what: string) =>
  new LifeboatError(
    'exists',
    `${path} is ${what}. Nothing was written.`,
    'Give -o an empty directory, and copy from there what you need.',
  );

/** A link could lead out of the root, so none is followed or replaced. */
async function inspect(path: string, wanted: 'file' | 'directory') {
  const found = await statIfExists(path);
  if (found?.isSymbolicLink()) throw inTheWay(path, 'a symbolic link');
  if (found && !(wanted === 'file' ? found.isFile() : found.isDirectory())) throw inTheWay(path, `not a ${wanted}`);
  return found;
}

/** The kubelet would start etcd on an empty directory, and controllers that see no data delete things. */
async function stoppedName(root: string, name: string): Promise<string | undefined> {
  const path = join(root, name);
  const wouldStart = CONTROL_PLANE_MANIFEST.test(name) && dirname(path) === resolve(manifestFolders().active);
  if (!wouldStart || (await statIfExists(path))) return undefined;
  return name.replace(CONTROL_PLANE_MANIFEST, '$1stopped$2');
}

async function planFile(root: string, entry: FileEntry) {
  const stopped = await stoppedName(root, entry.name);
  const name = stopped ?? entry.name;
  for (const parent of parentsOf(name)) await inspect(join(root, parent), 'directory');
  const path = join(root, name);
  const file: PlacedFile = { path, mode: entry.mode.toString(8).padStart(4, '0'), change: 'created' };
  if (stopped) file.stopped = true;

  const found = await inspect(path, 'file');
  if (!found) return { name, entry, file };
  const isAlike = (found.mode & MODE_BITS) === entry.mode && found.size === entry.content.length;
  file.change = isAlike && entry.content.equals(await readFile(path)) ? 'unchanged' : 'replaced';
  // The kubelet passes over a name that starts with a dot.
  const kept = `.${basename(path)}${REPLACED_MARK}${idPrefix(Date.now())}`;
  if (file.change === 'replaced') file.previous = join(dirname(path), kept);
  return { name, entry, file };
}

function refuseReplacing(files: PlacedFile[]): void {
  const paths = files.filter(({ change }) => change === 'replaced').map(({ path }) => path);
  if (!paths.length) return;
  const shown = someOf(paths, SHOWN_CONFLICTS);
  throw new LifeboatError(
    'exists',
    `The kit would replace ${plural(paths.length, 'file')} with other content or another mode: ${shown}. Nothing was written.`,
    'Give -o another directory, or add --force. A replaced file is then kept beside the new one.',
    { details: { paths } },
  );
}

/** Whoever can write to the store can make a kit, and must not get to add a cron job or an SSH key to a host. */
function refuseStrays(files: PlacedFile[], newDirectories: string[], named: string[]): void {
  const allowed = named.map((path) => resolve(path));
  const isStray = (path: string) => !allowed.some((dir) => isWithin(path, dir));
  const written = files.filter(({ change }) => change !== 'unchanged').map(({ path }) => path);
  // A directory that only leads to something else is judged by that.
  const all = [...written, ...newDirectories];
  const ends = newDirectories.filter((dir) => !all.some((path) => path.startsWith(`${dir}/`)));
  const paths = [...written, ...ends].filter(isStray);
  if (!paths.length) return;
  throw new LifeboatError(
    'usage',
    `The kit would write outside the distributions' own folders: ${someOf(paths, SHOWN_STRAYS)}. Nothing was written.`,
    'If you expect these, name each, or its directory, with --allow PATH. To look at them first, give -o a new directory.',
    { details: { paths } },
  );
}

/** As with tar, only root gives files back to their owners. */
async function setOwnerAndMode(path: string, { uid, gid, mode }: KitEntry): Promise<void> {
  if (process.getuid?.() === 0) await chown(path, uid, gid);
  await chmod(path, mode);
}

async function writeEntry(entry: FileEntry, { path, previous }: PlacedFile): Promise<void> {
  if (previous) await link(path, previous);
  await publishFile(path, Boolean(previous), async (draft) => {
    await writeFile(draft, entry.content, { mode: 0o600 });
    await utimes(draft, entry.mtime, entry.mtime);
    await setOwnerAndMode(draft, entry);
  });
}

/** The directories among `names` and above them that are not there yet, outermost first. */
async function missingDirectories(root: string, names: string[]): Promise<string[]> {
  const missing: string[] = [];
  for (const name of new Set(names.flatMap((each) => [...parentsOf(each), each]))) {
    if (!(await inspect(join(root, name), 'directory'))) missing.push(name);
  }
  return missing;
}

/** A directory that is there already keeps its own mode. */
export async function placeFiles(dir: string, entries: KitEntry[], options: PlaceOptions): Promise<PlacedFile[]> {
  const root = (await statIfExists(dir, { follow: true })) ? await realpath(dir) : resolve(dir);
  await inspect(root, 'directory');
  const steps = [];
  for (const entry of entries)
    if (entry.content) steps.push(await planFile(root, { ...entry, content: entry.content }));
  const directories = new Map(entries.filter(({ content }) => !content).map((entry) => [entry.name, entry]));
  const needed = [...directories.keys(), ...steps.flatMap(({ name }) => parentsOf(name))];
  const missing = await missingDirectories(root, needed);
  const files = steps.map(({ file }) => file);
  if (root === '/')
    refuseStrays(
      files,
      missing.map((name) => join(root, name)),
      options.allow ?? [],
    );
  if (!options.force) refuseReplacing(files);
  if (options.check) return files;

  await makeFolders(root, 0o700);
  for (const name of missing) {
    const mode = directories.get(name)?.mode ?? DEFAULT_DIRECTORY_MODE;
    await mkdir(join(root, name), { mode: mode | 0o700 });
    await sync(dirname(join(root, name)));
  }
  for (const { entry, file } of steps) if (file.change !== 'unchanged') await writeEntry(entry, file);
  // Last, since a directory's own mode may forbid writing into it.
  for (const name of missing.toReversed()) {
    const entry = directories.get(name);
    if (entry) await setOwnerAndMode(join(root, name), entry);
  }
  return files;
}
