// Whether an etcd runs on a directory, told by the locks that it holds: a flock on `db`, and a lock on each `.wal` file.
// Locks belong to the file, so they show whatever the etcd's user, container or path.
import { spawnSync } from 'node:child_process';
import { type FileHandle, readdir, readFile, readlink, statfs } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { errno, LifeboatError } from '../core/errors.ts';
import { statIfExists, withFile } from '../core/files.ts';
import { mounts } from '../core/mounts.ts';

/** Reaches `default/member/snap/db`, for someone who names the parent of the data directory. */
const SEARCH_DEPTH = 4;
/** An init container or a unit may have no PATH. */
const FLOCK_PATH = '/usr/bin:/bin:/usr/local/bin';
/** Linux gives the host's own process namespace this fixed name. */
const HOST_NAMESPACE = 'pid:[4026531836]';
/** statfs's types for NFS, CIFS, SMB2, Ceph, 9p and FUSE, whose users on other machines are not in our list of locks. */
const SHARED_FILE_SYSTEMS = [0x6969, 0xff534d42, 0xfe534d42, 0x00c36400, 0x01021997, 0x65735546];

type State = 'locked' | 'free' | 'unknown';

const isWal = (path: string) => path.endsWith('.wal');

/** The files at or below `path` that etcd would lock. */
async function lockableFiles(path: string, depth = 1): Promise<string[]> {
  const info = await statIfExists(path, { follow: true });
  if (info?.isFile()) return isWal(path) || basename(path) === 'db' ? [path] : [];
  if (!info?.isDirectory() || depth >= SEARCH_DEPTH || basename(path) === 'lost+found') return [];
  const files: string[] = [];
  for (const name of await readdir(path)) files.push(...(await lockableFiles(join(path, name), depth + 1)));
  return files;
}

/** Only Linux has /proc, and not every sandbox has all of it. */
const readProc = (path: string) => readFile(`/proc/${path}`, 'utf8').catch(() => undefined);

/** A file's device as /proc/locks writes it. On btrfs and overlayfs, stat gives another than the mount's. */
async function deviceOf(file: FileHandle): Promise<string | undefined> {
  const about = await readProc(`self/fdinfo/${file.fd}`);
  const mountId = about?.match(/^mnt_id:\s*(\d+)/m)?.[1];
  const majorAndMinor = (await mounts()).find(({ id }) => id === mountId)?.device.split(':');
  return majorAndMinor?.map((number) => Number(number).toString(16).padStart(2, '0')).join(':');
}

async function askKernel(file: FileHandle): Promise<State> {
  const locks = await readProc('locks');
  if (locks === undefined) return 'unknown';
  const { ino } = await file.stat({ bigint: true });
  const device = await deviceOf(file);
  const name = device ? ` ${device}:${ino} ` : `:${ino} `;
  return locks.includes(name) ? 'locked' : 'free';
}

/** Node cannot take a flock itself. The program exits 1, and says nothing, when another process holds one. */
function askFlock(file: FileHandle): State {
  const env = { PATH: [FLOCK_PATH, process.env.PATH].filter(Boolean).join(':') };
  const { status, stderr } = spawnSync('flock', ['-n', '-s', '0'], { env, stdio: [file.fd, 'ignore', 'pipe'] });
  if (status === 0) return 'free';
  return status === 1 && !stderr.length ? 'locked' : 'unknown';
}

async function stateOf(path: string): Promise<State> {
  return withFile(path, 'r', async (file) => {
    const listed = await askKernel(file);
    if (listed === 'locked' || isWal(path)) return listed;
    const tried = askFlock(file);
    if (tried !== 'unknown') return tried;
    // Inside a container, the kernel lists the WAL locks of outside processes, but not their flocks.
    const namespace = await readlink('/proc/self/ns/pid').catch(() => undefined);
    return namespace === HOST_NAMESPACE ? listed : 'unknown';
  });
}

async function statesIn(dir: string, names: string[]): Promise<Map<string, State>> {
  const states = new Map<string, State>();
  try {
    for (const name of names) {
      for (const path of await lockableFiles(join(dir, name))) states.set(path, await stateOf(path));
    }
    return states;
  } catch (cause) {
    // Only a running etcd removes its files while we look.
    if (errno(cause) === 'ENOENT') return statesIn(dir, names);
    if (errno(cause) !== 'EACCES') throw cause;
    const message = `This user may not read all of ${dir}, and so cannot tell whether etcd is running on it.`;
    throw new LifeboatError('file-failed', message, "Run the restore as root, or as etcd's user.", { cause });
  }
}

/** Throws if an etcd has any of these entries of `dir` open. Returns a warning if that cannot be known. */
export async function refuseRunningEtcd(dir: string, names: string[]): Promise<string | undefined> {
  const states = await statesIn(dir, names);
  if (!states.size) return undefined;
  for (const [path, state] of states) {
    if (state !== 'locked') continue;
    throw new LifeboatError(
      'etcd-running',
      `etcd is running on ${dir}: ${path} is locked. It would go on serving the old data, and its writes would be lost.`,
      'Nothing was moved. Stop etcd, wait until its process has gone, and run this again.',
    );
  }
  const advice = 'If one is, stop it and restore again.';
  if (![...states.values()].includes('free')) {
    return `This system does not show file locks, so it is not known whether an etcd is running on ${dir}. ${advice}`;
  }
  const { type } = await statfs(dir);
  if (SHARED_FILE_SYSTEMS.includes(type)) {
    return `${dir} is on a shared file system, so it is not known whether another machine runs an etcd on it. ${advice}`;
  }
}
