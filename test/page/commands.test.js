// What an operator starts `ui` with, and what the page's commands then do to the live cluster.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { connectToUi } from '../../local/ui.ts';
import { newKey } from '../support/encryption.js';
import { undoOf } from '../support/page.js';
import { commandLine, etcd } from '../support/world.js';

const KEY = 'app/mode';

/** `shell` knows etcd and no store, as a second terminal might. */
async function clusterWith(store, ...values) {
  const cluster = await etcd();
  const client = cluster.client();
  const shell = commandLine({ ETCDCTL_ENDPOINTS: cluster.endpoints });
  for (const value of values) await client.put(KEY).value(value);
  const backup = (...flags) => shell.json('backup', ...store, ...flags);
  /** None of these commands needs quotes. */
  const paste = (command) => shell.json(...command.split(' ').slice(1));
  return { client, backup, paste };
}

const newStore = () => ['--folder', join(tempDir(), 'backups')];

async function start(env, ...args) {
  const ui = await connectToUi(commandLine(env).spawn('ui', '--no-open', '-w', 'json', ...args));
  onTestFinished(() => ui.child.stop());
  return ui;
}

const planFor = (ui, revision) => undoOf(ui, { id: KEY, revision, of: 'change' });

test('a mistyped cluster and a point that is not stored are refused before anything is served', async () => {
  const store = newStore();
  await (await clusterWith(store, 'one')).backup('--cluster', 'production');
  const refusal = (...args) => commandLine({}).error('ui', '--no-open', ...store, ...args);
  expect(await refusal('--cluster', 'prodution')).toMatchObject({
    code: 'no-backup',
    hint: expect.stringContaining('--cluster production'),
  });
  expect(await refusal('--cluster', 'production', '--time', '3d ago')).toMatchObject({ code: 'not-recoverable' });
});

test('a command names what only variables gave, and says which later changes it undoes too', async () => {
  const [store, key] = [newStore(), await newKey()];
  const { client, backup, paste } = await clusterWith(store, 'one', 'two', 'three');
  await backup('--cluster', 'production', ...key.to);
  const env = { LIFEBOAT_FOLDER: store[1], LIFEBOAT_CLUSTER: 'production', LIFEBOAT_TABLE: 'left-over' };
  expect((await (await start(env)).refusal('timeline')).hint).toContain('--identity');

  const ui = await start({ ...env, LIFEBOAT_IDENTITY: key.file, LIFEBOAT_RECIPIENTS: key.recipient });
  expect((await planFor(ui, 4)).warning).toBeNull();
  const { command, applyCommand, warning } = await planFor(ui, 3);
  expect(warning).toContain('also undoes 1 later change');
  expect(command).toContain(`--revision 2 --folder ${store[1]} --cluster production --identity ${key.file}`);
  await paste(`${applyCommand} --settle 0`);
  expect(await client.get(KEY).string()).toBe('one');
});

test('a period has plans only if it ends with the newest stored state', async () => {
  const store = newStore();
  const { id } = await (await clusterWith(store, 'one', 'two', 'one')).backup();
  expect(await planFor(await start({}, ...store, '--revision', '3'), 3)).toMatchObject({
    steps: [],
    applyCommand: null,
    refusal: { message: expect.stringContaining('has changed since') },
  });
  const whole = await start({}, id, ...store);
  expect(await planFor(whole, 3)).toMatchObject({ refusal: null, writes: 0, applyCommand: null });
  expect(await planFor(whole, 4)).toMatchObject({ writes: 1, applyCommand: expect.stringMatching(/ --apply$/) });
});

test('a file has no plans, since the cluster may have changed since it was written', async () => {
  const [store, file] = [newStore(), join(tempDir(), 'snapshot.db')];
  const { client, backup, paste } = await clusterWith(store, 'one', 'two');
  await backup();
  await commandLine({}).ok('fetch', '-o', file, ...store);
  await client.put(KEY).value('three');
  const plan = await planFor(await start({}, '--file', file), 3);
  expect(plan).toMatchObject({ steps: [], applyCommand: null, refusal: { code: 'not-recoverable' } });
  expect((await paste(plan.command)).changes).toMatchObject([{ action: 'update' }]);
});

test('the snapshots that the page reads are kept in --cache-dir', async () => {
  const [store, cache] = [newStore(), join(tempDir(), 'cache')];
  await (await clusterWith(store, 'one')).backup();
  await (await start({ LIFEBOAT_NO_CACHE: '' }, ...store, '--cache-dir', cache)).ask('objects');
  expect(readdirSync(cache, { recursive: true }).length, 'a folder, and a copy in it').toBeGreaterThan(1);
});

test('a time before a reset gives commands that go back to that history, and not to the same revision of the new one', async () => {
  const store = newStore();
  const old = await (await clusterWith(store, 'old-good', 'old-bad')).backup();
  const { client, backup, paste } = await clusterWith(store, 'new-first', 'new-second', 'new-third');
  expect((await backup()).timeline).not.toBe(old.timeline);

  const { command } = await planFor(await start({}, ...store, '--time', old.createdAt), 3);
  await paste(`${command} --apply --settle 0`);
  expect(await client.get(KEY).string()).toBe('old-good');
});
