import { RegionInfo } from 'aws-cdk-lib/region-info';
import { expect, test } from 'vitest';
import { tlsOnlyPolicy } from '../../shared/archive/s3/bucket-settings.ts';
import { Arns } from '../../shared/iam/arns.ts';

const KEY = '1234abcd-12ab-34cd-56ef-1234567890ab';
const arns = new Arns('eu-west-1', async () => '123456789012');

test("every region that the CDK knows gets its partition, in a role's policy and in a new bucket's", () => {
  expect(new Set(RegionInfo.regions.map(({ partition }) => partition)).size).toBeGreaterThan(3);
  for (const { name, partition } of RegionInfo.regions) {
    const arn = `arn:${partition}:s3:::backups`;
    expect(new Arns(name).bucket('backups'), name).toBe(arn);
    expect(JSON.parse(tlsOnlyPolicy('backups', name)).Statement[0].Resource, name).toEqual([arn, `${arn}/*`]);
  }
});

test("a whole ARN is kept, even another account's, and a name is completed", async () => {
  const foreign = `arn:aws:kms:eu-west-1:210987654321:key/${KEY}`;
  expect(await arns.key(foreign)).toBe(foreign);
  expect(await arns.key(KEY)).toBe(`arn:aws:kms:eu-west-1:123456789012:key/${KEY}`);
  expect(await arns.secret('etcd/prod')).toBe('arn:aws:secretsmanager:eu-west-1:123456789012:secret:etcd/prod-??????');
});

test.each([
  ['bucket', 'backups-*', /not the name of a bucket/],
  ['table', 'a?c', /not the name of a table/],
  ['table', 'arn:aws:dynamodb:eu-west-1:123456789012:table/*', /not the name of a table/],
  ['key', '*', /not a KMS key/],
  ['key', 'alias/backups', /is an alias/],
  ['key', 'arn:aws:kms:eu-west-1:123456789012:alias/backups', /is an alias/],
  ['key', `arn:aws-cn:kms:cn-north-1:123456789012:key/${KEY}`, /in the partition aws-cn/],
  ['secret', 'etcd/*', /not the name of one/],
  ['secret', 'AGE-SECRET-KEY-1QQQ', /^What was given for a secret is not the name of one\.$/],
  ['stack', 'Etcd*', /not the name of a stack/],
  ['key', 'arn:aws:kms:sa-east-1:111111111111:key/mrk-1', 'only in its own region'],
])('the %s "%s" is refused', async (kind, name, message) => {
  await expect(async () => arns[kind](name)).rejects.toThrow(message);
});
