// Every way of naming a file of settings keeps to the limit.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, writeFile } from 'node:fs/promises';
import { beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../local/etcd.ts';
import { baseEnv, run } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';
import { newKey } from '../support/encryption.js';
import { commandLine, scratch, servers } from '../support/world.js';

const ENDLESS = '/dev/zero';
const refusal = { exit: 2, message: expect.stringMatching(/is larger than \d MiB/) };

let cli, endpoint;

beforeAll(async () => {
  const cluster = await Cluster.start();
  endpoint = cluster.endpoints;
  cli = commandLine({ LIFEBOAT_FOLDER: scratch('store'), ETCDCTL_ENDPOINTS: endpoint });
  await cli.ok('backup', ...(await newKey()).to);
});

test.each([
  'restore --check --plan',
  'restore --check --etcd-config',
  'objects -A --encryption-config',
  'agent --config',
  'verify --identity',
  'health --cacert',
  'health --cert',
  'health --key',
])('%s', async (command) => {
  expect(await cli.error(...command.split(' '), ENDLESS)).toMatchObject(refusal);
});

test('SSL_CERT_FILE', async () => {
  const overTls = cli.with({ SSL_CERT_FILE: ENDLESS, ETCDCTL_ENDPOINTS: endpoint.replace('http:', 'https:') });
  expect(await overTls.error('health')).toMatchObject(refusal);
});

test.each([
  'AWS_CONFIG_FILE',
  'AWS_SHARED_CREDENTIALS_FILE',
  'AWS_CA_BUNDLE',
  'AWS_WEB_IDENTITY_TOKEN_FILE',
  'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE',
])('%s', async (variable) => {
  // With keys in the environment, no token is read.
  const credentials = scratch();
  await writeFile(credentials, '[default]\naws_access_key_id = dummy\naws_secret_access_key = dummy\n');
  const env = { AWS_REGION: 'us-east-1', AWS_ENDPOINT_URL: servers.s3.replace('http:', 'https:') };
  const files = { AWS_CONFIG_FILE: '/dev/null', AWS_SHARED_CREDENTIALS_FILE: credentials, [variable]: ENDLESS };
  expect(await commandLine({ ...env, ...files }).error('list', '--bucket', 'none')).toMatchObject(refusal);
});

test('the standard input has the limit too', async () => {
  const { code, stderr } = await run('sh', ['-c', 'yes | "$0" "$1" restore --check --plan -', process.execPath, CLI]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('The standard input is larger than 1 MiB')]);
});

test('a signal ends a command that waits for a pipe', async () => {
  const pipe = scratch('pipe');
  execFileSync('mkfifo', [pipe]);
  const child = spawn(process.execPath, [CLI, 'agent', '--config', pipe], { env: baseEnv(), stdio: 'ignore' });
  const ended = once(child, 'exit');
  // This returns once the command has opened the other end.
  const writer = await open(pipe, 'w');
  child.kill('SIGTERM');
  const [, signal] = await ended;
  await writer.close();
  expect(signal).toBe('SIGTERM');
});
