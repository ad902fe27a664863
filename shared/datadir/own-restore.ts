// Makes a data directory without etcd's restore tool. The snapshot file itself becomes the database, with no second copy.
import { type FileHandle, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileSource, withFile } from '../core/files.ts';
import { Bolt } from '../snapshot/bolt.ts';
import { appendBump } from '../snapshot/bump-record.ts';
import { readExtent } from '../snapshot/extent.ts';
import { type Item, META_PAGES } from '../snapshot/page.ts';
import { bucketItem, PageWriter } from '../snapshot/writer.ts';
import { memberJson, toVoter, uint64, type Voter, votersOf } from './cluster-ids.ts';
import type { Identity } from './members.ts';
import { FIRST_TERM, raftSnapshot, WAL_SIZE, writeAheadLog } from './raft-files.ts';

/** The releases whose own tool writes what this does. Any other is left to that tool. */
const KNOWN = ['3.4', '3.5', '3.6', '3.7'];

export const canRestoreItself = (etcdVersion: string) => KNOWN.some((minor) => etcdVersion.startsWith(`${minor}.`));

/** What `doctor` and `plan` say beforehand, so that nobody learns it with the cluster down. */
export function toolNotice(etcdVersion: string): string | undefined {
  if (canRestoreItself(etcdVersion)) return undefined;
  return `lifeboat does not write the data directory for etcd ${etcdVersion}. Each member needs that release's etcdutl or etcdctl on PATH, or in --tool, to restore.`;
}

const PRIVATE = { recursive: true, mode: 0o700 };

/** Makes the folders of a data directory, and returns where its snapshot is to be written. */
export async function databasePathIn(dataDir: string): Promise<string> {
  const folder = join(dataDir, 'member', 'snap');
  await mkdir(folder, PRIVATE);
  return join(folder, 'db');
}

/** The `meta` bucket of a database that has applied the new log. */
function newMeta(items: Item[], voters: Voter[]): Item[] {
  const meta = new Map<string, Buffer>();
  for (const { key, value } of items) meta.set(key.toString('latin1'), value);
  meta.set('consistent_index', uint64(BigInt(voters.length)));
  // Only etcd 3.5 and later keep these two, and 3.6 tells a database's version by them.
  if (meta.has('term')) meta.set('term', uint64(FIRST_TERM));
  if (meta.has('confState'))
    meta.set('confState', Buffer.from(`{"voters":[${voters.map(({ id }) => id).join()}],"auto_leave":false}`));
  return [...meta].map(([key, value]) => ({ key: Buffer.from(key, 'latin1'), value }));
}

/** Appends the few pages that differ, and drops the snapshot's checksum. */
async function turnIntoDatabase(file: FileHandle, voters: Voter[], bump: bigint | undefined): Promise<void> {
  const bolt = await Bolt.open(await fileSource(file));
  const { pageSize, pageCount, txid } = bolt.meta;
  const pages = new PageWriter(file, pageSize, pageCount);
  const buckets = new Map<string, Item>(bolt.buckets);
  const replace = (name: string, root: number) => buckets.set(name, bucketItem(name, root));

  const bumped = bump ? await appendBump(bolt, pages, (await readExtent(bolt)).lastRecordRevision + bump) : undefined;
  if (bumped) replace('key', bumped.keyRoot);
  const members = voters.map((voter) => ({ key: Buffer.from(voter.id.toString(16)), value: memberJson(voter) }));
  // etcd 3.4's tool leaves the old members in the database, and 3.6 would list them again.
  replace('members', pages.tree(members));
  replace('members_removed', pages.tree([]));
  replace('meta', pages.tree(newMeta(bumped?.meta ?? (await bolt.items('meta')), voters)));
  await pages.commit([...buckets.values()], txid + BigInt(META_PAGES));
}

/** Completes a data directory whose verified snapshot lies at `databasePathIn(dataDir)`. The caller syncs the files. */
export async function completeDataDirectory(dataDir: string, walDir: string | undefined, identity: Identity) {
  const { member, members, token, bump } = identity;
  const voters = votersOf(members, token);
  await withFile(await databasePathIn(dataDir), 'r+', (file) => turnIntoDatabase(file, voters, bump));

  const snapshot = raftSnapshot(voters);
  await withFile(join(dataDir, 'member', 'snap', snapshot.name), 'wx', (file) => file.writeFile(snapshot.content));

  const logFolder = walDir ?? join(dataDir, 'member', 'wal');
  const log = writeAheadLog(toVoter(member, token), voters);
  await mkdir(logFolder, PRIVATE);
  await withFile(join(logFolder, log.name), 'wx', async (file) => {
    await file.writeFile(log.content);
    await file.truncate(WAL_SIZE);
  });
}
