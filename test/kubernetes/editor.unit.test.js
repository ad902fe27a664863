import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { encrypt } from '../../shared/kubernetes/decode/decrypt.ts';
import { loadEditor } from '../../shared/kubernetes/decoder.ts';
import { encryptionOf } from '../../shared/kubernetes/values.ts';

const KEY = Buffer.from('/registry/secrets/shop/a');
const PLAIN = Buffer.from('{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"}}');
const SECRETS = { group: '', plural: 'secrets' };

const newKey = (name, cipher = 'aescbc') => ({ name, cipher, secret: randomBytes(32) });
const [one, two] = [newKey('one'), newKey('two')];
const under = (key, modRevision = 1n) => ({ key: KEY, modRevision, value: key ? encrypt(key, KEY, PLAIN) : PLAIN });

function editorWith(keys, resources = ['secrets']) {
  if (!keys) return loadEditor();
  const providers = keys.map(({ cipher, name, secret }) => ({
    [cipher]: { keys: [{ name, secret: secret.toString('base64') }] },
  }));
  const encryptionConfig = join(tempDir('editor'), 'config.json');
  writeFileSync(encryptionConfig, JSON.stringify({ kind: 'EncryptionConfig', resources: [{ resources, providers }] }));
  return loadEditor({ encryptionConfig });
}

/** The name of the key that the value would be written under. */
async function sealedWith(keys, old, newest, resources) {
  const value = (await editorWith(keys, resources)).seal(old, { resource: SECRETS, newest });
  return typeof value === 'string' ? 'refused' : (encryptionOf(value)?.replace(/^\w+:v\d:/, '') ?? 'clear');
}

test('an edit of JSON keeps large numbers and odd names', async () => {
  const json = (name) => `{"__proto__":{"a":1},"metadata":{"name":"${name}"},"spec":{"n":9007199254740993,"x":0.5}}\n`;
  const edited = (await loadEditor()).edit({ key: KEY, value: Buffer.from(json('a')) }, (draft) => {
    draft.metadata.name = 'b';
  });
  expect(edited.toString()).toBe(json('b'));
});

test('a number in a draft has one form, whatever stands beside it, so that versions can be compared', async () => {
  const editor = await loadEditor();
  for (const json of ['{"a":1,"n":1234567890123456}', '{"n":1234567890123456,"a":1}'])
    expect(editor.draftOf({ key: KEY, value: Buffer.from(json) })).toEqual({ a: 1, n: 1234567890123456 });
  const huge = Buffer.from('{"a":1,"n":9007199254740993}');
  expect(editor.draftOf({ key: KEY, value: huge })).toEqual({ a: 1, n: 9007199254740993n });
});

test.each([
  ['the key is unchanged, with no configuration', undefined, under(one), under(one, 5n), 'one'],
  ['the key has changed, with no configuration', undefined, under(one), under(two, 5n), 'refused'],
  ['the configuration holds both keys', [two, one], under(one), under(two, 5n), 'two'],
  ['the configuration still lists the old key first', [one, two], under(one), under(two, 5n), 'two'],
  ['the configuration is the old one', [one], under(one), under(two, 5n), 'refused'],
  ['the old key is dropped', [two], under(one), under(two, 5n), 'refused'],
  ['a new key has the old name', [one], under(one), under(newKey('one'), 5n), 'refused'],
  ['encryption was turned on, with no configuration', undefined, under(), under(two, 5n), 'refused'],
  ['encryption was turned on', [two], under(), under(two, 5n), 'two'],
  ['encryption was turned off', [one], under(one), under(undefined, 5n), 'clear'],
  ['only older values are in the clear', [one], under(one, 9n), under(undefined, 5n), 'one'],
  ['no other value exists, with no configuration', undefined, under(one), undefined, 'refused'],
  ['no other value exists', [two, one], under(one), undefined, 'two'],
])('%s', async (_, keys, old, newest, expected) => {
  expect(await sealedWith(keys, old, newest)).toBe(expected);
});

test("the configuration's wildcards decide which kinds it covers", async () => {
  const covering = (name) => sealedWith([one], under(), undefined, [name]);
  expect(await Promise.all(['*.*', '*.', '*.apps', 'configmaps'].map(covering))).toEqual([
    'one',
    'one',
    'clear',
    'clear',
  ]);
});

test.each([
  ['aescbckey-2026-01-01T12:00:00Z', 'aescbckey-2026-01-01T12:00:09Z'],
  ['key:1', 'key:2'],
])('the names %s and %s are told apart', async (first, second) => {
  const [old, current] = [newKey(first), newKey(second)];
  expect(await sealedWith(undefined, under(old), under(current, 5n))).toBe('refused');
  expect(await sealedWith(undefined, under(old), under(old, 5n))).not.toBe('refused');
});

test('a KMS value needs the KMS key that is in use', async () => {
  const kms = (id) => ({
    key: KEY,
    modRevision: 1n,
    value: Buffer.from(`k8s:enc:kms:v2:vault:\x0a\x01x\x12\x01${id}`),
  });
  expect([await sealedWith(undefined, kms('a'), kms('a')), await sealedWith(undefined, kms('a'), kms('b'))]).toEqual([
    'vault',
    'refused',
  ]);
});
