// The cluster-wide objects without which a namespace's objects are refused, or lack their rights.
import { fieldOf, listAt, type Placed, recordsAt } from '../object.ts';
import type { ObjectKey } from '../object-keys.ts';
import { DEFINITIONS } from '../resources.ts';
import { podSpecOf } from './pod-forms.ts';
import { namespaceOfSubject } from './rename.ts';

export const DEPENDENCY_FOLDERS = ['clusterrolebindings', 'clusterroles', 'priorityclasses', 'runtimeclasses'];

export const definitionName = ({ plural, group }: ObjectKey) => `${plural}.${group}`;

function selects(selector: unknown, labels: unknown): boolean {
  const meets = ({ key, operator, values }: Record<string, unknown>) => {
    const label = fieldOf(labels, String(key));
    const isThere = values ? listAt(values).includes(label) : label !== undefined;
    return isThere === (operator === 'In' || operator === 'Exists');
  };
  const wanted = Object.entries(fieldOf(selector, 'matchLabels') ?? {});
  return (
    wanted.every(([key, value]) => fieldOf(labels, key) === value) &&
    recordsAt(selector, 'matchExpressions').every(meets)
  );
}

/** A candidate that cannot be read has no `object`. */
type Candidate = Pick<Placed, 'place'> & Partial<Placed>;

function needs({ place, object }: Placed, { place: { folder, name }, object: candidate }: Candidate): boolean {
  switch (folder) {
    case DEFINITIONS:
      return name === definitionName(place);
    case 'priorityclasses':
      return name === podSpecOf(object)?.priorityClassName;
    case 'runtimeclasses':
      return name === podSpecOf(object)?.runtimeClassName;
    case 'clusterrolebindings':
      if (place.folder !== 'serviceaccounts') return false;
      // One that cannot be read may be needed, and is reported.
      return !candidate || listAt(candidate, 'subjects').some((each) => namespaceOfSubject(each) === place.namespace);
    case 'clusterroles':
      return (
        (fieldOf(object, 'roleRef', 'kind') === 'ClusterRole' && fieldOf(object, 'roleRef', 'name') === name) ||
        listAt(object, 'aggregationRule', 'clusterRoleSelectors').some((each) =>
          selects(each, candidate?.metadata.labels),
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
