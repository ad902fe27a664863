// The Kubernetes objects that differ between two points.
import { isDeepStrictEqual } from 'node:util';
import { BUILT_IN } from '../../kubernetes/built-in.ts';
import { changedFields } from '../../kubernetes/field-changes.ts';
import type { Decoded, Decoder } from '../../kubernetes/object.ts';
import { type ObjectKey, parseObjectKey } from '../../kubernetes/object-keys.ts';
import { PrefixSearch } from '../../kubernetes/prefix.ts';
import { knownResources } from '../../kubernetes/resources.ts';
import {
  keyFilter,
  matchesLabels,
  namesOnlyBuiltIns,
  nothingSelected,
  parseSelector,
  rangeOf,
  type Selector,
  type SelectorFlags,
} from '../../kubernetes/selector.ts';
import type { State } from '../../model/key-range.ts';
import { stateOfView } from '../../points/state.ts';
import type { View } from '../../points/view.ts';
import { type Difference, differences } from './keys.ts';
import { isNoise, shortfallOf } from './object-reading.ts';

export interface ObjectDiffRequest extends SelectorFlags {
  words: string[];
  allKinds?: boolean;
  showManagedFields?: boolean;
}

export interface ObjectDifference extends Difference {
  place: ObjectKey;
  was?: Decoded;
  is?: Decoded;
  /** Absent unless both sides can be read. */
  fields?: string[];
}

/** A custom kind may be defined on one side only, and so may the whole cluster. */
async function selectorFor(states: State[], request: ObjectDiffRequest): Promise<Selector> {
  const builtIn = namesOnlyBuiltIns(request.words) ? parseSelector(request.words, request) : undefined;
  const prefixes = new PrefixSearch(request.etcdPrefix);
  for (const state of states) await prefixes.look(state);
  const prefix = prefixes.choose();
  if (builtIn) return { ...builtIn, prefix };
  const byFolder = new Map(BUILT_IN.map((resource) => [resource.folder, resource]));
  for (const state of states) {
    for (const resource of await knownResources(prefix, state)) {
      const isOnlyFolder = resource.kind === resource.plural;
      if (!isOnlyFolder || !byFolder.has(resource.folder)) byFolder.set(resource.folder, resource);
    }
  }
  return { ...parseSelector(request.words, request, [...byFolder.values()]), prefix };
}

function fieldsBetween(was: Decoded | undefined, is: Decoded | undefined, showManagedFields = false) {
  if (!was?.object || !is?.object) return undefined;
  const fields = changedFields(was.object, is.object);
  if (showManagedFields && !isDeepStrictEqual(was.object.metadata.managedFields, is.object.metadata.managedFields))
    fields.push('metadata.managedFields');
  return fields;
}

/** With `-l`, an object counts if either side has the labels, or cannot be read. */
export async function* objectDifferences(
  before: View,
  after: View,
  request: ObjectDiffRequest,
  decoder: Decoder,
): AsyncGenerator<ObjectDifference> {
  const selector = await selectorFor([before, after].map(stateOfView), request);
  const isSelected = keyFilter(selector);
  let foundAny = false;
  const wanted = (name: string) => {
    const selected = isSelected(name);
    foundAny ||= selected;
    return selected;
  };

  for await (const difference of differences(before, after, rangeOf(selector), wanted)) {
    const place = parseObjectKey(selector.prefix, difference.key);
    if (!place || isNoise(place, selector, request.allKinds)) continue;
    const was = difference.before && decoder.decode(difference.before);
    const is = difference.after && decoder.decode(difference.after);
    const sides = [was, is].filter((side) => side !== undefined);
    if (!sides.some(({ object }) => !object || matchesLabels(selector, object))) continue;
    const fields = fieldsBetween(was, is, request.showManagedFields);
    // The bytes also differ when a value was only encrypted anew, or its managed fields changed.
    if (fields?.length === 0 && !sides.some(shortfallOf)) continue;
    yield { ...difference, place, was, is, fields };
  }
  // A mistyped namespace must not look like one in which nothing changed.
  if (!foundAny) throw await nothingSelected(stateOfView(after), selector);
}
