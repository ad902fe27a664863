// Kubernetes releases a volume whose claim is missing or has another UID, and may then erase its disk. No backup of
// etcd holds a disk. So a claim and its volume come back together, and a workload comes back only with its claims.
import { fieldOf, listAt } from '../../kubernetes/object.ts';
import { podOf } from '../../kubernetes/workloads.ts';
import { hasFinished } from './finished-work.ts';
import {
  CLAIMS,
  commandName,
  controllerOf,
  idOf,
  isAlive,
  isSameObject,
  namespaceId,
  type Objects,
  type Stored,
  specOf,
  uidOf,
  VOLUMES,
} from './objects.ts';
import {
  blocked,
  comesBack,
  type DiskFate,
  type Guard,
  hasFailed,
  type ObjectStep,
  type Outlook,
  type Verdict,
} from './plan-steps.ts';
import { GIVE_CONFIG, type Remedies } from './remedies.ts';

export const WORKLOADS = [
  'pods',
  'cronjobs',
  'deployments',
  'statefulsets',
  'daemonsets',
  'replicasets',
  'controllers',
  'jobs',
];

/** Whether Kubernetes erases the disk once the volume is released. */
export const erasesDisk = (volume?: Stored) =>
  ['Delete', 'Recycle'].includes(String(specOf(volume, 'persistentVolumeReclaimPolicy')));

/** Kubernetes marks a volume as released before it erases the disk. `Failed` says that it tried, and so tells nothing. */
export function diskFateOf(volume: Stored): DiskFate | undefined {
  const phase = fieldOf(volume.object, 'status', 'phase');
  if (!volume.object || (phase === 'Failed' && erasesDisk(volume))) return undefined;
  return phase === 'Released' && erasesDisk(volume) ? 'erased' : 'survived';
}

export function volumeIdOf(claim: Stored): string | undefined {
  const name = claim.place.folder === CLAIMS && specOf(claim, 'volumeName');
  return name ? idOf({ folder: VOLUMES, name: String(name) }) : undefined;
}

function claimIdOf(volume: Stored): string | undefined {
  const [namespace, name] = ['namespace', 'name'].map((field) => specOf(volume, 'claimRef', field));
  if (volume.place.folder !== VOLUMES || !name) return undefined;
  return idOf({ folder: CLAIMS, namespace: String(namespace), name: String(name) });
}

/** The claim among `objects` that the volume is bound to, by its UID too. */
function boundClaim(volume: Stored, objects: Objects): Stored | undefined {
  const claim = objects.get(claimIdOf(volume) ?? '');
  return claim && uidOf(claim) === specOf(volume, 'claimRef', 'uid') ? claim : undefined;
}

const NOT_OF_THE_DISK = [
  'accessModes',
  'capacity',
  'claimRef',
  'mountOptions',
  'persistentVolumeReclaimPolicy',
  'storageClassName',
  'volumeAttributesClassName',
  'volumeMode',
];

/** The same text for two volumes on one disk. */
export function diskOf(volume: Stored): string {
  const csi = specOf(volume, 'csi');
  if (csi) return JSON.stringify([fieldOf(csi, 'driver'), fieldOf(csi, 'volumeHandle')]);
  return JSON.stringify(Object.entries(specOf(volume) ?? {}).filter(([name]) => !NOT_OF_THE_DISK.includes(name)));
}

/** The claims among `objects` that a workload's Pods use. */
function claimsUsedBy(workload: Stored | undefined, objects: Objects): Stored[] {
  if (!workload || !WORKLOADS.includes(workload.place.folder) || hasFinished(workload)) return [];
  const { namespace, name } = workload.place;
  const isScaledDown = workload.place.folder === 'replicasets' && specOf(workload, 'replicas') === 0;
  const volumes = isScaledDown ? [] : listAt(podOf(workload), 'spec', 'volumes');
  const names = volumes.map((volume) => fieldOf(volume, 'persistentVolumeClaim', 'claimName'));
  const start = Number(specOf(workload, 'ordinals', 'start') ?? 0);
  const end = start + Number(specOf(workload, 'replicas') ?? 1);
  for (const template of listAt(workload.object, 'spec', 'volumeClaimTemplates')) {
    for (let ordinal = start; ordinal < end; ordinal++)
      names.push(`${fieldOf(template, 'metadata', 'name')}-${name}-${ordinal}`);
  }
  const ids = names.filter(Boolean).map((claim) => idOf({ folder: CLAIMS, namespace, name: String(claim) }));
  return ids.flatMap((id) => objects.get(id) ?? []);
}

/** The claims of that time which the step would put to use. A live workload goes on with those that it uses already. */
function claimsNeededBy({ action, wanted, live }: ObjectStep, before: Objects): Stored[] {
  const inUse = action === 'cancel' ? [] : claimsUsedBy(live, before);
  return claimsUsedBy(wanted, before).filter((claim) => !inUse.includes(claim));
}

/** What must exist for this step to be safe, as it was then. */
export function companionsOf(step: ObjectStep, before: Objects): Stored[] {
  if (!comesBack(step)) return claimsNeededBy(step, before);
  const partner = before.get(volumeIdOf(step.stored) ?? '') ?? boundClaim(step.stored, before);
  return partner ? [partner] : claimsNeededBy(step, before);
}

function judgeVolume(volume: Stored, { before, after, steps, disks, named, remedies }: Outlook): Verdict | undefined {
  const claim = boundClaim(volume, before);
  const hasItsClaim = isAlive(boundClaim(volume, after));
  const fate = disks.get(volume.id);
  if (fate === 'erased') return blocked('Kubernetes has erased its disk, as its reclaim policy says');
  if (erasesDisk(volume)) {
    if (!fate && !named?.includes(volume.id))
      return blocked(
        `its reclaim policy has probably erased its disk. Only if the disk still exists, run ${remedies.undelete(volume)}`,
      );
    if (claim && steps.get(namespaceId(claim))?.action === 'cancel')
      return blocked('Kubernetes may still be emptying its namespace, and would then erase its disk. Run this again');
    // A volume that was kept for a claim by name alone is not released.
    if (hasItsClaim || !specOf(volume, 'claimRef', 'uid')) return undefined;
  } else if (hasItsClaim || !claim || after.has(claim.id)) return undefined;

  const risk = erasesDisk(volume) ? ', so Kubernetes would erase its disk' : '';
  if (claim && !after.has(claim.id)) return blocked(`its claim, ${commandName(claim.place)}, cannot come back${risk}`);
  return blocked(
    `its claim is gone or was made again${risk}. For a copy that is not bound, ${remedies.applyCopy(volume)}`,
  );
}

function judgeClaim(claim: Stored, { before, after, steps }: Outlook): Verdict | undefined {
  const id = volumeIdOf(claim);
  if (!id) return undefined;
  const volume = after.get(id);
  const old = before.get(id);
  const its = `its volume ${specOf(claim, 'volumeName')}`;
  if (steps.get(id)?.action === 'blocked' && !volume) return blocked(`${its} cannot come back`);
  if (!isAlive(volume)) return blocked(`${its} is gone, or is being deleted. Make a new claim, and restore its data`);
  if (!volume.object) return blocked(`${its} cannot be read. ${GIVE_CONFIG}`);
  if (diskFateOf(volume) === 'erased')
    return blocked(
      `Kubernetes is erasing ${its}. If the disk is still whole, set the reclaim policy to Retain at once, and run this again`,
    );
  if (old?.object && diskOf(old) !== diskOf(volume)) return blocked(`${its} was made again, on another disk`);

  const holder = claimIdOf(volume);
  if (!holder)
    return specOf(old, 'persistentVolumeReclaimPolicy') === 'Recycle' ? blocked(`${its} was recycled`) : undefined;
  const uid = specOf(volume, 'claimRef', 'uid');
  if (uid ? uid === uidOf(claim) : holder === claim.id) return undefined;
  return blocked(`${its} is now bound to another claim, ${holder.slice(CLAIMS.length + 1)}`);
}

function lacksData(stored: Stored, why: string, remedies: Remedies): Verdict {
  const remedy = controllerOf(stored) ? '' : `. To run it all the same, ${remedies.applyCopy(stored)}`;
  return blocked(`${why}, so it would lack its data${remedy}`);
}

function judgeWorkload(step: ObjectStep, { before, after, remedies }: Outlook): Verdict | undefined {
  for (const old of claimsNeededBy(step, before)) {
    const claim = after.get(old.id);
    const name = old.place.name;
    if (!isAlive(claim)) return lacksData(step.stored, `its claim ${name} cannot come back`, remedies);
    const volume = volumeIdOf(old);
    if (!isSameObject(old, claim) && volume && volume !== volumeIdOf(claim))
      return lacksData(step.stored, `its claim ${name} was made again on another volume`, remedies);
  }
  return undefined;
}

/** Under `whenScaled: Delete`, a StatefulSet deletes the claims of the Pods that it has too many of, adopted ones too. */
function judgeScaling({ stored, live, wanted }: ObjectStep, { now }: Outlook): Verdict | undefined {
  if (specOf(wanted, 'persistentVolumeClaimRetentionPolicy', 'whenScaled') !== 'Delete') return undefined;
  const { namespace, name } = stored.place;
  const isItsPod = ({ place }: Stored) =>
    place.folder === 'pods' && place.namespace === namespace && place.name.replace(/-\d+$/, '') === name;
  const inUse = [live, ...[...now.values()].filter(isItsPod)].flatMap((user) => claimsUsedBy(user, now));
  const stillUsed = claimsUsedBy(wanted, now);
  const dropped = inUse.find((claim) => !stillUsed.includes(claim));
  return dropped && blocked(`it had fewer replicas, and scaling it down would delete the claim ${dropped.place.name}`);
}

/** An operator makes the claims that its resource lacks, and may delete those that an older spec does not ask for. */
function judgeOperated({ action, stored, live }: ObjectStep, outlook: Outlook): Verdict | undefined {
  const { before, steps, oldOwnership, liveOwnership, remedies } = outlook;
  if (!stored.place.folder.includes('.')) return undefined;
  if (live && action !== 'cancel') {
    const newer = liveOwnership
      .withDependents([live])
      .find(({ place, id }) => place.folder === CLAIMS && !before.has(id));
    return newer && blocked(`it has gained the claim ${newer.place.name} since, which its operator might then delete`);
  }
  const owned = oldOwnership.withDependents([stored]);
  const claims = owned.flatMap((each) => (each.place.folder === CLAIMS ? [each] : claimsUsedBy(each, before)));
  const lost = claims.flatMap(({ id }) => steps.get(id) ?? []).find(hasFailed);
  return lost && lacksData(stored, `its claim ${lost.stored.place.name} cannot come back`, remedies);
}

export const volumeGuard: Guard = (step, outlook) => {
  const { action, stored, live, wanted } = step;
  if (action === 'create' && stored.place.folder === VOLUMES) return judgeVolume(stored, outlook);
  if (action === 'create' && stored.place.folder === CLAIMS) return judgeClaim(stored, outlook);
  if (action === 'cancel' && live?.place.folder === VOLUMES && diskFateOf(live) === 'erased')
    return blocked('Kubernetes is erasing its disk, as its reclaim policy says');
  if (action === 'update' && erasesDisk(wanted) && !erasesDisk(live))
    return blocked('its old reclaim policy would let Kubernetes erase its disk');
  return judgeWorkload(step, outlook) ?? judgeScaling(step, outlook) ?? judgeOperated(step, outlook);
};
