// Fills one member's directories. Until the last step, nothing that etcd could start from is in place.
import { join } from 'node:path';
import type { Context } from '../../core/context.ts';
import { LifeboatError } from '../../core/errors.ts';
import { requireSpace, withScratch } from '../../core/files.ts';
import type { Identity } from '../../datadir/members.ts';
import { canRestoreItself } from '../../datadir/own-restore.ts';
import { findTool } from '../../datadir/stock-tool.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import { type Drafter, ownDrafter, stockDrafter } from './draft.ts';
import { type PlaceOptions, type Places, requireFree } from './places.ts';
import { refuseRunningPeers } from './running-peers.ts';
import { elsewhereWarnings } from './start-settings.ts';
import type { Supply } from './supply.ts';

export interface InstallOptions extends PlaceOptions {
  /** `etcdutl`, or the path of a stock tool. Without it, lifeboat writes the data directory itself where it can. */
  tool?: string;
  initialMemoryMapSize?: bigint;
  /** This member has never started in the restored cluster, which may be running already. */
  late?: boolean;
}

export interface Installation {
  supply: Supply;
  /** As far as it is known before the snapshot is read. */
  identity: Identity;
  /** The id of the cluster that was backed up. */
  oldClusterId: string;
  /** Known to need a bump, even before the snapshot is read. */
  bumped: boolean;
  /** Reads the snapshot before it is changed, and settles who the member is. */
  settle(bolt: Bolt): Promise<Identity>;
  /** More are added, and all are reported at the end. */
  warnings: string[];
}

const minorOf = (version: string) => Number(version.split('.')[1]);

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
    throw new LifeboatError(
      'tool-missing',
      `The snapshot is from etcd ${etcdVersion}, and ${tool.command} is ${tool.version}. etcd does not support restoring with an older release.`,
      canRestoreItself(etcdVersion)
        ? 'Leave out --tool: this snapshot needs none.'
        : `Put the etcdutl of etcd ${etcdVersion} on PATH, or name it with --tool.`,
    );
  }
  return stockDrafter(tool, initialMemoryMapSize ? ['--initial-memory-map-size', String(initialMemoryMapSize)] : []);
}

export async function install(context: Context, places: Places, job: Installation, options: InstallOptions) {
  const { data, wal, innerWal, toDo } = places;
  const { supply, warnings } = job;
  const { check, late, isHealing } = options;
  const question = { identity: job.identity, oldClusterId: job.oldClusterId, setups: places.setups, check, late };
  if (!isHealing) toDo.push(...(await refuseRunningPeers(question, context.signal)));
  const drafter = await chooseDrafter(context, job, options);
  const dataHome = await data.draftFolder();
  const walHome = await wal?.draftFolder();
  await requireSpace(dataHome, drafter.spaceNeeded(supply.size));
  const settle = (snapshot: string) => withDatabase(snapshot, context.signal, job.settle);

  const build = async (dataScratch: string, walScratch: string) => {
    const dataDraft = join(dataScratch, 'data');
    const walDraft = join(walScratch, 'wal');
    const walDir = wal ? walDraft : innerWal && join(dataDraft, innerWal);
    await drafter.write(context, supply, { dataDir: dataDraft, walDir, settle });
    if (options.check) return [];
    await data.prepare(dataDraft);
    await wal?.prepare(walDraft);
    // etcd may have started during the download. Neither directory is touched unless both are free.
    warnings.push(...(await requireFree(places, options)));
    await data.make();
    await wal?.make();
    // The WAL goes first: a restore that is killed in between must not leave the new database with the old WAL.
    const walAside = await wal?.install(walDraft);
    const dataAside = await data.install(dataDraft);
    return [dataAside, walAside].filter((aside) => aside !== undefined);
  };
  const movedAside = await withScratch(
    (dir) => (walHome ? withScratch((walDir) => build(dir, walDir), walHome) : build(dir, dir)),
    dataHome,
  );

  warnings.push(...elsewhereWarnings(places.etcds));
  for (const warning of warnings) context.report.warn(warning);
  return { dataDir: data.path, movedAside, warnings, ...(options.check && { checkedOnly: true, toDo }) };
}
