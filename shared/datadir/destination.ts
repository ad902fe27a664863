import { access, constants, lchown, mkdir, readdir, readFile, realpath, rename, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { LifeboatError } from '../core/errors.ts';
import { removeAbandoned, SCRATCH_PREFIX, statIfExists, sync } from '../core/files.ts';
import { idPrefix } from '../model/ids.ts';
import { refuseRunningEtcd } from './running-etcd.ts';

const ASIDE = '.before-restore-';

export const isData = (name: string) =>
  name !== 'lost+found' && !name.startsWith(SCRATCH_PREFIX) && !name.startsWith(ASIDE);

/** In each line of mountinfo, the fifth field is the mount point, with a space written as `\040`. */
const mountPointOf = (line: string) => line.split(' ')[4]?.replaceAll('\\040', ' ');

async function isMountPoint(dir: string): Promise<boolean> {
  try {
    const mounts = await readFile('/proc/self/mountinfo', 'utf8');
    return mounts.split('\n').map(mountPointOf).includes(dir);
  } catch {
    // Only Linux has this file.
    return false;
  }
}

async function isWritable(dir: string): Promise<boolean> {
  try {
    await access(dir, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Whether a rename can move things between a directory and its parent. It cannot across a mount. */
async function reachesParent(dir: string): Promise<boolean> {
  if (await isMountPoint(dir)) return false;
  if (!(await isWritable(dirname(dir)))) return false;
  const own = await stat(dir);
  const parent = await stat(dirname(dir));
  return own.dev === parent.dev;
}

/** Removes the drafts that killed restores have left beside a directory, or inside it. */
export async function removeDrafts(given: string): Promise<void> {
  const path = await realpath(given).catch(() => resolve(given));
  await removeAbandoned(dirname(path));
  await removeAbandoned(path);
}

/** A data or WAL directory that a restore fills. Its content arrives by rename, and what it held is never deleted. */
export class Destination {
  readonly path: string;
  /** Where drafts and displaced data go: beside the directory, or inside it when it is a mount point. */
  readonly home: string;
  readonly #force: boolean;

  private constructor(path: string, home: string, force: boolean) {
    this.path = path;
    this.home = home;
    this.#force = force;
  }

  /** Only finds out where things would go. */
  static async at(given: string, force: boolean): Promise<Destination> {
    const exists = await statIfExists(given);
    const path = exists ? await realpath(given) : resolve(given);
    const workInside = exists && !(await reachesParent(path));
    return new Destination(path, workInside ? path : dirname(path), force);
  }

  static async open(given: string, force: boolean): Promise<Destination> {
    const destination = await Destination.at(given, force);
    // A directory that cannot be filled is refused before any work is done.
    await destination.check();
    await mkdir(destination.home, { recursive: true });
    return destination;
  }

  /** Refuses data without --force, and a running etcd's always. Returns a warning if it cannot tell whether one runs. */
  async check(): Promise<string | undefined> {
    return refuseRunningEtcd(this.path, await this.#displaced());
  }

  /** Does the slow part of an installation, so that little time passes between the last check and the move. */
  async prepare(draft: string): Promise<void> {
    const owner = await statIfExists(this.path);
    for (const name of await readdir(draft, { recursive: true })) {
      // etcd often runs as the directory's owner, and the restore as root.
      if (owner && process.getuid?.() === 0) await lchown(join(draft, name), owner.uid, owner.gid);
      await sync(join(draft, name));
    }
  }

  /** Moves in what a prepared `draft` holds. Returns where the earlier content went, if there was any. */
  async install(draft: string): Promise<string | undefined> {
    await mkdir(this.path, { recursive: true, mode: 0o700 });

    const displaced = await this.#displaced();
    const prefix = this.home === this.path ? '' : basename(this.path);
    const aside = join(this.home, `${prefix}${ASIDE}${idPrefix(Date.now())}`);
    if (displaced.length) await mkdir(aside, { mode: 0o700 });
    for (const name of displaced) await rename(join(this.path, name), join(aside, name));
    for (const name of await readdir(draft)) await rename(join(draft, name), join(this.path, name));
    await Promise.all([sync(this.path), sync(this.home)]);
    return displaced.length ? aside : undefined;
  }

  async #displaced(): Promise<string[]> {
    const exists = await statIfExists(this.path);
    if (!exists) return [];
    const entries = await readdir(this.path);
    const names = entries.filter(isData);
    if (!names.length || this.#force) return names;
    throw new LifeboatError(
      'exists',
      `${this.path} holds data (${names.slice(0, 3).join(', ')}).`,
      'Stop etcd on this host, then add --force: it moves that data aside, and deletes nothing.',
    );
  }
}
