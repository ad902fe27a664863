// The ciphers with which the API server encrypts values at rest.

import { type CipherGCMTypes, createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { xsalsa20poly1305 } from '@noble/ciphers/salsa.js';
import { startsWith } from '../../core/bytes.ts';
import { printable } from '../../core/text.ts';
import type { Opaque, Value } from '../object.ts';
import { CBOR_MAGIC, encryptionOf, PROTOBUF_MAGIC } from '../values.ts';
import type { Cipher, EncryptionKey } from './encryption-config.ts';

export const ENCRYPTED_MAGIC = Buffer.from('k8s:enc:');

export const isEncryptedValue = (value: Buffer) => startsWith(value, ENCRYPTED_MAGIC);

const CBC_IV_SIZE = 16;
const GCM_NONCE_SIZE = 12;
const GCM_TAG_SIZE = 16;
const SECRETBOX_NONCE_SIZE = 24;

/** Each takes what follows the prefix, and throws if the secret does not fit. */
const CIPHERS: Record<Cipher, (secret: Buffer, sealed: Buffer, etcdKey: Buffer) => Buffer> = {
  aescbc(secret, sealed) {
    const decipher = createDecipheriv(`aes-${secret.length * 8}-cbc`, secret, sealed.subarray(0, CBC_IV_SIZE));
    return Buffer.concat([decipher.update(sealed.subarray(CBC_IV_SIZE)), decipher.final()]);
  },
  aesgcm(secret, sealed, etcdKey) {
    const algorithm = `aes-${secret.length * 8}-gcm` as CipherGCMTypes;
    const nonce = sealed.subarray(0, GCM_NONCE_SIZE);
    const decipher = createDecipheriv(algorithm, secret, nonce, { authTagLength: GCM_TAG_SIZE });
    // This ties a value to its key in etcd.
    decipher.setAAD(etcdKey);
    decipher.setAuthTag(sealed.subarray(-GCM_TAG_SIZE));
    return Buffer.concat([decipher.update(sealed.subarray(GCM_NONCE_SIZE, -GCM_TAG_SIZE)), decipher.final()]);
  },
  secretbox(secret, sealed) {
    const box = xsalsa20poly1305(secret, sealed.subarray(0, SECRETBOX_NONCE_SIZE));
    return Buffer.from(box.decrypt(sealed.subarray(SECRETBOX_NONCE_SIZE)));
  },
};

const SEALERS: Record<Cipher, (secret: Buffer, plain: Buffer, etcdKey: Buffer) => Uint8Array[]> = {
  aescbc(secret, plain) {
    const iv = randomBytes(CBC_IV_SIZE);
    const cipher = createCipheriv(`aes-${secret.length * 8}-cbc`, secret, iv);
    return [iv, cipher.update(plain), cipher.final()];
  },
  aesgcm(secret, plain, etcdKey) {
    const nonce = randomBytes(GCM_NONCE_SIZE);
    const cipher = createCipheriv(`aes-${secret.length * 8}-gcm` as CipherGCMTypes, secret, nonce).setAAD(etcdKey);
    return [nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()];
  },
  secretbox(secret, plain) {
    const nonce = randomBytes(SECRETBOX_NONCE_SIZE);
    return [nonce, xsalsa20poly1305(secret, nonce).encrypt(plain)];
  },
};

const OBJECT_STARTS = [PROTOBUF_MAGIC, CBOR_MAGIC, Buffer.from('{"')];

const prefixOf = ({ cipher, name }: EncryptionKey) => Buffer.from(`${ENCRYPTED_MAGIC}${cipher}:v1:${name}:`);

export const encrypt = (key: EncryptionKey, etcdKey: Buffer, plain: Buffer) =>
  Buffer.concat([prefixOf(key), ...SEALERS[key.cipher](key.secret, plain, etcdKey)]);

/** Undefined unless the value has this key's name, and the key opens it. */
export function tryKey(key: EncryptionKey, etcdKey: Buffer, value: Buffer): Buffer | undefined {
  if (!startsWith(value, prefixOf(key))) return undefined;
  try {
    const plain = CIPHERS[key.cipher](key.secret, value.subarray(prefixOf(key).length), etcdKey);
    // CBC has no checksum, and about one wrong key in 256 gives valid padding.
    return OBJECT_STARTS.some((start) => startsWith(plain, start)) ? plain : undefined;
  } catch {
    return undefined;
  }
}

function explain(value: Buffer, keys: EncryptionKey[] | undefined, wasTried: boolean): Opaque {
  const label = encryptionOf(value);
  if (!label) return { problem: 'The value is marked as encrypted, but names no key. Try another backup.' };
  const [provider = '', version, ...nameParts] = label.split(':');
  const name = printable(nameParts.join(':'));
  const because = (problem: string) => ({ problem, encryptedWith: printable(label) });

  if (provider === 'kms') {
    const remedy = 'Only an API server that reaches that KMS can open it.';
    return because(`The value is encrypted by the KMS ${version} provider "${name}". ${remedy}`);
  }
  if (!Object.hasOwn(CIPHERS, provider) || version !== 'v1') {
    return because(`The value is encrypted with ${provider} ${version}, which this release cannot open.`);
  }
  const key = `${provider} key "${name}"`;
  if (!keys) return because(`The value is encrypted with the ${key}. Give --encryption-config FILE to read it.`);
  const remedy = 'Give the configuration that the API server had when it wrote the value.';
  if (wasTried) {
    return because(`The ${key} does not open the value: its secret differs, or the value is damaged. ${remedy}`);
  }
  return because(`The encryption configuration has no ${key}. ${remedy}`);
}

/**
 * Like the API server, this tries in turn each key that has the provider and name in the value's prefix. Unlike it, this
 * also takes keys that are listed for other resources, since a backup may be older than the configuration.
 */
export function decrypt({ key: etcdKey, value }: Value, keys: EncryptionKey[] | undefined): Buffer | Opaque {
  if (!isEncryptedValue(value)) return value;
  const named = keys?.filter((key) => startsWith(value, prefixOf(key))) ?? [];
  for (const key of named) {
    const plain = tryKey(key, etcdKey, value);
    if (plain) return plain;
  }
  return explain(value, keys, named.length > 0);
}
