// Exports go from one real API server to another, which starts empty, with the commands of docs/guides/inspect.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { Cluster } from '../../local/etcd.ts';
import { apiServer } from '../../local/kubernetes.ts';
import { Authority } from '../../local/pki.ts';
import { waitFor } from '../../local/processes.ts';
import * as samples from '../support/export-samples.js';
import { commandLine, scratch } from '../support/world.js';

const { SHOP, SHOP_NEEDS, WIDGETS, OLD_VERSIONS, OLD_FORMS } = samples;

let source, target, cli, file;

async function controlPlane(tls, flags) {
  const cluster = await Cluster.start({ tls });
  const api = await apiServer(cluster, { controllers: true, flags });
  // The API server takes the file's old kind, and passes over a second document.
  const config = { ...parse(readFileSync(api.encryptionConfig, 'utf8')), apiVersion: 'v1', kind: 'EncryptionConfig' };
  writeFileSync(api.encryptionConfig, `${stringify(config)}---\nnote: unused\n`);
  await api.start();
  return { cluster, ...api };
}

const nameOf = ({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`;
const get = async (api, namespace, ...what) =>
  JSON.parse(await api.kubectl('get', ...what, '-n', namespace, '-o=json'));

/** What the objects say, apart from what each cluster gives out. */
async function contentIn(api, namespace, objects) {
  const { items } = await get(api, namespace, ...objects.map(nameOf));
  const text = JSON.stringify(items.map(({ metadata, status, ...content }) => ({ name: metadata.name, ...content })));
  const given = /10\.\d+\.\d+\.\d+|[\da-f]{8}-[-\da-f]{27}|kube-api-access-\w+/g;
  return JSON.parse(text.replace(given, 'given'), (key, value) => (key === 'nodePort' ? 'given' : value));
}

async function store(entries) {
  for (const [folder, object] of entries) {
    const { namespace, name } = object.metadata;
    const key = ['/registry', folder, namespace, name].filter(Boolean).join('/');
    const metadata = { ...object.metadata, uid: crypto.randomUUID() };
    await source.cluster.ctl(['put', key, JSON.stringify({ ...object, metadata })]);
  }
}

async function snapshot() {
  const path = scratch();
  await source.cluster.ctl(['snapshot', 'save', path]);
  return path;
}

async function exportTo(name, ...flags) {
  const { stdout, stderr } = await cli.ok('objects', '--export', ...flags, '--file', file);
  const path = scratch(name);
  writeFileSync(path, stdout);
  return { path, stderr, items: parse(stdout).items };
}

async function exportAndApply(...flags) {
  const crds = await exportTo('crds.yaml', ...flags, '--only-crds');
  await target.kubectl('apply', '--server-side', '-f', crds.path);
  await target.kubectl('wait', '--for=condition=Established', '-f', crds.path);
  const exported = await exportTo('objects.yaml', ...flags);
  await target.kubectl('apply', '--server-side', '-f', exported.path);
  return exported;
}

beforeAll(async () => {
  const ca = await Authority.create();
  const tls = { ca, server: await ca.issue('etcd'), client: await ca.issue('client') };
  // The second refuses any address or port that the first gave out, which never gives out the lowest ports.
  const otherRanges = { 'service-cluster-ip-range': '10.99.0.0/24', 'service-node-port-range': '29900-30010' };
  [source, target] = await Promise.all([controlPlane(tls), controlPlane(tls, otherRanges)]);

  await source.apply([WIDGETS, ...SHOP_NEEDS]);
  await source.kubectl('wait', '--for=condition=Established', 'crd', '--all');
  await source.apply([...SHOP, samples.FINISHED_POD], '--server-side');
  const inShop = (...args) => source.kubectl(...args, '-n', 'shop');
  await inShop('patch', 'pod/done', '--subresource=status', '-p', '{"status":{"phase":"Succeeded"}}');
  await inShop('set', 'image', 'deployment/web', 'web=web:2');
  await inShop('scale', 'deployment/web', '--replicas=3');
  await inShop('label', 'deployment/web', 'tier=front', '--field-manager=night-shift');
  await inShop('wait', 'deployment/web', '--for=jsonpath={.status.observedGeneration}=3', '--timeout=120s');
  await source.apply([samples.GATE]);

  // A controller would write them again, in the current version.
  await source.stop();
  await store([...OLD_FORMS, ...Object.entries(OLD_VERSIONS)]);
  file = await snapshot();
  await source.start();
  cli = commandLine({ LIFEBOAT_ENCRYPTION_CONFIG: source.encryptionConfig });
});

test('a namespace runs in an empty cluster as it did in its own', async () => {
  const { items } = await exportAndApply('-n', 'shop', '--with-dependencies');
  const expected = [...[WIDGETS, ...SHOP_NEEDS, ...SHOP].map(nameOf), 'serviceaccount/default'];
  expect(items.map(nameOf).sort()).toEqual(expected.sort());
  expect(await contentIn(target, 'shop', SHOP)).toEqual(await contentIn(source, 'shop', SHOP));
  expect((await get(target, 'shop', 'service/door')).spec.ports[0].nodePort).toBe(30001);

  const pods = await waitFor("the Deployment's Pods", async () => {
    const { items } = await get(target, 'shop', 'pods', '-l', 'app=web');
    return items.length === 3 && items;
  });
  for (const { spec } of pods) expect(spec.containers[0].resources.limits).toEqual({ memory: '64Mi' });
  for (const resource of ['pods', 'nodes'])
    await waitFor(`the right to read ${resource}`, () =>
      target.kubectl('auth', 'can-i', 'get', resource, '-n', 'shop', '--as=system:serviceaccount:shop:robot'),
    );
});

test('a whole cluster applies, with old versions as its API server reads them, and with nothing that it made itself', async () => {
  const { items } = await exportAndApply('-A');
  const old = Object.values(OLD_VERSIONS);
  const authored = [WIDGETS, ...SHOP_NEEDS, ...SHOP, ...old, ...OLD_FORMS.map(([, object]) => object), samples.GATE];
  expect(items.map(nameOf).sort()).toEqual([...authored.map(nameOf), 'serviceaccount/default'].sort());
  expect(items.at(-1).kind).toBe('ValidatingWebhookConfiguration');
  expect(await contentIn(target, 'old', old)).toEqual(await contentIn(source, 'old', old));
  expect((await get(target, 'old', 'pdb/none')).spec.selector).toBeUndefined();
  const { template } = await get(target, 'old', 'podtemplate/twice');
  expect(template.spec.containers[0].env).toEqual([{ name: 'A', value: '2' }]);
});

test('a renamed copy stands beside the original, and refers to itself', async () => {
  // The copy keeps this Service's node port.
  await target.kubectl('delete', 'service/door', '-n', 'shop');
  await exportAndApply('-n', 'shop', '--with-dependencies', '--to-namespace', 'copy');
  const names = ['rolebinding/robot', 'clusterrolebinding/robot-copy', 'clusterrolebinding/robot'];
  const { items } = await get(target, 'copy', ...names);
  expect(items.map(({ subjects }) => subjects[0].namespace)).toEqual(['copy', 'copy', 'shop']);
  expect(JSON.stringify((await get(target, 'copy', 'netpol/own')).spec)).toContain('metadata.name":"copy"');
  expect((await get(target, 'copy', 'configmap/boards')).data.namespace).toBe('shop');
});

test('finished work, and what a cluster makes, come only when asked for', async () => {
  const namesOf = async (...args) =>
    (await cli.ok('objects', ...args, '-n', 'shop', '--export', '-o', 'name', '--file', file)).stdout;
  expect(await namesOf('pods')).toBe('pod/tool\n');
  expect(await namesOf('pods', '--with-finished')).toBe('pod/done\npod/tool\n');
  expect(await namesOf('cm/kube-root-ca.crt')).toBe('configmap/kube-root-ca.crt\n');
});

test('history names the real field managers', async () => {
  const changes = await cli.json('history', 'deployment/web', '-n', 'shop', '--file', file);
  const byPeople = changes.filter(({ managers }) => managers.join() !== 'kube-controller-manager');
  expect(byPeople).toMatchObject([
    { change: 'created', managers: ['kubectl'] },
    { fields: ['spec.template.spec.containers[web].image'], managers: ['kubectl-set'] },
    { fields: ['spec.replicas'], managers: ['kubectl'] },
    { fields: ['metadata.labels.tier'], managers: ['night-shift'] },
  ]);
});

test('No silent failure: an export names what has no current form, and leaves it out', async () => {
  await store(samples.WITHOUT_EQUAL);
  const args = ['objects', '-n', 'old', '--export', '--file', await snapshot()];
  const objects = samples.WITHOUT_EQUAL.map(([, object]) => `${nameOf(object)} in old`);
  expect(await cli.error(...args)).toMatchObject({ exit: 1, code: 'not-portable', objects });
  const { stdout, stderr } = await cli.run(...args);
  expect(stderr).toContain('resource.k8s.io/v1alpha3');
  expect(stdout).not.toMatch(/chained|gluster|v1alpha3/);
});
