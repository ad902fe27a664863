import { readFileSync } from 'node:fs';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../local/etcd.ts';
import { freePort, run } from '../../local/processes.ts';
import { refusal } from '../../local/relays/aws.ts';
import { CLI } from '../../local/stack.ts';
import { enableAuth, PASSWORD } from '../support/auth.js';
import { createSecret, deploy, scratch } from '../support/world.js';

// The Node that `npm test` was started with is the oldest at hand. Node 20 announces HTTP requests differently.
const NODES = [...new Set([process.env.LIFEBOAT_HOST_NODE ?? process.execPath, process.execPath])];
const VALUE = 'the-value-of-a-key';
let world;

beforeAll(async () => {
  const cluster = await Cluster.start();
  await cluster.client().put('/app/key').value(VALUE);
  await enableAuth(cluster);
  const secret = await createSecret({ user: 'root', password: PASSWORD });
  // A stack points into the source only in a process that loads the bundle itself.
  world = await deploy(cluster, { secret }, { warm: false });
  await world.backup();
});

function intercept(relay, answer) {
  relay.intercept = answer;
  onTestFinished(() => {
    relay.intercept = undefined;
  });
}

function expectNoSecret(text) {
  for (const secret of [PASSWORD, VALUE, world.cli.env.AWS_SECRET_ACCESS_KEY]) expect(text).not.toContain(secret);
  expect(text).not.toMatch(/Signature|Credential=|X-Amz-/i);
}

test.each(NODES)('--debug lists the etcd and AWS calls with their times, and no secret, on %s', async (node) => {
  const lifeboat = (...args) => run(node, [CLI, ...args], { env: world.cli.env });
  const { code, stdout, stderr } = await lifeboat('--debug', 'backup', '--user', `root:${PASSWORD}`, '-w', 'json');
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).grade).toBe('good');
  expect(stderr).toMatch(/^debug: etcd Auth\/Authenticate 127\.0\.0\.1:\d+: OK in \d+ ms$/m);
  expect(stderr).toMatch(/^debug: etcd Maintenance\/Snapshot .*: OK in \d+ ms$/m);
  expect(stderr).toMatch(/^debug: s3 PUT http:.*\.json.*: HTTP 200 in \d+ ms$/m);
  expect(stderr).toMatch(/^debug: dynamodb PutItem POST .*: HTTP 200 in \d+ ms$/m);
  expectNoSecret(stderr);

  const nowhere = `http://127.0.0.1:${await freePort()}`;
  const refused = await lifeboat('list', '--url', nowhere, '--debug');
  expect(refused.stderr.match(/^debug: lambda GET .*: ECONNREFUSED in \d+ ms$/gm)).toHaveLength(4);
  expect(refused.stderr).toContain('Caused by Error [ECONNREFUSED]');
});

test('a presigned link is shown without its query', async () => {
  const { stderr } = await world.cli.ok('fetch', '--url', world.stack.url, '-o', scratch(), '--debug');
  expect(stderr).toMatch(/^debug: http GET .*\/snapshots\/.*: HTTP 20\d/m);
  expectNoSecret(stderr);
});

test('LIFEBOAT_DEBUG prints the causes with places in the source, and the JSON error stays last', async () => {
  intercept(world.dynamoRelay, (call) => refusal(call, 400, 'AccessDeniedException'));
  const { code, stderr } = await world.cli.with({ LIFEBOAT_DEBUG: '1' }).run('list', '-w', 'json');
  expect(code).toBe(6);
  expect(stderr).toMatch(/^debug: dynamodb .*: HTTP 400 in \d+ ms$/m);
  expect(stderr).toMatch(/LifeboatError \[aws-denied\].*Caused by AccessDeniedException/s);
  const [, line] = stderr.match(/shared\/core\/aws\/clients\.ts:(\d+):\d+/);
  expect(readFileSync('shared/core/aws/clients.ts', 'utf8').split('\n')[line - 1]).toContain('new LifeboatError');
  expectNoSecret(stderr);

  const quiet = await world.cli.with({ LIFEBOAT_DEBUG: '0' }).run('list', '-w', 'json');
  expect(`${stderr.trim().split('\n').at(-1)}\n`).toBe(quiet.stderr);
});

test('--debug may come before a command of two words', async () => {
  const { code, stderr } = await world.cli.run('--debug', 'secret', 'put', '--secret', 'unused');
  expect(code).toBe(2);
  expect(stderr).toContain('cli/commands/secret.ts:');
});

test('a server that is not the AWS service is named as such', async () => {
  const page = { status: 400, headers: { 'content-type': 'text/html' }, body: Buffer.from('<html>Welcome</html>') };
  intercept(world.dynamoRelay, () => page);
  intercept(world.s3Relay, () => page);
  expect(await world.cli.error('reindex')).toMatchObject({
    code: 'aws-refused',
    message: expect.stringMatching(/^This endpoint does not answer like (DynamoDB|S3)/),
  });
  expect((await world.cli.error('list', '--no-table')).message).toContain('does not answer like S3');
});

test('a function logs the stack of an internal error', async () => {
  const restore = world.stack.function('Restore');
  // A route is found for this event, but it lacks the caller's identity.
  const response = await restore.stream({ httpMethod: 'GET', path: '/v1/health', requestContext: {} });
  response.resume();
  await expect
    .poll(() => JSON.stringify(restore.log))
    .toMatch(/Caused by TypeError.*functions\/http\/messages\.ts:\d+/);
});
