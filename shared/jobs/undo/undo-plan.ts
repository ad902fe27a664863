// What an undo does with each object: a pure function of the state then, the state now, and what was selected.

import { compare } from '../../core/order.ts';
import { isKubernetes } from '../../kubernetes/values.ts';
import { comebackOf, whyMadeAnew, whyNeedless } from './comeback.ts';
import { applyGuards, stillTerminating } from './guards.ts';
import {
  CLAIMS,
  comesWithNamespace,
  controllerOf,
  isAlive,
  isContainer,
  isSameObject,
  isTerminating,
  Ownership,
  ownersOf,
  type Stored,
  VOLUMES,
  wasBroughtBack,
} from './objects.ts';
import {
  blocked,
  type Facts,
  IS_NEWER,
  leftInOrder,
  type ObjectStep,
  type Verdict,
  type Wish,
  writes,
} from './plan-steps.ts';
import { type Reversion, reversionOf } from './reverted.ts';
import { companionsOf } from './volumes.ts';

const LOOKED_AFTER = 'its controller looks after it';

const whyLeftAlone = (stored: Stored, { named }: Wish, objects: Facts['now']) =>
  stored.id === named ? undefined : (whyMadeAnew(stored, objects) ?? (controllerOf(stored) && LOOKED_AFTER));

function judgeExtra(live: Stored, wish: Wish, { now }: Facts): Verdict | undefined {
  const note = isTerminating(live) ? 'it is being deleted' : whyLeftAlone(live, wish, now);
  if (wish.deleteExtra) return note ? { action: 'skip', note } : { action: 'delete' };
  return note ? undefined : { action: 'keep', note: IS_NEWER };
}

function judgeEdited(old: Stored, live: Stored, wish: Wish, facts: Facts): Reversion | undefined {
  const reversion = reversionOf(old, live, old.id === wish.named, facts);
  const note = whyLeftAlone(live, wish, facts.now);
  if (note) return reversion?.action === 'keep' ? undefined : reversion && { action: 'skip', note };
  return isTerminating(live) && !isTerminating(old) ? stillTerminating(live) : reversion;
}

function judgeExisting(old: Stored, live: Stored, wish: Wish, facts: Facts): Verdict {
  const needless = whyNeedless(old, old.id === wish.named, facts);
  if (needless) return { action: 'skip', note: needless };
  if (isTerminating(live)) return stillTerminating(live);
  if (isSameObject(old, live)) return { action: 'keep', note: 'it exists' };
  if (isContainer(old) || comesWithNamespace(old)) return { action: 'keep', note: 'a new one has its name' };
  if ([CLAIMS, VOLUMES].includes(old.place.folder))
    return blocked('another object has its name now, and may hold newer data. Neither was touched');
  const isAlike = old.id !== wish.named && (reversionOf(old, live, false, facts)?.action ?? 'keep') === 'keep';
  if (isAlike) return { action: 'keep', note: 'a new one has its name, and the same content' };
  return blocked(`another object has its name now. ${facts.remedies.revert(old)} gives that one the old content`);
}

/** A controller that lives on makes its own dependents. One that an undo has brought back has lost them. */
function hasWorkingController(old: Stored, { now }: Facts, ownership: Ownership): boolean {
  const reference = controllerOf(old);
  const controller = reference && ownership.find(reference, old);
  const live = controller && now.get(controller.id);
  return controller !== undefined && isAlive(live) && old.place.folder !== CLAIMS && !wasBroughtBack(controller, live);
}

function judgeMissing(old: Stored, wish: Wish, facts: Facts, ownership: Ownership): Reversion {
  const isNamed = old.id === wish.named;
  const needless = whyNeedless(old, isNamed, facts);
  // Leaving out the very object that was asked for is no success.
  if (needless) return { action: isNamed ? 'blocked' : 'skip', note: needless };
  if (!isNamed && hasWorkingController(old, facts, ownership)) return { action: 'skip', note: LOOKED_AFTER };
  return comebackOf(old, isNamed, facts);
}

/** Undefined where there is nothing to do or to say. */
function judge(id: string, wish: Wish, facts: Facts, ownership: Ownership): Reversion | undefined {
  const [old, live] = [facts.before.get(id), facts.now.get(id)];
  if (!old) return live && judgeExtra(live, wish, facts);
  if (live?.kv.value.equals(old.kv.value) && wish.overwrites) return undefined;
  // A value that someone has spoiled is as good as missing.
  if (!live || (wish.overwrites && !isKubernetes(live.kv.value))) return judgeMissing(old, wish, facts, ownership);
  const lacksOwners = wasBroughtBack(old, live) && ownersOf(live).length < ownersOf(old).length;
  if (facts.isResumed && lacksOwners && live.object && isAlive(live)) return { action: 'link' };
  return wish.overwrites ? judgeEdited(old, live, wish, facts) : judgeExisting(old, live, wish, facts);
}

export function planUndo(wish: Wish, facts: Facts): ObjectStep[] {
  const { before, now, remedies } = facts;
  const ownership = new Ownership(before);
  const steps = new Map<string, ObjectStep>();
  function add(id: string, verdict?: Reversion): ObjectStep | undefined {
    const live = now.get(id);
    const stored = before.get(id) ?? live;
    if (!stored || !verdict) return undefined;
    const step = { ...verdict, key: stored.kv.key, stored, live, owners: [] };
    steps.set(id, step);
    return step;
  }

  // A Set's loop also visits the companions that are added meanwhile.
  const ids = new Set(wish.ids);
  for (const id of ids) {
    const step = add(id, judge(id, wish, facts, ownership));
    if (!step || !writes(step)) continue;
    if (step.action !== 'link' && wish.isLeftOver?.(step.key) === false) Object.assign(step, leftInOrder(remedies));
    else for (const companion of companionsOf(step, before)) if (!now.has(companion.id)) ids.add(companion.id);
  }
  applyGuards(steps, facts, wish.named, (step, { action, note }) => Object.assign(step, { action, note }));

  for (const step of steps.values()) {
    const owners = ownership.ownersOf(step.stored).flatMap(({ id }) => steps.get(id) ?? []);
    step.owners = owners.filter(({ action }) => action === 'create' || action === 'link');
  }
  for (const [id, verdict] of wish.doubtful) if (!steps.has(id)) add(id, verdict);
  const rank = ({ stored }: ObjectStep) => (stored.id === wish.named ? '' : stored.id);
  return [...steps.values()].sort((a, b) => compare(rank(a), rank(b)));
}
