// Binds a claim that was made again to the volume that its predecessor left behind. The claim keeps its new UID.
import { type Draft, fieldOf } from '../../kubernetes/object.ts';
import { setField } from './kind-rules.ts';
import { CLAIMS, isAlive, type Stored, specOf, uidOf, VOLUMES } from './objects.ts';
import { blocked, type Facts, type Guard, isPending } from './plan-steps.ts';
import { edited, type Reversion } from './reverted.ts';
import { diskOf, volumeIdOf } from './volumes.ts';

const BOUND_BY_CONTROLLER = 'pv.kubernetes.io/bound-by-controller';

const holderOf = (volume?: Stored) => specOf(volume, 'claimRef', 'uid');

export function hasOldVolume(old: Stored, live: Stored, { now }: Facts): boolean {
  const id = volumeIdOf(old);
  return id !== undefined && id === volumeIdOf(live) && holderOf(now.get(id)) === uidOf(live);
}

/** Why the live claim cannot have the old claim's volume, if that is so. */
export function whyNotRebound(old: Stored, live: Stored, { before, now }: Facts): string | undefined {
  const id = volumeIdOf(old) ?? '';
  const [was, volume] = [before.get(id), now.get(id)];
  if (!isAlive(volume) || !volume.object || !was || diskOf(was) !== diskOf(volume)) return 'its old volume is gone';
  const its = `its old volume ${volume.place.name}`;
  if (specOf(volume, 'persistentVolumeReclaimPolicy') !== 'Retain') return `${its} does not have the policy Retain`;
  const isPromised = specOf(volume, 'claimRef') && specOf(volume, 'claimRef', 'name') !== live.place.name;
  if (isPromised || (holderOf(volume) && holderOf(volume) !== uidOf(old))) return `${its} belongs to another claim`;

  const holdsOther = [...now.values()].some((each) => each.place.folder === VOLUMES && holderOf(each) === uidOf(live));
  if (holdsOther || (volumeIdOf(live) ?? id) !== id || fieldOf(live.object, 'status', 'phase') === 'Bound')
    return `it has another volume, which would be released. To get ${its}, delete the new claim while nothing makes it again`;
  const differing = ['storageClassName', 'volumeMode'].find((field) => specOf(old, field) !== specOf(live, field));
  return differing && `its ${differing} does not fit ${its}`;
}

function update(live: Stored, note: string, change: (draft: Draft) => void, { editor }: Facts): Reversion {
  const rewrite = (current: Stored) => edited(current, editor, change);
  return { action: 'update', note, wanted: rewrite(live), rewrite, rebinds: true };
}

export function reboundClaim(old: Stored, live: Stored, facts: Facts): Reversion {
  const name = specOf(old, 'volumeName');
  // This says that no author chose the volume, so an export leaves its name out. The controller adds `bind-completed`.
  const mark = !specOf(live, 'volumeName') && old.object?.metadata.annotations?.[BOUND_BY_CONTROLLER];
  function bind(draft: Draft): void {
    setField(draft, ['spec', 'volumeName'], name);
    const annotations = fieldOf(draft, 'metadata', 'annotations') ?? {};
    if (mark) setField(draft, ['metadata', 'annotations'], { ...annotations, [BOUND_BY_CONTROLLER]: mark });
  }
  return update(live, `it is bound to its old volume ${name}`, bind, facts);
}

export function reboundVolume(volume: Stored, claim: Stored, facts: Facts): Reversion {
  const { namespace, name } = claim.place;
  const claimRef = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid: uidOf(claim) };
  const bind = (draft: Draft) => setField(draft, ['spec', 'claimRef'], claimRef);
  return update(volume, `it is bound to the new claim ${name}`, bind, facts);
}

/** Both halves are written, or neither. */
export const rebindGuard: Guard = (step, outlook) => {
  if (!step.rebinds) return undefined;
  const pair = [...outlook.steps.values()].filter(
    (each) =>
      each.rebinds && (volumeIdOf(each.stored) ?? each.stored.id) === (volumeIdOf(step.stored) ?? step.stored.id),
  );
  const claim = pair.find(({ stored }) => stored.place.folder === CLAIMS);
  if (!claim?.live || pair.length !== 2 || !pair.every(isPending))
    return blocked('the claim and its old volume cannot both be written');
  const why = whyNotRebound(claim.stored, claim.live, outlook);
  return why ? blocked(why) : undefined;
};
