// Fills one member's directories. Until the last step, nothing that etcd could start from is in place.
import { dirname, join, resolve } from 'node:path';
import type { Context } from '../../core/context.ts';
import { hasCode, usage } from '../../core/errors.ts';
import { requireSpace, statIfExists, withScratch } from '../../core/files.ts';
import { Destination, removeDrafts } from '../../datadir/destination.ts';
import { refuseInnerFolder, refuseUnknownWal } from '../../datadir/existing-member.ts';
import type { Identity } from '../../datadir/members.ts';
import { canRestoreItself } from '../../datadir/own-restore.ts';
import { findTool } from '../../datadir/stock-tool.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import { type Drafter, ownDrafter, stockDrafter } from './draft.ts';
import type { Supply } from './supply.ts';

export interface InstallOptions {
  dataDir: string;
  walDir?: string;
  force?: boolean;
  /** Make the draft, and throw it away. */
  check?: boolean;
  /** `etcdutl`, or the path of a stock tool. Without it, lifeboat writes the data directory itself where it can. */
  tool?: string;
  initialMemoryMapSize?: bigint;
}

export interface Places {
  data: Destination;
  wal?: Destination;
  /** What a check found that the operator has yet to do. */
  toDo: string[];
}

export interface Installation {
  supply: Supply;
  /** Known to need a bump, even before the snapshot is read. */
  bumped: boolean;
  /** Reads the snapshot before it is changed, and settles who the member is. */
  settle(bolt: Bolt): Promise<Identity>;
  /** More are added, and all are reported at the end. */
  warnings: string[];
}

const minorOf = (version: string) => Number(version.split('.')[1]);

async function failsWith(code: 'etcd-running' | 'exists', dir: string, force: boolean): Promise<boolean> {
  try {
    const destination = await Destination.at(dir, force);
    await destination.check();
    return false;
  } catch (error) {
    if (hasCode(error, code)) return true;
    throw error;
  }
}

/** A check runs before etcd is stopped, so a running etcd and its data are no failure yet. */
async function leftToDo(dir: string, force: boolean): Promise<string[]> {
  const toDo: string[] = [];
  if (await failsWith('etcd-running', dir, true)) toDo.push(`Stop the etcd that is running on ${dir}.`);
  if (!force && (await failsWith('exists', dir, false))) toDo.push(`Add --force, to move the data in ${dir} aside.`);
  return toDo;
}

/** Refuses directories that cannot be filled, before any work is done. */
export async function openPlaces({ dataDir, walDir, force = false, check }: InstallOptions): Promise<Places> {
  // First, since a draft may take the space that this run needs.
  for (const dir of [dataDir, walDir]) if (dir) await removeDrafts(dir);
  await refuseInnerFolder(resolve(dataDir));
  const open = (dir: string) => (check ? Destination.at(dir, force) : Destination.open(dir, force));
  const data = await open(dataDir);
  const wal = walDir ? await open(walDir) : undefined;
  if (wal && `${wal.path}/`.startsWith(`${data.path}/`))
    throw usage('--wal-dir lies inside --data-dir.', 'Leave it out, or name a directory elsewhere.');

  const toDo: string[] = [];
  if (check) toDo.push(...(await leftToDo(data.path, force)));
  if (check && wal) toDo.push(...(await leftToDo(wal.path, force)));
  if (!wal) await refuseUnknownWal(data.path);
  return { data, wal, toDo };
}

async function chooseDrafter(context: Context, job: Installation, options: InstallOptions): Promise<Drafter> {
  const { etcdVersion } = job.supply;
  if (!options.tool && canRestoreItself(etcdVersion)) return ownDrafter;
  if (!options.tool) context.report.info(`The snapshot is from etcd ${etcdVersion}, so etcd's own tool restores it.`);

  const { initialMemoryMapSize } = options;
  const needed: string[] = [];
  if (job.bumped) needed.push('--bump-revision');
  if (initialMemoryMapSize) needed.push('--initial-memory-map-size');
  const tool = await findTool(needed, context.signal, options.tool);
  if (minorOf(tool.version) < minorOf(etcdVersion)) {
    job.warnings.push(
      `The snapshot is from etcd ${etcdVersion}, and ${tool.command} is ${tool.version}. etcd does not support restoring onto an older release.`,
    );
  }
  return stockDrafter(tool, initialMemoryMapSize ? ['--initial-memory-map-size', String(initialMemoryMapSize)] : []);
}

/** A check makes no folder that lasts, so it works in the nearest one that exists. */
async function nearestFolder(path: string): Promise<string> {
  return (await statIfExists(path)) ? path : nearestFolder(dirname(path));
}

export async function install(context: Context, places: Places, job: Installation, options: InstallOptions) {
  const { data, wal, toDo } = places;
  const { supply, warnings } = job;
  const drafter = await chooseDrafter(context, job, options);
  const dataHome = await nearestFolder(data.home);
  const walHome = wal && (await nearestFolder(wal.home));
  await requireSpace(dataHome, drafter.spaceNeeded(supply.size));
  const settle = (snapshot: string) => withDatabase(snapshot, context.signal, job.settle);

  const build = async (dataScratch: string, walScratch: string) => {
    const dataDraft = join(dataScratch, 'data');
    const walDraft = join(walScratch, 'wal');
    await drafter.write(context, supply, { dataDir: dataDraft, walDir: wal && walDraft, settle });
    if (options.check) return [];
    await data.prepare(dataDraft);
    await wal?.prepare(walDraft);
    // etcd may have started during the download. Neither directory is touched unless both are free.
    const doubts = [await data.check(), await wal?.check()];
    warnings.push(...doubts.filter((doubt) => doubt !== undefined));
    // The WAL goes first: a restore that is killed in between must not leave the new database with the old WAL.
    const walAside = await wal?.install(walDraft);
    const dataAside = await data.install(dataDraft);
    return [dataAside, walAside].filter((aside) => aside !== undefined);
  };
  const movedAside = await withScratch(
    (dir) => (walHome ? withScratch((walDir) => build(dir, walDir), walHome) : build(dir, dir)),
    dataHome,
  );

  for (const warning of warnings) context.report.warn(warning);
  return { dataDir: data.path, movedAside, warnings, ...(options.check && { checkedOnly: true, toDo }) };
}
