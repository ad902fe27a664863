// The page's routes, held to the command line's own answers about the same backups.
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { fill } from '../../../local/data.ts';
import { Cluster } from '../../../local/etcd.ts';
import { tempDir, waitFor } from '../../../local/processes.ts';
import { connectToUi } from '../../../local/ui.ts';
import { HOUR } from '../../../shared/core/units.ts';
import { clockOffBy } from '../../support/clock.js';
import { registry } from '../../support/deletions.js';
import { undoOf } from '../../support/page.js';
import { commandLine, etcd, scratch } from '../../support/world.js';

const PASSWORDS = ['first-password', 'second-password'].map((text) => Buffer.from(text).toString('base64'));
const SETTINGS = '/registry/configmaps/bank/settings';
const SECRET = '/registry/secrets/bank/login';
const ROLE = '/registry/roles/bank/teller';
const BURST = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) => `configmaps/bank/${name}`);

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const byObject = (steps) => Object.fromEntries(steps.map(({ object, action }) => [object, action]));

/** A folder store. Only `live` may talk to etcd. */
function storeOf(cluster) {
  const store = ['--folder', join(tempDir(), 'backups')];
  const cli = commandLine({});
  return { store, cli, live: cli.with({ ETCDCTL_ENDPOINTS: cluster.endpoints }) };
}

const start = (cli, ...args) => connectToUi(cli.spawn('ui', '--no-open', '-w', 'json', ...args));

async function startForTest(cli, ...args) {
  const started = await start(cli, ...args);
  onTestFinished(() => started.child.stop());
  return started;
}

async function periodOf(client) {
  await client.ask('timeline');
  return (await client.ask('state')).period;
}

let store;
let cli;
let live;
let ui;
const at = {};

/** Runs a command that the page gave, against the live cluster. None here needs quotes. */
const runCopied = (command, runner = live) => runner.json(...command.split(' ').slice(1));

beforeAll(async () => {
  const cluster = await Cluster.start();
  ({ store, cli, live } = storeOf(cluster));
  const api = registry(cluster);
  await api.createShop();
  for (const path of ['namespaces/kube-system', 'namespaces/bank', 'configmaps/bank/<b>', ...BURST])
    await api.create(path);
  await api.create('configmaps/bank/settings', { data: { colour: 'red', size: 'small' } });
  await api.create('secrets/bank/login', { kind: 'Secret', data: { password: PASSWORDS[0] } });
  await api.create('roles/bank/teller', { metadata: { name: 'teller' } });
  at.managed = await api.update('roles/bank/teller', {
    metadata: { name: 'teller', managedFields: [{ manager: 'a' }] },
  });
  await api.client.put('/registry/secrets/bank/spoiled').value(`{"data":{"password":"${PASSWORDS[0]}"`);
  await live.ok('backup', ...store);

  at.recoloured = await api.update('configmaps/bank/settings', { data: { colour: 'blue', size: 'small' } });
  await api.update('configmaps/bank/settings', { status: { seen: true } });
  at.resized = await api.update('configmaps/bank/settings', { data: { colour: 'blue', size: 'large' } });
  at.rotated = await api.update('secrets/bank/login', { data: { password: PASSWORDS[1] } });
  for (let count = 0; count < 10; count++) await api.create('leases/kube-node-lease/one');
  for (const path of BURST) await api.remove(path);
  await live.ok('journal', ...store);
  // What a controller replaces is routine, and ends the burst.
  await api.create('deployments/bank/api');
  await api.create('pods/bank/api-1', { owner: 'deployments/bank/api' });
  await api.remove('pods/bank/api-1');
  await api.create('minions/old');
  await api.remove('minions/old');
  at.doomed = await api.removeShop();
  await live.ok('journal', ...store);
  ui = await start(cli, ...store);
  return () => Promise.all([ui.child.stop(), cluster.destroy()]);
});

test('the overview says what status says', async () => {
  const [{ backups }, status] = await Promise.all([
    ui.ask('overview'),
    cli.json('status', ...store, '--keys-elsewhere'),
  ]);
  expect(backups).toMatchObject({ cluster: status.cluster, windows: status.windows, gaps: [], holes: [], resets: [] });
  expect(backups.snapshots).toMatchObject([{ id: status.snapshotId, isGood: true }]);
  expect(backups.sizes).toMatchObject([{ size: status.space.size, quota: status.space.quota }]);
});

test('the overview places a hole and a reset, and says whether each is still open', async () => {
  const cluster = await etcd();
  const { store, cli, live } = storeOf(cluster);
  const client = cluster.client();
  await client.put('k').value('first');
  const first = await live.json('backup', ...store);
  for (const value of ['lost', 'stranded']) {
    await client.put('k').value(value);
    await live.ok('journal', ...store);
  }
  const files = readdirSync(store[1], { recursive: true });
  rmSync(
    join(
      store[1],
      files.find((name) => name.endsWith('_3-3.seg.zst')),
    ),
  );
  // Each start reads the store anew.
  const overview = async (runner = cli) => (await (await startForTest(runner, ...store)).ask('overview')).backups;
  const hole = { at: first.createdAt, message: expect.stringContaining('has lost revision 3 ') };
  expect(await overview()).toMatchObject({ isHealthy: false, holes: [{ ...hole, open: true }], resets: [] });

  await storeOf(await etcd()).live.run('backup', ...store);
  const { snapshots, ...reset } = await overview();
  expect(snapshots).toHaveLength(2);
  const { createdAt } = snapshots[1];
  expect(reset).toMatchObject({
    isHealthy: false,
    holes: [{ ...hole, open: false }],
    resets: [{ at: createdAt, open: true }],
  });
  await cli.ok('accept', ...store);
  expect(await overview()).toMatchObject({ isHealthy: true, resets: [{ at: createdAt, open: false }] });
  expect((await overview(cli.with(clockOffBy(-HOUR)))).age).toMatch(/^dated \w+ ahead$/);
});

test('the objects at any revision are those of `objects`', async () => {
  const { lastRevision } = await periodOf(ui);
  for (const revision of [at.recoloured, at.doomed + 2, lastRevision]) {
    const { items, total, kinds } = await ui.ask('objects', { at: revision });
    const { stdout } = await cli.ok('objects', '-A', '-o', 'name', '--revision', revision, ...store);
    expect(items.map(({ kind, name }) => `${kind}/${name}`)).toEqual(stdout.trim().split('\n'));
    expect(sum(kinds.filter(({ name }) => name !== 'event' && name !== 'lease').map(({ count }) => count))).toBe(total);
  }
  const names = async (query) =>
    (await ui.ask('objects', { at: at.recoloured, ...query })).items.map(({ name }) => name);
  expect(await names({ search: 'SHOP web-' })).toEqual(['web-1-a', 'web-1']);
  expect(await names({ namespace: '-', offset: 1, limit: 1 })).toEqual(['kube-system']);
  expect(await names({ kind: 'event' })).toEqual(['started']);

  const yaml = await cli.ok(
    'objects',
    'cm/settings',
    '-n',
    'bank',
    '-o',
    'yaml',
    '--revision',
    at.recoloured,
    ...store,
  );
  expect(await ui.ask('version', { id: SETTINGS, at: at.recoloured })).toMatchObject({
    format: 'yaml',
    text: yaml.stdout,
  });
});

test("an object's versions are those of `history`, on any page", async () => {
  const facts = ({ revision, change, fields, managers, after, by }) => ({
    revision,
    change,
    fields,
    managers,
    after,
    by,
  });
  const history = await cli.json('history', 'cm/settings', '-n', 'bank', ...store);
  const { items, statusLeftOut } = await ui.ask('versions', { id: SETTINGS });
  expect(items.map(facts)).toEqual(history.map(facts).reverse());
  expect(statusLeftOut).toBe(1);
  expect((await ui.ask('versions', { id: SETTINGS, offset: 2, limit: 1 })).items).toEqual([items[1]]);

  const { fields, lines } = await ui.ask('diff', { id: SETTINGS, from: items[1].previous, to: items[1].revision });
  expect(fields).toEqual(['data.colour']);
  expect(lines.filter((line) => /^[-+]/.test(line))).toEqual(['-  colour: red', '+  colour: blue']);
});

test('a diff names the managed fields only if they are asked for, as `diff` does', async () => {
  const [from, to] = [at.managed - 1, at.managed];
  expect((await ui.ask('diff', { id: ROLE, from, to })).fields).toEqual([]);
  expect((await ui.ask('diff', { id: ROLE, from, to, managedFields: true })).fields).toEqual([
    'metadata.managedFields',
  ]);
});

test('the timeline counts the events that it lists, and leaves Leases and Events out', async () => {
  const { total, edges, kinds, namespaces } = await ui.ask('timeline', { buckets: 7 });
  expect(edges).toHaveLength(8);
  expect(sum(total.deletions)).toBe((await ui.ask('events', { change: 'deleted' })).total);
  expect(sum([...total.changes, ...total.deletions])).toBe((await ui.ask('events')).total);
  const { total: withNoise } = await ui.ask('timeline', { all: true });
  expect(sum([...withNoise.changes, ...withNoise.deletions]) - (await ui.ask('events')).total).toBe(12);
  expect(kinds.map(({ name }) => name)).not.toContain('lease');
  expect(namespaces.map(({ name, deletions }) => [name, sum(deletions)])).toEqual([
    ['bank', 7],
    ['shop', 4],
    ['', 2],
  ]);
  expect(sum((await ui.ask('timeline', { kind: 'lease' })).total.changes)).toBe(10);
  const { items } = await ui.ask('events', { from: at.resized, to: at.rotated });
  expect(items.map(({ name }) => name)).toEqual(['login', 'settings']);
});

test('the deletions and their plans are those of `deleted` and `undelete`', async () => {
  const facts = ({ object, status, dependents, after, by, command }) => ({
    object,
    status,
    dependents,
    after,
    by,
    command,
  });
  const report = await cli.json('deleted', ...store);
  const { items, routineLeftOut } = await ui.ask('deletions');
  expect(items.map(({ object }) => object)).toEqual(['namespace/shop', 'node/old', '6 objects']);
  expect([items.map(facts), routineLeftOut]).toEqual([report.deletions.map(facts).reverse(), report.routineLeftOut]);
  expect((await ui.ask('deletions', { from: at.doomed + 1 })).items).toEqual([items[0]]);

  for (const { undo, command } of [...items, items[2].members[0]]) {
    const plan = await undoOf(ui, undo);
    expect(plan).toMatchObject({ command, refusal: null, caveat: expect.stringContaining('plans again') });
    expect(plan.writes).toBeGreaterThan(0);
    expect(byObject(plan.steps)).toEqual(byObject((await runCopied(command)).objects));
  }
  const [pod] = (await ui.ask('events', { search: 'web-1-a', change: 'deleted' })).items;
  expect((await undoOf(ui, pod.undo)).command).toBe(items[0].command);
});

test("a change's plan is that of `revert --change`", async () => {
  const plan = await undoOf(ui, { id: SETTINGS, revision: at.recoloured, of: 'change' });
  expect(plan.steps).toMatchObject([{ action: 'update', object: 'configmap/settings', fields: ['data.colour'] }]);
  expect((await runCopied(plan.command)).changes).toMatchObject([{ action: 'update', fields: ['data.colour'] }]);
});

test("no route gives a Secret's data away, unless --show-secrets", async () => {
  const questions = [
    ['version', { id: SECRET, managedFields: true }],
    ['version', { id: '/registry/secrets/bank/spoiled' }],
    ['diff', { id: SECRET, from: at.rotated - 1, to: at.rotated }],
    ['versions', { id: SECRET }],
    ['command', { id: SECRET, revision: at.rotated, of: 'change' }],
    ['plan', { id: SECRET, revision: at.rotated, of: 'change' }],
  ];
  const askAll = (client) => Promise.all(questions.map(async (each) => JSON.stringify(await client.ask(...each))));
  const hasSecret = (answer) => PASSWORDS.some((password) => answer.includes(password));
  const hidden = await askAll(ui);
  expect(hidden.filter(hasSecret)).toEqual([]);
  expect(hidden[2]).toMatch(/\+ {2}password: \(hidden /);
  expect((await ui.ask('objects', { search: PASSWORDS[1] })).total).toBe(0);
  const shown = await askAll(await startForTest(cli, ...store, '--show-secrets'));
  expect(shown.map(hasSecret)).toEqual([true, true, true, false, false, false]);
});

test('what cannot be answered is refused, and nothing but a GET with the token is answered', async () => {
  const { from, lastRevision } = await periodOf(ui);
  for (const point of [Number(lastRevision) + 1, new Date(Date.parse(from) - 1).toISOString()])
    expect(await ui.refusal('objects', { at: point })).toMatchObject({ code: 'not-recoverable' });
  for (const query of [{ at: 'noon' }, { limit: 501 }, { offset: -1 }])
    expect(await ui.refusal('objects', query)).toMatchObject({ code: 'usage' });
  expect(await ui.refusal('versions', { id: '/registry/pods/bank/none' })).toMatchObject({ code: 'not-found' });
  expect((await ui.request('plan', {}, { method: 'POST' })).status).toBe(405);
  expect((await ui.request('state', {}, { headers: {} })).status).toBe(401);
});

test('plain keys, a blind spot between two snapshots, and a file', async () => {
  const cluster = await etcd();
  const { store, cli, live } = storeOf(cluster);
  const { client, compact } = registry(cluster);
  const binary = Buffer.from([0xff, 0x25, 0x00]);
  for (const key of ['app/one', 'app/two', binary]) await client.put(key).value('old');
  const first = await live.json('backup', ...store);
  const skipped = (await client.put('app/one').value('new')).header.revision;
  await client.delete().key(binary);
  await compact();
  const last = (await client.put('app/two').value('new')).header.revision;
  await live.ok('backup', ...store);

  const keys = await startForTest(cli, ...store);
  const { isKubernetes, blindSpots } = await periodOf(keys);
  const spot = blindSpots.find(({ reason }) => reason === 'between');
  expect([isKubernetes, spot.from]).toEqual([false, first.createdAt]);
  expect(await keys.refusal('objects', { at: skipped })).toMatchObject({ code: 'not-recoverable' });
  const { moment, kinds } = await keys.ask('objects', { at: new Date(Date.parse(spot.to) - 1).toISOString() });
  expect(moment).toMatchObject({ revision: first.revision, caveat: expect.stringContaining('blind spot') });
  expect(kinds).toEqual([
    { name: '(no folder)', count: 1 },
    { name: 'app/', count: 2 },
  ]);
  const [gone] = (await keys.ask('events', { change: 'deleted' })).items;
  const plan = await undoOf(keys, gone.undo);
  expect(plan.steps).toMatchObject([{ action: 'create', object: '\\xff%\\x00' }]);
  expect((await runCopied(plan.command, live)).changes).toMatchObject([{ action: 'create' }]);

  const file = scratch();
  await cli.ok('fetch', '-o', file, ...store);
  const ofFile = await startForTest(cli, '--file', file);
  expect(await periodOf(ofFile)).toMatchObject({ axis: 'revision', to: last });
  expect(await ofFile.ask('overview')).toEqual({ backups: null });
  const { lines } = await ofFile.ask('diff', { id: 'app/two', from: last - 1, to: last });
  expect(lines.slice(1)).toEqual(['-old', '+new']);
});

test('what a plan leaves out for one reason shares a row, as on the command line', async () => {
  const cluster = await etcd();
  const { store, cli, live } = storeOf(cluster);
  const api = registry(cluster);
  const paths = ['events/lab/a', 'events/lab/b', 'configmaps/lab/a', 'configmaps/lab/b'];
  for (const path of ['namespaces/kube-system', 'namespaces/lab', ...paths]) await api.create(path);
  await live.ok('backup', ...store);
  await api.removeWith('namespaces/lab', paths);
  await live.ok('journal', ...store);

  const lab = await startForTest(cli, ...store);
  const { items } = await lab.ask('deletions', { kind: 'namespace' });
  const { command, steps, total } = await undoOf(lab, items[0].undo);
  expect(steps.map(({ object, count }) => [object, count])).toEqual([
    ['namespace/lab', 1],
    ['configmap/a', 1],
    ['configmap/b', 1],
    ['event (2)', 2],
  ]);
  expect(total).toBe(5);
  expect((await live.run(...command.split(' ').slice(1))).stdout).toContain('event (2)');
});

test('a plan that would take too much memory leaves that to its command', async () => {
  const cluster = await etcd();
  const { store, cli, live } = storeOf(cluster);
  const api = registry(cluster);
  await fill(api.client, 20_000, { value: () => '{}' });
  await api.create('clusterroles/admin');
  const revision = await api.update('clusterroles/admin', { rules: [] });
  await live.ok('backup', ...store);

  const large = await startForTest(cli, ...store);
  expect(await undoOf(large, { id: '/registry/clusterroles/admin', revision, of: 'change' })).toMatchObject({
    command: expect.stringContaining(`revert clusterrole/admin --change ${revision}`),
    refusal: { code: 'too-large' },
  });
});

test('a past that cannot be opened is shown, and fails the command', async () => {
  const file = scratch();
  expect(await cli.error('ui', '--no-open', '--file', file)).toMatchObject({ code: 'file-failed' });
  writeFileSync(file, 'no snapshot');
  const broken = await startForTest(cli, '--file', file);
  const error = await broken.refusal('timeline');
  expect(await broken.ask('state')).toMatchObject({ phase: 'failed', error });
  await broken.child.stop('SIGINT');
  expect((await broken.child.finished).code).toBe(5);
});

test('the browser gets the token in a private file, and nothing stays behind', async () => {
  const [TMPDIR, dir] = [tempDir(), tempDir()];
  const [BROWSER, said] = [join(dir, 'browser'), join(dir, 'said')];
  writeFileSync(BROWSER, `#!/bin/sh\necho "$@" > ${said}\n`, { mode: 0o700 });
  const opened = await connectToUi(cli.with({ BROWSER, TMPDIR }).spawn('ui', '-w', 'json', ...store));
  const argument = await waitFor('the opener', () => readFileSync(said, 'utf8').trim());
  const path = fileURLToPath(argument);
  expect(argument).not.toContain(opened.token);
  expect(readFileSync(path, 'utf8')).toContain(`url=${opened.origin}/#token=${opened.token}`);
  expect([path, dirname(path)].map((each) => statSync(each).mode & 0o077)).toEqual([0, 0]);

  await periodOf(opened);
  const files = readdirSync(TMPDIR, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  expect(files.map(({ name }) => name)).toEqual(['open.html']);
  await opened.child.stop('SIGINT');
  expect([(await opened.child.finished).code, readdirSync(TMPDIR)]).toEqual([0, []]);
});
