// The name of a custom kind means nothing once its CRD is deleted, so it is looked up in the past.

import { BUILT_IN } from '../../kubernetes/built-in.ts';
import { folderPrefix } from '../../kubernetes/object-keys.ts';
import { keysUnder } from '../../kubernetes/prefix.ts';
import {
  DEFINITIONS,
  definedResource,
  isResourceName,
  knownResources,
  mergeResources,
  type NamedResource,
} from '../../kubernetes/resources.ts';
import type { Past } from './past.ts';
import { type Clues, type Lookup, walkBack } from './walk-back.ts';

/**
 * The cluster's resources, and its earlier ones as far back as it takes to know the word `kind`.
 * Give the result to `parseSelector` or `findResource`, which explain a word that is still unknown.
 */
export async function resourcesKnowing(lookup: Lookup, kind: string): Promise<NamedResource[]> {
  let known: NamedResource[] = BUILT_IN;
  if (isResourceName(kind, known)) return known;

  const { prefix } = lookup;
  const definitions = [keysUnder(folderPrefix(prefix, DEFINITIONS))];

  async function learnFrom(past: Past, upTo: bigint): Promise<true | undefined> {
    const atEnd = await knownResources(prefix, await past.stateAt(upTo));
    known = mergeResources(known, atEnd);
    if (isResourceName(kind, known)) return true;

    const defined: NamedResource[] = [];
    for await (const change of past.changes(definitions, past.first, upTo)) {
      const resource = definedResource(change);
      if (resource) defined.unshift(resource);
    }
    const atStart = await knownResources(prefix, await past.stateAt(past.first));
    known = mergeResources(known, defined, atStart);
    return isResourceName(kind, known) ? true : undefined;
  }

  const clues: Clues = { ranges: definitions, isClue: ({ deleted }) => deleted };
  await walkBack(lookup, { look: learnFrom, clues }, async () => {});
  return known;
}
