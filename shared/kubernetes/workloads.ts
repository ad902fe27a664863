// Where an object describes its Pods.
import { fieldOf, isRecord, type Placed, recordsAt } from './object.ts';

/** The Pod itself, or the template of a workload's Pods. Many custom resources have theirs in the same place. */
export function podOf({ place, object }: Pick<Placed, 'place'> & Partial<Placed>): Record<string, unknown> | undefined {
  if (place.folder === 'pods') return object;
  const template = fieldOf(fieldOf(object?.spec, 'jobTemplate', 'spec') ?? object?.spec ?? object, 'template');
  return isRecord(template) ? template : undefined;
}

export const containersOf = (spec: unknown) => [...recordsAt(spec, 'initContainers'), ...recordsAt(spec, 'containers')];
