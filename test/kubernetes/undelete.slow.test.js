// One control plane serves every case. Each case notes what it brought back, and the last looks at all of that again.
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitFor } from '../../local/processes.ts';
import { inParallel } from '../../shared/core/async.ts';
import { backedUpControlPlane } from '../support/control-plane.js';
import * as make from '../support/workloads.js';

let etcd, api, world, cli, agent;

beforeAll(async () => {
  const plane = await backedUpControlPlane({
    flags: { 'delete-collection-workers': 16 },
    async fill(started) {
      await started.apply([make.definition('Widget'), make.definition('Gadget'), make.namespace('bystander')]);
      await started.apply([make.configMap('bystander', 'settings'), make.secret('bystander', 'token')]);
    },
  });
  ({ etcd, api, world, cli } = plane);
  agent = new Agent({ ca: readFileSync(plane.ca.cert), keepAlive: true });
});

afterAll(async () => {
  agent?.destroy();
  await api?.stop();
});

const create = (...objects) => api.apply(objects);
const createOne = async (object) => JSON.parse(await api.apply([object], '-o', 'json'));
const get = async (...args) => JSON.parse(await api.kubectl('get', ...args, '-o', 'json'));
const keysUnder = (prefix) => etcd.getAll().prefix(`/registry/${prefix}`).keys();
const gone = (prefix) => waitFor(`${prefix} to go`, async () => !(await keysUnder(prefix)).length, 240_000, 250);
const present = (prefix) => waitFor(prefix, async () => (await keysUnder(prefix)).length);
const compact = async () => etcd.kv.compact({ revision: (await etcd.get('any').exec()).header.revision });
const backups = async () => (await world.keys('')).filter((key) => key.endsWith('.db.zst')).length;

/** Faster than kubectl, for thousands of objects. */
function call(method, path, body) {
  const headers = { authorization: `Bearer ${api.token}`, 'content-type': 'application/json' };
  return new Promise((resolve, reject) => {
    const answered = async (response) => (response.statusCode < 300 ? resolve : reject)(await text(response));
    request(api.url + path, { method, agent, headers }, answered)
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}

async function deleteNamespace(name) {
  await api.kubectl('delete', 'namespace', name, '--wait=false');
  await waitFor(`${name} to go`, async () => !(await etcd.get(`/registry/namespaces/${name}`).exists()), 240_000, 250);
}

const KINDS = 'deploy,rs,sts,ds,controllerrevisions,cj,svc,ing,roles,rolebindings,sa,pvc,cm,secrets,widgets';

/** What must be the same afterwards, by kind and name. */
async function contents(namespace, kinds = KINDS) {
  const { items } = await get(kinds, '-n', namespace);
  const entries = items.map(({ kind, metadata: { name, uid, ownerReferences, deletionTimestamp }, spec, data }) => [
    `${kind}/${name}`,
    { uid, ownerReferences, deletionTimestamp, spec, data },
  ]);
  return Object.fromEntries(entries);
}

const broughtBack = [];
let lastWriteAt;

async function expectBack(namespace, before, kinds) {
  expect(await contents(namespace, kinds)).toEqual(before);
  broughtBack.push({ namespace, before, kinds });
  lastWriteAt = Date.now();
}

const APPLY = ['--apply', '--settle', '1s'];
const fates = ({ objects }) => Object.fromEntries(objects.map((each) => [each.object, each.outcome ?? each.action]));
const noteOn = ({ objects }, name) => objects.find(({ object }) => object === name).note;

async function failing(...args) {
  const { code, stdout, stderr } = await cli.run(...args, '-w', 'json');
  expect(code, stderr).toBe(1);
  return { ...JSON.parse(stdout), error: JSON.parse(stderr.trim().split('\n').at(-1)).error };
}

/** A custom resource owns a Deployment, which owns a ReplicaSet, which owns Pods. */
async function createChain(ns) {
  const widget = await createOne(make.custom('Widget', ns, 'site'));
  const owned = make.ownedBy(widget);
  await create(make.deployment(ns, 'site', {}, owned), make.secret(ns, 'site', owned), make.service(ns, 'site'));
  const settings = await createOne(make.configMap(ns, 'site', owned));
  await create(make.custom('Widget', ns, 'part', make.ownedBy(settings)));
  await present(`pods/${ns}/site-`);
}

test('with no backup and no journal, one command brings back a namespace, and touches nothing else', async () => {
  const rbac = 'rbac.authorization.k8s.io';
  await create(make.namespace('shop'), make.volume('orders'), make.volume('db'));
  await createChain('shop');
  await create(
    make.deployment('shop', 'web', { replicas: 2 }),
    make.statefulSet('shop', 'db', {
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: make.claimSpec('db') }],
    }),
    make.daemonSet('shop', 'agent'),
    make.object('batch/v1', 'CronJob', 'shop', 'report', {
      spec: { schedule: '0 0 29 2 *', jobTemplate: { spec: make.job('shop', 'report').spec } },
    }),
    make.service('shop', 'web', { type: 'NodePort' }),
    make.object('networking.k8s.io/v1', 'Ingress', 'shop', 'web', {
      spec: { defaultBackend: { service: { name: 'web', port: { number: 80 } } } },
    }),
    make.object('v1', 'ServiceAccount', 'shop', 'web'),
    make.object(`${rbac}/v1`, 'Role', 'shop', 'reader', {
      rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
    }),
    make.object(`${rbac}/v1`, 'RoleBinding', 'shop', 'reader', {
      roleRef: { apiGroup: rbac, kind: 'Role', name: 'reader' },
      subjects: [{ kind: 'ServiceAccount', name: 'web', namespace: 'shop' }],
    }),
    make.claim('shop', 'orders', 'orders'),
    make.secret('shop', 'token'),
  );
  // A controller that has not seen the first image makes no ReplicaSet for it.
  await present('pods/shop/web-');
  await api.kubectl('set', 'image', 'deployment/web', 'web=web:2', '-n', 'shop');
  const volumesAreBound = async () => (await get('pv')).items.every(({ status }) => status.phase === 'Bound');
  await waitFor('the volumes', volumesAreBound);
  await waitFor('the claims', async () =>
    (await get('pvc', '-n', 'shop')).items.every(({ status }) => status.phase === 'Bound'),
  );
  await waitFor('the rollout', async () => (await keysUnder('pods/shop/web-')).length === 3);
  const before = await contents('shop');
  const { uid } = (await get('namespace', 'shop')).metadata;
  await deleteNamespace('shop');

  const revisions = async () => {
    const { kvs } = await etcd.getAll().prefix('/registry/').exec();
    // Kubernetes itself renews its leases, and follows up on volumes and addresses.
    const others = kvs.filter(
      ({ key }) => !/\/shop(\/|$)|leases\/|\/(persistentvolumes|ipaddresses|ranges|events)\//.test(key),
    );
    return others.map(({ key, mod_revision }) => `${key} ${mod_revision}`);
  };
  const elsewhere = await revisions();
  const plan = await cli.json('undelete', 'namespace/shop');
  expect(plan).toMatchObject({ from: 'cluster', applied: false });
  expect(fates(plan)).toMatchObject({ 'secret/token': 'create', 'pod/db-0': 'skip', 'endpoints/web': 'skip' });
  expect(await keysUnder('namespaces/shop')).toEqual([]);

  const { stdout } = await cli.ok('undelete', 'namespace/shop', ...APPLY);
  expect(stdout).toMatch(/restored +shop +deployment\/web/);
  await expectBack('shop', before);
  expect((await get('namespace', 'shop')).metadata.uid).toBe(uid);
  expect(await revisions()).toEqual(elsewhere);
  expect(await backups()).toBe(2);
  await waitFor('the volumes', volumesAreBound);
  await present('pods/shop/db-0');
  await present(`ipaddresses/${before['Service/web'].spec.clusterIP}`);
  const sameNodePort = make.service('bystander', 'early', {
    type: 'NodePort',
    ports: before['Service/web'].spec.ports,
  });
  await expect(create(sameNodePort)).rejects.toThrow('already allocated');
});

test('a second run writes nothing, and does not bring back what was deleted since', async () => {
  expect(await cli.json('undelete', 'ns/shop', ...APPLY)).toMatchObject({ backupId: null });
  await api.kubectl('delete', 'ingress', 'web', '-n', 'shop');
  const again = await failing('undelete', 'ns/shop', ...APPLY);
  expect(noteOn(again, 'ingress/web')).toContain(`--revision ${again.revision}`);
  expect(await keysUnder('ingress/shop/')).toEqual([]);

  const named = await cli.json('undelete', 'ns/shop', '--revision', again.revision, ...APPLY);
  expect(named.objects.filter(({ outcome }) => outcome).map(({ object }) => object)).toEqual(['ingress/web']);
  const tooLate = await cli.error('undelete', 'ns/shop', '--revision', BigInt(again.revision) + 1n, ...APPLY);
  expect(tooLate).toMatchObject({ exit: 2, message: expect.stringContaining('already being deleted') });
});

test.each(['background', 'foreground'])('a %s cascade from one owner is undone', async (cascade) => {
  await create(make.namespace(cascade));
  await createChain(cascade);
  await create(make.configMap(cascade, 'unwanted'));
  const { 'ConfigMap/unwanted': _, ...before } = await contents(cascade);
  await api.kubectl('delete', 'widget', 'site', '-n', cascade, `--cascade=${cascade}`);
  await api.kubectl('delete', 'configmap', 'unwanted', '-n', cascade);
  for (const folder of ['pods', 'replicasets', 'secrets', 'example.com/widgets']) await gone(`${folder}/${cascade}/`);

  const command = ['undelete', 'widget/site', '-n', cascade];
  expect(noteOn(await cli.json(...command), 'secret/site')).toContain('--encryption-config');
  await cli.ok(...command, '--encryption-config', api.encryptionConfig, ...APPLY);
  await expectBack(cascade, before);
});

test('a deleted CRD comes back with its resources and what they owned, from a snapshot', async () => {
  await create(make.namespace('lab'));
  const gadget = await createOne(make.custom('Gadget', 'lab', 'first', { spec: { size: 3 } }));
  await create(make.custom('Gadget', 'bystander', 'second'), make.configMap('lab', 'first', make.ownedBy(gadget)));
  await present('configmaps/lab/kube-root-ca.crt');
  const before = await contents('lab', 'gadgets,cm');
  await cli.ok('backup');
  await api.kubectl('delete', 'crd', 'gadgets.example.com');
  await gone('configmaps/lab/first');
  await compact();

  const alone = await cli.json('undelete', 'gadgets.example.com/first', '-n', 'lab');
  expect(alone.objects[0]).toMatchObject({ action: 'blocked', note: expect.stringContaining('its CRD is gone') });
  const result = await cli.json('undelete', 'crd/gadgets.example.com', ...APPLY);
  expect(result.from).toBe('snapshot');
  await expectBack('lab', before, 'gadgets,cm');
  expect((await get('gadgets', '-A')).items).toHaveLength(2);
});

test('a claim brings its volume; reused addresses and a running Job are named, and the same command finishes later', async () => {
  await create(
    make.namespace('mail'),
    make.volume('spool'),
    make.claim('mail', 'spool', 'spool'),
    make.job('mail', 'migrate'),
  );
  const smtp = await createOne(make.service('mail', 'smtp'));
  const imap = await createOne(make.service('mail', 'imap', { type: 'NodePort' }));
  await cli.ok('backup');
  const before = await contents('mail', 'svc,sa');
  await deleteNamespace('mail');
  await api.kubectl('delete', 'pv', 'spool');
  const { clusterIP } = smtp.spec;
  const { nodePort } = imap.spec.ports[0];
  await create(make.service('bystander', 'taker', { clusterIP, type: 'NodePort', ports: [{ port: 80, nodePort }] }));

  const raw = await failing('revert', '--prefix', '/registry/services/specs/mail/', '--apply');
  expect(raw.changes.map(({ action }) => action)).toEqual(['blocked', 'blocked']);
  const result = await failing('undelete', 'namespace/mail', ...APPLY);
  expect(result.error.message).toMatch(/^3 objects could not be put back: job\/migrate -n mail/);
  expect(noteOn(result, 'service/smtp')).toContain(`cluster IP ${clusterIP} now belongs to service/taker -n bystander`);
  expect(noteOn(result, 'service/imap')).toContain(`node port ${nodePort}`);
  expect(fates(result)).toMatchObject({
    'persistentvolumeclaim/spool': 'written',
    'persistentvolume/spool': 'written',
  });
  expect(noteOn(result, 'job/migrate')).toContain('would run again');
  expect(await keysUnder('services/specs/mail/')).toEqual([]);

  await api.kubectl('delete', 'service', 'taker', '-n', 'bystander');
  await cli.ok('undelete', 'job/migrate', '-n', 'mail', ...APPLY);
  await cli.ok('undelete', 'namespace/mail', ...APPLY);
  await expectBack('mail', before, 'svc,sa');
  await present(`ipaddresses/${clusterIP}`);
  await expect(create(make.service('bystander', 'late', { clusterIP }))).rejects.toThrow('already allocated');
});

test('a terminating namespace is refused; a killed undelete is finished, although etcd has compacted since', async () => {
  await create(
    make.namespace('blog'),
    make.configMap('blog', 'stuck', { metadata: { finalizers: ['example.com/hold'] } }),
  );
  await createChain('blog');
  const before = await contents('blog');
  await api.kubectl('delete', 'namespace', 'blog', '--wait=false');
  await gone('deployments/blog/');
  const early = await failing('undelete', 'namespace/blog', ...APPLY);
  expect(early.backupId).toBeNull();
  expect(noteOn(early, 'deployment/site')).toContain('namespace/blog is still terminating');
  await api.kubectl(
    'patch',
    'configmap',
    'stuck',
    '-n',
    'blog',
    '--type=merge',
    '-p',
    '{"metadata":{"finalizers":null}}',
  );
  await gone('namespaces/blog');

  const first = cli.spawn('undelete', 'namespace/blog', ...APPLY);
  await present('replicasets/blog/');
  await first.stop();
  expect(await keysUnder('example.com/widgets/blog/site')).toEqual([]);
  await compact();
  await cli.ok('undelete', 'namespace/blog', ...APPLY);
  await expectBack('blog', before);
});

test('what the garbage collector removes again is reported', async () => {
  const owner = await createOne(make.configMap('bystander', 'owner'));
  await create(make.secret('bystander', 'owned', make.ownedBy(owner)));
  await api.kubectl('delete', 'configmap', 'owner', '-n', 'bystander');
  await gone('secrets/bystander/owned');

  const command = ['undelete', 'secret/owned', '-n', 'bystander'];
  const plan = await cli.json(...command, '--encryption-config', api.encryptionConfig);
  expect(noteOn(plan, 'secret/owned')).toContain('its owner, ConfigMap owner, is gone');
  expect(fates(await failing(...command, '--apply', '--settle', '3s'))).toEqual({ 'secret/owned': 'removed' });
});

test('revert takes selectors, names the edits that it undoes, and blocks what would not stay', async () => {
  await create(make.namespace('wiki'), make.deployment('wiki', 'web'), make.configMap('wiki', 'settings'));
  await present('pods/wiki/');
  const { id } = await cli.json('backup');
  await api.kubectl('set', 'image', 'deployment/web', 'web=web:broken', '-n', 'wiki');
  await create(make.configMap('wiki', 'settings', { data: { name: 'broken' } }));
  await waitFor('the rollout', async () => (await keysUnder('pods/wiki/')).length === 2);

  const { generation } = (await get('deployment', 'web', '-n', 'wiki')).metadata;
  const { stdout } = await cli.ok('revert', 'deployment/web', id, '-n', 'wiki', '--apply');
  expect(stdout).toMatch(/undoes the edit by kubectl-set at \S+: spec.template.spec.containers\[web\].image/);
  await waitFor(
    'the rollback',
    async () => (await get('deployment', 'web', '-n', 'wiki')).status.observedGeneration > generation,
  );
  expect((await get('deployment', 'web', '-n', 'wiki')).spec.template.spec.containers[0].image).toBe('web:1');
  expect((await get('configmap', 'settings', '-n', 'wiki')).data.name).toBe('broken');
  expect(await cli.error('revert', id, '-n', 'wiki', '-l', 'app=typo')).toMatchObject({ exit: 4 });

  await api.kubectl('delete', 'deployment', 'web', '-n', 'wiki');
  await gone('pods/wiki/');
  const orphans = await cli.json('revert', id, '--prefix', '/registry/replicasets/wiki/');
  expect(orphans.changes).toMatchObject([
    { action: 'blocked', note: expect.stringContaining('would delete it again') },
  ]);
  const { changes } = await cli.json('revert', id, '-n', 'wiki', ...APPLY);
  const written = changes.filter(({ outcome }) => outcome === 'written').map(({ key }) => key.split('/')[2]);
  expect(written).toEqual(['configmaps', 'deployments', 'replicasets']);
});

test('a Service that is deleted as an extra frees its node port', async () => {
  const { id } = await cli.json('backup');
  const { spec } = await createOne(make.service('bystander', 'extra', { type: 'NodePort' }));
  await cli.ok('revert', 'service/extra', id, '-n', 'bystander', '--delete-extra', ...APPLY);
  const heir = await createOne(make.service('bystander', 'heir', { type: 'NodePort', ports: spec.ports }));
  expect(heir.spec.ports).toEqual(spec.ports);
});

test('a volume with policy Delete comes back only if its disk has survived', async () => {
  const folders = { lucky: mkdtempSync('/tmp/lifeboat-disk-'), erased: mkdtempSync('/tmp/lifeboat-disk-') };
  await create(make.namespace('disks'));
  for (const [name, path] of Object.entries(folders)) {
    const volume = make.volume(name);
    const spec = { ...volume.spec, csi: undefined, hostPath: { path }, persistentVolumeReclaimPolicy: 'Delete' };
    await create({ ...volume, spec }, make.claim('disks', name, name));
  }
  const isBound = (name) => waitFor(name, async () => (await get('pvc', name, '-n', 'disks')).status.phase === 'Bound');
  for (const name of Object.keys(folders)) await isBound(name);
  const { id } = await cli.json('backup');
  await api.kubectl('delete', 'pv', 'lucky', '--wait=false');
  await api.kubectl('patch', 'pv', 'lucky', '--type=merge', '-p', '{"metadata":{"finalizers":null}}');
  await deleteNamespace('disks');
  await gone('persistentvolumes/erased');
  await cli.ok('backup');
  await compact();

  const result = await failing('undelete', 'namespace/disks', id, ...APPLY);
  expect(fates(result)).toMatchObject({
    'persistentvolume/lucky': 'written',
    'persistentvolumeclaim/erased': 'blocked',
  });
  expect(noteOn(result, 'persistentvolume/erased')).toContain('has erased its disk');
  await isBound('lucky');
  expect(Object.values(folders).map(existsSync)).toEqual([true, false]);
  rmSync(folders.lucky, { recursive: true });
});

test('a namespace of 5,000 objects comes back from the journal', async () => {
  await create(make.namespace('big'));
  await cli.ok('journal');
  const names = Array.from({ length: 5000 }, (_, index) => `item-${index}`);
  await inParallel(names, (name) => call('POST', '/api/v1/namespaces/big/configmaps', make.configMap('big', name)));
  const before = await contents('big', 'cm');
  await deleteNamespace('big');
  await cli.ok('journal');
  await compact();

  const { stdout } = await cli.ok('undelete', 'namespace/big', ...APPLY);
  expect(stdout).toMatch(/configmap \(5001\)[\s\S]*Brought back 5003 objects .* from the journal/);
  await expectBack('big', before, 'cm');
});

test('30 seconds later, all of it is still there', async () => {
  await sleep(Math.max(0, lastWriteAt + 30_000 - Date.now()));
  expect(broughtBack).toHaveLength(7);
  for (const { namespace, before, kinds } of broughtBack) expect(await contents(namespace, kinds)).toEqual(before);
});
