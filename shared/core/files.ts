import { existsSync, readSync, realpathSync, type Stats } from 'node:fs';
import {
  type FileHandle,
  link,
  lstat,
  mkdir,
  mkdtemp,
  open,
  readdir,
  rename,
  rm,
  stat,
  statfs,
} from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { type ByteSource, sha256 } from './bytes.ts';
import { corrupt, errno, ignoring, LifeboatError } from './errors.ts';
import { hasRested, isOwnerDead, showLife } from './sign-of-life.ts';
import { formatBytes, MiB } from './units.ts';

const BLOCK_SIZE = 2 * MiB;
const READS_BETWEEN_PAUSES = 512;

/** With `follow`, a link stands for its target, and one that leads nowhere does not exist. */
export function statIfExists(path: string, { follow = false } = {}): Promise<Stats | undefined> {
  return (follow ? stat(path) : lstat(path)).catch(ignoring('ENOENT'));
}

/** The path itself if it exists, or else the nearest folder above it that does. */
export async function nearestFolder(path: string): Promise<string> {
  return (await lstat(path).catch(ignoring('ENOENT', 'ENOTDIR'))) ? path : nearestFolder(dirname(path));
}

/**
 * Makes a folder and those above it, and returns the ones that were missing. Node's own recursive `mkdir` tries for ever
 * where a file system answers ENOENT though the parent is there, as /proc does.
 */
export async function makeFolders(path: string, mode: number): Promise<string[]> {
  const parent = dirname(path);
  // `.` is its own parent, and seems missing to a user who may not enter it.
  const above = parent === path || existsSync(parent) ? [] : await makeFolders(parent, mode);
  try {
    await mkdir(path, { mode });
    return [...above, path];
  } catch (error) {
    if ((await stat(path).catch(() => undefined))?.isDirectory()) return above;
    throw error;
  }
}

/** The absolute path with its links followed, as far as it exists. */
export function realPathOf(given: string): string {
  const path = resolve(given);
  return existsSync(path) ? realpathSync(path) : join(realPathOf(dirname(path)), basename(path));
}

/** Makes a file's content, or a directory's entries, survive a power cut. */
export async function sync(path: string): Promise<void> {
  await withFile(path, 'r', (file) => file.sync());
}

/** Some network file systems cannot sync a directory, and make each change durable by themselves. */
export async function syncDirectory(path: string): Promise<void> {
  await sync(path).catch(ignoring('EINVAL', 'ENOTSUP', 'EOPNOTSUPP'));
}

export async function withFile<T>(path: string, flags: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, flags, 0o600);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

export async function writeAt(file: FileHandle, bytes: Buffer, offset: number): Promise<void> {
  let done = 0;
  while (done < bytes.length) {
    const { bytesWritten } = await file.write(bytes, done, bytes.length - done, offset + done);
    done += bytesWritten;
  }
}

/** A file's first `size` bytes. The next block is read while this one is used, and each is valid only until then. */
export async function* readBlocks(file: FileHandle, size: number): AsyncGenerator<Buffer> {
  const readInto = (buffer: Buffer, at: number) => file.read(buffer, 0, Math.min(BLOCK_SIZE, size - at), at);
  let spare: Buffer = Buffer.allocUnsafe(BLOCK_SIZE);
  let reading = readInto(Buffer.allocUnsafe(BLOCK_SIZE), 0);
  let position = 0;
  while (position < size) {
    const { buffer, bytesRead } = await reading;
    if (!bytesRead) throw corrupt('The file shrank while it was read.');
    position += bytesRead;
    if (position < size) reading = readInto(spare, position);
    yield buffer.subarray(0, bytesRead);
    spare = buffer;
  }
}

export async function fileSource(file: FileHandle, signal?: AbortSignal): Promise<ByteSource> {
  const { size } = await file.stat();
  let reads = 0;
  return {
    size,
    // A page read is far cheaper than a trip to the thread pool; the pauses let timers and signals run.
    async read(offset, length) {
      reads++;
      if (reads % READS_BETWEEN_PAUSES === 0) await setImmediate();
      signal?.throwIfAborted();
      if (offset + length > size) throw corrupt(`The file ends at byte ${size}, before its content does.`);
      const buffer = Buffer.allocUnsafe(length);
      if (readSync(file.fd, buffer, 0, length, offset) < length) throw corrupt('The file shrank while it was read.');
      return buffer;
    },
  };
}

export async function requireSpace(dir: string, bytes: number): Promise<void> {
  const { bavail, bsize } = await statfs(dir);
  if (bavail * bsize >= bytes) return;
  throw new LifeboatError(
    'no-space',
    `${dir} has ${formatBytes(bavail * bsize)} free, and this needs ${formatBytes(bytes)}.`,
    'Free some space, or use a larger disk (TMPDIR, for temporary files).',
  );
}

export const SCRATCH_PREFIX = '.lifeboat-';
const OWN_PREFIX = `${SCRATCH_PREFIX}${sha256(hostname()).slice(0, 8)}-`;
const SCRATCH_NAME = /^\.lifeboat-[0-9a-f]{8}-\d+-\w{6}$/;
const inUse = new Set<string>();

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errno(error) === 'EPERM';
  }
}

async function isAbandoned(dir: string): Promise<boolean> {
  const name = basename(dir);
  if (inUse.has(name) || !(await lstat(dir)).isDirectory()) return false;
  const isDead = await isOwnerDead(dir);
  if (isDead !== undefined) return isDead;
  const pid = Number.parseInt(name.slice(OWN_PREFIX.length), 10);
  return (name.startsWith(OWN_PREFIX) && !isRunning(pid)) || hasRested(dir);
}

/** A killed run leaves a database's worth of secrets behind. What this user cannot read or remove is passed over. */
export async function removeAbandoned(parent: string): Promise<void> {
  const names = await readdir(parent).catch(() => []);
  for (const name of names.filter((each) => SCRATCH_NAME.test(each))) {
    const dir = join(parent, name);
    if (await isAbandoned(dir).catch(() => false)) await rm(dir, { recursive: true, force: true }).catch(() => {});
  }
}

/** Runs `use` with a private directory, and removes it afterwards. */
export async function withScratch<T>(use: (dir: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  await removeAbandoned(parent);
  const dir = await mkdtemp(join(parent, `${OWN_PREFIX}${process.pid}-`));
  inUse.add(basename(dir));
  const endLife = await showLife(dir);
  try {
    return await use(dir);
  } finally {
    await rm(dir, { recursive: true, force: true }).finally(endLife);
    inUse.delete(basename(dir));
  }
}

function alreadyExists(path: string, cause?: unknown): LifeboatError {
  const hint = 'Choose another name, or add --force to replace it.';
  return new LifeboatError('exists', `${path} already exists.`, hint, { cause });
}

/** Unlike a rename, a link refuses a file that has appeared meanwhile. */
async function nameWithoutReplacing(draft: string, path: string): Promise<void> {
  try {
    await link(draft, path);
  } catch (error) {
    if (await statIfExists(path)) throw alreadyExists(path, error);
    // Not every file system has links.
    await rename(draft, path);
  }
}

/** Has `write` make a file beside `path`, then gives it that name whole. Without `replace`, nothing is overwritten. */
export async function publishFile<T>(path: string, replace: boolean, write: (draft: string) => Promise<T>): Promise<T> {
  const present = await statIfExists(path);
  if (present && !present.isFile())
    throw new LifeboatError('exists', `${path} is not a regular file.`, 'Name a file to write.');
  if (present && !replace) throw alreadyExists(path);
  return withScratch(async (dir) => {
    const draft = join(dir, 'draft');
    const result = await write(draft);
    await sync(draft);
    if (replace) await rename(draft, path);
    else await nameWithoutReplacing(draft, path);
    await syncDirectory(dirname(path));
    return result;
  }, dirname(path));
}

/** Whether an absolute path is that folder, or lies in it. No link is followed. */
export const isWithin = (path: string, folder: string) => join(path, '/').startsWith(join(folder, '/'));
