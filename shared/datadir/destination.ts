import { access, chmod, chown, constants, lchown, mkdir, readdir, rename, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { LifeboatError, usage } from '../core/errors.ts';
import {
  isWithin,
  makeFolders,
  nearestFolder,
  realPathOf,
  removeAbandoned,
  statIfExists,
  sync,
} from '../core/files.ts';
import { mountPoints } from '../core/mounts.ts';
import { asideSuffix } from './contents.ts';
import { mayWrite, type Owner } from './owner.ts';
import { refuseRunningEtcd } from './running-etcd.ts';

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
  if ((await mountPoints()).includes(dir)) return false;
  if (!(await isWritable(dirname(dir)))) return false;
  const own = await stat(dir);
  const parent = await stat(dirname(dir));
  return own.dev === parent.dev;
}

/** `path` has been through `realPathOf`, so any link that is left in it is broken. */
export async function requireFolderPath(path: string): Promise<void> {
  const present = await nearestFolder(path);
  const found = await statIfExists(present, { follow: true });
  if (!found)
    throw usage(`${present} is a link that leads nowhere.`, 'Mount the disk, or make the folder that it names.');
  if (!found.isDirectory()) throw usage(`${present} is a file.`, 'Name a directory, or one that does not exist yet.');
}

/** Removes the drafts that killed restores have left beside a directory, or inside it. */
export async function removeDrafts(given: string): Promise<void> {
  const path = realPathOf(given);
  await removeAbandoned(await nearestFolder(dirname(path)));
  await removeAbandoned(path);
}

/** Makes a folder and those above it, so that the owner can enter them whatever the umask is. */
export async function makeFolder(path: string, mode: number, owner: Owner | undefined): Promise<void> {
  if (await statIfExists(path)) return;
  // Each is finished before the next is made, since a later run takes a folder that exists as it is.
  await makeFolder(dirname(path), 0o755, owner);
  await makeFolders(path, mode);
  await chmod(path, mode);
  if (owner) await chown(path, owner.uid, owner.gid);
  await sync(dirname(path));
}

/** A data or WAL directory that a restore fills. Its content arrives by rename, and what it held is never deleted. */
export class Destination {
  readonly path: string;
  readonly owner: Owner | undefined;
  readonly #isEtcds: (name: string) => boolean;

  /** `path` has no links. `isEtcds` tells the entries that a restore replaces. */
  constructor(path: string, isEtcds: (name: string) => boolean, owner: Owner | undefined) {
    this.path = path;
    this.owner = owner;
    this.#isEtcds = isEtcds;
  }

  /** Inside the directory if it exists: a file keeps the SELinux label and the ACL of the folder that it was made in. */
  draftFolder(): Promise<string> {
    return nearestFolder(this.path);
  }

  /** etcd's entries in the directory. */
  async data(): Promise<string[]> {
    return (await statIfExists(this.path)) ? (await readdir(this.path)).filter(this.#isEtcds) : [];
  }

  /** Returns a warning if it cannot tell whether an etcd runs here. */
  async refuseRunningEtcd(): Promise<string | undefined> {
    return refuseRunningEtcd(this.path, await this.data());
  }

  async refuseData(): Promise<void> {
    const names = await this.data();
    if (!names.length) return;
    throw new LifeboatError(
      'exists',
      `${this.path} holds data (${names.slice(0, 3).join(', ')}).`,
      'Stop etcd on this host, then add --force: it moves that data aside, and deletes nothing.',
    );
  }

  /** Such a disk cannot be moved aside, and at the next boot its old content would cover the restored one. */
  async refuseInnerMount(): Promise<void> {
    const moved = (await this.data()).map((name) => join(this.path, name));
    const mount = (await mountPoints()).find((point) => moved.some((path) => isWithin(point, path)));
    if (!mount) return;
    throw usage(
      `A disk is mounted at ${mount}, inside the data that a restore replaces.`,
      "Mount it elsewhere, and name that place in etcd's --data-dir or --wal-dir.",
    );
  }

  /** Makes the directory if it is missing, and sees to it that etcd may write there. */
  async make(): Promise<void> {
    const { path, owner } = this;
    await makeFolder(path, 0o700, owner);
    if (owner && !mayWrite(owner, await stat(path))) await chown(path, owner.uid, owner.gid);
  }

  /** Does the slow part of an installation, so that little time passes between the last check and the move. */
  async prepare(draft: string): Promise<void> {
    for (const name of await readdir(draft, { recursive: true })) {
      if (this.owner) await lchown(join(draft, name), this.owner.uid, this.owner.gid);
      await sync(join(draft, name));
    }
  }

  /** Moves in what a prepared `draft` holds. Returns where the earlier data went, if there was any. */
  async install(draft: string): Promise<string | undefined> {
    const { path } = this;
    const displaced = await this.data();
    const suffix = asideSuffix();
    const aside = (await reachesParent(path)) ? join(dirname(path), basename(path) + suffix) : join(path, suffix);
    if (displaced.length) await mkdir(aside, { mode: 0o700 });
    for (const name of displaced) await rename(join(path, name), join(aside, name));
    for (const name of await readdir(draft)) await rename(join(draft, name), join(path, name));
    await Promise.all([sync(path), sync(dirname(aside))]);
    return displaced.length ? aside : undefined;
  }
}
