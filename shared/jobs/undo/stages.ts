// The order of an undo's writes. Two things work against it:
// - A controller that sees an owner without its dependents makes new ones, under the same names.
// - The garbage collector deletes a dependent whose owner it has not seen again yet, since it remembers deleted owners.
// So dependents are written first, without their ownerReferences, and get those back once every owner is there.
import { SECOND } from '../../core/units.ts';
import { CLAIMS, comesWithNamespace, definitionId, isContainer, isInside, SERVICES, VOLUMES } from './objects.ts';
import { comesBack, type ObjectStep, writes } from './plan-steps.ts';

/** Time for controllers to see one stage before the next comes. */
const PAUSE = 2 * SECOND;
/** A controller that was emptying a namespace or a CRD finishes its pass first. */
const CANCEL_PAUSE = 10 * SECOND;
/** The garbage collector looks for new kinds every 30 seconds. */
const DISCOVERY_PAUSE = 40 * SECOND;

/** What workloads refer to, in the order of writing. A token's Secret is deleted unless its account exists. */
const REFERRED_TO = [
  ...['serviceaccounts', 'limitranges', 'resourcequotas', 'networkpolicies', 'roles', 'rolebindings'],
  ...['configmaps', 'secrets', CLAIMS, VOLUMES, SERVICES, 'services/endpoints'],
];

export interface Stage {
  /** How long to wait first. */
  pause: number;
  /** `link` gives the objects their ownerReferences back. */
  work: 'write' | 'link';
  steps: ObjectStep[];
}

/** Level 0 has no owner among the steps, level 1 is owned by level 0, and so on. */
function byLevel(steps: ObjectStep[]): ObjectStep[][] {
  const known = new Map<ObjectStep, number>();
  const levelOf = (step: ObjectStep): number => {
    if (!known.has(step)) {
      // This ends the search in a ring of owners.
      known.set(step, 0);
      known.set(step, Math.max(-1, ...step.owners.map(levelOf)) + 1);
    }
    return known.get(step) ?? 0;
  };
  const levels: ObjectStep[][] = [];
  for (const step of steps) {
    const level = levelOf(step);
    levels[level] ??= [];
    levels[level].push(step);
  }
  return levels.filter(Boolean);
}

/** The collector deletes an owner of a kind that it does not watch yet, if it remembers that one's owner as deleted. */
function needsDiscovery(steps: ObjectStep[]): boolean {
  const present = new Set(steps.filter(({ action }) => action !== 'blocked').map(({ stored }) => stored.id));
  const owners = steps.filter(writes).flatMap((step) => step.owners);
  return owners.some((owner) => owner.owners.length && present.has(definitionId(owner.stored)));
}

export function stagesOf(steps: ObjectStep[]): Stage[] {
  const waiting = new Set(steps.filter((step) => writes(step) && step.action !== 'link'));
  const take = (test: (step: ObjectStep) => boolean) =>
    [...waiting].filter((step) => test(step) && waiting.delete(step));
  const rank = ({ stored }: ObjectStep) => REFERRED_TO.indexOf(stored.place.folder);

  const deletions = take(({ action }) => action === 'delete');
  const cancelled = steps.filter(({ action, stored }) => action === 'cancel' && isContainer(stored));
  const isBeingEmptied = ({ stored }: ObjectStep) => cancelled.some((each) => isInside(stored, each.stored));
  const containers = take(
    (step) => isContainer(step.stored) || (comesWithNamespace(step.stored) && !isBeingEmptied(step)),
  );
  // Their references cannot be taken out, so they follow whatever may own them.
  const unreadable = take(({ stored }) => !stored.object);
  const referredTo = take((step) => rank(step) >= 0).sort((a, b) => rank(a) - rank(b));
  const dependentsFirst = byLevel([...waiting]).reverse();

  const stages: Stage[] = [];
  const add = (work: Stage['work'], group: ObjectStep[], pause: number) => {
    if (group.length) stages.push({ work, steps: group, pause: stages.length || work === 'link' ? pause : 0 });
  };
  for (const group of [deletions, containers, referredTo]) add('write', group, 0);
  for (const level of dependentsFirst) add('write', level, PAUSE);

  const firstWithReferences = stages.length;
  add('write', unreadable, PAUSE);
  const isUnlinked = (step: ObjectStep) => comesBack(step) && step.owners.some(comesBack);
  add(
    'link',
    steps.filter((step) => step.action === 'link' || isUnlinked(step)),
    PAUSE,
  );

  const afterContainers = stages[stages.findIndex((each) => each.steps === containers) + 1];
  if (afterContainers && cancelled.length) afterContainers.pause = CANCEL_PAUSE;
  const stage = stages[firstWithReferences];
  if (stage && needsDiscovery(steps)) stage.pause = DISCOVERY_PAUSE;
  return stages;
}
