import type { ServerSideEncryption } from '../archive/s3/dialect.ts';
import { usage } from '../core/errors.ts';
import type { Settings } from './settings.ts';

const KINDS = ['AES256', 'aws:kms', 'aws:kms:dsse'] as const;

/** From --sse and --sse-kms-key-id. A key alone means `aws:kms`. */
export function serverSideEncryptionOf(settings: Settings): ServerSideEncryption {
  const keyId = settings.text('sseKmsKeyId');
  const given = settings.text('sse') ?? (keyId && 'aws:kms');
  if (!given) return {};
  const kind = KINDS.find((each) => each.toLowerCase() === given.toLowerCase());
  if (!kind) throw usage(`--sse (LIFEBOAT_SSE) cannot be "${given}".`, `Give one of ${KINDS.join(', ')}.`);
  if (keyId && kind === 'AES256')
    throw usage('--sse-kms-key-id does not go with --sse AES256.', 'Give --sse aws:kms, or leave out the key.');
  return { ServerSideEncryption: kind, SSEKMSKeyId: keyId };
}
