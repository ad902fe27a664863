// Whether a stored kit fits the newest backup, as each of those who ask is told; and the agent that keeps one.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Authority } from '../../../local/pki.ts';
import { tempDir } from '../../../local/processes.ts';
import { once, startAgent } from '../../support/agent.js';
import { newKey } from '../../support/encryption.js';
import { encryptionConfig, kubeadmDirFor } from '../../support/kits.js';
import { commandLine, deploy, etcd } from '../../support/world.js';

let ca, key;
beforeAll(async () => {
  [ca, key] = await Promise.all([Authority.create(), newKey()]);
});

async function kubernetesEtcd(prefix = '/registry') {
  const cluster = await etcd();
  const client = cluster.client();
  const put = (path, value) => client.put(`${prefix}/${path}`).value(value);
  const putSecret = (name, keyName) => put(`secrets/shop/${name}`, `k8s:enc:aescbc:v1:${keyName}:sealed`);
  await put('namespaces/kube-system', '{}');
  await put(
    'configmaps/kube-system/kube-root-ca.crt',
    JSON.stringify({ data: { 'ca.crt': readFileSync(ca.cert, 'utf8') } }),
  );
  await putSecret('first', 'key1');
  return { cluster, put, putSecret };
}

const setKeys = (dir, ...names) => writeFileSync(join(dir, 'encryption.yaml'), encryptionConfig('c2VjcmV0', ...names));

test('status, doctor and the gauge agree, with no identity, until a kit has the CA and every key', async () => {
  const { cluster, putSecret } = await kubernetesEtcd('/tenant');
  // The key in the middle is that of neither the oldest Secret nor the newest.
  for (const [index, keyName] of ['key1', 'key1', 'key2', 'key3', 'key3'].entries())
    await putSecret(`z${9 - index}`, keyName);
  const world = await deploy(cluster, { encryption: { recipients: [key.recipient] } });
  const { cli, stack } = world;
  await world.backup();
  async function problem() {
    const status = await cli.run('status', '-w', 'json');
    const { kit } = JSON.parse(status.stdout);
    expect(status.code).toBe(kit.problem ? 1 : 0);
    const doctor = await cli.run('doctor', ...key.to, '-w', 'json');
    const check = JSON.parse(doctor.stdout).find(({ name }) => name === 'kit');
    const { KitMissing } = await stack.fire('ReportSchedule');
    expect([check.problem ?? null, doctor.code, KitMissing]).toEqual(kit.problem ? [kit.problem, 1, 1] : [null, 0, 0]);
    return kit.problem?.message;
  }
  const putKit = (LIFEBOAT_KUBEADM_DIR) => cli.with({ LIFEBOAT_KUBEADM_DIR }).ok('kit', 'put', '--kubeadm', ...key.to);

  expect(await problem()).toContain('No recovery kit is stored');
  expect((await cli.run('status')).stdout).toContain('Kit: No recovery kit is stored');
  expect((await cli.run('status', '--all')).stdout).toContain('NO KIT');
  expect((await cli.json('status', '--keys-elsewhere')).kit).toBeNull();
  await cli.ok('doctor', ...key.to, '--keys-elsewhere');

  const stranger = kubeadmDirFor(cluster.member(0), await Authority.create());
  setKeys(stranger, 'key3', 'key1');
  await putKit(stranger);
  expect(await problem()).toContain("lacks the cluster's CA and the encryption key aescbc:v1:key2.");
  expect((await cli.run('status')).stdout).toContain("put it back into the API server's encryption configuration");
  const own = kubeadmDirFor(cluster.member(0), ca);
  setKeys(own, 'key3', 'key2', 'key1');
  await putKit(own);
  expect(await problem()).toBeUndefined();
});

test('a backup needs every key of a live value, in any order and any resource, and no other', async () => {
  const { cluster, put, putSecret } = await kubernetesEtcd();
  const sealed = (keyName) => `k8s:enc:aescbc:v1:${keyName}:${'x'.repeat(20_000)}`;
  for (const [index, keyName] of ['key1', 'between', 'key1', 'key1', 'key1'].entries())
    await putSecret(`s${index}`, keyName);
  await put('example.com/widgets/shop/one', sealed('widgets'));
  await put('configmaps/shop/notes', `{"data":{"text":"${sealed('quoted')}"}}`);
  await putSecret('rewritten', 'retired');
  await putSecret('rewritten', 'key1');
  // A value that stays was written in the same revision as one that goes.
  const client = cluster.client();
  const [gone, stays] = ['gone', 'stays'].map((name) => `/registry/secrets/shop/${name}`);
  const writes = [client.put(gone).value(sealed('deleted')), client.put(stays).value(sealed('key1'))];
  await client
    .if(gone, 'Version', '==', 0)
    .then(...writes)
    .commit();
  await client.delete().key(gone);

  const cli = commandLine({ LIFEBOAT_FOLDER: tempDir('store'), ETCDCTL_ENDPOINTS: cluster.endpoints });
  const { kitNeeds } = await cli.json('backup');
  expect(kitNeeds.encryptionKeys).toEqual(['between', 'key1', 'widgets'].map((name) => `aescbc:v1:${name}`));
});

test("a stack that says its keys are elsewhere misses no kit, and neither does data that is not Kubernetes'", async () => {
  const { cluster } = await kubernetesEtcd();
  for (const world of [await deploy(cluster, { keysElsewhere: true }), await deploy(await etcd())]) {
    await world.backup();
    expect(await world.stack.fire('ReportSchedule')).toMatchObject({ KitMissing: 0 });
    const stack = await world.stack.publishOutputs();
    expect((await world.cli.json('status', '--stack', stack)).kit).toBeNull();
  }
});

test('the agent stores a kit only when it is whole and has changed', async () => {
  const { cluster, putSecret } = await kubernetesEtcd();
  const dir = kubeadmDirFor(cluster.member(0), ca);
  const cli = commandLine({
    LIFEBOAT_KUBEADM_DIR: dir,
    LIFEBOAT_FOLDER: tempDir('store'),
    XDG_STATE_HOME: tempDir('state'),
  });
  // As in a container that has only a part of the host's files.
  rmSync(join(dir, 'scheduler.conf'));
  const agent = await startAgent(cli, ...once('--kubeadm', '--schedule', '2s', ...key.to));
  await agent.hasRun('kit', 1, 'failed');
  await agent.reaches('kit_missing', 1);
  expect(agent.child.log).toMatch(/kit failed: .*scheduler\.conf/);
  expect((await cli.error('kit', 'put', '--kubeadm', ...key.to)).message).toContain('scheduler.conf');
  expect(await cli.json('kit', 'list')).toEqual([]);

  writeFileSync(join(dir, 'scheduler.conf'), 'kind: Config');
  await agent.reaches('kit_missing', 0);
  await putSecret('second', 'key2');
  await agent.reaches('kit_missing', 1);
  setKeys(dir, 'key2', 'key1');
  await agent.reaches('kit_missing', 0);
  await agent.hasRun('backup', (await agent.runs('backup')) + 2);
  expect((await cli.json('kit', 'list')).map(({ encryptionKeys }) => encryptionKeys.length)).toEqual([2, 1]);
});
