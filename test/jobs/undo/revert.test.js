import { randomBytes } from 'node:crypto';
import { statSync, truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { journaled } from '../../support/journal.js';
import { etcd, scratch } from '../../support/world.js';

const actions = ({ changes }) =>
  Object.fromEntries(changes.map(({ key, action, outcome }) => [key, outcome ? `${action} ${outcome}` : action]));

test('it shows its plan; with --apply it backs up, writes only that range, and never makes a leased key permanent', async () => {
  const { client, world } = await journaled();
  const [alive, ended] = [client.lease(600), client.lease(600)];
  for (const key of ['/a/deleted', '/a/changed', '/a/same', '/b/other']) await client.put(key).value('old');
  await alive.put('/a/leased').value('old');
  await ended.put('/a/expired').value('old');
  await world.backup();
  await ended.revoke();
  for (const key of ['/a/deleted', '/a/leased']) await client.delete().key(key);
  for (const key of ['/a/changed', '/a/extra', '/b/other']) await client.put(key).value('new');
  const before = await client.getAll().strings();

  const planned = {
    '/a/changed': 'update',
    '/a/deleted': 'create',
    '/a/expired': 'skip',
    '/a/extra': 'keep',
    '/a/leased': 'create',
  };
  expect(actions(await world.cli.json('revert', '--prefix', '/a/'))).toEqual(planned);
  expect([await client.getAll().strings(), (await world.cli.json('list')).length]).toEqual([before, 1]);

  expect(actions(await world.cli.json('revert', '--key', '/a/deleted'))).toEqual({ '/a/deleted': 'create' });
  const { backupId, repairedId } = await world.cli.json('revert', '--prefix', '/a/', '--apply');
  const rows = (await world.cli.ok('list')).stdout.split('\n').slice(1, 3);
  expect(rows).toEqual([
    expect.stringMatching(`${repairedId} .*good$`),
    expect.stringMatching(`${backupId} .*safety backup$`),
  ]);
  expect((await world.cli.ok('get', '/a/deleted')).stdout).toContain('old');
  expect(await client.getAll().strings()).toEqual({
    ...before,
    '/a/changed': 'old',
    '/a/deleted': 'old',
    '/a/leased': 'old',
  });
  expect((await client.get('/a/leased').exec()).kvs[0].lease).toBe(await alive.grant());

  await world.cli.ok('revert', backupId, '--prefix', '/a/', '--delete-extra', '--apply');
  expect(await client.getAll().strings()).toEqual(before);
  alive.release();
});

test('a concurrent change is reported, and not overwritten', async () => {
  const { client, relay, world } = await journaled({ relayed: true });
  for (const key of ['a', 'b', 'c']) await client.put(`/x/${key}`).value('old');
  await world.backup();
  await client.delete().key('/x/a');
  for (const key of ['b', 'c', 'd']) await client.put(`/x/${key}`).value('bad');
  relay.tamper = async (method, reply, index) => {
    if (method === 'Snapshot' && index === 0)
      for (const key of ['a', 'b', 'd']) await client.put(`/x/${key}`).value('theirs');
    return reply;
  };
  const { code, stdout } = await world.cli.run('revert', '--prefix', '/x/', '--delete-extra', '--apply', '-w', 'json');
  expect([code, actions(JSON.parse(stdout))]).toEqual([
    1,
    { '/x/a': 'create conflict', '/x/b': 'update conflict', '/x/c': 'update written', '/x/d': 'delete conflict' },
  ]);
  expect(await client.getAll().strings()).toEqual({
    '/x/a': 'theirs',
    '/x/b': 'theirs',
    '/x/c': 'old',
    '/x/d': 'theirs',
  });
});

test("it stays under etcd's limits, and the same command finishes the job after an interruption", async () => {
  const { client, relay, world } = await journaled({
    relayed: true,
    flags: ['--max-txn-ops=20', '--max-request-bytes=300000'],
  });
  await fill(client, 300, { batch: 10 });
  await fill(client, 20, { batch: 1, value: () => randomBytes(200_000) });
  const original = await client.getAll().buffers();
  await world.backup();
  for (const kind of ['deployments', 'configmaps']) await client.delete().prefix(`/registry/${kind}/`);

  // The safety backup reads in transactions too, so they count only once a key has come back.
  const left = await client.getAll().count();
  let writes = 0;
  relay.tamper = async (method, reply) =>
    method === 'Txn' && (await client.getAll().count()) > left && ++writes === 3 ? 'cut' : reply;
  const revert = ['revert', '--prefix', '/registry/', '--delete-extra', '--apply', '--settle', '0'];
  expect(await world.cli.error(...revert)).toMatchObject({
    exit: 3,
    hint: expect.stringContaining('Run the same command again'),
  });
  expect(await client.getAll().count()).toBeLessThan(300);
  expect((await world.cli.error('revert', '--prefix', '/registry/pods/')).message).toContain('safety backup');
  await world.cli.ok(...revert);
  const digests = (values) => Object.entries(values).map(([key, value]) => [key, value.toString('base64')]);
  expect(digests(await client.getAll().buffers())).toEqual(digests(original));
});

test("a finished revert does not decide the next one's point, and none takes that revert's result for the state before the accident", async () => {
  const { client, world, journal } = await journaled();
  for (const key of ['/a/key', '/b/key']) await client.put(key).value('old');
  const { id } = await world.backup();
  await client.put('/a/key').value('good');
  await journal();
  await client.put('/a/key').value('bad');
  await client.put('/b/newer').value('wanted');

  const same = ['revert', '--prefix', '/a/', '--time', 'now', '--apply'];
  const { repairedId, revision } = await world.cli.json(...same);
  expect(await world.cli.error('revert', '--prefix', '/b/', '--delete-extra', '--apply')).toMatchObject({
    exit: 2,
    hint: expect.stringMatching(`${id} --revision ${revision}.*${repairedId}`),
  });
  await client.put('/a/key').value('better');
  await journal();
  await client.put('/a/key').value('bad');
  await world.cli.ok(...same);
  expect(await client.getAll().strings()).toEqual({ '/a/key': 'better', '/b/key': 'old', '/b/newer': 'wanted' });
});

test('it says when the journal is newer than its point, and refuses a prefix that matches nothing', async () => {
  const { client, world, journal } = await journaled();
  await client.put('/a/key').value('old');
  await world.backup();
  await client.put('/a/key').value('newer');
  await journal();
  expect((await world.cli.ok('revert', '--prefix', '/a/')).stderr).toContain('The journal holds more');
  expect(await world.cli.error('revert', '--prefix', '/typo/', '--apply')).toMatchObject({ exit: 4 });
});

test('it refuses another cluster, revision 0, and a file that has no checksum', async () => {
  const [{ client, world }, other] = await Promise.all([journaled(), etcd()]);
  await client.put('/a/key').value('old');
  await world.backup();
  const revert = (...flags) => world.cli.error('revert', '--prefix', '/a/', '--delete-extra', '--apply', ...flags);
  expect((await revert('--endpoints', other.endpoints)).code).toBe('mixed-clusters');
  expect((await revert('--revision', 0)).code).toBe('usage');
  const file = await world.fetch();
  truncateSync(file, statSync(file).size - 32);
  expect((await revert('--file', file)).hint).toContain('--skip-hash-check');
  expect((await world.cli.ok('keys', '--file', file)).stderr).toContain('has no checksum');
  expect([await other.client().getAll().count(), await client.getAll().count()]).toEqual([0, 1]);
  expect(await world.cli.json('list')).toHaveLength(1);
});

test('if the repaired state cannot be stored, the command fails, and the same command stores it', async () => {
  const { client, relay, world } = await journaled({ relayed: true });
  await client.put('/a/key').value('good');
  await world.backup();
  await client.put('/a/key').value('bad');
  let isWritten = false;
  relay.tamper = (method, reply) => {
    isWritten ||= method === 'Txn';
    return isWritten && method === 'Snapshot' ? 'cut' : reply;
  };
  const revert = ['revert', '--prefix', '/a/', '--apply'];
  expect((await world.cli.error(...revert)).message).toContain('the repaired state is not stored yet');
  relay.tamper = undefined;
  expect(await world.cli.json(...revert)).toMatchObject({
    changes: [],
    backupId: null,
    repairedId: expect.any(String),
  });
  expect((await world.cli.ok('get', '/a/key')).stdout).toContain('good');
});

test('an import is written only if it is named', async () => {
  const [{ client, world }, other] = await Promise.all([journaled(), etcd()]);
  const file = scratch();
  await other.client().put('/a/key').value('foreign');
  await other.ctl(['snapshot', 'save', file]);
  const [{ id }] = await world.cli.json('import', file);
  expect(await world.cli.error('revert', '--prefix', '/a/', '--apply')).toMatchObject({
    exit: 2,
    hint: expect.stringContaining(id),
  });
  await world.cli.ok('revert', id, '--prefix', '/a/', '--apply');
  expect(await client.get('/a/key').string()).toBe('foreign');
});
