// Our own data directories, against the stock tool's and under real etcd.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fill, seeded } from '../../local/data.ts';
import { stateOf } from '../../local/etcd.ts';
import { output, tempDir, waitFor } from '../../local/processes.ts';
import { randomWriter } from '../../local/workload.ts';
import { program } from '../../scripts/programs.mjs';
import { withDatabase } from '../../shared/snapshot/database-file.ts';
import { enableAuth, PASSWORD } from '../support/auth.js';
import { journaled } from '../support/journal.js';
import { emptyHosts } from '../support/restore.js';

const BUMP = ['--bump-revision', '1000000', '--mark-compacted'];
const ROOT = { username: 'root', password: PASSWORD };

const flagsFor = (hosts, { name, dataDir }, more) => [
  ...['--data-dir', dataDir, '--name', name, '--initial-cluster', hosts.initialCluster],
  ...['--initial-cluster-token', 'proof', ...more],
];

/** With an empty PATH, so that no tool can have done it. */
const restoreOurselves = (world, point, hosts, member, more = []) =>
  world.cli.with({ PATH: '' }).ok('restore', ...point, ...flagsFor(hosts, member, more.length ? more : ['--no-bump']));

const restoreWithStockTool = (file, hosts, member, more = []) =>
  output(program('etcd3.5', 'etcdutl'), [
    ...['snapshot', 'restore', file, '--initial-advertise-peer-urls', member.peerUrl],
    ...flagsFor(hosts, member, more),
  ]);

const bucketOf = (dataDir, name) =>
  withDatabase(join(dataDir, 'member/snap/db'), new AbortController().signal, async (bolt) =>
    (await bolt.items(name)).map(({ key, value }) => [key.toString('latin1'), value.toString('latin1')]),
  );

const logOf = (dataDir) => {
  const folder = join(dataDir, 'member/wal');
  const name = readdirSync(folder).find((file) => file.endsWith('.wal'));
  return [name, readFileSync(join(folder, name)).subarray(0, 4096).toString('hex')];
};

/** A backup, and random writes of every kind in the journal after it. */
async function seededBackup(version, seed) {
  const { client, world, journal } = await journaled({ version });
  await fill(client, 100, { batch: 5 });
  const { id } = await world.backup();
  const write = randomWriter(seeded(seed), { negativeLeases: false });
  for (let count = 0; count < 40; count++) await write(client);
  await journal();
  const state = await stateOf(client);
  const point = [id, '--revision', state.revision];
  return { world, point, state, file: await world.fetch(...point) };
}

describe.each(process.env.LIFEBOAT_ETCD ? ['given'] : ['3.5', '3.4'])('etcd %s', (version) => {
  test('for 1, 3 and 5 members, the log and the database are what the stock tool writes', async () => {
    const { world, point, file } = await seededBackup(version, 1);
    for (const size of [1, 3, 5]) {
      const hosts = await emptyHosts({ size, version });
      const ours = hosts.member(size - 1);
      const theirs = { ...ours, dataDir: join(tempDir(), 'stock') };
      const more = size === 3 ? BUMP : [];
      await restoreOurselves(world, point, hosts, ours, more);
      await restoreWithStockTool(file, hosts, theirs, more);

      expect(logOf(ours.dataDir)).toEqual(logOf(theirs.dataDir));
      const [ourFiles, theirFiles] = [ours, theirs].map(({ dataDir }) => readdirSync(join(dataDir, 'member/snap')));
      expect(ourFiles).toEqual(theirFiles);
      expect(await bucketOf(ours.dataDir, 'members')).toHaveLength(size);
      for (const name of ['members', 'members_removed', 'key', 'lease', 'cluster'])
        expect(await bucketOf(ours.dataDir, name), name).toEqual(await bucketOf(theirs.dataDir, name));
    }
  });

  test('exact: a cluster of mixed origin takes writes, survives a kill, compacts, defragments and grows', async () => {
    const { world, point, state, file } = await seededBackup(version, 2);
    const hosts = await emptyHosts({ size: 3, version });
    await restoreWithStockTool(file, hosts, hosts.member(0));
    for (const member of hosts.members.slice(1)) await restoreOurselves(world, point, hosts, member);
    await hosts.start();
    for (const member of hosts.members) expect(await stateOf(hosts.client(member))).toEqual(state);

    await fill(hosts.client(hosts.member(1)), 100, { from: 100, batch: 5 });
    await hosts.stop();
    await hosts.start();
    const { revision } = await stateOf(hosts.client());
    await hosts.client().kv.compact({ revision, physical: true });
    await hosts.ctl(['defrag']);
    await hosts.client().put('after').value('all that');
    await hosts.add();
    const { kvs } = await stateOf(hosts.client());
    expect(kvs).toHaveLength(state.kvs.length + 101);
    await waitFor('every member to hold the same', async () => {
      const states = await Promise.all(hosts.members.map((member) => stateOf(hosts.client(member))));
      for (const each of states) expect(each).toEqual(states[0]);
      return true;
    });
    expect((await hosts.client().cluster.memberList({})).members).toHaveLength(4);
  });

  test('auth and a bump hold with a log in a directory of its own, and no old member stays', async () => {
    const { cluster, client, world } = await journaled({ version });
    await client.put('key').value('value');
    await enableAuth(cluster);
    const { id } = await world.cli.json('backup', '--user', `root:${PASSWORD}`);
    const walDir = join(tempDir(), 'wal');
    const hosts = await emptyHosts({ version, flags: ['--wal-dir', walDir] });
    await restoreOurselves(world, [id], hosts, hosts.member(0), [...BUMP, '--wal-dir', walDir]);
    const stored = await bucketOf(hosts.member(0).dataDir, 'members');
    await hosts.start();

    await expect(hosts.client().get('key').string()).rejects.toThrow(/user name/);
    const root = hosts.client(hosts.member(0), ROOT);
    expect(await root.get('key').exec()).toMatchObject({ header: { revision: '1000002' }, count: '1' });
    await expect(root.kv.range({ key: Buffer.from('key'), revision: 2 })).rejects.toThrow(/compacted/);
    const { members } = await root.cluster.memberList({});
    expect(stored.map(([hexId]) => hexId)).toEqual(members.map(({ ID }) => BigInt(ID).toString(16)));
  });
});
