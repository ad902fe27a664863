// What will start etcd on a restored directory, and what in it would undo the restore.
// A unit or a manifest counts even if no flag names it: the shortest command names none.
import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { type Manifest, readManifests } from '../../config/etcd-manifests.ts';
import { COMPUTED, type EtcdSetup, knownPathOf } from '../../config/etcd-setup.ts';
import type { EtcdUnit } from '../../config/etcd-unit.ts';
import { readEtcdUnits } from '../../config/host-files.ts';
import { LifeboatError, usage } from '../../core/errors.ts';
import { realPathOf } from '../../core/files.ts';
import { runsSystemd } from '../install/systemd.ts';

export interface Starters {
  /** The file that was named, and then every other that has this data directory. */
  setups: EtcdSetup[];
  /** If this etcd is a kubelet's, the manifests of its control plane that the kubelet still runs. */
  activeManifests: string[];
  /** The units that are about to start etcd on this directory again. */
  restartingUnits: string[];
  /** Set if something that cannot be seen may start etcd on it. */
  unseen?: LifeboatError;
}

const CONTROL_PLANE = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

const OTHER_ETCD = 'give --etcd-config with a file that sets this data directory';

const isRoot = () => process.getuid?.() === 0;

const isOfControlPlane = ({ path, podName }: Manifest) => CONTROL_PLANE.includes(podName ?? basename(path, '.yaml'));

function directoryOf(setup: EtcdSetup, name: string): string | undefined {
  const path = knownPathOf(setup, name);
  return path && realPathOf(path);
}

/** It stays in the settings after a first try at recovery, and acts at every start. */
function refuseForcedCluster({ file, flags }: EtcdSetup): void {
  const value = flags.get('force-new-cluster');
  if (value !== COMPUTED && /^(|0|f|false|no|off)$/i.test(value?.trim() ?? '')) return;
  throw usage(
    `${file} starts etcd with force-new-cluster, which throws every other member out of the restored cluster.`,
    'Remove it, or ETCD_FORCE_NEW_CLUSTER, from the settings or their unit. A restore makes a new cluster by itself.',
  );
}

function refuseOtherDirectories(setup: EtcdSetup, dataDir: string, walDir: string | undefined): void {
  const data = directoryOf(setup, 'data-dir');
  if (data && dirname(data) === dataDir) {
    throw usage(
      `${setup.file} keeps etcd's data in ${data}, and would not find a restore into ${dataDir}.`,
      `Give --data-dir ${data}.`,
    );
  }
  if (data !== dataDir) return;
  const usualWal = join(dataDir, 'member', 'wal');
  const wal = setup.flags.get('wal-dir') ? directoryOf(setup, 'wal-dir') : usualWal;
  if (!wal || wal === (walDir ?? usualWal)) return;
  if (wal === usualWal) {
    throw usage(
      `${setup.file} gives etcd no wal-dir, so it would not find a write-ahead log in ${walDir}.`,
      'Leave out --wal-dir, and "walDir" in a plan, or first add it to those settings.',
    );
  }
  throw usage(
    `${setup.file} keeps etcd's write-ahead log in ${wal}, and etcd would start on the old one.`,
    `Give --wal-dir ${wal}.`,
  );
}

/** Of two files with one pod's name, the kubelet runs either. */
function refuseStrays(manifests: Manifest[], ours: Manifest[], named: EtcdSetup | undefined): void {
  const isNamed = ({ path }: Manifest) => named && path === resolve(named.file);
  const own = manifests.find(isNamed) ?? ours.find(({ path }) => basename(path) === 'etcd.yaml') ?? ours[0];
  if (!own) return;
  const isRival = (each: Manifest) => ours.includes(each) || (each.podName && each.podName === own.podName);
  const strays = manifests.filter(
    (each) => each.isActive && isRival(each) && basename(each.path) !== basename(own.path),
  );
  if (!strays.length) return;
  throw usage(
    `${strays.map(({ path }) => path).join(' and ')} would start this etcd too, perhaps on its old data: the kubelet runs every file in that folder, whatever its name ends in.`,
    `Move it out of that folder, and keep only ${own.path}.`,
  );
}

/** What a user other than root restores stays private to that user. */
function isOtherUsers({ account }: EtcdSetup): boolean {
  if (!account?.user || isRoot()) return false;
  try {
    const { uid, username } = userInfo();
    return ![String(uid), username].includes(account.user);
  } catch {
    // A container's user may have no name.
    return account.user !== String(process.getuid?.());
  }
}

/**
 * The file that cannot be read may name this directory, and with it another log, owner or force-new-cluster. So the unit
 * is passed over only if something shows that it is another etcd. `isTaken`: settings that were read have this directory.
 */
function refuseUnread({ setup, unread, fixedFlags, mayStartEtcd }: EtcdUnit, dataDir: string, isTaken: boolean): void {
  if (!unread || !mayStartEtcd) return;
  const seemsOurs = directoryOf(setup, 'data-dir') === dataDir;
  const fixed = directoryOf({ ...setup, flags: fixedFlags }, 'data-dir');
  const isElsewhere = fixed !== undefined && dirname(fixed) !== dataDir;
  if (!seemsOurs && (isTaken || isElsewhere || isOtherUsers(setup))) return;
  const mend = 'Put that file back, correct it, or run this as root.';
  throw usage(
    `${setup.file} ${seemsOurs ? 'starts' : 'may start'} etcd on ${dataDir}, and its settings could undo the restore. ${unread.message}`,
    seemsOurs
      ? `${mend} If the unit is no longer used, \`systemctl mask\` it.`
      : `${mend} If the unit is another etcd's, ${OTHER_ETCD}.`,
    unread,
  );
}

function unseenPod(manifests: Manifest[], dataDir: string): LifeboatError | undefined {
  const manifest = manifests.find(({ setup, unread }) => (setup ? !directoryOf(setup, 'data-dir') : unread));
  if (!manifest) return;
  const { path, unread } = manifest;
  const mend = unread
    ? 'Correct it, or run this as root. If it is no longer used, move it out of that folder.'
    : `If it does, add --etcd-config ${path}.`;
  return usage(
    `${path} may start etcd on ${dataDir}. ${unread ?? 'It does not show where on this host the data lies.'}`,
    `${mend} If it is another etcd's, ${OTHER_ETCD}.`,
  );
}

function unseenUnits(failure: string | undefined, dataDir: string): LifeboatError | undefined {
  if (!failure || !runsSystemd()) return;
  return new LifeboatError(
    'tool-failed',
    `A unit may be about to start etcd on ${dataDir}, and \`systemctl show\` failed: ${failure}`,
    isRoot() ? 'Run this again once `systemctl stop etcd` works.' : `Run this as root, or stop etcd and ${OTHER_ETCD}.`,
  );
}

/** Both paths are without links. `named` is what --kubeadm or --etcd-config has read. */
export function checkStarters(dataDir: string, walDir: string | undefined, named?: EtcdSetup): Starters {
  const manifests = readManifests();
  const { units, failure } = readEtcdUnits();
  const found = [...units.filter(({ unread }) => !unread), ...manifests].flatMap(({ setup }) => setup ?? []);
  // A manifest that is named but does not show its directory has the one that was given with it.
  const isNamedPod = (setup: EtcdSetup) => setup.onHost && named && resolve(setup.file) === resolve(named.file);
  const onDirectory = found.filter(
    (setup) => (directoryOf(setup, 'data-dir') ?? (isNamedPod(setup) && dataDir)) === dataDir,
  );
  const ours = manifests.filter(({ setup }) => setup && onDirectory.includes(setup));
  refuseStrays(manifests, ours, named);

  const namedHere = named && directoryOf(named, 'data-dir') === dataDir ? [named] : [];
  const isTaken = onDirectory.length + namedHere.length > 0;
  for (const unit of units) refuseUnread(unit, dataDir, isTaken);

  const setups = named ? [named, ...onDirectory] : onDirectory;
  for (const setup of setups) refuseForcedCluster(setup);
  // A unit knows more than the file that it reads. Debian's may lie unused on a kubeadm host, so other etcds
  // count only if none has this directory.
  const deciding = [onDirectory, namedHere].find((group) => group.length) ?? found;
  for (const setup of deciding) refuseOtherDirectories(setup, dataDir, walDir);
  const isPod = ours.length > 0 || namedHere.some(({ onHost }) => onHost);
  const controlPlane = isPod ? [...ours, ...manifests.filter(isOfControlPlane)] : [];

  // Other users often cannot see manifests or ask systemd. That holds them up only if they would replace data.
  const isHarmless = !isRoot() && (isTaken || !existsSync(join(dataDir, 'member')));
  const pod = isTaken ? undefined : unseenPod(manifests, dataDir);
  const restarting = units.filter(
    ({ setup, isRestarting, mayStartEtcd }) => isRestarting && mayStartEtcd && onDirectory.includes(setup),
  );
  return {
    setups,
    activeManifests: controlPlane.filter(({ isActive }) => isActive).map(({ path }) => path),
    restartingUnits: [...new Set(restarting.map(({ id }) => id))],
    unseen: isHarmless || isPod ? undefined : (pod ?? unseenUnits(failure, dataDir)),
  };
}
