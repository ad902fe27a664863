// What to tell a user whose store refuses a write.
import { statusOf } from '../../core/aws/clients.ts';
import { hasCode, LifeboatError, messageOf, nameOf } from '../../core/errors.ts';
import type { Bucket } from './bucket.ts';

const ABOUT_ENCRYPTION = /encrypt|\bKMS\b|\bSSE\b/i;

const ASK_FOR_SSE =
  'If the bucket demands server-side encryption, give --sse AES256, or --sse aws:kms and --sse-kms-key-id (LIFEBOAT_SSE, LIFEBOAT_SSE_KMS_KEY_ID).';
const CHECK_SSE =
  'Check too that --sse and --sse-kms-key-id are what the bucket demands, and that the key may be used.';

/** Throws the explained failure of a request that starts an object. */
export function failToWrite(bucket: Bucket, action: string, feature: string, cause: unknown): never {
  const asksForSse = Boolean(bucket.dialect.sse.ServerSideEncryption);
  const namesEncryption = ABOUT_ENCRYPTION.test(messageOf(cause));
  try {
    return bucket.failure(
      action,
      asksForSse && namesEncryption ? 'the server-side encryption of --sse' : feature,
    )(cause);
  } catch (error) {
    // A policy that demands encryption answers like any other that denies a write.
    const isDenied = statusOf(cause) === 403 && nameOf(cause) === 'AccessDenied';
    if (!hasCode(error, 'aws-denied', 'aws-refused') || !(isDenied || namesEncryption)) throw error;
    throw error.reworded({ hint: `${error.hint} ${asksForSse ? CHECK_SSE : ASK_FOR_SSE}` });
  }
}

export const selfHealingUnsupported = (bucket: Bucket, cause?: unknown) =>
  new LifeboatError(
    'store-unsupported',
    `The store of ${bucket.name} ${cause ? 'refuses' : 'ignores'} conditional writes (If-None-Match), which members need to agree on one restore point.`,
    'Choose the point with `lifeboat plan`, and restore each member with --plan. See docs/reference/s3-compatible.md.',
    { cause },
  );

export const listingLags = (bucket: Bucket, key: string) =>
  new LifeboatError(
    'store-unsupported',
    `${key} cannot be written safely: the store of ${bucket.name} has neither conditional writes (If-None-Match) nor listings that show a new object at once.`,
    'Use a store that has one of the two. See docs/reference/s3-compatible.md.',
  );
