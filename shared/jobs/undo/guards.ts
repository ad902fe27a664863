// The one set of guards. They run on the plan, and again on a fresh reading of the cluster before each write.

import { NODES } from '../../kubernetes/resources.ts';
import { addressGuard } from './addresses.ts';
import { stillTerminating } from './cancel.ts';
import { whyMadeAnew } from './comeback.ts';
import { versionGuard } from './definitions.ts';
import { isExpiredJob, wouldRunAgain } from './finished-work.ts';
import { ONLY_DATA } from './kind-rules.ts';
import { isRolloutHistory } from './made-again.ts';
import {
  CLAIMS,
  commandName,
  controllerOf,
  definitionId,
  idOf,
  isAlive,
  isContainer,
  isSameObject,
  isTerminating,
  namespaceId,
  Ownership,
  ownersOf,
  type Stored,
  specOf,
  uidOf,
  VOLUMES,
} from './objects.ts';
import {
  blocked,
  comesBack,
  type Facts,
  type Guard,
  isPending,
  type ObjectStep,
  type Outlook,
  type Verdict,
} from './plan-steps.ts';
import { rebindGuard } from './rebinding.ts';
import { GIVE_CONFIG } from './remedies.ts';
import { volumeGuard } from './volumes.ts';

/** Judges an object that Kubernetes deletes unless `id` exists. `what` is such as `its namespace`. */
function needs(what: string, id: string, outlook: Outlook): Verdict | undefined {
  const { before, after, steps, remedies } = outlook;
  const needed = after.get(id);
  if (needed) return isTerminating(needed) ? stillTerminating(needed, outlook) : undefined;
  const old = before.get(id);
  if (!old) return undefined;
  if (steps.has(id)) return blocked(`${what}, ${commandName(old.place)}, cannot come back`);
  return blocked(`${what} is gone. Run ${remedies.undelete(old)} first`);
}

const containerGuard: Guard = ({ stored }, outlook) =>
  needs('its namespace', namespaceId(stored), outlook) ?? needs('its CRD', definitionId(stored), outlook);

const ownerGuard: Guard = (step, { steps, now, oldOwnership, futureOwnership, remedies }) => {
  const { stored } = step;
  const [first] = ownersOf(stored);
  // A claim or a volume stands for data, so it comes back even without its owner.
  if (!comesBack(step) || !first || [CLAIMS, VOLUMES].includes(stored.place.folder)) return undefined;
  if (futureOwnership.ownersOf(stored).some(isAlive)) return undefined;
  const owners = oldOwnership.ownersOf(stored);
  if (isRolloutHistory(stored) && owners.some(({ id }) => isAlive(now.get(id))))
    return { action: 'skip', note: 'its owner was made again, and keeps a history of its own' };
  const planned = owners.flatMap(({ id }) => steps.get(id) ?? []);
  const owner = `its owner, ${first.kind} ${first.name},`;
  if (planned.length && planned.every(({ action }) => action === 'skip'))
    return { action: 'skip', note: 'its owner is left out' };
  if (planned.length) return blocked(`${owner} cannot come back`);
  const remedy = owners[0]
    ? `Run ${remedies.undelete(owners[0])}`
    : `For a copy with no owner, ${remedies.applyCopy(stored)}`;
  return blocked(`${owner} is gone, so Kubernetes would delete it again. ${remedy}`);
};

/** Controllers also delete a Pod without its node, a token without its account, and a Job past its time to live. */
const cleanupGuard: Guard = ({ action, stored, wanted = stored }, outlook) => {
  if (isExpiredJob(wanted, outlook.time)) return blocked('its old time to live is over, so Kubernetes would delete it');
  if (action !== 'create') return undefined;
  const { place, object } = stored;
  if (place.folder === 'pods')
    return needs('its node', idOf({ folder: NODES, name: String(specOf(stored, 'nodeName')) }), outlook);
  if (place.folder !== 'secrets' || object?.type !== 'kubernetes.io/service-account-token') return undefined;

  const [name = '', uid] = ['name', 'uid'].map(
    (field) => object.metadata.annotations?.[`kubernetes.io/service-account.${field}`],
  );
  const id = idOf({ folder: 'serviceaccounts', namespace: place.namespace, name });
  const liveUid = uidOf(outlook.after.get(id));
  if (uid && liveUid && uid !== liveUid)
    return blocked('its service account was made again, so Kubernetes would delete this token');
  return needs('its service account', id, outlook);
};

/** A Job that was made again, or came back suspended, may stand for work that is done. */
const restartGuard: Guard = ({ action, stored, live = stored, wanted = stored }) => {
  const resumes = action === 'update' && wouldRunAgain(wanted) && !wouldRunAgain(live);
  const isSameRun = stored.kv.createRevision === live.kv.createRevision;
  return resumes && !isSameRun ? blocked('it would start, and may have finished before it was deleted') : undefined;
};

/** Old bytes bring their old owners with them. If one of those is gone, the garbage collector deletes the live object. */
const hiddenOwnerGuard: Guard = ({ action, stored }, { before, after }) => {
  if (action !== 'update' || stored.object) return undefined;
  const isGone = (old: Stored) => {
    const current = after.get(old.id);
    return !isAlive(current) || !isSameObject(old, current);
  };
  const neighbours = [...before.values()].filter(({ place }) => place.namespace === stored.place.namespace);
  const suspect = neighbours.find(
    (old) => old.object && !controllerOf(old) && !whyMadeAnew(old, before) && isGone(old),
  );
  return (
    suspect &&
    blocked(
      `it cannot be read, and may have belonged to ${commandName(suspect.place)}, which is gone or was made again. ${GIVE_CONFIG}`,
    )
  );
};

/** The step's value as it goes into etcd. Text says why the API server could not read that. */
export function sealed({ stored, wanted = stored }: ObjectStep, { editor, newest }: Facts): Buffer | string {
  const storage = { resource: stored.place, newest: newest.get(stored.place.folder) };
  return editor.seal(stored.kv, storage, wanted === stored ? undefined : wanted.kv.value);
}

const keyGuard: Guard = (step, outlook) => {
  const value = sealed(step, outlook);
  return typeof value === 'string' ? blocked(value) : undefined;
};

/** Removing a key skips the finalizers, and whatever else the API server does first. The garbage collector follows. */
const deletionGuard: Guard = ({ stored, live = stored }, { before, now, named, liveOwnership }) => {
  const holdsMore = (each: Stored) => isContainer(each) || [CLAIMS, VOLUMES, NODES].includes(each.place.folder);
  if (holdsMore(live) || live.object?.metadata.finalizers?.length)
    return blocked('more than its key depends on it, so only the API server can delete it properly');
  if (!live.object && !(named?.includes(live.id) && ONLY_DATA.includes(live.place.folder)))
    return blocked(`it cannot be read, and may have finalizers. ${GIVE_CONFIG}`);
  const mayBeAdopted = ({ id, place, object, kv }: Stored) =>
    !object &&
    before.get(id)?.kv.value.equals(kv.value) === false &&
    [undefined, place.namespace].includes(live.place.namespace);
  const suspect = [...now.values()].find(mayBeAdopted);
  if (suspect)
    return blocked(`it may have adopted ${commandName(suspect.place)}, which cannot be read. ${GIVE_CONFIG}`);
  const lost = liveOwnership
    .withDependents([live])
    .find((each) => holdsMore(each) || (before.has(each.id) && each.place.folder !== 'pods'));
  return lost && blocked(`Kubernetes would delete ${commandName(lost.place)} with it`);
};

function outlookOf(steps: Map<string, ObjectStep>, facts: Facts, named?: string[]): Outlook {
  const after = new Map(facts.now);
  for (const step of steps.values()) {
    if (!isPending(step)) continue;
    if (step.wanted) after.set(step.stored.id, step.wanted);
    if (step.action === 'delete') after.delete(step.stored.id);
  }
  const [oldOwnership, liveOwnership, futureOwnership] = [
    new Ownership(facts.before),
    new Ownership(facts.now),
    new Ownership(after),
  ];
  return { ...facts, named, steps, after, oldOwnership, liveOwnership, futureOwnership };
}

/** Calls `stop` for each pending step that is not safe, and then for those that depended on it, until all the rest is. */
export function applyGuards(
  steps: Map<string, ObjectStep>,
  facts: Facts,
  named: string[] | undefined,
  stop: (step: ObjectStep, verdict: Verdict) => void,
): void {
  while (true) {
    const outlook = outlookOf(steps, facts, named);
    const writeGuards = [
      containerGuard,
      versionGuard,
      ownerGuard,
      cleanupGuard,
      restartGuard,
      hiddenOwnerGuard,
      volumeGuard,
      rebindGuard,
      addressGuard(outlook),
      keyGuard,
    ];
    const stopped = [...steps.values()].filter(isPending).flatMap((step) => {
      if (step.action === 'link') return [];
      for (const guard of step.action === 'delete' ? [deletionGuard] : writeGuards) {
        const verdict = guard(step, outlook);
        if (verdict) return [{ step, verdict }];
      }
      return [];
    });
    if (!stopped.length) return;
    for (const { step, verdict } of stopped) stop(step, verdict);
  }
}
