// Whether a deleted object should come back, and in which form. Work that has finished must not start again.
import { isoTime } from '../../core/units.ts';
import { fieldOf, isAutomanaged, listAt } from '../../kubernetes/object.ts';
import { DEFINITIONS, NODES } from '../../kubernetes/resources.ts';
import { describeValue, isKubernetes } from '../../kubernetes/values.ts';
import { newApiVersion } from './definitions.ts';
import { hasFinished, isExpiredJob, wouldRunAgain } from './finished-work.ts';
import {
  CLAIMS,
  controllerOf,
  definitionId,
  idOf,
  isTerminating,
  type Objects,
  SERVICES,
  type Stored,
  specOf,
  VOLUMES,
} from './objects.ts';
import { blocked, type Facts, LEASE_ENDED } from './plan-steps.ts';
import { GIVE_CONFIG } from './remedies.ts';
import { type FieldChange, type Reversion, withFields } from './reverted.ts';
import { WORKLOADS } from './volumes.ts';

const SLICE_CONTROLLERS = ['endpointslice-controller.k8s.io', 'endpointslicemirroring-controller.k8s.io'];

const MADE_ANEW = new Map([
  ['events', 'events only report the past'],
  ['leases', 'its holder takes a new lease'],
  ['ipaddresses', 'the API server makes one for each Service'],
  ['volumeattachments', 'Kubernetes attaches the volume again when a Pod needs it'],
]);

/** Why an old copy of this object is of no use, if that is so. `objects` is the state that it comes from. */
export function whyMadeAnew(stored: Stored, objects: Objects): string | undefined {
  const { place } = stored;
  if (MADE_ANEW.has(place.folder)) return MADE_ANEW.get(place.folder);
  if (place.folder === 'pods' && controllerOf(stored)) return 'its controller makes new Pods';
  if (place.folder === CLAIMS && controllerOf(stored)?.kind === 'Pod') return 'it lives only as long as its Pod';
  if (isAutomanaged(stored.object)) return 'the API server makes it again';
  // The endpoints of a Service without a selector were written by hand.
  const service = objects.get(idOf({ ...place, folder: SERVICES }));
  const isManagedEndpoints = place.folder === 'services/endpoints' && specOf(service, 'selector');
  const manager = stored.object?.metadata.labels?.['endpointslice.kubernetes.io/managed-by'] ?? '';
  const isManagedSlice = place.folder === 'endpointslices' && SLICE_CONTROLLERS.includes(manager);
  return isManagedEndpoints || isManagedSlice ? 'Kubernetes works out the endpoints again' : undefined;
}

/** Why nobody needs this object back, if that is so. */
export function whyNeedless(stored: Stored, isNamed: boolean, facts: Facts): string | undefined {
  const madeAnew = !isNamed && whyMadeAnew(stored, facts.before);
  if (madeAnew) return madeAnew;
  if (facts.endedLeases.has(stored.kv.lease)) return LEASE_ENDED;
  if (isTerminating(stored)) return 'it was already being deleted';
  if (isExpiredJob(stored, facts.time)) return 'it had finished, and its time to live is over';
  if (!isNamed && wouldRunAgain(stored) && controllerOf(stored))
    return 'it would run again; its owner starts the next Job';
  return undefined;
}

/** The kinds whose guards must look inside them. */
const MUST_BE_READ = [
  ...WORKLOADS,
  ...[CLAIMS, VOLUMES, SERVICES, NODES, DEFINITIONS],
  ...['resourceclaims', 'openshift.io/builds', 'openshift.io/deploymentconfigs'],
];

/** The field to set in an old status, where that would claim what the cluster has given away, or start work. */
function statusChange(stored: Stored, time: number): FieldChange | undefined {
  const { place, object } = stored;
  // A CronJob makes up for the last run that it has missed, which may have taken place after all.
  if (place.folder === 'cronjobs') return [['status'], { lastScheduleTime: isoTime(time).replace(/\.\d+/, '') }];
  // These hold a Pod's IP, a load balancer's address, and a device.
  if (place.folder === 'pods' && !hasFinished(stored))
    return [['status'], { phase: 'Pending', qosClass: fieldOf(object, 'status', 'qosClass') }];
  if ([SERVICES, 'ingress'].includes(place.folder) && listAt(object, 'status', 'loadBalancer', 'ingress').length)
    return [['status', 'loadBalancer'], {}];
  return place.folder === 'resourceclaims' ? [['status'], {}] : undefined;
}

/** `isNamed` says that the command names this very object. */
export function comebackOf(stored: Stored, isNamed: boolean, facts: Facts): Reversion {
  const { editor, remedies, now, time } = facts;
  const { folder } = stored.place;
  if (!isKubernetes(stored.kv.value)) return blocked('its value was no Kubernetes object then. Choose another point');
  if (!stored.object) {
    if (!MUST_BE_READ.includes(folder)) return { action: 'create', wanted: stored };
    const remedy = describeValue(stored.kv.value).encryptedWith ? `. ${GIVE_CONFIG}` : '';
    return blocked(`it cannot be read, so it cannot be checked${remedy}`);
  }

  const changes: FieldChange[] = [];
  let note = specOf(stored, 'type') === 'LoadBalancer' ? 'its load balancer may get another address' : undefined;
  if (wouldRunAgain(stored)) {
    const doubt = 'it had not finished then, but may have since';
    if (!isNamed) return blocked(`${doubt}, so it would run again. To get it back: ${remedies.undeleteLast(stored)}`);
    if (folder === 'pods') return blocked(`${doubt}. To run it again, ${remedies.applyCopy(stored)}`);
    changes.push([['spec', 'suspend'], true]);
    note = `${doubt}, so it comes back suspended`;
  }
  const status = statusChange(stored, time);
  if (status) changes.push(status);
  const apiVersion = newApiVersion(stored, now.get(definitionId(stored)));
  if (apiVersion) changes.push([['apiVersion'], apiVersion]);

  return { action: 'create', wanted: changes.length ? withFields(stored, editor, changes) : stored, note };
}
