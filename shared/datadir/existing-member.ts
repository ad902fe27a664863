// What the data that a restore would displace says about the restore.
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { usage } from '../core/errors.ts';
import { statIfExists } from '../core/files.ts';
import { withDatabase } from '../snapshot/database-file.ts';
import { appliedIndexOf } from '../snapshot/extent.ts';
import { isHousekeeping, isLogData, isMemberData } from './contents.ts';

/** A file, or a folder that this user may not read, is none of etcd's. */
const namesIn = (dir: string) => readdir(dir).catch((): string[] => []);

/** A folder in `dir`, other than etcd's and ours, that has such an entry at `below`. */
async function folderHolding(dir: string, below: string, fits: (name: string) => boolean): Promise<string | undefined> {
  const others = (await namesIn(dir)).filter((name) => !isHousekeeping(name) && !isMemberData(name));
  for (const name of others) if ((await namesIn(join(dir, name, below))).some(fits)) return join(dir, name);
}

/** A member that keeps its log elsewhere would replay that old log onto the restored database. */
export async function refuseUnknownWal(dataDir: string): Promise<void> {
  if (await statIfExists(join(dataDir, 'member', 'wal'))) return;
  const log = await folderHolding(dataDir, '.', isLogData);
  if (log) {
    throw usage(
      `${log} holds a write-ahead log, on which etcd would start in place of the restored one.`,
      `Give --wal-dir ${log}. If etcd has no such flag, move that folder out of ${dataDir} first.`,
    );
  }
  if (!(await statIfExists(join(dataDir, 'member', 'snap', 'db')))) return;
  throw usage(
    `${dataDir} has a database but no member/wal, so this member keeps its WAL elsewhere, and would start on the old one.`,
    `Give etcd's own --wal-dir. If etcd has none and the WAL is lost, move ${join(dataDir, 'member')} away first.`,
  );
}

/** A restore into a folder of a data directory would move the real data aside, and etcd would start empty. */
export async function refuseInnerFolder(dataDir: string): Promise<void> {
  const memberFolders = [dataDir, dirname(dataDir)];
  for (const folder of memberFolders) {
    if (!(await statIfExists(join(folder, 'snap', 'db')))) continue;
    throw usage(
      `${dataDir} is a folder inside etcd's data directory. etcd would not find a restore there, and would start empty.`,
      `Give --data-dir ${dirname(folder)}.`,
    );
  }
}

/** Debian's etcd keeps its data in /var/lib/etcd/default, and would not see a restore into /var/lib/etcd. */
export async function refuseOuterFolder(dataDir: string): Promise<void> {
  if (await statIfExists(join(dataDir, 'member'))) return;
  const inner = await folderHolding(dataDir, join('member', 'snap'), (name) => name === 'db');
  if (!inner) return;
  throw usage(
    `etcd's data lies in ${inner}, so etcd would not find a restore into ${dataDir}.`,
    `Give --data-dir ${inner}. If that is only a copy, move it out of ${dataDir} first.`,
  );
}

/** Whether the data is that of the member with this id, and holds more of the log than a restore writes. */
export async function hasRunAs(dataDir: string, id: bigint, voters: number, signal: AbortSignal): Promise<boolean> {
  try {
    return await withDatabase(join(dataDir, 'member', 'snap', 'db'), signal, async (bolt) => {
      const isListed = (await bolt.items('members')).some(({ key }) => BigInt(`0x${key}`) === id);
      return isListed && (await appliedIndexOf(bolt)) > BigInt(voters);
    });
  } catch {
    // The old data is often missing or damaged: that is why it is being restored.
    return false;
  }
}
