// Reads the keys from the API server's EncryptionConfiguration. No error here may quote the file.
// It must be valid YAML, though the API server's parser forgives a little more.
import { messageOf, usage } from '../../core/errors.ts';
import { readSettingsInput } from '../../core/settings-file.ts';
import { parseSettingsYaml } from '../../core/settings-yaml.ts';
import { printable } from '../../core/text.ts';
import { fieldOf } from '../object.ts';

/** The lengths in bytes that each provider takes. */
const KEY_LENGTHS = { aescbc: [16, 24, 32], aesgcm: [16, 24, 32], secretbox: [32] };
const PROVIDERS_WITHOUT_KEYS = ['identity', 'kms'];

export type Cipher = keyof typeof KEY_LENGTHS;

export const CIPHERS = Object.keys(KEY_LENGTHS) as Cipher[];

export interface EncryptionKey {
  cipher: Cipher;
  name: string;
  secret: Buffer;
}

/** What writes a resource's values: a key, the name of a KMS provider such as `kms:v2:vault`, or nothing. */
type Writer = EncryptionKey | string | undefined;

export interface EncryptionConfig {
  /** Every key, in the file's order. */
  keys: EncryptionKey[];
  writerOf(resource: { group: string; plural: string }): Writer;
}

/** The API server still takes the older name. */
const KINDS = ['EncryptionConfiguration', 'EncryptionConfig'];
const HINT = "Give the file that kube-apiserver's --encryption-provider-config names.";
const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

export const isEncryptionConfig = (document: unknown) => KINDS.includes(String(fieldOf(document, 'kind')));

const invalid = (path: string, fault: string) => usage(`The encryption configuration ${path} ${fault}.`, HINT);

async function readDocument(path: string): Promise<unknown> {
  const orElse = (cause: unknown) => {
    throw usage(`The encryption configuration ${path} cannot be read (${messageOf(cause)}).`, HINT, cause);
  };
  return parseSettingsYaml(await readSettingsInput(path, { orElse }), (fault) => invalid(path, fault), {
    firstOnly: true,
  });
}

function listAt(path: string, holder: unknown, name: string, place: string): unknown[] {
  const list = fieldOf(holder, name);
  if (!Array.isArray(list) || list.length === 0) throw invalid(path, `has no list at ${place}${name}`);
  return list;
}

function readKey(path: string, cipher: Cipher, key: unknown, place: string): EncryptionKey {
  const name = fieldOf(key, 'name');
  if (typeof name !== 'string' || !name) throw invalid(path, `has no text at ${place}.name`);
  const written = fieldOf(key, 'secret');
  // Go's base64 skips line breaks.
  const encoded = typeof written === 'string' ? written.replace(/[\r\n]/g, '') : '';
  if (!BASE64.test(encoded)) throw invalid(path, `has no base64 at ${place}.secret`);
  const secret = Buffer.from(encoded, 'base64');
  const lengths = KEY_LENGTHS[cipher];
  if (!lengths.includes(secret.length)) {
    const key = `${cipher} key "${printable(name)}"`;
    throw invalid(path, `has ${secret.length} bytes in its ${key}, which needs ${lengths.join(' or ')}`);
  }
  return { cipher, name, secret };
}

function readProvider(path: string, provider: unknown, place: string): EncryptionKey[] {
  const cipher = CIPHERS.find((name) => fieldOf(provider, name));
  if (cipher) {
    const keys = listAt(path, fieldOf(provider, cipher), 'keys', `${place}.${cipher}.`);
    return keys.map((key, index) => readKey(path, cipher, key, `${place}.${cipher}.keys[${index}]`));
  }
  if (PROVIDERS_WITHOUT_KEYS.some((name) => fieldOf(provider, name) !== undefined)) return [];
  throw invalid(path, `has none of ${[...CIPHERS, ...PROVIDERS_WITHOUT_KEYS].join(', ')} at ${place}`);
}

export function kmsName(provider: unknown): string | undefined {
  const kms = fieldOf(provider, 'kms');
  return kms ? `kms:${fieldOf(kms, 'apiVersion') ?? 'v1'}:${fieldOf(kms, 'name')}` : undefined;
}

export async function readEncryptionConfig(path: string): Promise<EncryptionConfig> {
  const config = await readDocument(path);
  if (!isEncryptionConfig(config)) throw invalid(path, 'does not have "kind: EncryptionConfiguration"');
  const entries = listAt(path, config, 'resources', '').map((entry, index) => {
    const providers = listAt(path, entry, 'providers', `resources[${index}].`);
    const keys = providers.map((provider, at) => readProvider(path, provider, `resources[${index}].providers[${at}]`));
    const names = [fieldOf(entry, 'resources')].flat();
    return { names, keys: keys.flat(), writer: keys[0]?.[0] ?? kmsName(providers[0]) };
  });
  return {
    keys: entries.flatMap(({ keys }) => keys),
    // As in the API server, the first entry that covers a resource counts, and its first provider writes.
    writerOf({ group, plural }) {
      const covering: unknown[] = [group ? `${plural}.${group}` : plural, `*.${group}`, '*.*'];
      return entries.find(({ names }) => names.some((name) => covering.includes(name)))?.writer;
    },
  };
}
