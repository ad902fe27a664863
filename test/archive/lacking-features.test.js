// Stores that lack a part of S3. other-stores.slow.test.js runs every command on each of them.
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { Readable } from 'node:stream';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { awsEnv } from '../../local/aws.ts';
import { Cluster } from '../../local/etcd.ts';
import { refusal } from '../../local/relays/aws.ts';
import { imitate, PROFILES } from '../../local/relays/store-profiles.ts';
import { s3Objects } from '../../shared/archive/object-store.ts';
import { Dialect } from '../../shared/archive/s3/dialect.ts';
import { PART_SIZE } from '../../shared/archive/s3/upload.ts';
import { cliFor, relayFor } from '../support/other-stores.js';
import { emptyHosts } from '../support/restore.js';
import { flipped, s3, servers, thrown } from '../support/world.js';

const MARK = 'default/marks/one/000001.json';

let cluster, relay, Bucket, cli;

beforeAll(async () => {
  [cluster, relay] = await Promise.all([Cluster.start(), relayFor({})]);
  for (const [name, value] of Object.entries(awsEnv({ ...servers, s3: relay.url }))) vi.stubEnv(name, value);
});

afterAll(() => vi.unstubAllEnvs());

beforeEach(async () => {
  Bucket = `lacking-${randomUUID()}`;
  await s3.createBucket({ Bucket });
  relay.intercept = undefined;
  relay.calls.length = 0;
  cli = cliFor(cluster, { AWS_ENDPOINT_URL_S3: relay.url, LIFEBOAT_BUCKET: Bucket });
});

/** Each knows nothing of the store yet, like a new process. */
const newWriter = (dialect) => s3Objects(Bucket, new AbortController().signal, dialect);
const create = (key, text, exclusion) => newWriter().create(key, Buffer.from(text), 'text/plain', exclusion);
const read = async (key) => String((await newWriter().get(key))?.body);
const keys = async () => ((await s3.listObjectsV2({ Bucket })).Contents ?? []).map(({ Key }) => Key);
const callsOf = (name) => relay.calls.filter(({ operation }) => operation === name);

/** Imitates a store, and lets `fault` answer first. */
function imitateWith(profile, fault) {
  const imitation = imitate(profile);
  relay.intercept = async (call, forward) => {
    const pass = () => imitation(call, forward);
    return (await fault(call, pass)) ?? pass();
  };
}

describe.each(['b2', 'garage'])('without conditional writes, as on %s', (name) => {
  beforeEach(() => {
    relay.intercept = imitate(PROFILES[name]);
  });

  test('nothing is overwritten', async () => {
    expect([await create('a', 'first'), await create('a', 'second'), await create('a', 'first')]).toEqual([
      true,
      false,
      true,
    ]);
    expect(await thrown(newWriter().upload('a', Readable.from([Buffer.from('third')])))).toMatchObject({
      code: 'conflict',
    });
    expect(await read('a')).toBe('first');
  });

  test('of the writers that race for a mark exactly one wins, and no ballot stays', async () => {
    const writers = ['a', 'b', 'c', 'd'];
    const won = await Promise.all(writers.map((text) => create(MARK, text, 'agreed')));
    expect(writers.filter((_, index) => won[index])).toEqual([await read(MARK)]);
    expect(await keys()).toEqual([MARK]);
  });

  test.each(['.claim', '.vote', '.json'])(
    'a rival that comes just before the write of %s is not lost',
    async (ending) => {
      let rival;
      let hasCome = false;
      imitateWith(PROFILES[name], async ({ operation, key }) => {
        if (hasCome || operation !== 'PutObject' || !key.endsWith(ending)) return;
        hasCome = true;
        rival = await create(MARK, 'pin', 'agreed');
      });
      const first = await create(MARK, 'deleting', 'agreed');
      expect([first, rival, await read(MARK)]).toEqual(rival ? [false, true, 'pin'] : [true, false, 'deleting']);
    },
  );

  test('a writer that dies after its vote blocks nobody, and its vote counts', async () => {
    imitateWith(PROFILES[name], (call) =>
      call.operation === 'PutObject' && call.key === MARK ? refusal(call, 403, 'AccessDenied') : undefined,
    );
    await thrown(create(MARK, 'pin', 'agreed'));
    relay.intercept = imitate(PROFILES[name]);
    expect([await create(MARK, 'deleting', 'agreed'), await read(MARK)]).toEqual([false, 'pin']);
  });

  test('a mark is refused if listings lag too', async () => {
    imitateWith(PROFILES[name], async ({ operation }, pass) => {
      if (operation !== 'ListObjectsV2') return;
      const reply = await pass();
      return { ...reply, body: Buffer.from(String(reply.body).replace(/<Contents>.*<\/Contents>/s, '')) };
    });
    const error = await thrown(create(MARK, 'pin', 'agreed'));
    expect(error).toMatchObject({ code: 'store-unsupported', message: expect.stringContaining('conditional writes') });
    expect(await keys()).toEqual([]);
  });

  test('a record of self-healing is refused, and that is no outage', async () => {
    const error = await thrown(create('default/marks/recovery/0000000001.json', 'plan', 'enforced'));
    expect(error).toMatchObject({
      code: 'store-unsupported',
      outage: undefined,
      message: expect.stringContaining('conditional writes'),
    });
  });
});

test('a member of several does not heal itself where conditions are ignored', async () => {
  relay.intercept = imitate(PROFILES.garage);
  await cli.ok('backup');
  const hosts = await emptyHosts({ size: 3 });
  const { name, dataDir } = hosts.member(0);
  const flags = ['--name', name, '--data-dir', dataDir, '--initial-cluster', hosts.initialCluster];
  expect(await cli.error('restore', '--if-empty', ...flags)).toMatchObject({ code: 'store-unsupported', exit: 1 });
  expect(existsSync(`${dataDir}/member`)).toBe(false);
});

test("AWS's S3 gets one request for a write, and never one without its condition", async () => {
  const aws = newWriter(new Dialect({ isAws: true }));
  await aws.create(MARK, Buffer.from('pin'), 'text/plain', 'agreed');
  relay.intercept = imitate(PROFILES.b2);
  await thrown(aws.create('other', Buffer.from('text'), 'text/plain'));
  expect(relay.calls.map(({ operation, headers }) => [operation, headers['if-none-match']])).toEqual([
    ['PutObject', '*'],
    ['PutObject', '*'],
  ]);
});

test.each([
  [undefined, false],
  ['https://bucket.vpce-1.s3.eu-west-1.vpce.amazonaws.com', false],
  ['https://s3.us-east-005.backblazeb2.com', true],
])('the endpoint %s is probed: %s', (endpoint, isProbed) => {
  vi.stubEnv('AWS_ENDPOINT_URL', undefined);
  vi.stubEnv('AWS_ENDPOINT_URL_S3', endpoint);
  const { isAws } = new Dialect();
  vi.stubEnv('AWS_ENDPOINT_URL', servers.moto);
  vi.stubEnv('AWS_ENDPOINT_URL_S3', relay.url);
  expect(isAws).toBe(!isProbed);
});

describe('checksums', () => {
  test('with AWS_REQUEST_CHECKSUM_CALCULATION=when_required, every write carries only Content-MD5', async () => {
    await cli.with({ AWS_REQUEST_CHECKSUM_CALCULATION: 'when_required' }).ok('backup');
    expect(relay.calls.flatMap(({ headers }) => Object.keys(headers)).filter((name) => /checksum/.test(name))).toEqual(
      [],
    );
    for (const { headers } of [...callsOf('PutObject'), ...callsOf('UploadPart')])
      expect(headers).toHaveProperty('content-md5');
  });

  test('a link carries none', async () => {
    expect(await newWriter().link('a', 60)).not.toMatch(/checksum|md5/i);
  });

  test('listed means restorable: a part that a store damages, and does not check, fails the upload', async () => {
    const ignoring = imitate(PROFILES.ceph);
    relay.intercept = (call, forward) =>
      ignoring(call.operation === 'UploadPart' ? { ...call, body: flipped(call.body) } : call, forward);
    expect(await thrown(newWriter().upload('a', Readable.from([randomBytes(1000)])))).toMatchObject({
      code: 'corrupt',
    });
    expect(await keys()).toEqual([]);
  });

  test('parts are equal, whatever the pieces that come, and a sound upload is not fetched again', async () => {
    relay.intercept = imitate(PROFILES.r2);
    const pieces = [PART_SIZE - 7, 1000, PART_SIZE + 13].map((size) => randomBytes(size));
    await newWriter().upload('a', Readable.from(pieces));
    expect([await keys(), callsOf('GetObject')]).toEqual([['a'], []]);
  });
});

describe('a feature that cannot be done without', () => {
  const failures = async () => {
    const { stdout } = await cli.run('doctor', '-w', 'json');
    return JSON.parse(stdout).flatMap(({ name, problem }) => (problem ? `${name} ${problem.code}` : []));
  };
  const dropRanges = (call, forward) => {
    const { range, ...headers } = call.headers;
    return forward(range && { headers, body: call.body });
  };

  test.each([
    ['multipart uploads', imitate({ lacks: ['CreateMultipartUpload'] }), 'bucket'],
    ['multipart uploads', imitate({ lacks: ['CompleteMultipartUpload'] }), 'multipart'],
    ['ListObjectsV2', imitate({ lacks: ['ListObjectsV2'] }), 'bucket'],
  ])('is named by a backup and found by doctor: %s', async (feature, intercept, check) => {
    relay.intercept = intercept;
    expect(await failures()).toEqual([`${check} store-unsupported`]);
    expect(await keys()).toEqual([]);
    expect(await cli.error('backup')).toMatchObject({
      code: 'store-unsupported',
      message: expect.stringContaining(feature),
    });
  });

  test('a store that ignores ranges is not taken for a broken download', async () => {
    relay.intercept = dropRanges;
    expect(await failures()).toEqual(['ranges store-unsupported']);
  });

  test('doctor writes nothing that it may not delete', async () => {
    relay.intercept = (call, forward) =>
      call.operation === 'DeleteObject' ? refusal(call, 403, 'AccessDenied') : forward();
    expect([await failures(), await keys()]).toEqual([[], []]);
  });
});

describe('server-side encryption', () => {
  const KIND = 'x-amz-server-side-encryption';
  const startsObject = ({ operation }) => ['PutObject', 'CreateMultipartUpload'].includes(operation);

  test('a bucket that demands it names the flag, and with the flag gets it on every write', async () => {
    imitateWith(PROFILES.garage, (call) =>
      startsObject(call) && !call.headers[KIND] ? refusal(call, 403, 'AccessDenied') : undefined,
    );
    expect(await cli.error('backup')).toMatchObject({
      code: 'aws-denied',
      hint: expect.stringContaining('--sse AES256'),
    });

    relay.calls.length = 0;
    const { id } = await cli.json('backup', '--sse', 'aws:kms', '--sse-kms-key-id', 'alias/backups');
    await cli.with({ LIFEBOAT_SSE_KMS_KEY_ID: 'alias/backups' }).ok('pin', id);
    const sent = relay.calls
      .filter(startsObject)
      .map(({ headers }) => `${headers[KIND]} ${headers[`${KIND}-aws-kms-key-id`]}`);
    expect(new Set(sent)).toEqual(new Set(['aws:kms alias/backups']));
  });

  test('a store that lacks it, or ignores it, is found out', async () => {
    // This MinIO has no key server.
    const refused = await cli.error('backup', '--sse', 'AES256');
    expect(refused).toMatchObject({ code: 'store-unsupported', message: expect.stringContaining('--sse') });
    relay.intercept = imitate(PROFILES.google);
    expect((await cli.error('doctor', '--sse', 'AES256')).message).toContain('ignores server-side encryption');
  });

  test.each([[['--sse', 'rot13']], [['--sse', 'AES256', '--sse-kms-key-id', 'k']]])('%s is refused', async (flags) => {
    expect(await cli.error('backup', ...flags)).toMatchObject({
      code: 'usage',
      message: expect.stringContaining('--sse'),
    });
    expect(relay.calls).toEqual([]);
  });
});

describe('deleting many objects', () => {
  const answer = (xml) => ({ status: 200, headers: {}, body: Buffer.from(`<DeleteResult>${xml}</DeleteResult>`) });
  const refusingB = (code) =>
    answer(`<Deleted><Key>a</Key></Deleted><Error><Key>b</Key><Code>${code}</Code><Message>no</Message></Error>`);
  const answerBatches = (reply) => imitateWith({}, (call) => (call.targets ? reply(call) : undefined));

  beforeEach(() => Promise.all(['a', 'b'].map((Key) => s3.putObject({ Bucket, Key, Body: Key }))));

  test('takes one request for each thousand', async () => {
    const absent = Array.from({ length: 1000 }, (_, n) => `absent/${n}`);
    await newWriter().deleteMany(['a', ...absent, 'b']);
    expect(relay.calls.map(({ targets }) => targets?.length)).toEqual([1000, 2]);
    expect(await keys()).toEqual([]);
  });

  test('fails if one key is refused in an answer of 200', async () => {
    answerBatches(() => refusingB('AccessDenied'));
    const message = expect.stringContaining('could not delete b');
    expect(await thrown(newWriter().deleteMany(['a', 'b']))).toMatchObject({ code: 'aws-denied', message });
  });

  test('tries a key again that failed for a passing reason', async () => {
    answerBatches(() => refusingB('SlowDown'));
    await newWriter().deleteMany(['a', 'b']);
    expect(callsOf('DeleteObject').map(({ key }) => key)).toEqual(['b']);
  });

  test.each([
    ['lacks the call', (call) => refusal(call, 501, 'NotImplemented'), 0],
    ['answers without naming the objects', () => answer(''), 0],
    ['wants MD5', (call) => (call.headers['content-md5'] ? undefined : refusal(call, 400, 'MissingContentMD5')), 2],
  ])('works on a store that %s', async (_, reply, batched) => {
    answerBatches(reply);
    await newWriter().deleteMany(['a', 'b']);
    expect(await keys()).toEqual([]);
    expect(callsOf('DeleteObject')).toHaveLength(2 - batched);
  });
});
