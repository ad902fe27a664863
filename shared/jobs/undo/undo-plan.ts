// What an undo does with each object: a pure function of the state then, the state now, and what was selected.

import { compare } from '../../core/order.ts';
import { isUninstalled, recordAt } from '../../kubernetes/helm.ts';
import { NODES } from '../../kubernetes/resources.ts';
import { isKubernetes } from '../../kubernetes/values.ts';
import { cancellationOf, stillTerminating } from './cancel.ts';
import { comebackOf, whyMadeAnew, whyNeedless } from './comeback.ts';
import { applyGuards } from './guards.ts';
import { judgeMadeAgain } from './made-again.ts';
import {
  CLAIMS,
  controllerOf,
  isAlive,
  isSameObject,
  isTerminating,
  Ownership,
  ownersOf,
  type Stored,
  wasBroughtBack,
} from './objects.ts';
import {
  comesBack,
  type Facts,
  IS_NEWER,
  leftInOrder,
  type ObjectStep,
  type Verdict,
  type Wish,
  writes,
} from './plan-steps.ts';
import { reboundVolume } from './rebinding.ts';
import { type Reversion, reversionOf } from './reverted.ts';
import { companionsOf, volumeIdOf } from './volumes.ts';

const LOOKED_AFTER = 'its controller looks after it';

const isNamedIn = ({ named = [] }: Wish, { id }: Stored) => named.includes(id);

const whyLeftAlone = (stored: Stored, { named }: Wish, objects: Facts['now']) =>
  named?.includes(stored.id) ? undefined : (whyMadeAnew(stored, objects) ?? (controllerOf(stored) && LOOKED_AFTER));

function judgeExtra(live: Stored, wish: Wish, { now }: Facts): Verdict | undefined {
  const note = isTerminating(live) ? 'it is being deleted' : whyLeftAlone(live, wish, now);
  if (wish.deleteExtra) return note ? { action: 'skip', note } : { action: 'delete' };
  return note ? undefined : { action: 'keep', note: IS_NEWER };
}

function judgeEdited(old: Stored, live: Stored, wish: Wish, facts: Facts): Reversion | undefined {
  const reversion = reversionOf(old, live, isNamedIn(wish, old), facts);
  const note = whyLeftAlone(live, wish, facts.now);
  if (note) return reversion?.action === 'keep' ? undefined : reversion && { action: 'skip', note };
  return isTerminating(live) && !isTerminating(old) ? stillTerminating(live, facts) : reversion;
}

/** With --keep-history, an uninstall only marks the newest record. A newer one shows that Helm has moved on. */
function isLeftByUninstall(live: Stored, { now }: Facts): boolean {
  const record = isUninstalled(live.object) && recordAt(live.place);
  if (!record) return false;
  const others = [...now.values()].map(({ place }) => recordAt(place));
  return !others.some((other) => other?.release === record.release && other.version > record.version);
}

function judgeExisting(old: Stored, live: Stored, wish: Wish, facts: Facts): Reversion {
  const needless = whyNeedless(old, isNamedIn(wish, old), facts);
  if (needless) return { action: 'skip', note: needless };
  const isSame = isSameObject(old, live);
  if (isTerminating(live))
    return wish.cancels && isSame ? cancellationOf(old, live, facts) : stillTerminating(live, facts);
  if (!isSame) return judgeMadeAgain(old, live, wish, facts);
  const reinstated = isLeftByUninstall(live, facts) && reversionOf(old, live, false, facts);
  return reinstated || { action: 'keep', note: 'it exists' };
}

/** A controller that lives on makes its own dependents. One that an undo has brought back has lost them. */
function hasWorkingController(old: Stored, { now }: Facts, ownership: Ownership): boolean {
  const reference = controllerOf(old);
  const controller = reference && ownership.find(reference, old);
  const live = controller && now.get(controller.id);
  return controller !== undefined && isAlive(live) && old.place.folder !== CLAIMS && !wasBroughtBack(controller, live);
}

function judgeMissing(old: Stored, wish: Wish, facts: Facts, ownership: Ownership): Reversion {
  const isNamed = isNamedIn(wish, old);
  const needless = whyNeedless(old, isNamed, facts);
  // Leaving out the very object that was asked for is no success.
  if (needless) return { action: isNamed ? 'blocked' : 'skip', note: needless };
  // Autoscalers remove Nodes all day, and Pods would be scheduled to one that has no machine.
  if (!isNamed && !wish.overwrites && old.place.folder === NODES)
    return { action: 'skip', note: `its machine may be gone. If not, run ${facts.remedies.undeleteLast(old)}` };
  if (!isNamed && !wish.cancels && hasWorkingController(old, facts, ownership))
    return { action: 'skip', note: LOOKED_AFTER };
  return comebackOf(old, isNamed, facts);
}

/** Undefined where there is nothing to do or to say. */
function judge(id: string, wish: Wish, facts: Facts, ownership: Ownership): Reversion | undefined {
  const [old, live] = [facts.before.get(id), facts.now.get(id)];
  if (!old) return live && judgeExtra(live, wish, facts);
  if (live?.kv.value.equals(old.kv.value) && wish.overwrites) return undefined;
  // A value that someone has spoiled is as good as missing.
  if (!live || (wish.overwrites && !isKubernetes(live.kv.value))) return judgeMissing(old, wish, facts, ownership);
  const isBack = wish.cancels ? isSameObject(old, live) : wasBroughtBack(old, live);
  const lacksOwners = isBack && ownersOf(live).length < ownersOf(old).length;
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

  const isWanted = ({ id }: Stored) => !now.has(id) || (wish.cancels && isTerminating(now.get(id)));
  // A Set's loop also visits the companions that are added meanwhile.
  const ids = new Set(wish.ids);
  for (const id of ids) {
    const step = add(id, judge(id, wish, facts, ownership));
    if (!step || !writes(step)) continue;
    // An earlier run may have passed over what only --replace writes.
    const isExempt = step.action === 'link' || (wish.replaces && step.action === 'update');
    if (!isExempt && wish.isLeftOver?.(step.key) === false) Object.assign(step, leftInOrder(remedies));
    else for (const companion of companionsOf(step, before)) if (isWanted(companion)) ids.add(companion.id);
  }
  for (const { stored, live } of [...steps.values()].filter((step) => step.rebinds && writes(step))) {
    const volume = now.get(volumeIdOf(stored) ?? '');
    if (volume && live) add(volume.id, reboundVolume(volume, live, facts));
  }
  applyGuards(steps, facts, wish.named, (step, { action, note }) => Object.assign(step, { action, note }));

  for (const step of steps.values()) {
    const owners = ownership.ownersOf(step.stored).flatMap(({ id }) => steps.get(id) ?? []);
    step.owners = owners.filter((owner) => comesBack(owner) || owner.action === 'link');
  }
  for (const [id, verdict] of wish.doubtful) if (!steps.has(id)) add(id, verdict);
  const rank = ({ stored }: ObjectStep) => (isNamedIn(wish, stored) ? ` ${stored.id}` : stored.id);
  return [...steps.values()].sort((a, b) => compare(rank(a), rank(b)));
}
