// Writes of small objects, with or without the store's help in keeping what is already there.

import { PutObjectCommand } from '@aws-sdk/client-s3';
import { sleep } from '../../core/async.ts';
import { statusOf } from '../../core/aws/clients.ts';
import type { Bucket } from './bucket.ts';
import { type Conditions, crcOf, mayRefuseHeader } from './dialect.ts';
import { discard } from './discard.ts';
import { isKeyTaken } from './s3-errors.ts';
import { failToWrite } from './write-errors.ts';

const MAX_WRITE_ATTEMPTS = 5;
const WRITE_BACKOFF_MS = 50;

export interface SmallObject {
  key: string;
  body: Buffer;
  contentType: string;
}

export interface Written {
  key: string;
  versionId?: string;
  /** Whether the reply shows that the bytes arrived whole. */
  isConfirmed: boolean;
}

/** Another write to the same key is under way, so trying again will settle which one wins. */
const isWriteRace = (error: unknown) => statusOf(error) === 409;

/** It throws the SDK's own errors. */
async function send(bucket: Bucket, { key, body, contentType }: SmallObject, IfNoneMatch?: '*'): Promise<Written> {
  const { dialect } = bucket;
  const input = { Bucket: bucket.name, Key: key, Body: body, ContentType: contentType, IfNoneMatch, ...dialect.sse };
  const reply = await bucket.write('put', () => new PutObjectCommand({ ...input }));
  return { key, versionId: reply.VersionId, isConfirmed: dialect.confirms(reply, body, crcOf(body)) };
}

/** Replaces whatever the key holds. */
export function putPlainly(bucket: Bucket, object: SmallObject): Promise<Written> {
  return send(bucket, object).catch((error) => failToWrite(bucket, `write ${object.key}`, 'PutObject', error));
}

/** Asks the store to write only if the key is free. A `refusal` may be of that condition. */
export async function putIfFree(
  bucket: Bucket,
  object: SmallObject,
): Promise<Written | 'taken' | { refusal: unknown }> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await send(bucket, object, '*');
    } catch (error) {
      if (isKeyTaken(error)) {
        bucket.dialect.conditions = 'enforced';
        return 'taken';
      }
      if (bucket.dialect.conditions !== 'enforced' && mayRefuseHeader(error)) return { refusal: error };
      const mayRetry = isWriteRace(error) && attempt < MAX_WRITE_ATTEMPTS;
      if (!mayRetry) failToWrite(bucket, `write ${object.key}`, 'conditional writes (If-None-Match)', error);
      await sleep(WRITE_BACKOFF_MS * attempt, bucket.signal);
    }
  }
}

/** Writes with the condition, or without it if the store refuses that. */
async function putAsAble(bucket: Bucket, object: SmallObject): Promise<Written | 'taken'> {
  if (bucket.dialect.conditions !== 'refused') {
    const outcome = await putIfFree(bucket, object);
    if (outcome === 'taken' || !('refusal' in outcome)) return outcome;
  }
  const written = await putPlainly(bucket, object);
  // Only this success shows that the condition was the reason.
  bucket.dialect.conditions ??= 'refused';
  return written;
}

export async function holdsBody(bucket: Bucket, { key, body }: SmallObject): Promise<boolean> {
  const stored = await bucket.get(key);
  return stored?.body.equals(body) ?? false;
}

/** False means that the key holds other content. Unless conditions are enforced, two writers at once can both win. */
export async function createIfAbsent(bucket: Bucket, object: SmallObject): Promise<boolean> {
  if (bucket.dialect.conditions !== 'enforced') {
    const stored = await bucket.get(object.key);
    if (stored) return stored.body.equals(object.body);
  }
  const outcome = await putAsAble(bucket, object);
  if (outcome !== 'taken' && outcome.isConfirmed) return true;
  // Where the key was taken, identical content means that our own write landed and its reply was lost.
  return holdsBody(bucket, object);
}

/** Writes a scratch object twice, since a store that ignores the condition shows it in no other way. */
export async function probeConditions(bucket: Bucket, key: string): Promise<Conditions> {
  const probe = {
    key,
    body: Buffer.from('A test of conditional writes. It may be deleted.\n'),
    contentType: 'text/plain',
  };
  const first = await putAsAble(bucket, probe);
  // A probe that was killed left the first write behind.
  const written: Pick<Written, 'versionId'>[] = [first === 'taken' ? {} : first];
  try {
    if (first === 'taken') return 'enforced';
    if (bucket.dialect.conditions === 'refused') return 'refused';
    const second = await putAsAble(bucket, probe);
    if (second === 'taken') return 'enforced';
    written.push(second);
    bucket.dialect.conditions ??= 'ignored';
    return bucket.dialect.conditions;
  } finally {
    for (const { versionId } of written) await discard(bucket, key, versionId);
  }
}
