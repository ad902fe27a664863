// The cluster-wide objects without which a namespace's objects are refused, or lack their rights.

import { meetsRequirements, requirementsOf } from '../labels.ts';
import { fieldOf, listAt, type Placed } from '../object.ts';
import { definitionName } from '../object-keys.ts';
import { DEFINITIONS } from '../resources.ts';
import { podOf } from '../workloads.ts';
import { namespaceOfSubject } from './rename.ts';

export const DEPENDENCY_FOLDERS = ['clusterrolebindings', 'clusterroles', 'priorityclasses', 'runtimeclasses'];

/** A candidate that cannot be read has no `object`. */
type Candidate = Pick<Placed, 'place'> & Partial<Placed>;

function needs({ place, object }: Placed, { place: { folder, name }, object: candidate }: Candidate): boolean {
  switch (folder) {
    case DEFINITIONS:
      return name === definitionName(place);
    case 'priorityclasses':
      return name === fieldOf(podOf({ place, object }), 'spec', 'priorityClassName');
    case 'runtimeclasses':
      return name === fieldOf(podOf({ place, object }), 'spec', 'runtimeClassName');
    case 'clusterrolebindings':
      if (place.folder !== 'serviceaccounts') return false;
      // One that cannot be read may be needed, and is reported.
      return !candidate || listAt(candidate, 'subjects').some((each) => namespaceOfSubject(each) === place.namespace);
    case 'clusterroles':
      return (
        (fieldOf(object, 'roleRef', 'kind') === 'ClusterRole' && fieldOf(object, 'roleRef', 'name') === name) ||
        listAt(object, 'aggregationRule', 'clusterRoleSelectors').some((each) =>
          meetsRequirements(requirementsOf(each), candidate?.metadata.labels ?? {}),
        )
      );
    default:
      return false;
  }
}

/** Those of the candidates that the objects need, directly or through one another. */
export function dependenciesOf<T extends Candidate>(objects: Candidate[], candidates: T[]): T[] {
  const waiting = new Set(candidates);
  const queue = [...objects];
  for (const { place, object } of queue) {
    if (!object) continue;
    const needed = [...waiting].filter((candidate) => needs({ place, object }, candidate));
    for (const each of needed) waiting.delete(each);
    queue.push(...needed);
  }
  return candidates.filter((candidate) => !waiting.has(candidate));
}
