// Refuses the settings with which etcd's next start would undo a restore, or would not find it.
import { userInfo } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import type { Manifest } from '../../config/etcd-manifests.ts';
import { COMPUTED, type EtcdSetup } from '../../config/etcd-setup.ts';
import type { EtcdUnit } from '../../config/etcd-unit.ts';
import { usage } from '../../core/errors.ts';
import { directoryOf, type HostEtcds, isRoot, OTHER_ETCD } from './host-etcds.ts';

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
function refuseStrays({ manifests, ownManifests: ours, named }: HostEtcds): void {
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
 * is passed over only if something shows that it is another etcd.
 */
function refuseUnread({ setup, unread, fixedFlags, mayStartEtcd }: EtcdUnit, { dataDir, isTaken }: HostEtcds): void {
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

/** A restore elsewhere may be a trial, or the first step of a move, so it is not refused. */
export function elsewhereWarnings({ dataDir, named, manifests, found, isTaken }: HostEtcds): string[] {
  // A pod comes before a unit, since Debian's may lie unused on a kubeadm host.
  const setups = [named, ...manifests.map(({ setup }) => setup), ...found];
  const usual = setups.find((setup) => setup && directoryOf(setup, 'data-dir'));
  if (isTaken || !usual) return [];
  const data = directoryOf(usual, 'data-dir');
  return [
    `${usual.file} keeps etcd's data in ${data}, so that etcd will not start from ${dataDir}. Restore with --data-dir ${data}, or change its settings.`,
  ];
}

/** Returns the settings that etcd may start with: the file that was named, and then every other that has the directory. */
export function checkStartSettings(host: HostEtcds, walDir: string | undefined): EtcdSetup[] {
  const { dataDir, named, units, found, onDirectory, namedHere } = host;
  refuseStrays(host);
  for (const unit of units) refuseUnread(unit, host);

  const setups = named ? [named, ...onDirectory] : onDirectory;
  for (const setup of setups) refuseForcedCluster(setup);
  // A unit knows more than the file that it reads. Debian's may lie unused on a kubeadm host, so other etcds
  // count only if none has this directory.
  const withoutUnit = namedHere ? [namedHere] : found;
  for (const setup of onDirectory.length ? onDirectory : withoutUnit) refuseOtherDirectories(setup, dataDir, walDir);
  return setups;
}
