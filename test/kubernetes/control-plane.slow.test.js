import { beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../local/etcd.ts';
import { apiServer } from '../../local/kubernetes.ts';
import { Authority } from '../../local/pki.ts';
import { output } from '../../local/processes.ts';
import { standIn } from '../support/restore.js';
import { createSecret, deploy, scratch } from '../support/world.js';

let cluster, api, world, cli;

beforeAll(async () => {
  const ca = await Authority.create();
  const [server, client] = await Promise.all([ca.issue('etcd'), ca.issue('kube-etcd-healthcheck-client')]);
  cluster = await Cluster.start({ size: 3, tls: { ca, server, client } });
  api = await apiServer(cluster);
  await api.start();
  world = await deploy(cluster, { secret: await createSecret(ca.secretFor(client)) });
  cli = world.cli.with({ ETCDCTL_CACERT: ca.cert, ETCDCTL_CERT: client.cert, ETCDCTL_KEY: client.key });
});

const create = async (namespace, name) =>
  JSON.parse(
    await api.kubectl('create', 'configmap', name, '-n', namespace, `--from-literal=name=${name}`, '-o', 'json'),
  );
const configMaps = async (namespace) =>
  JSON.parse(await api.kubectl('get', 'configmaps', '-n', namespace, '-o', 'json')).items;

test('the scripts bring back a lost control plane, and an old watcher is told to list again', async () => {
  await api.kubectl('create', 'namespace', 'shop');
  await api.kubectl('create', 'secret', 'generic', 'token', '-n', 'shop', '--from-literal=value=hidden');
  const kept = await create('shop', 'before');
  await world.backup();
  const { resourceVersion } = (await create('shop', 'after')).metadata;

  await api.stop();
  await cluster.destroy();
  const plan = await cli
    .with(standIn())
    .json('plan', '--kubernetes', '--initial-cluster', cluster.initialCluster, '--script', scratch('plan'));
  expect(plan.encryptionKeys).toEqual(['aescbc:v1:key-2026']);
  for (const [index, { script }] of plan.members.entries()) {
    await output('sh', [script, '--force'], { env: { PATH: cli.env.PATH, DATA_DIR: cluster.member(index).dataDir } });
  }
  await cluster.start();
  await cli.ok('verify', '--live', '--wait');
  await api.start();

  expect(await configMaps('shop')).toEqual([kept]);
  expect(atob(await api.kubectl('get', 'secret', 'token', '-n', 'shop', '-o', 'jsonpath={.data.value}'))).toBe(
    'hidden',
  );
  const watch = await api.kubectl(
    'get',
    '--raw',
    `/api/v1/namespaces/shop/configmaps?watch=1&timeoutSeconds=5&resourceVersion=${resourceVersion}`,
  );
  expect(JSON.parse(watch)).toMatchObject({ type: 'ERROR', object: { code: 410, reason: 'Expired' } });
  expect(BigInt((await create('shop', 'new')).metadata.resourceVersion)).toBeGreaterThan(10n ** 15n);
});

test("one namespace's ConfigMaps are deleted, and history and revert bring back those alone", async () => {
  const prefix = '/registry/configmaps/blog/';
  await api.kubectl('create', 'namespace', 'blog');
  const deleted = [await create('blog', 'first'), await create('blog', 'second')];
  await cli.ok('journal');
  await api.kubectl('delete', 'configmaps', '--all', '-n', 'blog');
  await create('shop', 'later');
  const others = await configMaps('shop');
  await cli.ok('journal');

  const events = await cli.json('history', '--prefix', prefix);
  expect(events.map(({ change, kind }) => [change, kind])).toEqual([
    ['created', 'ConfigMap'],
    ['created', 'ConfigMap'],
    ['deleted', undefined],
    ['deleted', undefined],
  ]);
  await cli.ok('revert', '--prefix', prefix, '--revision', BigInt(events[2].revision) - 1n, '--apply');

  const identity = ({ metadata, data }) => [metadata.name, metadata.uid, data];
  expect((await configMaps('blog')).map(identity)).toEqual(deleted.map(identity));
  expect(await configMaps('shop')).toEqual(others);
  expect(
    (await cli.ok('keys', '--long', '--prefix', '/registry/secrets/', '--revision', events[2].revision)).stdout,
  ).toContain('encrypted with aescbc:v1:key-2026');
});
