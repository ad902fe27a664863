// One value under a key that the API server lacks makes it fail every list of that kind. So a value is stored the way
// that the API server last stored its kind. The configuration may be out of date, and counts only where nothing shows that.
import { printable } from '../../core/text.ts';
import { decrypt, ENCRYPTED_MAGIC, encrypt, isEncryptedValue, tryKey } from '../decode/decrypt.ts';
import type { EncryptionConfig, EncryptionKey } from '../decode/encryption-config.ts';
import { Malformed } from '../decode/plain-data.ts';
import { splitFields, textAt } from '../decode/wire-fields.ts';
import type { StorageFacts, Value } from '../object.ts';
import { encryptionOf } from '../values.ts';

/** How a kind is stored: with a key that we hold, like a sample whose key we lack, or in the clear. */
type Storage = { key: EncryptionKey } | { sample: Buffer } | 'clear' | 'unknown';

const MAX_NAME = 256;

function storageOf(old: Value, { resource, newest }: StorageFacts, config?: EncryptionConfig): Storage {
  if (newest && isEncryptedValue(newest.value)) {
    const key = config?.keys.find((each) => tryKey(each, newest.key, newest.value));
    return key ? { key } : { sample: newest.value };
  }
  const wasClear = !isEncryptedValue(old.value);
  // A clear value that is older than an encrypted one only shows that it has not been written since.
  if (newest && (wasClear || newest.modRevision > old.modRevision)) return 'clear';
  if (!config) return wasClear ? 'clear' : 'unknown';
  const writer = config.writerOf(resource);
  if (typeof writer === 'string') return { sample: Buffer.from(`${ENCRYPTED_MAGIC}${writer}:`) };
  return writer ? { key: writer } : 'clear';
}

/** KMS v2 names the key of the KMS itself in field 2. */
function kmsKeyOf(value: Buffer): string {
  const label = encryptionOf(value);
  if (!label?.startsWith('kms:v2:')) return '';
  try {
    return textAt(splitFields(value.subarray(Buffer.byteLength(`${ENCRYPTED_MAGIC}${label}:`))), 2);
  } catch (error) {
    if (error instanceof Malformed) return '';
    throw error;
  }
}

/** A key's name may hold any colons, and ciphertext may look like more of it. So this reads as far as a name could go. */
const longestName = (value: Buffer) => value.toString('latin1', 0, MAX_NAME).match(/^(?:[\w.+-]+:)*/)?.[0] ?? '';

function shareKey(value: Buffer, sample: Buffer): boolean {
  const [name, other] = [longestName(value), longestName(sample)];
  const namesAgree = encryptionOf(value) === encryptionOf(sample) && (name.startsWith(other) || other.startsWith(name));
  return namesAgree && ['', kmsKeyOf(value)].includes(kmsKeyOf(sample));
}

const describe = (value: Buffer) =>
  isEncryptedValue(value) ? `encrypted with ${printable(encryptionOf(value) ?? 'an unnamed key')}` : 'not encrypted';

export function seal(old: Value, facts: StorageFacts, config?: EncryptionConfig, edited?: Buffer): Buffer | string {
  const storage = storageOf(old, facts, config);
  const opened = edited ?? decrypt(old, config?.keys);
  const plain = Buffer.isBuffer(opened) ? opened : undefined;
  const was = `it is ${describe(old.value)}`;

  if (storage === 'unknown')
    return `${was}, and nothing shows that the API server still has that key. Give --encryption-config the API server's current file`;
  if (storage !== 'clear' && 'sample' in storage) {
    if (!plain && shareKey(old.value, storage.sample)) return old.value;
    const now = shareKey(old.value, storage.sample) ? 'under another key of that name' : describe(storage.sample);
    return `${was}, but the API server now stores this kind ${now}, and may be unable to read it. Give --encryption-config a file that holds both keys`;
  }
  if (plain) return storage === 'clear' ? plain : encrypt(storage.key, old.key, plain);
  return `${was}, which the API server no longer uses for this kind. Give --encryption-config a file that holds that key too`;
}
