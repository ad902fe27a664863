// Refuses whatever would start etcd in the middle of a restore.
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { manifestFolders } from '../../config/distributions/kubeadm.ts';
import type { Manifest } from '../../config/etcd-manifests.ts';
import { LifeboatError, usage } from '../../core/errors.ts';
import { runsSystemd } from '../install/systemd.ts';
import { directoryOf, type HostEtcds, isRoot, OTHER_ETCD } from './host-etcds.ts';

const CONTROL_PLANE = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

const isOfControlPlane = ({ path, podName }: Manifest) => CONTROL_PLANE.includes(podName ?? basename(path, '.yaml'));

const isPod = ({ ownManifests, namedHere }: HostEtcds) => ownManifests.length > 0 || Boolean(namedHere?.onHost);

const hidesDirectory = ({ setup, unread }: Manifest) => (setup ? !directoryOf(setup, 'data-dir') : Boolean(unread));

/** Users other than root often cannot see manifests or ask systemd. That holds them up only if they would replace data. */
function mindsUnseen(host: HostEtcds): boolean {
  if (isPod(host)) return false;
  return isRoot() || (!host.isTaken && existsSync(join(host.dataDir, 'member')));
}

function refuseUnseenPod({ manifests, dataDir, isTaken }: HostEtcds): void {
  const manifest = manifests.find(hidesDirectory);
  if (!manifest || isTaken) return;
  const { path, unread } = manifest;
  const mend = unread
    ? 'Correct it, or run this as root. If it is no longer used, move it out of that folder.'
    : `If it does, add --etcd-config ${path}.`;
  throw usage(
    `${path} may start etcd on ${dataDir}. ${unread ?? 'It does not show where on this host the data lies.'}`,
    `${mend} If it is another etcd's, ${OTHER_ETCD}.`,
  );
}

function refuseUnseenUnits({ failure, dataDir }: HostEtcds): void {
  if (!failure || !runsSystemd()) return;
  throw new LifeboatError(
    'tool-failed',
    `A unit may be about to start etcd on ${dataDir}, and \`systemctl show\` failed: ${failure}`,
    isRoot() ? 'Run this again once `systemctl stop etcd` works.' : `Run this as root, or stop etcd and ${OTHER_ETCD}.`,
  );
}

/** If this etcd is a kubelet's, the manifests of its control plane that the kubelet still runs. */
function activeManifests(host: HostEtcds): string[] {
  if (!isPod(host)) return [];
  const others = host.manifests.filter((each) => isOfControlPlane(each) || hidesDirectory(each));
  return [...new Set([...host.ownManifests, ...others])].filter(({ isActive }) => isActive).map(({ path }) => path);
}

/** A unit that does not show its directory, as behind a shell, counts unless another has this one. */
function startingUnits(host: HostEtcds): string[] {
  const { units, onDirectory } = host;
  const mayBeAny = !onDirectory.length && mindsUnseen(host);
  const ours = units.filter(
    ({ setup }) => onDirectory.includes(setup) || (mayBeAny && !directoryOf(setup, 'data-dir')),
  );
  return [...new Set(ours.filter(({ isStarting, mayStartEtcd }) => isStarting && mayStartEtcd).map(({ id }) => id))];
}

/** A check runs before etcd is stopped, so it gets the steps that stop a known starter, and not a refusal. */
export function requireNoStart(host: HostEtcds, { check }: { check?: boolean }): string[] {
  if (mindsUnseen(host)) {
    refuseUnseenPod(host);
    refuseUnseenUnits(host);
  }
  const toDo: string[] = [];
  function demand(message: string, step: string) {
    if (!check) throw new LifeboatError('etcd-running', message, step);
    toDo.push(step);
  }
  const manifests = activeManifests(host);
  if (manifests.length) {
    demand(
      'A manifest of the control plane is in place. etcd must not start in the middle of the restore, and the rest must not see its data before it is proved.',
      `Move ${manifests.join(' and ')} into ${manifestFolders().stopped}/ (make it if it is missing), and wait until each pod has stopped.`,
    );
  }
  const units = startingUnits(host);
  if (units.length) {
    demand(
      'systemd is about to start etcd, and etcd must not start in the middle of the restore.',
      `Run \`systemctl stop ${units.join(' ')}\` first.`,
    );
  }
  return toDo;
}
