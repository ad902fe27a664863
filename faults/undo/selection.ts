// What a command may touch, worked out from its words alone.
import type { Json } from '../../local/template.ts';
import { claimsOf, definitionKey, keyOf, kindFor, ownersOf, partnerOf, uidOf } from './objects.ts';

const SWITCHES = ['--apply', '--delete-extra', '--replace', '--cancel-deletion', '-A', '--all-namespaces'];
const SNAPSHOT_ID = /^(latest$|\d{4})/;

function isKind(object: Json, word: string): boolean {
  const { kind, plural, short, apiVersion } = kindFor(object);
  const [name, ...group] = word.toLowerCase().split('.');
  return [kind.toLowerCase(), plural, short].includes(name) && apiVersion.startsWith(group.join('.'));
}

/** The keys of those objects that a lifeboat or kubectl command names itself. */
export function namedBy([, , ...args]: string[], objects: Json[]): Set<string> {
  const flag = (...names: string[]) => args.find((_, at) => names.includes(args[at - 1] ?? ''));
  const takesValue = (word = '') => word.startsWith('-') && !word.includes('=') && !SWITCHES.includes(word);
  const plain = args.filter(
    (word, at) => !word.startsWith('-') && !takesValue(args[at - 1]) && !SNAPSHOT_ID.test(word),
  );
  const names = plain.some((word) => word.includes('/')) ? plain.map((word) => word.split('/')) : [plain];
  const namespace = flag('-n', '--namespace');
  const [prefix, key] = [flag('--prefix'), flag('--key', '--only-key')];

  function isNamed(object: Json, [kind, name]: string[]): boolean {
    if (prefix || key) return prefix ? keyOf(object).startsWith(prefix) : keyOf(object) === key;
    const { metadata } = object;
    if (!kind) return !!namespace && (object.kind === 'Namespace' ? metadata.name : metadata.namespace) === namespace;
    const isHere = !metadata.namespace || metadata.namespace === namespace;
    if (kind === 'release') {
      const isRecord = metadata.name.startsWith(`sh.helm.release.v1.${name}.`);
      return isHere && (isRecord || metadata.annotations?.['meta.helm.sh/release-name'] === name);
    }
    return isHere && isKind(object, kind) && (!name || metadata.name === name);
  }
  return new Set(objects.filter((object) => names.some((words) => isNamed(object, words))).map(keyOf));
}

/** Adds what the named objects own or contain, a workload's claims, and the other half of a claim and its volume. */
export function withDependents(named: Iterable<string>, objects: Json[]): Set<string> {
  const keys = new Set(named);
  // A Set's iterator also visits what is added on the way.
  for (const key of keys) {
    const versions = objects.filter((object) => keyOf(object) === key);
    for (const used of versions.flatMap((each) => [partnerOf(each), ...claimsOf(each)])) if (used) keys.add(used);
    for (const object of objects) {
      const isOwned = ownersOf(object).some(({ uid }) => versions.some((each) => uidOf(each) === uid));
      const isInside = [`/registry/namespaces/${object.metadata.namespace}`, definitionKey(object)].includes(key);
      if (isOwned || isInside) keys.add(keyOf(object));
    }
  }
  return keys;
}
