// What an undelete does with each object: a pure function of the state before the deletion, and the state now.
import { compare } from '../../core/order.ts';
import { objectKey } from '../../kubernetes/object-keys.ts';
import { addressChecker, type ServiceOutcome } from '../revert/addresses.ts';
import {
  CRDS,
  commandName,
  hasController,
  isTerminating,
  type Objects,
  ownerFinder,
  ownersOf,
  SERVICES,
  type Stored,
  uidOf,
  whyMadeAnew,
} from '../revert/objects.ts';
import { pointWords, storedStateCommand, undeleteCommand } from '../revert/remedies.ts';
import {
  caveat,
  definitionKey,
  definitionObstacle,
  isExpiredJob,
  namespaceObstacle,
  type Points,
  stillTerminating,
  volumeObstacle,
  wouldRunAgain,
} from './obstacles.ts';
import { canUnlink } from './owner-links.ts';

export interface Item {
  /** As it was. */
  stored: Stored;
  /**
   * `link` gives its owners back to an object that an interrupted run wrote. `keep` exists now. `skip` is not needed.
   * `blocked` is needed, but cannot come back.
   */
  action: 'create' | 'link' | 'keep' | 'skip' | 'blocked';
  note?: string;
  /** The items that own it. */
  owners: Item[];
  outcome?: ServiceOutcome | 'unlinked' | 'removed';
}

export interface PlanInput extends Points {
  target: Stored;
  then: Objects;
  now: Objects;
  endedLeases: Set<bigint>;
  time: number;
  /** An earlier run began to write this state, and did not finish. */
  resuming?: boolean;
  /** The target is back already. Then only these keys may be written. */
  onlyKeys?: Set<string>;
}

type Verdict = Pick<Item, 'action' | 'note'>;

export const isContainer = ({ place }: Stored) => place.folder === 'namespaces' || place.folder === CRDS;

/** Controllers make these two as soon as a namespace appears. */
export const comesWithNamespace = ({ place: { folder, name } }: Stored) =>
  (folder === 'serviceaccounts' && name === 'default') || (folder === 'configmaps' && name === 'kube-root-ca.crt');

export function isSameObject(old: Stored, live: Stored): boolean {
  if (old.object && live.object) return uidOf(old) === uidOf(live);
  return old.kv.createRevision === live.kv.createRevision || old.kv.value.equals(live.kv.value);
}

/** Whether Kubernetes deletes `stored` with `target`, although no reference says so. */
function isInside(stored: Stored, target: Stored): boolean {
  if (target.place.folder === 'namespaces') return stored.place.namespace === target.place.name;
  if (target.place.folder === CRDS) return definitionKey(stored) === target.key;
  return (
    stored.place.folder === 'services/endpoints' &&
    objectKey(stored.prefix, { ...stored.place, folder: SERVICES }) === target.key
  );
}

/** The target, what it contains, and all that those own. Each object comes with its owners. */
function select(target: Stored, then: Objects): Map<Stored, Stored[]> {
  const findOwner = ownerFinder(then);
  const owners = new Map<Stored, Stored[]>();
  const dependents = new Map<Stored, Stored[]>();
  for (const stored of then.values()) dependents.set(stored, []);
  for (const stored of then.values()) {
    const found = ownersOf(stored).flatMap((owner) => findOwner(owner, stored) ?? []);
    owners.set(stored, found);
    for (const owner of found) dependents.get(owner)?.push(stored);
  }
  // A Set's loop also visits what is added meanwhile.
  const selected = new Set([target, ...[...then.values()].filter((stored) => isInside(stored, target))]);
  for (const stored of selected) for (const dependent of dependents.get(stored) ?? []) selected.add(dependent);
  return new Map([...selected].map((stored) => [stored, owners.get(stored) ?? []]));
}

function whyNeedless(stored: Stored, { then, target, endedLeases, time }: PlanInput): string | undefined {
  const madeAnew = stored !== target && whyMadeAnew(stored, then);
  if (madeAnew) return madeAnew;
  if (endedLeases.has(stored.kv.lease)) return 'its etcd lease has ended';
  if (isTerminating(stored)) return 'it was already being deleted';
  if (isExpiredJob(stored, time)) return 'it had finished, and its time to live is over';
  if (stored !== target && wouldRunAgain(stored) && hasController(stored))
    return 'it would run again; its owner starts the next Job';
  return undefined;
}

function judgeExisting(stored: Stored, live: Stored, { resuming, origin }: PlanInput): Verdict {
  if (isTerminating(live)) return { action: 'blocked', note: stillTerminating(live) };
  if (isSameObject(stored, live)) {
    const wasRewritten = live.kv.createRevision !== stored.kv.createRevision;
    const lacksOwners = ownersOf(live).length < ownersOf(stored).length && canUnlink(stored.kv.value);
    return resuming && wasRewritten && lacksOwners ? { action: 'link' } : { action: 'keep', note: 'it exists' };
  }
  if (isContainer(stored) || comesWithNamespace(stored)) return { action: 'keep', note: 'a new one has its name' };
  return {
    action: 'blocked',
    note: `another object has its name now. Delete that and run this again, or overwrite it with ${storedStateCommand(`revert ${commandName(stored.place)}`, origin)}`,
  };
}

export function planUndelete(input: PlanInput): Item[] {
  const { target, then, now, origin, chosen } = input;
  const selected = select(target, then);
  const after = new Map(now);
  const whyTaken = addressChecker(now, origin);
  const findLiveOwner = ownerFinder(now);
  const items = new Map<Stored, Item>();

  function judgeOwners(stored: Stored, owners: Item[]): Verdict | undefined {
    const [first] = ownersOf(stored);
    if (!first || owners.some(({ action }) => action === 'create')) return undefined;
    const alive = ownersOf(stored).flatMap((owner) => findLiveOwner(owner, stored) ?? []);
    if (alive.some((owner) => !isTerminating(owner))) return undefined;
    if (owners.length && owners.every(({ action }) => action === 'skip'))
      return { action: 'skip', note: 'its owner is left out' };
    if (owners.length) return { action: 'blocked', note: `its owner, ${first.kind} ${first.name}, cannot come back` };
    const [old] = selected.get(stored) ?? [];
    const remedy = old
      ? `Run ${undeleteCommand(commandName(old.place), chosen)}`
      : 'Apply a copy without that reference';
    return {
      action: 'blocked',
      note: `its owner, ${first.kind} ${first.name}, is gone, so Kubernetes would delete it again. ${remedy}`,
    };
  }

  function judge(stored: Stored, owners: Item[]): Verdict {
    const needless = whyNeedless(stored, input);
    // Leaving out the very object that was asked for is no success.
    if (needless) return { action: stored === target ? 'blocked' : 'skip', note: needless };
    const live = now.get(stored.key);
    if (live) return judgeExisting(stored, live, input);

    if (input.onlyKeys && !input.onlyKeys.has(stored.key))
      return {
        action: 'blocked',
        note: `${commandName(target.place)} is back, so this may have been deleted on purpose. To bring it back too, add ${pointWords(origin)}`,
      };
    const homeless = namespaceObstacle(stored, after, input) ?? definitionObstacle(stored, then, after, input);
    if (homeless) return { action: 'blocked', note: homeless };
    const ownerless = judgeOwners(stored, owners);
    if (ownerless) return ownerless;
    const obstacle = stored.place.folder === SERVICES ? whyTaken(stored) : volumeObstacle(stored, after, input);
    if (obstacle) return { action: 'blocked', note: obstacle };
    if (stored !== target && wouldRunAgain(stored))
      return {
        action: 'blocked',
        note: `it had not finished then, so it would run again, even if it has finished since. To run it: ${undeleteCommand(commandName(stored.place), origin)}`,
      };
    return { action: 'create', note: caveat(stored, after) };
  }

  /** Owners are judged before their dependents. In a ring of owners, the one that is met twice counts as coming back. */
  function visit(stored: Stored): Item {
    const known = items.get(stored);
    if (known) return known;
    const item: Item = { stored, action: 'create', owners: [] };
    items.set(stored, item);
    item.owners = (selected.get(stored) ?? []).filter((owner) => selected.has(owner)).map(visit);
    Object.assign(item, judge(stored, item.owners));
    if (item.action === 'create') after.set(stored.key, stored);
    return item;
  }

  const all = [...selected.keys()];
  for (const stored of [...all.filter(isContainer), ...all]) visit(stored);
  const rank = ({ stored }: Item) => (stored === target ? '' : stored.key);
  return [...items.values(), ...unreadableNeighbours(input, selected)].sort((a, b) => compare(rank(a), rank(b)));
}

/** Values that are gone too, and whose owners cannot be read. They may have been deleted on purpose, so none is written. */
function unreadableNeighbours({ target, then, now, origin }: PlanInput, selected: Map<Stored, Stored[]>): Item[] {
  if (target.place.folder === 'namespaces') return [];
  const gone = [...then.values()].filter((stored) => !stored.object && !selected.has(stored) && !now.has(stored.key));
  const needed = gone.filter((stored) => !whyMadeAnew(stored, then));
  // Whoever brings Secrets back one by one, as the note says, has not failed because the next is still missing.
  const action = target.place.folder === 'secrets' ? 'skip' : 'blocked';
  return needed.map((stored) => ({
    stored,
    action,
    owners: [],
    note: `it is gone too, and may have gone with ${commandName(target.place)}, but its owners cannot be read. Run this again with --encryption-config, or run ${undeleteCommand(commandName(stored.place), origin)}`,
  }));
}
