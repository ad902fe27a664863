// What goes with the objects that an undelete is asked for.
import { groupBy } from '../../core/order.ts';
import { isUninstalled } from '../../kubernetes/helm.ts';
import { describeValue } from '../../kubernetes/values.ts';
import { whyMadeAnew } from './comeback.ts';
import {
  commandName,
  idOf,
  isAlive,
  isContainer,
  isInside,
  isSameObject,
  namespaceId,
  Ownership,
  SERVICES,
  type Stored,
} from './objects.ts';
import type { Verdict, Wish } from './plan-steps.ts';
import type { Known } from './planning.ts';
import { GIVE_CONFIG } from './remedies.ts';

export const ENDPOINTS = 'services/endpoints';

/** Encrypted values that are gone too. They may have belonged to the target, or have been deleted on purpose. */
function unreadableNeighbours(target: Stored, { before, now, remedies }: Known): [string, Verdict][] {
  const { folder, namespace } = target.place;
  // The target then comes back only with its whole namespace.
  if (before.has(namespaceId(target)) && !now.has(namespaceId(target))) return [];
  const gone = [...before.values()].filter(
    (stored) =>
      !now.has(stored.id) &&
      [undefined, stored.place.namespace].includes(namespace) &&
      describeValue(stored.kv.value).encryptedWith &&
      // Last, since it decodes the value.
      !stored.object,
  );
  // Whoever brings Secrets back one by one, as the note says, has not failed because the next is still missing.
  const action = folder === 'secrets' ? 'skip' : 'blocked';
  const doubt = `it is gone too, and may have gone with ${commandName(target.place)}, but its owners cannot be read`;
  return gone
    .filter((stored) => !whyMadeAnew(stored, before))
    .map((stored) => [
      stored.id,
      { action, note: `${doubt}. ${GIVE_CONFIG}, or run ${remedies.undeleteHere(stored)}` },
    ]);
}

/** The targets, what they contain, and all that those own. */
export function wishToUndelete(targets: Stored[], known: Known): Wish {
  const { before } = known;
  const containers = targets.filter(isContainer);
  const contents = [...before.values()].filter((stored) => containers.some((each) => isInside(stored, each)));
  // Kubernetes deletes a Service's endpoints too, although no reference says so.
  const endpoints = targets
    .filter(({ place }) => place.folder === SERVICES)
    .flatMap(({ place }) => before.get(idOf({ ...place, folder: ENDPOINTS })) ?? []);
  const all = new Ownership(before).withDependents([...targets, ...contents, ...endpoints]);

  const owners = targets.filter(({ place }) => place.folder !== 'namespaces');
  const doubts = groupBy(owners, ({ place }) => place.namespace ?? '').flatMap((group) =>
    group.slice(0, 1).flatMap((target) => unreadableNeighbours(target, known)),
  );
  const named = targets.map(({ id }) => id);
  return { ids: new Set(all.map(({ id }) => id)), named, overwrites: false, doubtful: new Map(doubts) };
}

/** Whether the very object that was deleted is there again. What it still lacks may have been deleted on purpose since. */
export function isBack(id: string, { before, now }: Known): boolean {
  const [old, live] = [before.get(id), now.get(id)];
  return old !== undefined && isAlive(live) && isSameObject(old, live) && !isUninstalled(live.object);
}
