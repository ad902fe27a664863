// Whether the run that owns a private folder is alive. Host names and pids cannot tell, since each container has its own.
// So the run listens on a socket in the folder, which the kernel closes however the run ends.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { lstat, open, readdir, readFile, rename, statfs, utimes } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { sha256 } from './bytes.ts';
import { errno, usage } from './errors.ts';
import { MINUTE } from './units.ts';

const SOCKET_PREFIX = '.alive-';
const MAX_SOCKET_PATH = 103;
/** A socket cannot be reached from another machine, so the run also touches its folder. */
const TOUCH_INTERVAL = MINUTE / 2;
const MAX_REST = 10 * MINUTE;
/** statfs's types for ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs, which one machine has at a time. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630];

/** Runs `use` with a path to a socket in `dir`. That has a limit on its length, so on Linux it leads through /proc. */
export async function withSocketPath<T>(dir: string, name: string, use: (path: string) => Promise<T>): Promise<T> {
  const folder = await open(dir);
  try {
    const shortcut = `/proc/self/fd/${folder.fd}`;
    const path = join(existsSync(shortcut) ? shortcut : dir, name);
    if (Buffer.byteLength(path) > MAX_SOCKET_PATH)
      throw usage(`${path} is too long for a socket.`, 'Set TMPDIR to a shorter path.');
    return await use(path);
  } finally {
    await folder.close();
  }
}

/** Names the running kernel, which all of a machine's containers share. */
async function socketName(): Promise<string> {
  const kernel = await readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(hostname);
  return SOCKET_PREFIX + sha256(kernel).slice(0, 8);
}

/** Marks `dir` as in use, until the function that this returns is called. */
export async function showLife(dir: string): Promise<() => void> {
  const touch = () => utimes(dir, new Date(), new Date()).catch(() => {});
  const timer = setInterval(touch, TOUCH_INTERVAL).unref();
  const server = createServer((socket) => socket.destroy()).unref();
  const name = await socketName();
  try {
    // It gets its name only once it listens, since a refusal means that the run is dead.
    await withSocketPath(dir, `.new${name}`, (path) => once(server.listen(path), 'listening'));
    await rename(join(dir, `.new${name}`), join(dir, name));
  } catch {
    // Not every file system has sockets.
  }
  return () => {
    clearInterval(timer);
    server.close();
  };
}

async function isRefused(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return false;
  } catch (error) {
    return errno(error) === 'ECONNREFUSED';
  } finally {
    socket.destroy();
  }
}

/** Undefined if the folder has no socket that can tell. */
export async function isOwnerDead(dir: string): Promise<boolean | undefined> {
  const entries = await readdir(dir, { withFileTypes: true });
  const socket = entries.find((entry) => entry.isSocket() && entry.name.startsWith(SOCKET_PREFIX));
  if (!socket) return undefined;
  const canTell = socket.name === (await socketName()) || LOCAL_FILE_SYSTEMS.includes((await statfs(dir)).type);
  return canTell ? withSocketPath(dir, socket.name, isRefused) : undefined;
}

/** Whether nothing in the folder has changed for longer than a living run lets it rest. */
export async function hasRested(dir: string): Promise<boolean> {
  for (const name of ['.', ...(await readdir(dir, { recursive: true }))]) {
    const { mtimeMs } = await lstat(join(dir, name));
    if (Date.now() - mtimeMs < MAX_REST) return false;
  }
  return true;
}
