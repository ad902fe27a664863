// What a kit's plain document may say of its files.

import { createHash, createPrivateKey } from 'node:crypto';
import { sha256 } from '../../core/bytes.ts';
import { decodeText } from '../../core/settings-file.ts';
import { parseSettingsYaml } from '../../core/settings-yaml.ts';
import { CIPHERS, isEncryptionConfig, kmsName } from '../../kubernetes/decode/encryption-config.ts';
import { fieldOf, listAt } from '../../kubernetes/object.ts';
import type { Kit } from '../../model/kit-document.ts';
import { attempt, authoritiesIn } from './authorities.ts';
import type { Gathered } from './gather.ts';

const PRIVATE_KEY = /-----BEGIN (?:RSA |EC )?PRIVATE KEY-----[^-]+-----END [A-Z ]+-----/;

function keyNamesOf(provider: unknown): string[] {
  const kms = kmsName(provider);
  if (kms) return [kms];
  return CIPHERS.flatMap((cipher) =>
    listAt(provider, cipher, 'keys').map((key) => `${cipher}:v1:${fieldOf(key, 'name')}`),
  );
}

/** Undefined unless `text` is an API server's encryption configuration. */
export function encryptionKeysIn(text: string): string[] | undefined {
  if (!text.includes('EncryptionConfig')) return undefined;
  const config = attempt(() => parseSettingsYaml(text, Error, { firstOnly: true }));
  if (!isEncryptionConfig(config)) return undefined;
  return listAt(config, 'resources').flatMap((resource) => listAt(resource, 'providers').flatMap(keyNamesOf));
}

export const textsOf = (entries: Gathered[]) => entries.flatMap(({ content }) => (content ? decodeText(content) : []));

export function factsOf(entries: Gathered[]): Pick<Kit, 'files' | 'authorities' | 'encryptionKeys'> {
  const texts = textsOf(entries);
  const keys = texts.flatMap((text) => encryptionKeysIn(text) ?? []);
  return {
    files: texts.length,
    authorities: authoritiesIn(texts.join('\n')),
    encryptionKeys: [...new Set(keys)].sort(),
  };
}

function holdsPrivateKey(text: string): boolean {
  const pem = text.match(PRIVATE_KEY)?.[0];
  return Boolean(pem && attempt(() => createPrivateKey(pem)));
}

/**
 * One hash of all the content lets nobody test a guess, as long as a private key is part of it. Without one, such as for
 * a lone token, the content stays out, and the files' times stand in for it. The id makes each kit's stamp its own.
 */
export function stampOf(entries: Gathered[], id: string): Kit['stamp'] {
  const of = textsOf(entries).some(holdsPrivateKey) ? 'content' : 'times';
  const hash = createHash('sha256').update(id);
  for (const { name, mode, uid, gid, content, version } of entries) {
    const state = content && (of === 'content' ? sha256(content) : version);
    hash.update(JSON.stringify([name, mode, uid, gid, state ?? null]));
  }
  return { of, sha256: hash.digest('hex') };
}
