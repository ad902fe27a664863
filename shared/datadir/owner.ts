// Whose the restored files must be. etcd often has a user of its own, while a restore runs as root.
import { spawnSync } from 'node:child_process';
import type { Stats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { usage } from '../core/errors.ts';
import { nearestFolder, statIfExists } from '../core/files.ts';
import type { Account } from '../model/account.ts';
import { isHousekeeping } from './contents.ts';

export interface Owner {
  uid: number;
  gid: number;
}

const NAME_OWNER = 'Give --owner, with the user or the uid that etcd runs as. Nothing was changed.';
const GROUP_WRITES = 0o020;
const GROUP_ENTERS = 0o010;
const OTHERS_ENTER = 0o001;

/** The fields of an entry in the host's list of users or groups. */
function lookUp(list: 'passwd' | 'group', key: string): string[] | undefined {
  const env = { PATH: [process.env.PATH, '/usr/bin:/bin'].filter(Boolean).join(':') };
  const { stdout, status } = spawnSync('getent', [list, '--', key], { env, encoding: 'utf8' });
  return status === 0 ? stdout.split(':') : undefined;
}

function idOf(list: 'passwd' | 'group', name: string, from: string): number {
  const id = /^\d{1,10}$/.test(name) ? name : lookUp(list, name)?.[2];
  if (id) return Number(id);
  const kind = list === 'passwd' ? 'user' : 'group';
  throw usage(`${from} gives etcd the ${kind} "${name}", which this host does not have.`, `Make it. ${NAME_OWNER}`);
}

function ownerNamed(user: string, { group, from }: Account): Owner {
  const uid = idOf('passwd', user, from);
  return { uid, gid: group ? idOf('group', group, from) : Number(lookUp('passwd', user)?.[3] ?? uid) };
}

const ownerOf = ({ uid, gid }: Stats): Owner => ({ uid, gid });

/** Goes by the old data, then the directory, then the folder above it, and last by a user named etcd. */
async function ownerOnDisk(dataDir: string, account: Account | undefined): Promise<Owner | undefined> {
  const member = await statIfExists(join(dataDir, 'member'));
  const own = await statIfExists(dataDir);
  if (member?.uid) return ownerOf(member);
  if (own?.uid) return ownerOf(own);
  if (member) return undefined;
  if (own?.gid && own.mode & GROUP_WRITES) {
    throw usage(`${dataDir} is shared with group ${own.gid}, and nothing shows which user etcd runs as.`, NAME_OWNER);
  }
  // A folder that root uses for other things is not given away on a guess.
  if (own && !(await readdir(dataDir)).every(isHousekeeping)) return undefined;
  const above = await stat(await nearestFolder(dirname(dataDir)));
  if (above.uid) return ownerOf(above);
  return !account && lookUp('passwd', 'etcd') ? ownerNamed('etcd', { from: 'This host' }) : undefined;
}

function mayEnter(owner: Owner, folder: string, { uid, gid, mode }: Stats): boolean {
  if (uid === owner.uid || mode & OTHERS_ENTER) return true;
  if (!(mode & GROUP_ENTERS)) return false;
  // A unit may put etcd into any group but root's. Then only an ACL can let it in, and the kernel knows of that.
  return (
    gid !== 0 ||
    spawnSync('/bin/sh', ['-c', 'test -x "$1"', 'sh', folder], { ...owner, cwd: '/', env: {} }).status !== 1
  );
}

async function refuseClosedFolders(path: string, owner: Owner): Promise<void> {
  const folder = dirname(path);
  if (folder === path) return;
  const info = await statIfExists(folder, { follow: true });
  if (info && !mayEnter(owner, folder, info)) {
    throw usage(
      `etcd runs as uid ${owner.uid}, which may not enter ${folder}, so it could not start on the restored data.`,
      `Give ${folder} to that user with chown, or open it with chmod. If a pod mounts the directory, name its manifest with --etcd-config. Nothing was changed.`,
    );
  }
  await refuseClosedFolders(folder, owner);
}

/** Undefined means that the files may stay those of this process. Throws if etcd is known not to be able to use them. */
export async function findOwner(dataDir: string, walDir: string | undefined, account: Account | undefined) {
  const named = account?.user ? ownerNamed(account.user, account) : undefined;
  const self = process.getuid?.();
  if (self !== 0) {
    if (!named?.uid || named.uid === self) return undefined;
    const message = `${account?.from} runs etcd as uid ${named.uid}, which could not read this user's files.`;
    throw usage(message, "Run the restore as root, or as etcd's user.");
  }
  const owner = named ?? (await ownerOnDisk(dataDir, account));
  if (!owner && account?.isNotRoot)
    throw usage(`${account.from} does not run etcd as root, and does not name its user.`, NAME_OWNER);
  if (named?.uid && account?.walksPath) {
    for (const dir of [dataDir, walDir]) if (dir) await refuseClosedFolders(dir, named);
  }
  return owner;
}

/** etcd writes into its directories as it starts. */
export function mayWrite({ uid, gid }: Owner, folder: Stats): boolean {
  if (uid === 0 || folder.uid === uid) return true;
  const needed = folder.gid === gid ? 0o070 : 0o007;
  return (folder.mode & needed) === needed;
}
