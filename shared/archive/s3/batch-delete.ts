// Deletes a thousand objects with one request, or one with each where the store cannot do that.
import { DeleteObjectsCommand, type DeleteObjectsOutput } from '@aws-sdk/client-s3';
import { inParallel } from '../../core/async.ts';
import { awsError } from '../../core/aws/clients.ts';
import { messageOf } from '../../core/errors.ts';
import type { Bucket } from './bucket.ts';
import { mayRefuseChecksum } from './dialect.ts';

/** S3's limit. */
const BATCH_SIZE = 1000;
/** The SDK repeats a request that fails like this, but not a key of one that succeeds. */
const PASSING = ['InternalError', 'ServiceUnavailable', 'SlowDown'];

export interface Target {
  key: string;
  versionId?: string;
}

export interface Refusal {
  key: string;
  error: unknown;
}

const isLocked = (error: unknown) => /object lock|WORM/i.test(messageOf(error));

/** Undefined means that the store lacks the call. */
async function sendBatch(bucket: Bucket, batch: Target[]): Promise<DeleteObjectsOutput | undefined> {
  const { dialect } = bucket;
  if (dialect.refusesBatchDeletes) return undefined;
  const Objects = batch.map(({ key, versionId }) => ({ Key: key, VersionId: versionId }));
  try {
    return await bucket.write('delete', () => new DeleteObjectsCommand({ Bucket: bucket.name, Delete: { Objects } }));
  } catch (error) {
    if (dialect.isAws || !mayRefuseChecksum(error)) return bucket.failure(`delete ${batch[0]?.key} and others`)(error);
    dialect.refusesBatchDeletes = true;
    return undefined;
  }
}

async function deleteEach(bucket: Bucket, targets: Target[]): Promise<Refusal[]> {
  const locked: Refusal[] = [];
  await inParallel(targets, ({ key, versionId }) =>
    bucket.delete(key, versionId).catch((error) => {
      if (!isLocked(error)) throw error;
      locked.push({ key, error });
    }),
  );
  return locked;
}

async function deleteBatch(bucket: Bucket, batch: Target[]): Promise<Refusal[]> {
  if (batch.length === 1) return deleteEach(bucket, batch);
  const { Deleted = [], Errors = [] } = (await sendBatch(bucket, batch)) ?? {};
  // An answer that does not account for every object proves nothing.
  if (Deleted.length + Errors.length !== batch.length) return deleteEach(bucket, batch);

  const locked: Refusal[] = [];
  const again = new Set<string>();
  for (const { Key: key = '', Code = '', Message } of Errors) {
    const error = awsError(Object.assign(new Error(`${Code}: ${Message}`), { name: Code }), 'S3', `delete ${key}`);
    if (isLocked(error)) locked.push({ key, error });
    else if (PASSING.includes(Code)) again.add(key);
    else throw error;
  }
  const unfinished = batch.filter(({ key }) => again.has(key));
  return [...locked, ...(await deleteEach(bucket, unfinished))];
}

/** Returns those that Object Lock protects. Any other refusal is thrown. */
export async function deleteUnlocked(bucket: Bucket, targets: Target[]): Promise<Refusal[]> {
  const locked: Refusal[] = [];
  for (let start = 0; start < targets.length; start += BATCH_SIZE)
    locked.push(...(await deleteBatch(bucket, targets.slice(start, start + BATCH_SIZE))));
  return locked;
}

export async function deleteMany(bucket: Bucket, keys: string[]): Promise<void> {
  const targets = keys.map((key) => ({ key }));
  const [locked] = await deleteUnlocked(bucket, targets);
  if (locked) throw locked.error;
}
