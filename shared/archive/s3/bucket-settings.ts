// The settings that `init` gives a bucket.

import {
  GetBucketLifecycleConfigurationCommand,
  GetBucketPolicyCommand,
  GetBucketTaggingCommand,
  GetBucketVersioningCommand,
  type LifecycleRule,
  ListObjectsV2Command,
  PutBucketLifecycleConfigurationCommand,
  PutBucketPolicyCommand,
  PutBucketVersioningCommand,
} from '@aws-sdk/client-s3';
import { partition } from '@aws-sdk/core/client';
import { awsError, endpointOf } from '../../core/aws/clients.ts';
import { applySettings, onceReady, type ResourceSetting, type SetupOutcome } from '../../core/aws/setup.ts';
import { hasCode, nameOf } from '../../core/errors.ts';
import type { Reporter } from '../../core/reporter.ts';
import type { Bucket } from './bucket.ts';
import { isBeingChanged, isNotFound } from './s3-errors.ts';

const LIFECYCLE_RULE = {
  ID: 'lifeboat',
  Status: 'Enabled',
  Filter: { Prefix: '' },
  AbortIncompleteMultipartUpload: { DaysAfterInitiation: 1 },
} as const;

/** One of S3's servers can know a new bucket while the next does not. */
const isEarly = (error: unknown) => nameOf(error) === 'NoSuchBucket' || isBeingChanged(error);

/** An empty answer if the setting was never made. Undefined if the server or our rights do not allow reading it. */
async function read<T>(bucket: Bucket, call: () => Promise<T>): Promise<Partial<T> | undefined> {
  try {
    return await onceReady(call, isEarly, bucket.signal);
  } catch (error) {
    if (isNotFound(error) && !isEarly(error)) return {};
    const explained = awsError(error, 'S3', `read the settings of the bucket ${bucket.name}`);
    if (hasCode(explained, 'aws-denied', 'aws-refused', 'store-unsupported')) return undefined;
    throw explained;
  }
}

/** False if the server has no such setting. Servers other than AWS's have many ways to say so. */
async function change(bucket: Bucket, setting: string, send: () => Promise<unknown>) {
  try {
    await onceReady(send, isEarly, bucket.signal);
    return true;
  } catch (error) {
    const explained = awsError(error, 'S3', `turn on ${setting} for the bucket ${bucket.name}`);
    const isLacking = explained.code === 'store-unsupported' || explained.code === 'aws-refused';
    if (isLacking && !bucket.dialect.isAws && !isEarly(error)) return false;
    throw explained;
  }
}

async function lifecycleRules(bucket: Bucket): Promise<LifecycleRule[] | undefined> {
  const command = new GetBucketLifecycleConfigurationCommand({ Bucket: bucket.name });
  const answer = await read(bucket, () => bucket.send(command));
  return answer && (answer.Rules ?? []);
}

function uploadExpiry(bucket: Bucket): ResourceSetting {
  const name = 'the expiry of unfinished uploads';
  const put = (rule: LifecycleRule) => {
    const input = { Bucket: bucket.name, LifecycleConfiguration: { Rules: [rule] } };
    return change(bucket, name, () =>
      bucket.write('configure', () => new PutBucketLifecycleConfigurationCommand(input)),
    );
  };
  return {
    name,
    purpose: 'frees the parts that a killed backup leaves',
    async read() {
      const rules = await lifecycleRules(bucket);
      if (!rules) return 'unknown';
      if (!rules.length) return 'unset';
      // MinIO keeps our rule but drops this action from it, so the rule's name counts too.
      const enabled = rules.filter(({ Status }) => Status === 'Enabled');
      const isSet = enabled.some((rule) => rule.AbortIncompleteMultipartUpload || rule.ID === LIFECYCLE_RULE.ID);
      return isSet ? 'on' : 'chosen';
    },
    async turnOn() {
      if (await put({ ...LIFECYCLE_RULE, Expiration: { ExpiredObjectDeleteMarker: true } })) return true;
      // A store without versions has no delete markers, and may refuse a rule for them.
      return put(LIFECYCLE_RULE);
    },
  };
}

function versioning(bucket: Bucket): ResourceSetting {
  const { name: Bucket } = bucket;
  const name = 'versioning';
  return {
    name,
    purpose: 'lets a deletion be undone',
    async read() {
      const answer = await read(bucket, () => bucket.send(new GetBucketVersioningCommand({ Bucket })));
      if (!answer) return 'unknown';
      if (!answer.Status) return 'unset';
      return answer.Status === 'Enabled' ? 'on' : 'chosen';
    },
    turnOn() {
      const input = { Bucket, VersioningConfiguration: { Status: 'Enabled' } } as const;
      return change(bucket, name, () => bucket.write('configure', () => new PutBucketVersioningCommand(input)));
    },
  };
}

function tlsOnly(bucket: Bucket): ResourceSetting {
  const { name: Bucket } = bucket;
  const name = 'the TLS-only policy';
  return {
    name,
    purpose: 'refuses requests over plain HTTP',
    async read() {
      const answer = await read(bucket, () => bucket.send(new GetBucketPolicyCommand({ Bucket })));
      if (!answer) return 'unknown';
      if (!answer.Policy) return 'unset';
      return answer.Policy.includes('aws:SecureTransport') ? 'on' : 'chosen';
    },
    async turnOn() {
      const Policy = tlsOnlyPolicy(Bucket, await bucket.client.config.region());
      return change(bucket, name, () => bucket.send(new PutBucketPolicyCommand({ Bucket, Policy })));
    },
  };
}

export function tlsOnlyPolicy(bucketName: string, region: string): string {
  const arn = `arn:${partition(region).name}:s3:::${bucketName}`;
  const denyPlainHttp = {
    Effect: 'Deny',
    Principal: '*',
    Action: 's3:*',
    Resource: [arn, `${arn}/*`],
    Condition: { Bool: { 'aws:SecureTransport': 'false' } },
  };
  return JSON.stringify({ Version: '2012-10-17', Statement: [denyPlainHttp] });
}

/** Whether an earlier `init` made the bucket: it has the rule that `init` sets first, or it has nothing at all. */
async function isFromInit(bucket: Bucket): Promise<boolean> {
  const { name: Bucket } = bucket;
  const rules = await lifecycleRules(bucket);
  if (rules?.some(({ ID }) => ID === LIFECYCLE_RULE.ID)) return true;
  if (!rules || rules.length) return false;

  for (const setting of [versioning(bucket), tlsOnly(bucket)]) {
    const state = await setting.read();
    if (state === 'on' || state === 'chosen') return false;
  }
  const tags = await read(bucket, () => bucket.send(new GetBucketTaggingCommand({ Bucket })));
  if (tags?.TagSet?.length) return false;
  const page = await read(bucket, () => bucket.send(new ListObjectsV2Command({ Bucket, MaxKeys: 1 })));
  return page !== undefined && !page.Contents?.length;
}

export async function configureBucket(bucket: Bucket, created: boolean, report: Reporter): Promise<SetupOutcome> {
  const settings = [uploadExpiry(bucket), versioning(bucket)];
  // A custom endpoint may be plain HTTP, which this policy would lock out.
  if (!endpointOf('S3')) settings.push(tlsOnly(bucket));
  const isOurs = created || (await isFromInit(bucket));
  const { name, signal, dialect } = bucket;
  const target = { label: `the bucket ${name}`, isAws: dialect.isAws, created, isOurs, signal, report };
  return applySettings(settings, target);
}
