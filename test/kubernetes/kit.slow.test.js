// A host that kubeadm set up loses every file. What is left is the bucket and one identity.
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { Child, freePort, output, tempDir } from '../../local/processes.ts';
import { program } from '../../scripts/programs.mjs';
import { newIdentity } from '../../shared/age/key-pairs.ts';
import { encryptionConfig, writeTree } from '../support/kits.js';
import { Host } from '../support/kubeadm.js';
import { commandLine, deploy } from '../support/world.js';

const manifestOf = (host) => join(host.kubeadmDir, 'manifests/kube-apiserver.yaml');

/** Keeps kubeadm's API server on loopback, and has it encrypt Secrets with a key that lies outside /etc/kubernetes. */
async function configure(host, port) {
  const secret = randomBytes(32).toString('base64');
  const keys = writeTree({ 'enc.json': [encryptionConfig(secret, 'key1'), 0o600] }, join(host.root, 'srv/keys'));
  const pod = parse(readFileSync(manifestOf(host), 'utf8'));
  const [container] = pod.spec.containers;
  const flags = {
    'advertise-address': '127.0.0.1',
    'bind-address': '127.0.0.1',
    'secure-port': port,
    'etcd-servers': host.url,
    'endpoint-reconciler-type': 'none',
    'encryption-provider-config': join(keys, 'enc.json'),
  };
  const others = container.command.filter((word) => !(word.slice(2).split('=')[0] in flags));
  container.command = [...others, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
  container.volumeMounts.push({ name: 'keys', mountPath: keys });
  pod.spec.volumes.push({ name: 'keys', hostPath: { path: keys } });
  writeFileSync(manifestOf(host), stringify(pod));

  const phase = ['init', 'phase', 'kubeconfig', 'super-admin', '--kubeconfig-dir', host.kubeadmDir];
  await output(program('kubernetes', 'kubeadm'), [...phase, '--config', join(host.root, 'kubeadm.yaml')]);
}

test('from the bucket and one identity, the API server serves its Secrets again and takes an old token', async () => {
  const host = await Host.create('cp-1');
  const port = await freePort();
  await configure(host, port);
  const kubectl = (...args) => {
    const server = ['--server', `https://127.0.0.1:${port}`, '--tls-server-name', 'kubernetes'];
    return output(program('kubernetes', 'kubectl'), [...server, ...args], { env: { HOME: tempDir() } });
  };
  const asAdmin = (...args) => kubectl('--kubeconfig', join(host.kubeadmDir, 'super-admin.conf'), ...args);
  async function startApiServer() {
    const [, ...args] = parse(readFileSync(manifestOf(host), 'utf8')).spec.containers[0].command;
    const server = new Child(program('kubernetes'), args);
    await server.until(() => asAdmin('get', '--raw', '/readyz'));
    await server.until(() => asAdmin('get', 'configmap', '-n', 'kube-system', 'extension-apiserver-authentication'));
    return server;
  }

  await host.join();
  const server = await startApiServer();
  await asAdmin('create', 'namespace', 'shop');
  await asAdmin('-n', 'shop', 'create', 'secret', 'generic', 'till', '--from-literal=pin=precious');
  await asAdmin('-n', 'shop', 'create', 'serviceaccount', 'clerk');
  await asAdmin('-n', 'shop', 'create', 'role', 'read', '--verb=get', '--resource=secrets');
  await asAdmin('-n', 'shop', 'create', 'rolebinding', 'read', '--role=read', '--serviceaccount=shop:clerk');
  // What a pod holds: its token, and the CA.
  const token = (await asAdmin('-n', 'shop', 'create', 'token', 'clerk')).trim();
  const podCa = join(writeTree({ ca: readFileSync(join(host.pki, 'ca.crt')) }), 'ca');
  expect(await host.ctl('get', '/registry/secrets/shop/till')).toContain('k8s:enc:aescbc:v1:key1:');

  const { secret, recipient } = await newIdentity();
  const world = await deploy(host.url);
  const writer = commandLine({ ...world.stack.env, LIFEBOAT_KUBEADM_DIR: host.kubeadmDir });
  const { paths } = await writer.json('kit', 'put', '--kubeadm', '--host', host.name, '--recipient', recipient);
  expect(
    paths.filter((path) => !path.startsWith(`${host.root}/`)),
    '-o / stays in the test',
  ).toEqual([]);
  await writer.ok('backup', '--kubeadm', '--recipient', recipient);
  expect(await world.keys('default/snapshots/')).toContainEqual(expect.stringMatching(/\.db\.zst\.age$/));

  await server.stop();
  await host.child.stop();
  rmSync(host.root, { recursive: true });

  const rescuer = commandLine({
    ...world.stack.awsEnv,
    LIFEBOAT_BUCKET: world.Bucket,
    LIFEBOAT_IDENTITY: join(writeTree({ key: [secret, 0o600] }), 'key'),
    LIFEBOAT_KUBEADM_DIR: host.kubeadmDir,
  });
  const planFile = join(tempDir(), 'plan.json');
  const planned = await rescuer.ok('plan', '--kubernetes', '-o', planFile, '-w', 'json');
  const plan = JSON.parse(planned.stdout);
  expect(plan).toMatchObject({ encryptionKeys: ['aescbc:v1:key1'], kits: [{ host: 'cp-1' }], warnings: [] });
  expect(planned.stderr, "the snapshot's CA was found").not.toContain('not checked');

  const get = ['kit', 'get', plan.kits[0].id, '-o', '/'];
  const { paths: outside } = await rescuer.error(...get);
  expect(outside).toEqual([expect.stringMatching(/enc\.json$/)]);
  await rescuer.ok(...get, '--allow', outside[0]);
  expect(existsSync(host.manifest), 'etcd must not start yet').toBe(false);
  await rescuer.ok('restore', '--plan', planFile, '--kubeadm');
  const stopped = join(host.kubeadmDir, 'stopped');
  for (const name of readdirSync(stopped)) renameSync(join(stopped, name), join(host.kubeadmDir, 'manifests', name));
  await host.sync();
  await rescuer.ok('verify', '--live', '--wait', '--plan', planFile, '--kubeadm');
  await startApiServer();

  const asPod = (bearer, ...args) => kubectl('--certificate-authority', podCa, '--token', bearer, ...args);
  const read = ['-n', 'shop', 'get', 'secret', 'till', '-o', 'jsonpath={.data.pin}'];
  expect(atob(await asPod(token, ...read))).toBe('precious');
  await expect(asPod('not-a-token', ...read)).rejects.toThrow(/logged in|credentials|Unauthorized/);
});
