// The changes of Kubernetes objects: which fields each touched, and who made it.

import { LifeboatError } from '../../core/errors.ts';
import { BUILT_IN } from '../../kubernetes/built-in.ts';
import { changedFields, isStatusField, managersOfChange } from '../../kubernetes/field-changes.ts';
import type { Decoded, Decoder } from '../../kubernetes/object.ts';
import { type ObjectKey, parseObjectKey } from '../../kubernetes/object-keys.ts';
import { PrefixSearch } from '../../kubernetes/prefix.ts';
import {
  DEFINITIONS,
  findResource,
  isResourceName,
  type NamedResource,
  resourcesInCategory,
  SeenResources,
} from '../../kubernetes/resources.ts';
import {
  type Criteria,
  describeSelector,
  elsewhereHint,
  matchesKey,
  matchesLabels,
  namesOnlyBuiltIns,
  parseSelector,
  type Selector,
  type SelectorFlags,
  splitWords,
} from '../../kubernetes/selector.ts';
import { keyBytes } from '../../snapshot/keyspace.ts';
import type { Event } from './key-history.ts';
import { isNoise } from './object-reading.ts';

/**
 * Picks keys while the history is read. Custom kinds are only known afterwards, from the definitions in that same history,
 * so until then it keeps every key that may be meant.
 */
export class ObjectSearch {
  readonly #words: string[];
  readonly #flags: SelectorFlags & { allKinds?: boolean };
  readonly #onlyBuiltIns: boolean;
  readonly #loose: Criteria;
  readonly #prefixes: PrefixSearch;
  /** The prefix that this reading assumes. */
  #prefix: string;
  /** The built-in kinds that the words do not name. */
  readonly #unwantedFolders: Set<string>;
  /** One object for each folder and namespace in which the name was seen. */
  readonly #seen = new Map<string, ObjectKey>();
  #seenResources = new SeenResources();

  constructor(words: string[], flags: SelectorFlags & { allKinds?: boolean }) {
    this.#words = words;
    this.#flags = flags;
    this.#prefixes = new PrefixSearch(flags.etcdPrefix);
    this.#prefix = this.#prefixes.likeliest;
    this.#onlyBuiltIns = namesOnlyBuiltIns(words);
    const { kinds = [], name } = splitWords(words);
    this.#loose = this.#onlyBuiltIns ? parseSelector(words, flags) : { ...parseSelector([], flags), name };
    const named = kinds.flatMap((kind) => (isResourceName(kind) ? findResource(kind) : resourcesInCategory(kind, [])));
    this.#unwantedFolders = new Set(BUILT_IN.filter((each) => !named.includes(each)).map(({ folder }) => folder));
  }

  /** `name` is a key as latin1 text. */
  wants(name: string): boolean {
    this.#prefixes.note(name);
    const place = parseObjectKey(this.#prefix, keyBytes(name));
    if (!place) return false;
    this.#seenResources.note(place);
    const loose = this.#loose;
    const hasName = loose.name === undefined || loose.name === place.name;
    if (hasName) this.#seen.set(`${place.folder} ${place.namespace}`, place);
    if (this.#onlyBuiltIns) return matchesKey(loose, place) && !isNoise(place, loose, this.#flags.allKinds);
    if (place.folder === DEFINITIONS) return true;
    if (this.#unwantedFolders.has(place.folder)) return false;
    return place.namespace === undefined ? hasName : matchesKey(loose, place);
  }

  /** Whether the keys showed another prefix than the assumed one. If so, `wants` is ready to see them again. */
  startsOver(): boolean {
    const { likeliest } = this.#prefixes;
    if (likeliest === this.#prefix) return false;
    this.#prefix = likeliest;
    this.#seen.clear();
    this.#seenResources = new SeenResources();
    return true;
  }

  #resources(events: Event[]): NamedResource[] {
    for (const { key, stored } of events)
      if (stored && parseObjectKey(this.#prefix, key)?.folder === DEFINITIONS) this.#seenResources.define(stored);
    return this.#seenResources.all;
  }

  knowsKinds(events: Event[]): boolean {
    const { kinds = [] } = splitWords(this.#words);
    const resources = this.#resources(events);
    return kinds.every((kind) => isResourceName(kind, resources));
  }

  selector(events: Event[]): Selector {
    const prefix = this.#prefixes.choose();
    return { ...parseSelector(this.#words, this.#flags, this.#resources(events)), prefix };
  }

  /** `advice` is added to the hint. */
  nothingFound(selector: Selector, advice = ''): LifeboatError {
    const places = [...this.#seen.values()].filter((place) => matchesKey({ ...selector, namespace: undefined }, place));
    const namespaces = new Set(places.flatMap(({ namespace }) => namespace ?? []));
    const others = [...namespaces].filter((each) => selector.namespace !== undefined && each !== selector.namespace);
    const hint =
      elsewhereHint(selector, others.sort()) ?? 'Check the name with `lifeboat objects`, or name an older snapshot.';
    return new LifeboatError('not-found', `No change of ${describeSelector(selector)} is stored.`, hint + advice);
  }
}

export interface ObjectChange {
  event: Event;
  place: ObjectKey;
  /** Absent for a delete. */
  decoded?: Decoded;
  /** Absent unless this version and an earlier one can both be read. */
  fields?: string[];
  managers: string[];
  /** How many changes just before this one are not stored. Their fields count as this one's. */
  missedChanges: number;
}

function describeChange(event: Event, place: ObjectKey, previous: ObjectChange | undefined, decoder: Decoder) {
  const { stored, change } = event;
  const described: ObjectChange = { event, place, managers: [], missedChanges: 0 };
  if (!stored || change === 'deleted') return described;
  described.decoded = decoder.decode(stored);

  // An object of the same name that was deleted in between is another object.
  const earlier = previous?.event.stored?.createRevision === stored.createRevision ? previous : undefined;
  described.missedChanges = Number(stored.version - (earlier?.event.stored?.version ?? 0n)) - 1;
  const before = earlier?.decoded?.object;
  const after = described.decoded.object;
  if (before && after) described.fields = changedFields(before, after);
  if (after && (before || change === 'created')) described.managers = managersOfChange(before, after);
  return described;
}

/** With `-l`, an object counts if any of its versions has the labels, or cannot be read. */
export function objectChanges(events: Event[], selector: Selector, decoder: Decoder): ObjectChange[] {
  const changes: ObjectChange[] = [];
  const latest = new Map<string, ObjectChange>();
  const labelled = new Set<string>();
  for (const event of events) {
    const place = parseObjectKey(selector.prefix, event.key);
    if (!place || !matchesKey(selector, place)) continue;
    const identity = `${event.timeline} ${event.key}`;
    const change = describeChange(event, place, latest.get(identity), decoder);
    latest.set(identity, change);
    changes.push(change);
    const { decoded } = change;
    if (decoded && (!decoded.object || matchesLabels(selector, decoded.object))) labelled.add(event.key.toString());
  }
  if (!selector.labels.length) return changes;
  return changes.filter(({ event }) => labelled.has(event.key.toString()));
}

/** A field that this release does not know may have changed as well, so such a change never counts. */
export function isStatusOnly({ fields, decoded }: ObjectChange): boolean {
  if (!fields || !decoded?.object || decoded.unknown.length) return false;
  return fields.every(isStatusField);
}
