// Where one member's files go, whose they are, and whether those directories may be filled.
import { join, relative } from 'node:path';
import type { EtcdSetup } from '../../config/etcd-setup.ts';
import { hasCode, usage } from '../../core/errors.ts';
import { isWithin, realPathOf } from '../../core/files.ts';
import { isLogData, isMemberData } from '../../datadir/contents.ts';
import { Destination, removeDrafts, requireFolderPath } from '../../datadir/destination.ts';
import { refuseInnerFolder, refuseOuterFolder, refuseUnknownWal } from '../../datadir/existing-member.ts';
import { findOwner } from '../../datadir/owner.ts';
import type { Account } from '../../model/account.ts';
import { type HostEtcds, readHostEtcds } from './host-etcds.ts';
import { checkStartSettings } from './start-settings.ts';
import { requireNoStart } from './starters.ts';

export interface PlaceOptions {
  dataDir: string;
  walDir?: string;
  /** `USER` or `USER:GROUP`, by name or number. */
  owner?: string;
  /** Not a flag: what --kubeadm or --etcd-config has read. */
  host?: EtcdSetup;
  force?: boolean;
  /** Make the draft, and throw it away. */
  check?: boolean;
  /** etcd waits for this run to end, and the members have agreed on it. */
  isHealing?: boolean;
}

interface Directories {
  etcds: HostEtcds;
  /** The settings that etcd may start with. */
  setups: EtcdSetup[];
  data: Destination;
  wal?: Destination;
  /** A WAL directory below `member` moves with it. This is its path from the data directory. */
  innerWal?: string;
}

export interface Places extends Directories {
  /** What a check found that the operator has yet to do. */
  toDo: string[];
}

function accountOf(owner: string, setups: EtcdSetup[]): Account {
  const [, user, group] = owner.trim().match(/^([^:\s]+)(?::([^:\s]*))?$/) ?? [];
  if (!user) throw usage(`--owner: "${owner}" is not a user.`, 'Write it as etcd, etcd:etcd or 1001:1001.');
  const getsMount = setups.some(({ onHost, account }) => onHost || account?.walksPath === false);
  return { from: '--owner', user, group, walksPath: !getsMount };
}

/** Only looks. It refuses a layout on which etcd would not start from the restored data. */
export async function findPlaces(options: PlaceOptions): Promise<Directories> {
  const dataDir = realPathOf(options.dataDir);
  const walDir = options.walDir ? realPathOf(options.walDir) : undefined;
  for (const dir of [dataDir, walDir]) if (dir) await requireFolderPath(dir);
  if (walDir && isWithin(join(dataDir, 'member'), walDir)) {
    throw usage(
      `--wal-dir ${walDir} would hold the database too.`,
      'Name the folder in which etcd has its .wal files.',
    );
  }
  await refuseInnerFolder(dataDir);
  await refuseOuterFolder(dataDir);

  const etcds = readHostEtcds(dataDir, options.host);
  const setups = checkStartSettings(etcds, walDir);
  const account = options.owner ? accountOf(options.owner, setups) : setups.find((setup) => setup.account)?.account;
  const owner = await findOwner(dataDir, walDir, account);
  const found = { etcds, setups, data: new Destination(dataDir, isMemberData, owner) };
  if (!walDir) return found;
  if (isWithin(walDir, join(dataDir, 'member'))) return { ...found, innerWal: relative(dataDir, walDir) };
  return { ...found, wal: new Destination(walDir, isLogData, owner) };
}

const each = ({ data, wal }: Directories) => (wal ? [data, wal] : [data]);

/** Refuses data without --force, and a running etcd's always. Returns warnings where it cannot tell whether one runs. */
export async function requireFree(directories: Directories, { force }: PlaceOptions): Promise<string[]> {
  const doubts: string[] = [];
  for (const directory of each(directories)) {
    if (!force) await directory.refuseData();
    const doubt = await directory.refuseRunningEtcd();
    if (doubt) doubts.push(doubt);
  }
  return doubts;
}

/** A check runs before etcd is stopped, so a running etcd and its data are no failure yet. */
async function leftToDo(directory: Destination, { force }: PlaceOptions): Promise<string[]> {
  const toDo: string[] = [];
  try {
    await directory.refuseRunningEtcd();
  } catch (error) {
    if (!hasCode(error, 'etcd-running')) throw error;
    toDo.push(`Stop the etcd that is running on ${directory.path}.`);
  }
  if (!force && (await directory.data()).length) toDo.push(`Add --force, to move the data in ${directory.path} aside.`);
  return toDo;
}

/** Refuses directories that cannot be filled, before any work is done. */
export async function openPlaces(options: PlaceOptions): Promise<Places> {
  // First, since a draft may take the space that this run needs.
  for (const dir of [options.dataDir, options.walDir]) if (dir) await removeDrafts(dir);
  const directories = await findPlaces(options);
  const toDo = options.isHealing ? [] : requireNoStart(directories.etcds, options);
  if (!options.check) await requireFree(directories, options);
  for (const directory of each(directories)) {
    await directory.refuseInnerMount();
    if (options.check) toDo.push(...(await leftToDo(directory, options)));
  }
  if (!options.walDir) await refuseUnknownWal(directories.data.path);
  return { ...directories, toDo };
}
