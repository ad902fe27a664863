// What a stored Pod, template or volume may hold, but a current cluster refuses or cannot run.
import { isDeepStrictEqual } from 'node:util';
import { fieldOf, isRecord, type Placed, recordsAt } from '../object.ts';
import { containersOf, podOf } from '../workloads.ts';

type Fields = Record<string, unknown>;

/** The API still takes these, but no kubelet has their drivers. */
const REMOVED_DRIVERS = [
  'cephfs',
  'flocker',
  'glusterfs',
  'photonPersistentDisk',
  'quobyte',
  'rbd',
  'scaleIO',
  'storageos',
];

/** Server-side apply refuses two entries with one key. This keeps the last, unless the earlier one has an effect. */
function dropRepeats(holder: Fields, list: string, ...key: string[]): string | undefined {
  const entries = recordsAt(holder, list);
  const lastLike = (entry: Fields) => entries.findLast((other) => key.every((name) => other[name] === entry[name]));
  const repeated = entries.filter((entry) => lastLike(entry) !== entry);
  // The last variable of a name wins, but one in between may refer to the earlier value.
  const isReferredTo = ({ name }: Fields) => entries.some(({ value }) => String(value).includes(`$(${name})`));
  const hasEffect = (entry: Fields) =>
    list === 'env' ? isReferredTo(entry) : !isDeepStrictEqual(entry, lastLike(entry));
  if (repeated.some(hasEffect))
    return `Two entries of ${list} have the same ${key[0]}, which server-side apply refuses.`;
  if (repeated.length) holder[list] = entries.filter((entry) => !repeated.includes(entry));
}

/** For a built-in kind. Changes the object in place, or says why it cannot. */
export function toCurrentPodForm({ place, object }: Placed): string | undefined {
  const spec = podOf({ place, object })?.spec;
  const pod = isRecord(spec) ? spec : {};
  const volumes = object.kind === 'PersistentVolume' ? [object.spec] : recordsAt(pod, 'volumes');
  const driver = REMOVED_DRIVERS.find((name) => volumes.some((volume) => fieldOf(volume, name)));
  if (driver) return `Kubernetes has removed the ${driver} volume driver.`;
  return [
    dropRepeats(pod, 'imagePullSecrets', 'name'),
    dropRepeats(pod, 'hostAliases', 'ip'),
    ...containersOf(pod).flatMap((container) => [
      dropRepeats(container, 'env', 'name'),
      dropRepeats(container, 'ports', 'containerPort', 'protocol'),
    ]),
  ].find(Boolean);
}
