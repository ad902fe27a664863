// The two ways to make the draft of a data directory: by ourselves, or with etcd's own restore tool.
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Context } from '../../core/context.ts';
import { MiB } from '../../core/units.ts';
import { type Identity, identityFlags } from '../../datadir/members.ts';
import { completeDataDirectory, databasePathIn } from '../../datadir/own-restore.ts';
import { findTool, runRestore, type Tool } from '../../datadir/stock-tool.ts';
import type { Supply } from './supply.ts';

/** etcd fills two log files of 64 MB as soon as it starts. */
const ROOM_FOR_LOGS = 128 * MiB;

interface Draft {
  dataDir: string;
  walDir?: string;
  /** Reads the snapshot before it is changed, and settles who the member is. The bump depends on the snapshot. */
  settle(snapshot: string): Promise<Identity>;
}

export interface Drafter {
  spaceNeeded(size: number): number;
  write(context: Context, supply: Supply, draft: Draft): Promise<void>;
}

export const ownDrafter: Drafter = {
  spaceNeeded: (size) => size + ROOM_FOR_LOGS,

  async write({ report }, supply, { dataDir, walDir, settle }) {
    const database = await databasePathIn(dataDir);
    await (supply.writeDatabase ? supply.writeDatabase(database) : supply.write(database));
    report.info(`Restoring ${supply.title}.`);
    await completeDataDirectory(dataDir, walDir, await settle(database));
  },
};

export const stockDrafter = (tool: Tool, moreFlags: string[]): Drafter => ({
  // The tool copies the download.
  spaceNeeded: (size) => 2 * size + ROOM_FOR_LOGS,

  async write({ report, signal }, supply, { dataDir, walDir, settle }) {
    const snapshot = join(dirname(dataDir), 'snapshot.db');
    const runTool = async () => {
      const identity = await settle(snapshot);
      // Only the data tells whether the tool must be able to bump.
      if (identity.bump) await findTool(['--bump-revision'], signal, tool.command);
      report.info(`Restoring ${supply.title} with ${tool.command} ${tool.version}.`);
      const places = ['--data-dir', dataDir, ...(walDir ? ['--wal-dir', walDir] : [])];
      const args = [snapshot, ...places, ...identityFlags(identity), ...moreFlags];
      await runRestore(tool, args, report, signal, () => rm(dataDir, { recursive: true, force: true }));
    };
    if (supply.writeWhile) return supply.writeWhile(snapshot, runTool);
    await supply.write(snapshot);
    await runTool();
  },
});
