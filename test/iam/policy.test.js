// What `lifeboat policy` prints, and what that denies. roles.slow.test.js shows that it allows each role's commands.
import { beforeAll, describe, expect, test } from 'vitest';
import { ACCOUNT, REGION } from '../../local/aws.ts';
import { MAX_MANAGED_SIZE, policySize } from '../../shared/iam/policy-document.ts';
import { newId } from '../../shared/model/ids.ts';
import { KEY, KEY_ID, permits, policyOf, printed } from '../support/policies.js';
import { commandLine } from '../support/world.js';

const OVERWRITING = { 's3:ObjectCreationOperation': 'true' };
const CREATING = { ...OVERWRITING, 's3:if-none-match': '*' };

/** It has no credentials, and every service is a port on which nothing listens. */
const offline = commandLine({
  AWS_REGION: REGION,
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  AWS_MAX_ATTEMPTS: '1',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
});

describe.each([
  { store: 'a table', root: 'prod', flags: ['--table', 'my-backups'], hasTable: true },
  { store: 'a bucket alone', root: 'site/a/prod', flags: ['--store-prefix', 'site/a'], hasTable: false },
])('with $store, the policies deny', ({ root, flags, hasTable }) => {
  const ROLES = {
    agent: ['agent'],
    operator: ['operator'],
    pruner: ['operator', '--prune'],
    surveyor: ['operator', '--all'],
    restore: ['restore'],
    member: ['restore', '--self-healing', '--kit-put'],
  };
  const EVERYONE = Object.keys(ROLES);
  const WRITERS = ['agent', 'operator', 'pruner', 'surveyor'];
  const policies = {};
  beforeAll(async () => {
    for (const [name, args] of Object.entries(ROLES))
      policies[name] = await policyOf(offline, ...args, '--bucket', 'my-backups', '--cluster', 'prod', ...flags);
  });

  async function whoMay(action, resource, context) {
    const answers = await Promise.all(EVERYONE.map((name) => permits(policies[name], { action, resource, context })));
    return EVERYONE.filter((_, index) => answers[index]);
  }
  const object = (action, key, context) => whoMay(`s3:${action}`, `arn:aws:s3:::my-backups/${key}`, context);
  const list = (prefix) => whoMay('s3:ListBucket', `arn:aws:s3:::my-backups`, { 's3:prefix': prefix });
  const row = (action, pk) => {
    const table = `arn:aws:dynamodb:${REGION}:${ACCOUNT}:table/my-backups`;
    return whoMay(`dynamodb:${action}`, table, { 'dynamodb:LeadingKeys': [pk] });
  };

  test('another cluster, but for what --all reads', async () => {
    expect(await object('GetObject', `${root}/snapshots/x.db.zst`)).toEqual(EVERYONE);
    for (const other of [`${root}-2`, `${root}/inner`, `${root}/state`]) {
      for (const path of ['journal/x.seg.zst', `kits/${newId()}.tar.age`])
        expect(await object('GetObject', `${other}/${path}`), path).toEqual([]);
      expect(await object('GetObject', `${other}/snapshots/x.db.zst`)).toEqual([]);
      for (const action of ['PutObject', 'DeleteObject'])
        expect(await object(action, `${other}/snapshots/x.json`, CREATING), action).toEqual([]);
      expect(await object('GetObject', `${other}/snapshots/x.json`)).toEqual(['surveyor']);
      expect(await list(`${other}/snapshots/`)).toEqual(['surveyor']);
    }
    expect(await list('')).toEqual(hasTable ? ['surveyor'] : []);
    expect(await row('Query', `${root}-2#snapshots`)).toEqual(hasTable ? ['surveyor'] : []);
    expect(await row('PutItem', `${root}-2#snapshots`)).toEqual([]);
  });

  test('an overwrite, to everyone, and each other write, to those who do not need it', async () => {
    for (const [path, writers] of [
      ['snapshots/x.json', WRITERS],
      ['journal/x.seg.zst', WRITERS],
      ['marks/recovery/0000000001.json', [...WRITERS, 'member']],
      [`kits/${newId()}.json`, ['agent', 'member']],
      ['state/locks/backup.9999999999.json', hasTable ? [] : WRITERS],
    ]) {
      expect(await object('PutObject', `${root}/${path}`, CREATING), path).toEqual(writers);
      expect(await object('PutObject', `${root}/${path}`, OVERWRITING), path).toEqual([]);
    }
    expect(await row('PutItem', `${root}#snapshots`)).toEqual(hasTable ? WRITERS : []);
  });

  test('a delete, to those who do not prune, and the key, except through S3', async () => {
    for (const action of ['DeleteObject', 'DeleteObjectVersion']) {
      for (const path of ['snapshots/x.json', 'marks/recovery/0000000001.json', `kits/${newId()}.json`])
        expect(await object(action, `${root}/${path}`), path).toEqual(['agent', 'pruner']);
      expect(await object(action, `${root}/state/runs/x.json`)).toEqual(hasTable ? [] : WRITERS);
    }
    expect(await row('DeleteItem', `${root}#snapshots`)).toEqual(hasTable ? ['agent', 'pruner'] : []);
    expect(await whoMay('kms:Decrypt', KEY)).toEqual([]);
  });
});

describe('with no credentials and no network', () => {
  const WIDEST = ['operator', '--prune', '--all', '--kit-put', '--self-healing', '--account', ACCOUNT];
  const KEYS = ['--sse-kms-key-id', KEY_ID, '--secret-kms-key-id', KEY_ID, '--secret', 'etcd', '--discovery-asg', 'cp'];

  test.each([
    ['cn-north-1', 'aws-cn'],
    ['us-gov-west-1', 'aws-us-gov'],
  ])('in %s every ARN is in %s, and a key is used through amazonaws.com', async (region, partition) => {
    const store = ['--bucket', 'my-backups', '--table', 'my-backups', '--table-kms-key-id', KEY_ID];
    const policy = await printed(offline.with({ AWS_REGION: region }), ...WIDEST, ...KEYS, ...store);
    const arns = policy.Statement.flatMap(({ Resource }) => Resource).filter((arn) => arn !== '*');
    expect(new Set(arns.map((arn) => arn.split(':')[1]))).toEqual(new Set([partition]));
    const ways = policy.Statement.flatMap(({ Condition }) => Condition?.StringEquals?.['kms:ViaService'] ?? []);
    expect(ways.sort()).toEqual(['dynamodb', 's3', 'secretsmanager'].map((name) => `${name}.${region}.amazonaws.com`));
    expect(await permits(policy, { action: 'ec2:DescribeInstances', resource: '*' })).toBe(true);
    expect(policySize(policy)).toBeLessThan(MAX_MANAGED_SIZE);
  });

  test('the longest names fit in a role, and a policy that would not is refused', async () => {
    const args = ['policy', ...WIDEST, ...KEYS, '--bucket', 'b'.repeat(63), '--cluster', 'c'.repeat(63)];
    expect((await offline.ok(...args)).stderr).toContain('not in a managed policy');
    expect((await offline.error(...args, '--store-prefix', 'p'.repeat(200))).message).toContain('IAM allows a role');
  });

  test('a bucket alone needs no account, and a missing key is pointed out', async () => {
    const { stdout, stderr } = await offline.ok('policy', 'agent', '--bucket', 's3://my-backups');
    expect(JSON.parse(stdout).Statement[0].Resource).toContain('arn:aws:s3:::my-backups/default/snapshots/*');
    expect(stderr).toContain('--sse-kms-key-id');
  });

  test.each([
    [['agent', '--folder', '/var/backups'], {}, /IAM has no say over a folder/],
    [['agent'], { LIFEBOAT_FOLDER: '/var/backups' }, /IAM has no say over a folder/],
    [['agent'], {}, /No store is set/],
    [['restore', '--bucket', 'my-backups', '--prune'], {}, /--prune is only for an operator/],
    [['agent', '--bucket', 'my-backups'], { AWS_REGION: '' }, /No AWS region/],
    [['agent', '--bucket', 'my-backups', '--table', 'my-backups'], {}, /--account/],
    [['agent', '--bucket', 'my-backups', '--table-kms-key-id', KEY_ID], {}, /needs a table/],
  ])('%j with %j is refused, and nothing is printed', async (args, env, message) => {
    const { code, stdout, stderr } = await offline.with(env).run('policy', ...args);
    expect([code === 0, stdout]).toEqual([false, '']);
    expect(stderr).toMatch(message);
  });
});
