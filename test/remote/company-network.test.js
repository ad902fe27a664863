import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CREDENTIALS } from '../../local/aws.ts';
import { Cluster } from '../../local/etcd.ts';
import { Authority } from '../../local/pki.ts';
import { freePort, listen, tempDir } from '../../local/processes.ts';
import { portOf, startProxy, tlsFront } from '../support/network.js';
import { deploy, scratch } from '../support/world.js';

const PASSWORD = 'hunter2/#@:';
const LOGIN = `me:${PASSWORD}`;
const NO_ENDPOINTS = { AWS_ENDPOINT_URL: '', AWS_ENDPOINT_URL_S3: '', AWS_ENDPOINT_URL_DYNAMODB: '' };
const NO_KEYS = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '', AWS_SESSION_TOKEN: '' };
let cluster, world, ca, otherCa, pair, s3Port, snapshot;

beforeAll(async () => {
  [cluster, ca, otherCa] = await Promise.all([Cluster.start(), Authority.create(), Authority.create('other')]);
  pair = await ca.issue('aws', { names: 'DNS:s3.test,DNS:aws.test,IP:127.0.0.1' });
  world = await deploy(cluster);
  s3Port = await tlsFront(world.s3Relay.url, pair);
  snapshot = await world.backup();
});

afterAll(() => cluster?.destroy());

function configFile(text) {
  const file = scratch('config');
  writeFileSync(file, text);
  return file;
}

const s3At = (host, env) => world.cli.with({ AWS_ENDPOINT_URL_S3: `https://${host}:${s3Port}`, ...env });
const listed = async (cli) => (await cli.json('list', '--no-table')).map(({ id }) => id);

describe('a private CA', () => {
  test.each([
    ['AWS_CA_BUNDLE', () => ({ AWS_CA_BUNDLE: ca.cert, REQUESTS_CA_BUNDLE: otherCa.cert })],
    ['ca_bundle', () => ({ AWS_CONFIG_FILE: configFile(`[default]\nca_bundle = ${ca.cert}`) })],
    ['REQUESTS_CA_BUNDLE', () => ({ REQUESTS_CA_BUNDLE: ca.cert })],
  ])('is trusted by %s', async (_, env) => {
    expect(await listed(s3At('127.0.0.1', env()))).toContain(snapshot.id);
  });

  test.each([
    ['not given', () => ({}), 'certificate-untrusted'],
    ['not in the bundle', () => ({ AWS_CA_BUNDLE: otherCa.cert }), 'certificate-untrusted'],
    ['in a file that is not there', () => ({ AWS_CA_BUNDLE: scratch() }), 'usage'],
    ['in a file without certificates', () => ({ AWS_CA_BUNDLE: ca.key }), 'usage'],
  ])('that is %s gets an error that names the setting', async (_, env, code) => {
    const error = await s3At('127.0.0.1', env()).error('list', '--no-table');
    expect(error.code).toBe(code);
    expect(error.message + error.hint).toContain('AWS_CA_BUNDLE');
  });
});

describe('a proxy', () => {
  test('carries a backup and a fetch, in a tunnel for TLS and without one for plain HTTP', async () => {
    const proxy = await startProxy({ login: LOGIN });
    const dynamodb = `http://dynamodb.test:${portOf(world.dynamoRelay.url)}`;
    const cli = s3At('s3.test', {
      AWS_CA_BUNDLE: ca.cert,
      AWS_ENDPOINT_URL_DYNAMODB: dynamodb,
      https_proxy: `http://me:${encodeURIComponent(PASSWORD)}@${proxy.address}`,
      HTTP_PROXY: `${LOGIN}@${proxy.address}`,
    });
    const { id } = await cli.json('backup');
    await cli.ok('fetch', id, '-o', scratch());
    expect(new Set(proxy.seen)).toEqual(new Set([`CONNECT s3.test:${s3Port}`, `POST ${dynamodb}/`]));
  });

  test('may itself speak TLS, and may lead to an IP address', async () => {
    const proxy = await startProxy({ tls: pair });
    const env = { AWS_CA_BUNDLE: ca.cert, HTTPS_PROXY: proxy.url, HTTP_PROXY: proxy.url };
    await s3At('127.0.0.1', env).ok('list');
    expect(proxy.seen).toContain(`CONNECT 127.0.0.1:${s3Port}`);
    expect(proxy.seen).toContain(`POST ${world.dynamoRelay.url}/`);
  });

  test('does not weaken the check of the name', async () => {
    const env = { AWS_CA_BUNDLE: ca.cert, HTTPS_PROXY: (await startProxy()).url };
    expect((await s3At('other.test', env).error('list', '--no-table')).message).toContain('for another name');
  });

  test('is passed by for NO_PROXY', async () => {
    const proxy = await startProxy();
    await world.cli.with({ HTTP_PROXY: proxy.url, no_proxy: 'a.test,127.0.0.1' }).ok('list');
    expect(proxy.seen).toEqual([]);
  });

  test('carries --url and its presigned links', async () => {
    const proxy = await startProxy();
    const url = `https://127.0.0.1:${await tlsFront(world.stack.url, pair)}`;
    const cli = world.cli.with({ HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, AWS_CA_BUNDLE: ca.cert });
    const fetch = () => ['fetch', '--url', url, '-o', scratch()];
    await cli.ok(...fetch());
    expect(proxy.seen).toContain(`CONNECT ${new URL(url).host}`);
    expect(proxy.seen.join()).toMatch(/GET http:.*X-Amz-Signature/);

    expect((await cli.with({ AWS_CA_BUNDLE: '' }).error(...fetch())).code).toBe('certificate-untrusted');
    const forLinks = await startProxy({ login: LOGIN });
    expect((await cli.with({ HTTP_PROXY: forLinks.url }).error(...fetch())).code).toBe('proxy-refused');
  });

  test.each([
    ['HTTPS_PROXY', 407, 'proxy-refused', 1],
    ['HTTPS_PROXY', 403, 'proxy-refused', 1],
    ['HTTP_PROXY', 407, 'proxy-refused', 1],
    ['HTTP_PROXY', 403, 'proxy-refused', 1],
    ['HTTPS_PROXY', 503, 'aws-unavailable', 2],
  ])('of %s that answers %i gives %s, after %i tries', async (variable, status, code, tries) => {
    const proxy = await startProxy();
    proxy.status = status;
    const AWS_ENDPOINT_URL = variable === 'HTTPS_PROXY' ? 'https://aws.test' : 'http://aws.test';
    const cli = world.cli.with({ [variable]: proxy.url, AWS_ENDPOINT_URL, AWS_MAX_ATTEMPTS: '2' });
    const error = await cli.error('health', '--secret', 'etcd');
    expect(error).toMatchObject({ code, message: expect.stringContaining(variable) });
    expect(proxy.seen).toHaveLength(tries);
  });

  test.each([
    ['refuses the login', async () => `http://${LOGIN}@${(await startProxy()).address}`, 'proxy-refused'],
    ['is down', async () => `http://${LOGIN}@127.0.0.1:${await freePort()}`, 's3-unavailable'],
    ['is SOCKS', () => `socks5://${LOGIN}@127.0.0.1:1`, 'usage'],
  ])('that %s is named, and its password is not', async (_, url, code) => {
    const cli = world.cli.with({ HTTP_PROXY: await url(), DEBUG: '*', AWS_MAX_ATTEMPTS: '1' });
    const { stderr } = await cli.run('list', '--no-table', '--debug', '-w', 'json');
    expect(stderr).toContain(`"code":"${code}"`);
    expect(stderr).toContain('HTTP_PROXY');
    expect(stderr).not.toContain('hunter2');
    expect(stderr).not.toContain(Buffer.from(LOGIN).toString('base64'));
  });
});

test('an endpoint in the config file gets no TLS-only policy, and its keys go to no STS', async () => {
  // Anything that is not for the store would come to this proxy, and end there.
  const proxy = await startProxy();
  proxy.status = 403;
  const config = `[profile own]\nservices = own\n[services own]
s3 =\n  endpoint_url = ${world.s3Relay.url}\ndynamodb =\n  endpoint_url = ${world.dynamoRelay.url}`;
  const env = { AWS_CONFIG_FILE: configFile(config), AWS_DEFAULT_PROFILE: 'own', HTTPS_PROXY: proxy.url };
  const cli = world.cli.with({ ...NO_ENDPOINTS, ...env });
  const before = world.s3Relay.calls.length;
  await cli.ok('init', '--bucket', `own-${randomUUID()}`);
  await cli.ok('pin', snapshot.id);
  const paths = world.s3Relay.calls.slice(before).map(({ query }) => String(query));
  expect(paths.join()).toContain('versioning');
  expect(paths.join()).not.toContain('policy');
  expect(proxy.seen).toEqual([]);
});

test('AWS_PROFILE wins over AWS_DEFAULT_PROFILE, and one that does not exist is refused', async () => {
  const AWS_CONFIG_FILE = configFile('[profile own]\nmax_attempts = 2');
  const cli = world.cli.with({ AWS_CONFIG_FILE, AWS_DEFAULT_PROFILE: 'typo' });
  expect(await cli.error('list')).toMatchObject({ exit: 2, message: expect.stringContaining('profile typo') });
  expect(await listed(cli.with({ AWS_PROFILE: 'own' }))).toContain(snapshot.id);
});

describe('credentials come through the proxy, with the private CA', () => {
  const { accessKeyId, secretAccessKey } = CREDENTIALS;
  const Expiration = '2999-01-01T00:00:00Z';
  const calls = [];
  let plainUrl, AWS_ENDPOINT_URL;

  beforeAll(async () => {
    const keys = `<AccessKeyId>${accessKeyId}</AccessKeyId><SecretAccessKey>${secretAccessKey}</SecretAccessKey>`;
    const credentials = `<Credentials>${keys}<SessionToken>t</SessionToken><Expiration>${Expiration}</Expiration></Credentials>`;
    const server = createServer(async (request, response) => {
      const action = new URLSearchParams((await request.toArray()).join('')).get('Action');
      const call = action ?? request.headers['x-amz-target'] ?? request.url.split('?')[0];
      calls.push(call);
      const answers = {
        '/federation/credentials': {
          roleCredentials: { ...CREDENTIALS, sessionToken: 't', expiration: Date.parse(Expiration) },
        },
        '/container': { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, Token: 't', Expiration },
        'secretsmanager.GetSecretValue': { SecretString: '{"user": "root:unused"}' },
      };
      if (action)
        response.end(`<${action}Response><${action}Result>${credentials}</${action}Result></${action}Response>`);
      else response.end(JSON.stringify(answers[call]));
    });
    plainUrl = `http://127.0.0.1:${await listen(server)}`;
    AWS_ENDPOINT_URL = `https://aws.test:${await tlsFront(plainUrl, pair)}`;
  });

  const ROLE = 'arn:aws:iam::123456789012:role/backup';
  const profile = (lines) => ({ AWS_CONFIG_FILE: configFile(`[profile own]\n${lines}`), AWS_DEFAULT_PROFILE: 'own' });

  function signedIn() {
    const HOME = tempDir('home');
    const start = 'https://sso.test/start';
    const cache = join(HOME, '.aws/sso/cache');
    mkdirSync(cache, { recursive: true });
    const file = join(cache, `${createHash('sha1').update(start).digest('hex')}.json`);
    writeFileSync(file, JSON.stringify({ accessToken: 't', expiresAt: Expiration }));
    const lines = `sso_start_url = ${start}\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = backup`;
    return { HOME, ...profile(lines) };
  }

  const source = '[profile keys]\naws_access_key_id = a\naws_secret_access_key = b';
  test.each([
    ['AssumeRole', () => profile(`role_arn = ${ROLE}\nsource_profile = keys\n${source}`)],
    [
      'AssumeRole',
      () => ({
        ...profile(`role_arn = ${ROLE}\nsource_profile = keys\nendpoint_url = ${AWS_ENDPOINT_URL}\n${source}`),
        AWS_ENDPOINT_URL: '',
      }),
    ],
    ['AssumeRoleWithWebIdentity', () => ({ AWS_ROLE_ARN: ROLE, AWS_WEB_IDENTITY_TOKEN_FILE: configFile('token') })],
    ['/federation/credentials', signedIn],
  ])('%s', async (call, env) => {
    const proxy = await startProxy();
    const cli = world.cli.with({ ...NO_KEYS, AWS_ENDPOINT_URL, HTTPS_PROXY: proxy.url, ...env() });
    calls.length = 0;
    await cli.with({ AWS_CA_BUNDLE: ca.cert }).ok('health', '--secret', 'etcd');
    expect(calls).toEqual([call, 'secretsmanager.GetSecretValue']);
    expect((await cli.error('health', '--secret', 'etcd')).code).toBe('certificate-untrusted');
  });

  test("but a container's come directly", async () => {
    const proxy = await startProxy();
    const proxies = { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, NODE_USE_ENV_PROXY: '1' };
    const env = { AWS_CONTAINER_CREDENTIALS_FULL_URI: `${plainUrl}/container`, AWS_CA_BUNDLE: ca.cert };
    await world.cli.with({ ...NO_KEYS, AWS_ENDPOINT_URL, ...proxies, ...env }).ok('health', '--secret', 'etcd');
    expect(calls).toContain('/container');
    expect(proxy.seen).toEqual([`CONNECT ${new URL(AWS_ENDPOINT_URL).host}`]);
  });
});
