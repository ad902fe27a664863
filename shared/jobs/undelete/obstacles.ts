// What cannot simply come back, each with its remedy.
import { MINUTE, SECOND } from '../../core/units.ts';
import { fieldOf, listAt } from '../../kubernetes/object.ts';
import { objectKey } from '../../kubernetes/object-keys.ts';
import { nodePortsOf } from '../revert/addresses.ts';
import {
  CRDS,
  commandName,
  isTerminating,
  namespaceKey,
  type Objects,
  SERVICES,
  type Stored,
  uidOf,
} from '../revert/objects.ts';
import { type Origin, storedStateCommand, undeleteCommand } from '../revert/remedies.ts';

export interface Points {
  /** Where the plan's objects come from. */
  origin: Origin;
  /** The same, if the user chose it. Otherwise, what was deleted apart from the target has a last state of its own. */
  chosen?: Origin;
}

export const stillTerminating = (stored: Stored) =>
  `${commandName(stored.place)} is still terminating. Wait until it is gone, and run this again; if it is stuck, look at its finalizers`;

/** `after` is the cluster with what the plan has brought back so far. */
export function namespaceObstacle({ prefix, place }: Stored, after: Objects, { chosen }: Points): string | undefined {
  if (!place.namespace) return undefined;
  const namespace = after.get(namespaceKey(prefix, place.namespace));
  if (!namespace) {
    const name = commandName({ folder: 'namespaces', group: '', plural: 'namespaces', name: place.namespace });
    return `its namespace is gone. Run ${undeleteCommand(name, chosen)} first`;
  }
  return isTerminating(namespace) ? stillTerminating(namespace) : undefined;
}

export const definitionKey = ({ prefix, place }: Stored) =>
  objectKey(prefix, { folder: CRDS, name: `${place.plural}.${place.group}` });

export function definitionObstacle(
  stored: Stored,
  then: Objects,
  after: Objects,
  { origin, chosen }: Points,
): string | undefined {
  const key = definitionKey(stored);
  const old = then.get(key);
  if (!old) return undefined;
  const definition = after.get(key);
  if (!definition)
    return `its CRD is gone. Install that again, or run ${undeleteCommand(commandName(old.place), chosen)}`;
  if (isTerminating(definition)) return stillTerminating(definition);
  if (!definition.object || !stored.object) return undefined;

  // One value in an unknown version makes the API server fail every list of that kind.
  const version = stored.object.apiVersion.split('/').at(-1);
  if (listAt(definition.object, 'spec', 'versions').some((each) => fieldOf(each, 'name') === version)) return undefined;
  const exported = storedStateCommand(`objects ${commandName(stored.place)} --export`, origin);
  return `its CRD no longer has version ${version}. Add that version again, or convert the output of ${exported}`;
}

function volumeOf({ place, object }: Stored): Stored['place'] | undefined {
  const name = place.folder === 'persistentvolumeclaims' && fieldOf(object, 'spec', 'volumeName');
  if (!name) return undefined;
  return { folder: 'persistentvolumes', group: '', plural: 'persistentvolumes', name: String(name) };
}

export function volumeObstacle(claim: Stored, after: Objects, { chosen }: Points): string | undefined {
  const place = volumeOf(claim);
  if (!place) return undefined;
  const volume = after.get(objectKey(claim.prefix, place));
  if (!volume || isTerminating(volume))
    return `its volume ${place.name} was deleted, so the claim would be Lost. If the disk still exists, run ${undeleteCommand(commandName(place), chosen)} first; if not, make a new claim and restore its data`;

  const holder = (field: string) => fieldOf(volume.object, 'spec', 'claimRef', field);
  const isByName = holder('namespace') === claim.place.namespace && holder('name') === claim.place.name;
  const isOurs = holder('uid') ? holder('uid') === uidOf(claim) : isByName;
  if (!holder('name') || isOurs) return undefined;
  return `its volume ${place.name} is now bound to another claim, ${holder('namespace')}/${holder('name')}. Free the volume and run this again, or make a new claim`;
}

const endOf = ({ object }: Stored) =>
  listAt(object, 'status', 'conditions').find(
    (condition) =>
      ['Complete', 'Failed'].includes(String(fieldOf(condition, 'type'))) && fieldOf(condition, 'status') === 'True',
  );

/** A Job that had finished comes back with that status, and stays finished. Any other starts new Pods. */
export const wouldRunAgain = (stored: Stored) =>
  stored.place.folder === 'jobs' && !endOf(stored) && !fieldOf(stored.object, 'spec', 'suspend');

/** Whether Kubernetes would clean this Job away at once. */
export function isExpiredJob(stored: Stored, time: number): boolean {
  const ttl = fieldOf(stored.object, 'spec', 'ttlSecondsAfterFinished');
  if (stored.place.folder !== 'jobs' || typeof ttl !== 'number') return false;
  const endedAt = Date.parse(String(fieldOf(endOf(stored), 'lastTransitionTime')));
  return endedAt + ttl * SECOND < time + MINUTE;
}

const isReclaimedByDeleting = (volume?: Stored) =>
  fieldOf(volume?.object, 'spec', 'persistentVolumeReclaimPolicy') === 'Delete';

/** What to know about an object that does come back. */
export function caveat(stored: Stored, after: Objects): string | undefined {
  const { folder } = stored.place;
  if (wouldRunAgain(stored)) return 'it had not finished then, so it runs again';
  if (folder === SERVICES && nodePortsOf(stored).length)
    return 'the API server reserves its node ports within 3 minutes; until then, create no Service with node ports';
  if (folder === SERVICES && fieldOf(stored.object, 'spec', 'type') === 'LoadBalancer')
    return 'its load balancer is made anew, and may get another address';
  if (folder === 'persistentvolumes' && isReclaimedByDeleting(stored))
    return 'its reclaim policy is Delete, so it is deleted again unless its claim exists';
  const volume = volumeOf(stored);
  if (volume && isReclaimedByDeleting(after.get(objectKey(stored.prefix, volume))))
    return `the reclaim policy of its volume ${volume.name} is Delete, so check that the data is still there`;
  return undefined;
}
