import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { baseEnv, tempDir } from '../../local/processes.ts';
import { commandLine, etcd } from '../support/world.js';

const cli = commandLine(baseEnv());

function write(folder, name, content) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), JSON.stringify(content));
  return join(folder, name);
}

test('one file serves every command, and a command that is printed can be pasted', async () => {
  const { endpoints } = await etcd();
  const folder = tempDir();
  const identity = join(folder, 'identity.txt');
  const { recipient } = await cli.json('keygen', '-o', identity);
  const settings = {
    folder: 'store',
    endpoints,
    recipients: [recipient],
    identity: 'identity.txt',
    schedule: '@daily',
  };
  const config = write(folder, 'agent.json', { ...settings, commandTimeout: '30s', dialTimeout: '30s' });

  const { id, encryption } = await cli.json('--config', config, 'backup');
  expect(encryption).toBeDefined();
  await cli.with({ LIFEBOAT_CONFIG: config }).ok('verify');
  await cli.ok('--apply', '--config', config, 'prune');
  expect(await cli.json('status', '--config', config)).toMatchObject({ maxAgeSeconds: 36 * 3600 });
  const planned = await cli.run('plan', '--config', config);
  expect(planned.stdout).toContain(`verify --live --wait ${id} --config ${config}`);

  const { hint } = await cli.error('show', '20200101T000000Z-aaaaaa', '--config', config);
  const [, printed] = hint.match(/`lifeboat ([^`]+)`/);
  expect(await cli.json(...printed.split(' '))).toMatchObject([{ id }]);
});

test('a wrong value is blamed on the file', async () => {
  const config = write(tempDir(), 'agent.json', { folder: '.', keepDaily: 'many' });
  expect((await cli.error('prune', '--config', config)).message).toContain(`${config}: keepDaily: "many"`);
  expect((await cli.error('doctor', '--config', config)).message).toContain(`${config}: keepDaily: "many"`);
});

test('so is a folder that is missing, and prune lends no rule to another', async () => {
  const config = write(tempDir(), 'agent.json', { folder: 'gone', keepDaily: 1 });
  expect((await cli.error('list', '--config', config)).hint).toContain(`Check "folder" in ${config}, and`);
  expect((await cli.error('prune', '--config', config, '--folder', tempDir())).message).toContain(
    'for its own backups',
  );
});

test("kubeadm in the file finds the API server's encryption configuration", async () => {
  const root = tempDir();
  const secretbox = { keys: [{ name: 'one', secret: Buffer.alloc(32).toString('base64') }] };
  const found = write(join(root, 'keys'), 'encryption.yaml', {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers: [{ secretbox }] }],
  });
  const volumes = [{ name: 'keys', hostPath: { path: join(root, 'keys') } }];
  const volumeMounts = [{ name: 'keys', mountPath: '/keys' }];
  const pod = (name, flag) => ({ spec: { containers: [{ name, command: [name, flag], volumeMounts }], volumes } });
  const manifests = join(root, 'manifests');
  write(manifests, 'etcd.yaml', pod('etcd', '--name=cp-1'));
  write(manifests, 'kube-apiserver.yaml', pod('kube-apiserver', '--encryption-provider-config=/keys/encryption.yaml'));
  const config = write(root, 'agent.json', { folder: tempDir(), kubeadm: true });

  const { stderr } = await cli.with({ LIFEBOAT_KUBEADM_DIR: root }).run('objects', 'secrets', '--config', config);
  expect(stderr).toContain(`--encryption-config ${found}`);
  expect(stderr).toContain('[no-backup]');
});
