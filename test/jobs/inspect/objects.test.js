import { createCipheriv, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import protobuf from 'protobufjs';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Cluster } from '../../../local/etcd.ts';
import { deploy, scratch } from '../../support/world.js';

/** A protobuf message of text, bytes and other messages, from `{ number: value }`. */
function message(fields) {
  const writer = protobuf.Writer.create();
  for (const [number, value] of Object.entries(fields)) writer.uint32((number << 3) | 2).bytes(Buffer.from(value));
  return writer.finish();
}

function storedConfigMap(name, more) {
  const fields = { 1: message({ 1: name, 3: 'shop' }), 2: message({ 1: 'open', 2: 'no' }), ...more };
  return Buffer.concat([
    Buffer.from('k8s\0'),
    message({ 1: message({ 1: 'v1', 2: 'ConfigMap' }), 2: message(fields) }),
  ]);
}

const KEY = randomBytes(32);

function encrypted(text) {
  const iv = randomBytes(16);
  const cipher = createCipheriv('aes-256-cbc', KEY, iv);
  return Buffer.concat([Buffer.from('k8s:enc:aescbc:v1:one:'), iv, cipher.update(text), cipher.final()]);
}

const object = (apiVersion, kind, name, fields, metadata) =>
  JSON.stringify({ apiVersion, kind, metadata: { name, namespace: 'shop', uid: name, ...metadata }, ...fields });

function deployment(image, readyReplicas, ...managers) {
  const spec = { replicas: 2, template: { spec: { containers: [{ name: 'web', image }] } } };
  const managedFields = managers.map((manager) => ({ manager, operation: 'Update' }));
  const metadata = { labels: { app: 'web' }, managedFields };
  return object('apps/v1', 'Deployment', 'web', { spec, status: { readyReplicas } }, metadata);
}

const secret = (password) => encrypted(object('v1', 'Secret', 'login', { data: { password: btoa(password) } }));
const widget = (note) => object('example.test/v1', 'Widget', 'w\x1b[2J', { spec: { note } });

let cli, before, file, unlock;

beforeAll(async () => {
  const cluster = await Cluster.start();
  const client = cluster.client();
  const world = await deploy(cluster, { journal: true });
  cli = world.cli;
  const put = (key, value) => client.put(`/registry/${key}`).value(value);

  const names = { kind: 'Widget', plural: 'widgets', shortNames: ['wg'] };
  const defined = {
    spec: { group: 'example.test', scope: 'Namespaced', names, versions: [{ name: 'v1', served: true }] },
  };
  await put(
    'apiextensions.k8s.io/customresourcedefinitions/widgets.example.test',
    object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.example.test', defined),
  );
  await put('namespaces/shop', object('v1', 'Namespace', 'shop', {}, { namespace: undefined }));
  await put('configmaps/shop/settings', storedConfigMap('settings'));
  await put('configmaps/future/newer', storedConfigMap('newer', { 99: 'from a later Kubernetes' }));
  await put('deployments/shop/web', deployment('web:1', 0, 'helm'));
  await put('example.test/widgets/shop/w\x1b[2J', widget('plain'));
  await put('secrets/shop/login', secret('hunter2'));
  const spec = { type: 'NodePort', clusterIP: '10.0.0.7', ports: [{ port: 80, nodePort: 30080 }] };
  await put('services/specs/shop/web', object('v1', 'Service', 'web', { spec }, { labels: { app: 'web' } }));
  await put('deployments/default/api', object('apps/v1', 'Deployment', 'api', {}, { namespace: 'default' }));
  await put('deployments/default/raw', object('apps/v1', 'Deployment', 'raw', {}, { namespace: 'default' }));
  await client.put('deployment/raw').value('a key of some other program');
  before = await world.backup();

  await put('deployments/shop/web', deployment('web:1', 2, 'helm', 'controller'));
  await put('deployments/shop/web', deployment('web:2', 2, 'helm', 'controller', 'kubectl-set'));
  await put('secrets/shop/login', secret('swordfish'));
  await put('example.test/widgets/shop/w\x1b[2J', widget('\x1b]0;title\x07\u009b'));
  await put('leases/shop/leader', object('coordination.k8s.io/v1', 'Lease', 'leader'));
  await client.delete().key('/registry/services/specs/shop/web');
  await world.stack.fire('JournalSchedule');
  file = await world.fetch(before.id);

  const providers = [{ aescbc: { keys: [{ name: 'one', secret: KEY.toString('base64') }] } }];
  const config = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers }],
  };
  unlock = ['--encryption-config', scratch('encryption.json')];
  writeFileSync(unlock[1], JSON.stringify(config));
});

const stdout = async (...args) => (await cli.ok(...args)).stdout;
const DRIVES_TERMINAL = /(?!\n)\p{Cc}/u;

test('objects lists a namespace by kind and name, and hides what a Secret holds', async () => {
  const listed = await stdout('-n', 'shop', 'objects', '--file', file, ...unlock);
  expect(listed).toMatch(/^deployment\/web .* 0\/2 ready, web:1$/m);
  expect(listed).toMatch(/^service\/web .* NodePort, 10\.0\.0\.7, 80$/m);
  expect(listed).toMatch(/^secret\/login .* password$/m);
  expect(listed).not.toMatch(DRIVES_TERMINAL);
  expect(await stdout('objects', 'secrets', '-A', '--show-secrets', '--file', file, ...unlock)).toMatch(
    /^shop +secret\/login .* password=hunter2$/m,
  );
  expect(await stdout('objects', 'all', '-n', 'shop', '-l', 'app in (web)', '-o', 'name', '--time', 'now')).toBe(
    'deployment/web\n',
  );
});

test('objects and get print protobuf as kubectl would, alone or in a List', async () => {
  const metadata = { name: 'settings', namespace: 'shop', resourceVersion: '4' };
  const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { open: 'no' } };
  const yaml = await stdout('objects', 'cm', 'settings', before.id, '-n', 'shop', '-o', 'yaml');
  expect(parse(yaml, { version: '1.1' })).toMatchObject(settings);
  const get = ['get', '/registry/configmaps/shop/settings', '--file', file];
  expect(await stdout(...get, '-w', 'yaml')).toBe(yaml);
  expect(await cli.json(...get)).toMatchObject({
    object: settings,
    valueBase64: storedConfigMap('settings').toString('base64'),
  });
  expect(await cli.json('objects', 'cm,wg', '-n', 'shop', '--file', file)).toMatchObject({
    kind: 'List',
    items: [settings, { kind: 'Widget' }],
  });
});

test('an export starts with the Namespace, and holds nothing that the server set', async () => {
  const withKey = cli.with({ LIFEBOAT_ENCRYPTION_CONFIG: unlock[1] });
  const { items } = parse((await withKey.ok('objects', '-n', 'shop', '--export', '--file', file)).stdout);
  expect(items.map(({ kind }) => kind)).toEqual([
    'Namespace',
    'ConfigMap',
    'Secret',
    'Service',
    'Widget',
    'Deployment',
  ]);
  expect(JSON.stringify(items)).not.toMatch(/uid|resourceVersion|managedFields|status/);
  expect(items[3].spec).toEqual({ type: 'NodePort', ports: [{ port: 80 }] });
});

test.each([
  ['--to-namespace', 'copy'],
  ['--export', '--to-namespace', 'Not_a_name'],
  ['--export', '--to-namespace', 'copy', '-A'],
])('objects refuses %s %s %s', async (...flags) => {
  expect(await cli.error('objects', ...flags, '--file', file)).toMatchObject({ exit: 2 });
});

test('No silent failure: output that lacks an object or a field does not exit 0', async () => {
  const locked = await cli.run('objects', '-n', 'shop', '-o', 'json', '--file', file);
  expect([locked.code, JSON.parse(locked.stdout).items.length]).toEqual([1, 5]);
  expect(locked.stderr).toMatch(/secret\/login in shop.*aescbc/);
  const newer = await cli.run('objects', 'cm/newer', '-n', 'future', '-o', 'yaml', '--file', file);
  expect([newer.code, newer.stderr]).toEqual([1, expect.stringMatching(/does not understand.*99/)]);
  const labelled = await cli.run('objects', 'secrets', '-n', 'shop', '-l', 'app=web', '-o', 'name', '--file', file);
  expect([labelled.code, labelled.stdout]).toEqual([1, 'secret/login\n']);
  expect((await cli.run('get', 'deployment/raw', '-w', 'yaml', '--file', file)).code).toBe(1);
  expect(await cli.error('diff', '-n', 'shop', before.id, 'time:now', '--values')).toMatchObject({
    code: 'unreadable',
    objects: ['secret/login in shop'],
  });
});

test('the wrong namespace is an error that names the right one', async () => {
  const toShop = { exit: 4, hint: expect.stringContaining('-n shop') };
  expect(await cli.error('objects', 'deploy/web', '--file', file)).toMatchObject(toShop);
  expect(await cli.error('history', 'deploy/web', '--file', file)).toMatchObject(toShop);
  expect(await cli.error('diff', '-n', 'shpo', '--file', file, file)).toMatchObject(toShop);
});

test('history names the fields and the manager, and folds changes of status away', async () => {
  const { stdout: table, stderr } = await cli.ok('history', 'deployment/web', '-n', 'shop');
  expect(table.trim().split('\n').slice(1)).toEqual([
    expect.stringMatching(/^6 +created .* helm$/),
    expect.stringMatching(/^14 +changed .* kubectl-set +spec\.template\.spec\.containers\[web\]\.image$/),
  ]);
  expect(stderr).toContain('Left out 1 change');
  expect((await cli.json('history', 'deploy,wg', '-n', 'shop', '--show-status')).slice(2)).toMatchObject([
    { name: 'deployment/web', fields: ['status.readyReplicas'], managers: ['controller'] },
    { name: 'deployment/web', managers: ['kubectl-set'] },
    { kind: 'Widget', fields: ['spec.note'], managers: [] },
  ]);
});

test('a stored key wins over the object that it looks like', async () => {
  const [raw] = await cli.json('history', 'deployment/raw', '--file', file);
  expect(raw).toEqual({
    key: 'deployment/raw',
    keyBase64: btoa('deployment/raw'),
    revision: '12',
    change: 'created',
    valueSize: 27,
    after: null,
    by: null,
    timeline: null,
  });
  expect(await cli.json('history', 'deployment/api', '--file', file)).toMatchObject([{ namespace: 'default' }]);
  expect(await cli.error('history', 'app/none', '--file', file)).toMatchObject({ exit: 4 });
});

test('diff shows YAML, without leases, managed fields and secrets unless they are asked for', async () => {
  const diff = ['diff', '-n', 'shop', before.id, 'time:now', '--values', ...unlock];
  const plain = await stdout(...diff);
  expect(plain).toContain('-      - image: web:1\n+      - image: web:2\n');
  expect(plain).toContain('changed secret/login in shop  (data.password)');
  expect(plain).toContain('removed service/web in shop\n-apiVersion: v1\n');
  expect(plain).not.toMatch(DRIVES_TERMINAL);
  const everything = await stdout(...diff, '--show-secrets', '--show-managed-fields', '--all-kinds');
  const json = await stdout(...diff, '-w', 'json');
  for (const hidden of [btoa('swordfish'), 'kubectl-set', 'lease/leader']) {
    expect(everything).toContain(hidden);
    expect(plain + json).not.toContain(hidden);
  }
  expect(await cli.json('diff', 'wg', '-A', before.id, 'time:now')).toMatchObject([{ fields: ['spec.note'] }]);
});
