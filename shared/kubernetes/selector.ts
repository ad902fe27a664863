// Which objects a command means, said as to kubectl.

import { LifeboatError, usage } from '../core/errors.ts';
import { shellWord } from '../core/text.ts';
import type { KeyValue } from '../model/changes.ts';
import { eachName, type KeyRange, type State } from '../model/key-range.ts';
import { keyBytes } from '../snapshot/keyspace.ts';
import { BUILT_IN, type Resource } from './built-in.ts';
import { meetsRequirements, parseLabelSelector, type Requirement } from './labels.ts';
import type { Decoded, Decoder, KubeObject } from './object.ts';
import { folderPrefix, type ObjectKey, parseObjectKey } from './object-keys.ts';
import { keysUnder, PrefixSearch } from './prefix.ts';
import { findResource, isResourceName, knownResources, type NamedResource, resourcesInCategory } from './resources.ts';

/** What the words and flags say, before any key is seen. */
export interface Criteria {
  /** Absent for every kind: all that is in the namespace, and the Namespace itself. */
  resources?: Resource[];
  name?: string;
  /** Absent for every namespace. A kind that belongs to the whole cluster ignores it. */
  namespace?: string;
  /** Empty without `-l`. */
  labels: Requirement[];
}

export interface Selector extends Criteria {
  /** Such as `/registry/`. */
  prefix: string;
}

/** `-n`, `-A`, `-l` and `--etcd-prefix`. */
export interface SelectorFlags {
  namespace?: string;
  allNamespaces?: boolean;
  selector?: string;
  etcdPrefix?: string;
}

/** Takes nothing, `KIND`, `KIND,KIND`, `KIND/NAME` and `KIND NAME`. */
export function splitWords(words: string[]): { kinds?: string[]; name?: string } {
  const [first] = words;
  if (first === undefined) return {};
  const [kinds = '', name, ...extra] = words.flatMap((word) => word.split('/'));
  if (!kinds || name === '' || extra.length)
    throw usage(
      `"${words.join(' ')}" does not name a kind, or one object.`,
      "Write KIND, KIND,KIND or KIND/NAME, such as deployment/web. --help says how to name one of etcd's own keys.",
    );
  return { kinds: kinds.split(','), name };
}

function namespaceOf({ namespace, allNamespaces }: SelectorFlags): string | undefined {
  if (allNamespaces && namespace !== undefined) throw usage('-n and -A contradict each other.', 'Give only one.');
  if (allNamespaces) return undefined;
  if (namespace === '' || namespace?.includes('/'))
    throw usage(`"${namespace}" is not the name of a namespace.`, 'Write -n NAME, or -A for all of them.');
  return namespace ?? 'default';
}

function resourcesFor(word: string, known: NamedResource[]): Resource[] {
  const inCategory = resourcesInCategory(word, known);
  if (inCategory.length && !isResourceName(word, known)) return inCategory;
  return [findResource(word, known)];
}

/** `words` are the arguments that name objects. With no -n, the namespace is `default`, as in kubectl. */
export function parseSelector(words: string[], flags: SelectorFlags, known: NamedResource[] = BUILT_IN): Criteria {
  const { kinds, name } = splitWords(words);
  const resources = kinds?.flatMap((kind) => resourcesFor(kind, known));
  return {
    resources: resources && [...new Set(resources)],
    name,
    namespace: namespaceOf(flags),
    labels: flags.selector === undefined ? [] : parseLabelSelector(flags.selector),
  };
}

/** Whether the words can be understood without a cluster's own definitions. */
export function namesOnlyBuiltIns(words: string[]): boolean {
  const { kinds = [] } = splitWords(words);
  return kinds.every((kind) => isResourceName(kind));
}

/** Like `parseSelector`, but it also finds the prefix, and knows the custom resources of any of the states. */
export async function resolveSelector(words: string[], flags: SelectorFlags, ...states: State[]): Promise<Selector> {
  // A mistake in the command shows before anything is read.
  const builtIn = namesOnlyBuiltIns(words) ? parseSelector(words, flags) : undefined;
  const prefix = (await PrefixSearch.in(states, flags.etcdPrefix)).choose();
  return { ...(builtIn ?? parseSelector(words, flags, await knownResources(prefix, ...states))), prefix };
}

/** Everything but the labels, which only the value holds. */
export function matchesKey({ resources, name, namespace }: Criteria, place: ObjectKey): boolean {
  if (name !== undefined && place.name !== name) return false;
  if (resources && !resources.some(({ folder }) => folder === place.folder)) return false;
  if (namespace === undefined) return true;
  if (place.namespace !== undefined) return place.namespace === namespace;
  if (resources) return true;
  return place.folder === 'namespaces' && place.name === namespace;
}

export const matchesLabels = ({ labels }: Criteria, object: KubeObject) =>
  meetsRequirements(labels, object.metadata.labels ?? {});

/** The narrowest range that holds every selected key. */
export function rangeOf({ prefix, resources, namespace }: Selector): KeyRange {
  const [only, another] = resources ?? [];
  if (!only || another) return keysUnder(prefix);
  return keysUnder(folderPrefix(prefix, only.folder, only.namespaced ? namespace : undefined));
}

/** `matchesKey` for keys that are held as latin1 strings, as `State.read` takes it. */
export function keyFilter(selector: Selector): (name: string) => boolean {
  // Looking for a word that every selected key holds spares parsing the others. A named kind may have no namespace.
  const word = selector.name ?? (selector.resources ? undefined : selector.namespace) ?? '';
  const storedWord = Buffer.from(word).toString('latin1');
  return (name) => {
    if (!name.includes(storedWord)) return false;
    const place = parseObjectKey(selector.prefix, keyBytes(name));
    return place !== undefined && matchesKey(selector, place);
  };
}

export interface Selected {
  place: ObjectKey;
  stored: KeyValue;
  decoded: Decoded;
  /** `-l` was given, and this value cannot be read, so it may or may not be meant. The caller must say so. */
  labelsUnknown: boolean;
}

/** The selected objects, in the order of their keys. */
export async function* selectObjects(state: State, selector: Selector, decoder: Decoder): AsyncGenerator<Selected> {
  for await (const stored of state.read(rangeOf(selector), keyFilter(selector))) {
    const place = parseObjectKey(selector.prefix, stored.key);
    if (!place) continue;
    const decoded = decoder.decode(stored);
    if (decoded.object && !matchesLabels(selector, decoded.object)) continue;
    yield { place, stored, decoded, labelsUnknown: !decoded.object && selector.labels.length > 0 };
  }
}

/** The other namespaces in which the selector's kinds and name would find something. It reads no value. */
async function namespacesWith(state: State, selector: Selector): Promise<string[]> {
  const anywhere = { ...selector, namespace: undefined };
  const found = new Set<string>();
  await eachName(state, rangeOf(anywhere), (name) => {
    const place = parseObjectKey(selector.prefix, keyBytes(name));
    if (place?.namespace && place.namespace !== selector.namespace && matchesKey(anywhere, place))
      found.add(place.namespace);
  });
  return [...found].sort();
}

/** Such as `deployments named "web" in namespace shop`. */
export function describeSelector({ resources, name, namespace, labels }: Criteria): string {
  const parts = [resources?.map(({ plural }) => plural).join(' or ') ?? 'objects'];
  if (name !== undefined) parts.push(`named "${name}"`);
  if (labels.length) parts.push('with those labels');
  const isNamespaced = resources?.some(({ namespaced }) => namespaced) ?? true;
  if (isNamespaced && namespace !== undefined) parts.push(`in namespace ${namespace}`);
  return parts.join(' ');
}

const MAX_NAMESPACES_SHOWN = 5;

/** A next step for someone who has the wrong namespace, or undefined if there is no other to try. */
export function elsewhereHint({ resources }: Criteria, namespaces: string[]): string | undefined {
  if (!namespaces.length) return undefined;
  const flags = namespaces.slice(0, MAX_NAMESPACES_SHOWN).map((namespace) => `-n ${shellWord(namespace)}`);
  if (!resources)
    return `If that was made later, choose a later point, or run \`lifeboat backup\` first. For another namespace, give ${flags.join(' or ')}, or -A.`;
  return `Another namespace has that: try ${flags.join(' or ')}, or -A for all of them.`;
}

/** The error for a selector that finds nothing. If another namespace has what it names, it says which. */
export async function nothingSelected(state: State, selector: Selector): Promise<LifeboatError> {
  const others = selector.namespace === undefined ? [] : await namespacesWith(state, selector);
  return new LifeboatError(
    'not-found',
    `There are no ${describeSelector(selector)} at revision ${state.revision}.`,
    elsewhereHint(selector, others) ??
      'Check the spelling, or try another --time. What was made since the last backup needs `lifeboat backup` first. `lifeboat deleted` shows what was deleted, and when.',
  );
}
