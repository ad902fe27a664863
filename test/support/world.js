// A deployed stack with a relay in front of each AWS server, and the ways in which a user reaches it.

import { randomUUID } from 'node:crypto';
import { dirname, join } from 'node:path';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { expect, inject, onTestFinished } from 'vitest';
import { clientOptions } from '../../local/aws.ts';
import { Cluster } from '../../local/etcd.ts';
import { Child, tempDir } from '../../local/processes.ts';
import { AwsRelay } from '../../local/relays/aws.ts';
import { CLI, LocalStack } from '../../local/stack.ts';
import { program } from '../../scripts/programs.mjs';
import { watchCalls } from './iam.js';
import { quickTemplate } from './warm/assemblies.js';
import { canRunWarm, launchWarm, runWarm } from './warm/pool.js';

export const servers = inject('servers');
export const s3 = new S3(clientOptions(servers.s3));
export const dynamodb = new DynamoDB(clientOptions(servers.dynamodb));
export const secrets = new SecretsManager(clientOptions(servers.moto));

export const scratch = (name = 'snapshot.db') => join(tempDir(), name);

export const createSecret = async (value) =>
  (
    await secrets.createSecret({
      Name: randomUUID(),
      SecretString: typeof value === 'string' ? value : JSON.stringify(value),
    })
  ).ARN;

/** A cluster for one test. */
export async function etcd(options) {
  const cluster = await Cluster.start(options);
  onTestFinished(() => cluster.destroy());
  return cluster;
}

const WARM = !process.env.LIFEBOAT_COLD;
const COMPILE_CACHE = { NODE_COMPILE_CACHE: join(import.meta.dirname, '../../build/compile-cache') };

/** The built CLI, with exactly this environment. `spawn` always starts a new process. If `warm`, the rest reuse one. */
export function commandLine(env, { warm = WARM } = {}) {
  const options = { env: { ...(warm && COMPILE_CACHE), ...env }, keepOutput: true };
  const spawn = (...args) => new Child(process.execPath, [CLI, ...args.map(String)], options);
  const run = (...args) =>
    warm && canRunWarm(env, args) ? runWarm(CLI, args.map(String), env) : spawn(...args).finished;
  const ok = async (...args) => {
    const result = await run(...args);
    expect(result.code, result.stderr).toBe(0);
    return result;
  };
  return {
    env,
    spawn,
    run,
    ok,
    json: async (...args) => JSON.parse((await ok(...args, '-w', 'json')).stdout),
    /** The error of a command that must fail, with its exit code. */
    async error(...args) {
      const { code, stderr } = await run(...args, '-w', 'json');
      expect(stderr).not.toMatch(/\n\s+at /);
      expect(code, stderr).not.toBe(0);
      return { exit: code, ...JSON.parse(stderr.trim().split('\n').at(-1)).error };
    },
    with: (more) => commandLine({ ...env, ...more }, { warm }),
  };
}

/** The construct's `encryption`, as the root app's settings. `drillIdentity` is a secret's ARN, or an identity to put in one. */
async function encryptionConfig({ recipients, drillIdentity, disabled } = {}) {
  const isIdentity = drillIdentity?.includes('AGE-SECRET-KEY-');
  const secret = isIdentity ? await createSecret(drillIdentity) : drillIdentity;
  return { recipients, drillIdentity: secret, noEncryption: disabled };
}

/**
 * Deploys the root app for a cluster (or for endpoints), or a blueprint of one's own.
 * docs/internals/testing.md explains `warm`.
 */
export async function deploy(target, { encryption, ...settings } = {}, { warm = WARM } = {}) {
  const config = { ...(await encryptionConfig(encryption)), ...settings };
  const [s3Relay, dynamoRelay, motoRelay] = await Promise.all(
    [servers.s3, servers.dynamodb, servers.moto].map(AwsRelay.start),
  );
  const endpoints = target.endpoints ?? target;
  const blueprint = typeof target === 'function' ? target : { endpoints, commandTimeout: '3s', ...config };
  const stack = await LocalStack.deploy(warm ? quickTemplate(blueprint) : blueprint, {
    s3: s3Relay.url,
    dynamodb: dynamoRelay.url,
    moto: motoRelay.url,
  });
  if (warm) for (const each of stack.functions) each.launcher = launchWarm;
  const path = [dirname(program('etcd3.5')), dirname(program('zstd')), dirname(program('curl')), process.env.PATH].join(
    ':',
  );
  const cli = commandLine(
    {
      ...stack.env,
      ETCDCTL_ENDPOINTS: typeof endpoints === 'string' ? endpoints : '',
      ETCDCTL_DIAL_TIMEOUT: '5s',
      ETCDCTL_COMMAND_TIMEOUT: '3s',
      PATH: path,
    },
    { warm },
  );
  const Bucket = stack.env.LIFEBOAT_BUCKET;
  watchCalls(stack, [s3Relay, dynamoRelay, motoRelay]);
  let ticks = 0;
  return {
    stack,
    cli,
    s3Relay,
    dynamoRelay,
    motoRelay,
    Bucket,
    /** Deploys again over the same store, with another `encryption`. */
    setEncryption: async (next) => stack.update({ ...blueprint, ...(await encryptionConfig(next)) }),
    /** Fires the schedule, each time for a new scheduled time. */
    backup: () => stack.fire('BackupSchedule', new Date(++ticks * 1000).toISOString()),
    keys: async (Prefix) => ((await s3.listObjectsV2({ Bucket, Prefix })).Contents ?? []).map(({ Key }) => Key),
    read: async (Key) => Buffer.from(await (await s3.getObject({ Bucket, Key })).Body.transformToByteArray()),
    write: (Key, Body) => s3.putObject({ Bucket, Key, Body }),
    remove: (Key) => s3.deleteObject({ Bucket, Key }),
    /** Asked by key: without one, MinIO lists the uploads of every bucket, and so those of other tests. */
    async openUploads() {
      const begun = s3Relay.calls.filter(({ operation }) => operation === 'CreateMultipartUpload');
      const listings = await Promise.all(begun.map(({ key }) => s3.listMultipartUploads({ Bucket, Prefix: key })));
      return listings.flatMap(({ Uploads = [] }) => Uploads);
    },
    async runs() {
      const pk = { S: `${stack.env.LIFEBOAT_CLUSTER}#runs` };
      const query = {
        KeyConditionExpression: 'pk = :pk',
        ExpressionAttributeValues: { ':pk': pk },
        ScanIndexForward: false,
      };
      const { Items } = await dynamodb.query({ TableName: stack.env.LIFEBOAT_TABLE, ...query });
      return Items.map(({ run }) =>
        Object.fromEntries(Object.entries(run.M).map(([name, value]) => [name, value.S ?? value.L?.map(({ S }) => S)])),
      );
    },
    async fetch(...args) {
      const file = scratch();
      await cli.ok('fetch', '-o', file, ...args);
      return file;
    },
  };
}

export function flipped(bytes, at = bytes.length >> 1) {
  const copy = Buffer.from(bytes);
  copy[at] ^= 0x10;
  return copy;
}

/** What a promise rejects with. */
export const thrown = (promise) =>
  promise.then(
    (value) => expect.fail(`It succeeded with ${JSON.stringify(value)}`),
    (error) => error,
  );
