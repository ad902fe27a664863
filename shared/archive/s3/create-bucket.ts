import { type BucketLocationConstraint, CreateBucketCommand, HeadBucketCommand } from '@aws-sdk/client-s3';
import { onceReady } from '../../core/aws/setup.ts';
import { nameOf } from '../../core/errors.ts';
import type { Bucket } from './bucket.ts';
import { isBeingChanged, isNotFound } from './s3-errors.ts';

/** Returns whether it had to be created, once S3 shows it. S3 makes new buckets private and encrypted by itself. */
export async function createBucket(bucket: Bucket): Promise<boolean> {
  const head = () => bucket.send(new HeadBucketCommand({ Bucket: bucket.name }));
  const lookupFailure = bucket.failure(`look for the bucket ${bucket.name}`);
  try {
    await head();
    return false;
  } catch (error) {
    if (!isNotFound(error)) lookupFailure(error);
  }

  const created = await create(bucket);
  await onceReady(head, isNotFound, bucket.signal).catch(lookupFailure);
  return created;
}

async function create(bucket: Bucket): Promise<boolean> {
  const region = await bucket.client.config.region();
  // S3 refuses a request that names its default region.
  const CreateBucketConfiguration =
    region === 'us-east-1' ? undefined : { LocationConstraint: region as BucketLocationConstraint };
  const command = new CreateBucketCommand({ Bucket: bucket.name, CreateBucketConfiguration });
  try {
    await onceReady(() => bucket.send(command), isBeingChanged, bucket.signal);
    return true;
  } catch (error) {
    // An earlier try made it, and S3 did not show it yet.
    if (nameOf(error) === 'BucketAlreadyOwnedByYou') return false;
    return bucket.failure(`create the bucket ${bucket.name}`, 'CreateBucket')(error);
  }
}
