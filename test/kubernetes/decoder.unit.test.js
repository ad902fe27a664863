import { createCipheriv, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { encode } from 'cborg';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { cleanUp, tempDir } from '../../local/processes.ts';
import { encodeMessage } from '../../shared/core/protobuf.ts';
import { loadDecoder } from '../../shared/kubernetes/decoder.ts';
import { redactSecrets } from '../../shared/kubernetes/secrets.ts';
import { damaged, expectObjectOrProblem } from '../support/damaged-values.js';
import { forAll } from '../support/property.js';

afterAll(cleanUp);

const KEY = '/registry/secrets/shop/db';
const plain = await loadDecoder();
const decode = (value, decoder = plain, key = KEY) =>
  decoder.decode({ key: Buffer.from(key), value: Buffer.from(value), modRevision: 7n });

/** Protobuf, from an object whose keys are field numbers. */
function message(fields) {
  const wireValue = (value) => {
    if (typeof value === 'bigint') return value;
    return typeof value === 'string' ? Buffer.from(value) : message(value);
  };
  return encodeMessage(Object.entries(fields).map(([number, value]) => [Number(number), wireValue(value)]));
}
const builtIn = (apiVersion, kind, fields) =>
  Buffer.concat([Buffer.from('k8s\0'), message({ 1: { 1: apiVersion, 2: kind }, 2: fields })]);
const json = (spec) => `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":${spec}}`;
const CBOR_MAGIC = Buffer.from([0xd9, 0xd9, 0xf7]);
const cbor = (spec) => Buffer.concat([CBOR_MAGIC, encode({ ...JSON.parse(json(0)), spec })]);
const SECRET = builtIn('v1', 'Secret', { 1: { 1: 'db' }, 2: { 1: 'password', 2: 'hunter2' } });

describe('what cannot be shown is reported', () => {
  test('an unknown field, with its place', () => {
    const { object, unknown } = decode(builtIn('v1', 'Secret', { 1: { 1: 'db', 900: 'new' }, 901: 1n }));
    expect(object.metadata).toEqual({ name: 'db', resourceVersion: '7' });
    expect(unknown).toEqual(['(field 901)', 'metadata (field 900)']);
  });

  test('an unknown kind, whose name stays text', () => {
    const { problem } = decode(builtIn('apps/v9', 'New\x1b[2J', { 1: { 1: 'a' } }));
    expect(problem).toContain('does not know the kind New\\x1b[2J (apps/v9)');
  });

  test.each([
    ['protobuf', builtIn('v1', 'Pod', { 1: { 1: 'a' }, 2: { 5: 2n ** 53n + 1n } })],
    ['JSON', json('{"activeDeadlineSeconds":9007199254740993}')],
    ['CBOR', cbor({ activeDeadlineSeconds: 2n ** 53n + 1n })],
  ])('an integer beyond 2^53 in %s, which keeps its digits', (_, value) => {
    const { object, unknown } = decode(value);
    expect(object.spec.activeDeadlineSeconds).toBe('9007199254740993');
    expect(unknown).toEqual(['spec.activeDeadlineSeconds (a very large number, shown as text)']);
  });

  test.each([
    ['nothing', '', 'not a Kubernetes object'],
    ["another program's JSON", '{"a":1}', 'not a Kubernetes object'],
    ['cut protobuf', SECRET.subarray(0, -3), 'protobuf is not valid'],
    ['broken JSON', '{"password":hunter2}', 'JSON is not valid'],
    ['deep JSON', json(`${'['.repeat(100_000)}${']'.repeat(100_000)}`), 'levels deep'],
    ['deep CBOR', Buffer.concat([CBOR_MAGIC, Buffer.alloc(1_000_000, 0x81)]), 'CBOR is not valid'],
    ['a forged length', Buffer.concat([CBOR_MAGIC, Buffer.from('9affffffff', 'hex')]), 'CBOR is not valid'],
  ])('%s, without quoting it', (_, value, reason) => {
    expect(decode(value)).toEqual({ problem: expect.stringContaining(reason) });
    expect(decode(value).problem).not.toContain('hunter2');
  });
});

test('fields that Kubernetes has removed are passed over, and named if they had an effect', () => {
  const metadata = { 1: 'a', 15: '', 16: {}, 17: { 1: 'kubectl', 5: {} } };
  const policy = decode(builtIn('networking.k8s.io/v1', 'NetworkPolicy', { 1: metadata, 3: {} }));
  expect(policy).toEqual({ object: expect.objectContaining({ kind: 'NetworkPolicy' }), unknown: [] });
  const service = decode(builtIn('v1', 'Service', { 1: metadata, 2: { 15: 'IPv4', 16: 'zone' } }));
  expect(service).toMatchObject({ unknown: [], removed: ['spec.topologyKeys'] });
});

test('a key named __proto__ is data', () => {
  const configMap = builtIn('v1', 'ConfigMap', { 1: { 1: 'a' }, 2: { 1: '__proto__', 2: 'x' } });
  expect(JSON.stringify(decode(configMap).object.data)).toBe('{"__proto__":"x"}');
  for (const spec of ['{"__proto__":{"a":1}}', '{"__proto__":{"a":1234567890123456}}']) {
    expect(JSON.stringify(decode(json(spec)).object.spec)).toBe(spec);
  }
});

test('objects share a small field set, but neither a large one nor its notes', () => {
  const withSet = (set) => decode(builtIn('v1', 'Pod', { 1: { 1: 'a', 17: { 7: { 1: set } } } }));
  const setOf = (set) => withSet(set).object.metadata.managedFields[0].fieldsV1;
  const [small, large] = [1, 100_000].map((length) => `{"f:${'a'.repeat(length)}":{}}`);
  expect(setOf(small)).toBe(setOf(small));
  expect(setOf(large)).toEqual(JSON.parse(large));
  expect(setOf(large)).not.toBe(setOf(large));
  for (const { unknown } of Array(2).fill('{"n":9007199254740993}').map(withSet))
    expect(unknown).toEqual(['metadata.managedFields.fieldsV1.n (a very large number, shown as text)']);
});

describe('encryption', () => {
  const right = randomBytes(32);
  const wrong = randomBytes(32);
  const provider = (cipher, name, secret) => ({ [cipher]: { keys: [{ name, secret: secret.toString('base64') }] } });
  const config = (...providers) =>
    stringify({ kind: 'EncryptionConfiguration', resources: [{ resources: ['secrets'], providers }] });

  function decoderFor(text) {
    const encryptionConfig = join(tempDir(), 'encryption.yaml');
    writeFileSync(encryptionConfig, text);
    return loadDecoder({ encryptionConfig });
  }

  function seal(cipher) {
    const isGcm = cipher === 'aesgcm';
    const nonce = Buffer.alloc(isGcm ? 12 : 16, 1);
    const aes = createCipheriv(isGcm ? 'aes-256-gcm' : 'aes-256-cbc', right, nonce);
    if (isGcm) aes.setAAD(Buffer.from(KEY));
    const parts = [Buffer.from(`k8s:enc:${cipher}:v1:one:`), nonce, aes.update(SECRET), aes.final()];
    return Buffer.concat(isGcm ? [...parts, aes.getAuthTag()] : parts);
  }

  test.each(['aescbc', 'aesgcm'])('%s keys of one name are tried in turn', async (cipher) => {
    const providers = [{ identity: {} }, provider(cipher, 'one', wrong), provider(cipher, 'one', right)];
    const decoder = await decoderFor(config(...providers));
    expect(decode(seal(cipher), decoder).object.data).toEqual({ password: btoa('hunter2') });
    expect(decode(SECRET, decoder).object.kind).toBe('Secret');
  });

  test('no configuration, a missing name and a wrong secret are told apart', async () => {
    const value = seal('aescbc');
    const opaque = (words) => ({ problem: expect.stringContaining(words), encryptedWith: 'aescbc:v1:one' });
    expect(decode(value)).toEqual(opaque('Give --encryption-config'));
    const otherName = await decoderFor(config(provider('aescbc', 'two', right)));
    expect(decode(value, otherName)).toEqual(opaque('has no aescbc key "one"'));
    // Enough wrong keys that some give valid padding.
    const wrongKeys = Array.from({ length: 2000 }, () => provider('aescbc', 'one', randomBytes(32)));
    expect(decode(value, await decoderFor(config(...wrongKeys)))).toEqual(opaque('its secret differs'));
  });

  test.each(['v1', 'v2'])('a KMS %s value is named', (version) => {
    expect(decode(`k8s:enc:kms:${version}:vault:\x01\x02`)).toEqual({
      problem: expect.stringContaining(`KMS ${version} provider "vault"`),
      encryptedWith: `kms:${version}:vault`,
    });
  });

  const good = config(provider('aescbc', 'one', right));
  test.each([
    ['broken YAML', good.replace('secret: ', 'secret: ['), /not valid YAML, at line \d/],
    ['a dangling alias', good.replace('secret: ', 'secret: *'), /alias/],
    ['a bare key', right.toString('base64'), /kind: EncryptionConfiguration/],
    ['bad base64', good.replace('secret: ', 'secret: ?'), /no base64 at resources\[0]\.providers\[0]\.aescbc/],
    ['a short key', config(provider('secretbox', 'one', right.subarray(0, 16))), /16 bytes .* needs 32/],
    ['a misspelt provider', good.replace('aescbc', 'aes-cbc'), /none of aescbc/],
  ])('%s is refused, and no key is in the error', async (_, text, reason) => {
    const error = await decoderFor(text).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'usage', message: expect.stringMatching(reason) });
    expect(inspect(error, { depth: null })).not.toContain(right.toString('base64').slice(0, 12));
  });

  test('a damaged value gives an object or a problem, and never an exception', async () => {
    const decoder = await decoderFor(config(provider('aescbc', 'one', right), provider('aesgcm', 'one', right)));
    const spec = { list: [1, -2.5, 'text', null, { deep: true }], big: 2 ** 60 };
    const values = [SECRET, seal('aescbc'), seal('aesgcm'), cbor(spec), Buffer.from(json(JSON.stringify(spec)))];
    const outcomes = new Set();
    await forAll(5000, [damaged(fc.constantFrom(...values))], (value) => {
      outcomes.add(expectObjectOrProblem(decoder, value));
    });
    expect([...outcomes].sort()).toEqual(['object', 'problem']);
  });
});

describe('hiding Secrets', () => {
  const secret = (data, name = 'db') => {
    const annotations = { team: 'shop', 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ data }) };
    return { apiVersion: 'v1', kind: 'Secret', metadata: { name, annotations }, data, stringData: data };
  };

  test('no value is left, and the original is untouched', () => {
    const original = secret({ password: 'hunter2' });
    const hidden = redactSecrets(original);
    expect(JSON.stringify(hidden)).not.toContain('hunter2');
    expect(hidden.metadata.annotations.team).toBe('shop');
    expect(original).toEqual(secret({ password: 'hunter2' }));
  });

  test('a placeholder shows which entry changed, and not which entries are equal', () => {
    const before = redactSecrets(secret({ user: 'a', password: 'a' })).data;
    const after = redactSecrets(secret({ user: 'a', password: 'b' })).data;
    expect(after.user).toBe(before.user);
    expect(after.password).not.toBe(before.password);
    expect(before.password).not.toBe(before.user);
    expect(redactSecrets(secret({ user: 'a' }, 'other')).data.user).not.toBe(before.user);
  });

  test('other kinds stay as they are', () => {
    const configMap = { ...secret({ colour: 'red' }), kind: 'ConfigMap' };
    expect(redactSecrets(configMap)).toEqual(configMap);
  });
});

test('an outline gives the fields that it names, also in a list and an inlined struct', () => {
  const pod = builtIn('v1', 'Pod', {
    1: { 1: 'web', 5: 'uid' },
    2: { 1: { 1: 'data', 2: { 1: { 1: '/srv' } } }, 2: { 1: 'app', 2: 'nginx' }, 10: 'node-1' },
  });
  const needed = { spec: { containers: { name: true }, volumes: { hostPath: true } } };
  expect(plain.decode({ key: Buffer.from(KEY), value: pod, modRevision: 7n }, needed).object).toEqual({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { resourceVersion: '7' },
    spec: { containers: [{ name: 'app' }], volumes: [{ hostPath: { path: '/srv' } }] },
  });
});
