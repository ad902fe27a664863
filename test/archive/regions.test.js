import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { awsEnv } from '../../local/aws.ts';
import { AwsRelay } from '../../local/relays/aws.ts';
import { inRegions, signedRegion, WRONG_REGION_ANSWERS } from '../../local/relays/regions.ts';
import { s3Objects } from '../../shared/archive/object-store.ts';
import { Dialect } from '../../shared/archive/s3/dialect.ts';
import { commandLine, s3, scratch, servers } from '../support/world.js';

const STORE = fileURLToPath(new URL('../fixtures/format-1', import.meta.url));
const SNAPSHOT = readFileSync(`${STORE}/default/snapshots/20261225T053107746Z-f077cc53.db.zst`);
let relay;
let cli;

beforeAll(async () => {
  relay = await AwsRelay.start(servers.s3);
  cli = commandLine(awsEnv({ ...servers, s3: relay.url }));
});

async function newBucket() {
  const Bucket = randomUUID();
  await s3.createBucket({ Bucket });
  return Bucket;
}

const regionsAsked = (name) => relay.calls.filter(({ bucket }) => bucket === name).map(signedRegion);

test.each(Object.keys(WRONG_REGION_ANSWERS))('import follows %s, and its own store stays where it is', async (code) => {
  const [far, own] = [await newBucket(), await newBucket()];
  await s3.putObject({ Bucket: far, Key: 'old/etcd.db.zst', Body: SNAPSHOT });
  relay.intercept = inRegions({ [far]: 'eu-west-1', [own]: 'us-east-1' }, code);

  expect(await cli.json('import', `s3://${far}/old`, '--bucket', own)).toHaveLength(1);
  const [first, ...later] = regionsAsked(far);
  expect([first, new Set(later)]).toEqual(['us-east-1', new Set(['eu-west-1'])]);
  expect(new Set(regionsAsked(own))).toEqual(new Set(['us-east-1']));
});

test('copy and the store itself work in regions other than the one that is set', async () => {
  const [from, to] = [await newBucket(), await newBucket()];
  relay.intercept = inRegions({ [from]: 'eu-west-1', [to]: 'ap-south-1' });
  expect(await cli.json('init', '--bucket', from)).toMatchObject({ bucket: { created: false } });
  await cli.ok('copy', '--folder', STORE, '--to-bucket', from);
  expect((await cli.json('copy', '--bucket', from, '--to-bucket', to)).snapshots.copied).toBe(2);
  await cli.ok('fetch', '--bucket', to, '20261225T053107746Z-f077cc53', '-o', scratch());
});

test("a link is signed for the bucket's region", async () => {
  const name = await newBucket();
  await s3.putObject({ Bucket: name, Key: 'a', Body: 'content' });
  relay.intercept = inRegions({ [name]: 'eu-west-1' });
  for (const [variable, value] of Object.entries(cli.env)) vi.stubEnv(variable, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const objects = s3Objects(name, new AbortController().signal, new Dialect({ route: { endpoint: relay.url } }));
  await objects.head('a');
  expect(await (await fetch(await objects.link('a', 60))).text()).toBe('content');
});

test('an endpoint that never serves the bucket says which region to give', async () => {
  const name = await newBucket();
  const turnAway = inRegions({ [name]: 'eu-west-1' });
  relay.intercept = (call, forward) => turnAway({ ...call, headers: {} }, forward);
  expect(await cli.error('list', '--bucket', name)).toMatchObject({
    exit: 2,
    hint: expect.stringContaining('Set AWS_REGION to eu-west-1'),
  });
  expect((await cli.error('copy', '--folder', STORE, '--to-bucket', name)).hint).toContain('--to-region eu-west-1');
});

test('a mistyped --to-profile is named', async () => {
  const route = ['--to-endpoint', relay.url, '--to-profile', 'ofsite'];
  expect(await cli.error('copy', '--folder', STORE, '--to-bucket', 'any', ...route)).toMatchObject({
    exit: 6,
    message: expect.stringContaining('profile "ofsite" does not exist'),
    hint: expect.stringContaining('list-profiles'),
  });
});
