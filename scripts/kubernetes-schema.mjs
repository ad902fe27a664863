// Writes the schema with which stored Kubernetes objects are decoded: node scripts/kubernetes-schema.mjs
// Field numbers and types come from Kubernetes' generated.proto files. JSON names and rules come from its Go types.
// To update it, delete .tools/kubernetes-api-*, run this, and commit schema.json. It reads Debian's Go packages, and keeps
// removed kinds, which old backups hold. The tests `round-trip` and `decoder` compare it with Kubernetes' samples and kubectl.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import protobuf from 'protobufjs';
import { KUBERNETES_SOURCES, kubernetesSource } from './programs.mjs';

const OUTPUT = new URL('../shared/kubernetes/decode/schema.json', import.meta.url);
const META = 'apimachinery/pkg/apis/meta/v1';

/** What shared/kubernetes/decode/leaf-types.ts reads by itself. */
const SCALARS = ['string', 'bytes', 'bool', 'int32', 'int64'];
const SPECIAL = ['Time', 'MicroTime', 'Quantity', 'IntOrString', 'RawExtension', 'FieldsV1'];

/** @typedef {{ type: string, json: string, embedded: boolean }} GoField */
/** @typedef {{ isKind: boolean, fields: Map<number, GoField> }} GoStruct */
/** @typedef {{ kinds: Record<string, string>, messages: Record<string, string[]> }} Schema */

/** @param {string} path */
const read = (path) => readFileSync(path, 'utf8');

/** @param {string} body */
function parseStruct(body) {
  /** @type {GoStruct} */
  const struct = { isKind: /^\t(\w+\.)?TypeMeta\s+`/m.test(body), fields: new Map() };
  for (const [, name, type = '', tags = ''] of body.matchAll(/^\t(?:(\w+) +)?([^\s/]+) +`(.*)`/gm)) {
    const number = tags.match(/protobuf:"\w+,(\d+)/)?.[1];
    const json = tags.match(/json:"([^"]*)"/)?.[1] ?? name ?? '';
    if (number) struct.fields.set(Number(number), { type, json, embedded: !name });
  }
  return struct;
}

/** @param {string} dir */
function readGoPackage(dir) {
  const files = readdirSync(dir).filter((file) => file.endsWith('.go') && !/generated|_test/.test(file));
  const source = files.map((file) => read(join(dir, file))).join('\n');
  /** @type {Map<string, GoStruct>} */
  const structs = new Map();
  for (const [, name = '', body = ''] of source.matchAll(/^type (\w+) struct ?\{(\}|.*?^\})/gms)) {
    structs.set(name, parseStruct(body));
  }
  // An early version may define a type as the one in v1.
  for (const [, name = '', original = ''] of source.matchAll(/^type (\w+) v1\.(\w+)$/gm)) {
    const struct = readGoPackage(join(dir, '../v1')).structs.get(original);
    if (struct) structs.set(name, struct);
  }
  return {
    structs,
    group: source.match(/GroupName\s*=\s*"(.*)"/)?.[1],
    stringLists: [...source.matchAll(/^type (\w+) \[\]string$/gm)].map(([, name]) => name),
    ownJson: [...source.matchAll(/^func \(\w+ \*?(\w+)\) MarshalJSON/gm)].map(([, name]) => name),
  };
}

/** @param {string} name such as `.k8s.io.api.core.v1.Pod`, which becomes `core.v1.Pod` */
const shortName = (name) => name.split('.').slice(-3).join('.');

/** @type {(field: protobuf.Field, local: string, stringLists: unknown[]) => string} */
function typeOf({ type }, local, stringLists) {
  const name = type.split('.').at(-1) ?? '';
  const isLocal = name === type;
  const isMachinery = isLocal ? local === 'meta.v1' : type.includes('.apimachinery.');
  if (isMachinery && SPECIAL.includes(name)) return name;
  if (isLocal && stringLists.includes(name)) return 'StringList';
  if (!isLocal) return shortName(type);
  return /^[a-z]/.test(name) ? name : `${local}.${name}`;
}

/** @type {(field: protobuf.Field, go: GoField) => string} */
function shapeOf(field, go) {
  if (field.map) return '{}';
  if (field.repeated) return '[]';
  return go.type.startsWith('*') ? '*' : '';
}

/** @type {(field: protobuf.Field, go: GoField, type: string) => string} */
function describeField(field, go, type) {
  const [name = '', ...options] = go.json.split(',');
  if (name === '-' || (!name && !go.embedded)) throw new Error(`${field.fullName} has no JSON name.`);
  const omitZero = options.includes('omitzero') ? '!' : '';
  const omitEmpty = options.includes('omitempty') ? '?' : '';
  return `${field.id} ${name}${omitEmpty}${omitZero} ${shapeOf(field, go)}${type}`;
}

/** @type {(schema: Schema, dir: string) => void} */
function addPackage(schema, dir) {
  const go = readGoPackage(dir);
  const { root, package: name = '' } = protobuf.parse(read(join(dir, 'generated.proto')), { keepCase: true });
  const [folder, version] = name.split('.').slice(-2);
  const local = `${folder}.${version}`;
  // The API's own kinds, such as Status, are served with the core group.
  const apiVersion = go.group && local !== 'meta.v1' ? `${go.group}/${version}` : version;

  for (const message of /** @type {protobuf.Namespace} */ (root.lookup(name)).nestedArray) {
    const struct = go.structs.get(message.name);
    if (!(message instanceof protobuf.Type) || !struct || go.ownJson.includes(message.name)) continue;
    if (local === 'meta.v1' && SPECIAL.includes(message.name)) continue;
    schema.messages[`${local}.${message.name}`] = message.fieldsArray.map((field) => {
      const goField = struct.fields.get(field.id);
      if (!goField) throw new Error(`${field.fullName} has no field in Go.`);
      return describeField(field, goField, typeOf(field, local, go.stringLists));
    });
    if (struct.isKind) schema.kinds[`${apiVersion} ${message.name}`] = `${local}.${message.name}`;
  }
}

/** @param {string} root */
function readRelease(root) {
  /** @type {Schema} */
  const schema = { kinds: {}, messages: {} };
  const files = readdirSync(join(root, 'api'), { recursive: true, encoding: 'utf8' });
  const dirs = files.filter((file) => file.endsWith('generated.proto')).map((file) => join('api', dirname(file)));
  for (const dir of [META, ...dirs]) addPackage(schema, join(root, dir));
  return schema;
}

/** @param {string} field */
const numberOf = (field) => Number.parseInt(field, 10);

/**
 * Adds what `older` has and `schema` lacks, since old backups still hold it.
 * @type {(schema: Schema, older: Schema) => void}
 */
function keepRemoved(schema, older) {
  schema.kinds = { ...older.kinds, ...schema.kinds };
  for (const [name, oldFields] of Object.entries(older.messages)) {
    const fields = schema.messages[name];
    const removed = oldFields.filter((old) => !fields?.some((field) => numberOf(field) === numberOf(old)));
    // A removed field must not show as null in a newer object.
    const optional = removed.map((field) => field.replace(/^(\d+ \w+) ([*[{])/, '$1? $2'));
    schema.messages[name] = fields ? [...fields, ...optional] : oldFields;
  }
}

/**
 * The messages that some kind uses. A type that the decoder could not read stops the script.
 * @param {Schema} schema
 */
function usedMessages({ kinds, messages }) {
  const leaves = [...SCALARS, ...SPECIAL, 'StringList'];
  const used = new Set(Object.values(kinds));
  for (const name of used) {
    const fields = messages[name];
    if (!fields) throw new Error(`The decoder cannot read ${name}. Add it to leaf-types.ts and to this script.`);
    const types = fields.map((field) => field.replace(/^.* \W*/, ''));
    for (const type of types) if (!leaves.includes(type)) used.add(type);
  }
  return Object.fromEntries([...used].map((name) => [name, messages[name]]));
}

/**
 * One entry a line, so that a new release gives a diff that can be read.
 * @param {Record<string, unknown>} entries
 */
function format(entries) {
  const names = Object.keys(entries).sort();
  return `{\n${names.map((name) => `${JSON.stringify(name)}:${JSON.stringify(entries[name])}`).join(',\n')}\n}`;
}

const sources = KUBERNETES_SOURCES.map(kubernetesSource);
/** @type {Schema} */
const schema = { kinds: {}, messages: {} };
for (const { root } of sources) keepRemoved(schema, readRelease(root));
// Debian moves on, and what it no longer has must stay readable.
if (existsSync(OUTPUT)) keepRemoved(schema, JSON.parse(readFileSync(OUTPUT, 'utf8')));

const origin =
  'Generated by scripts/kubernetes-schema.mjs from k8s.io/api and k8s.io/apimachinery. Copyright The Kubernetes Authors, Apache-2.0.';
const parts = [
  `"origin":"${origin}"`,
  `"release":"${sources[0]?.release}"`,
  `"kinds":${format(schema.kinds)}`,
  `"messages":${format(usedMessages(schema))}`,
];
writeFileSync(OUTPUT, `{\n${parts.join(',\n')}\n}\n`);
console.log(`Wrote ${Object.keys(schema.kinds).length} kinds, up to Kubernetes ${sources[0]?.release}.`);
