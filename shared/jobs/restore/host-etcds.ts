// The etcds that this host's units and manifests describe, and which of them have a given data directory.
// A unit or a manifest counts even if no flag names it: the shortest command names none.
import { resolve } from 'node:path';
import { type Manifest, readManifests } from '../../config/etcd-manifests.ts';
import { type EtcdSetup, knownPathOf } from '../../config/etcd-setup.ts';
import type { EtcdUnit } from '../../config/etcd-unit.ts';
import { readEtcdUnits } from '../../config/host-files.ts';
import { realPathOf } from '../../core/files.ts';

export interface HostEtcds {
  dataDir: string;
  /** What --kubeadm or --etcd-config has read. */
  named?: EtcdSetup;
  manifests: Manifest[];
  units: EtcdUnit[];
  /** Why systemd could not be asked. */
  failure?: string;
  /** The settings of every unit and manifest that could be read. */
  found: EtcdSetup[];
  /** Those of `found` that have the directory. */
  onDirectory: EtcdSetup[];
  /** The manifests of those. */
  ownManifests: Manifest[];
  /** `named`, if it has the directory. */
  namedHere?: EtcdSetup;
  /** Whether any settings that were read have the directory. */
  isTaken: boolean;
}

/** The hint for an obstacle that turns out to be another etcd's. */
export const OTHER_ETCD = 'give --etcd-config with a file that sets this data directory';

export const isRoot = () => process.getuid?.() === 0;

export function directoryOf(setup: EtcdSetup, name: string): string | undefined {
  const path = knownPathOf(setup, name);
  return path && realPathOf(path);
}

/** `dataDir` is without links. */
export function readHostEtcds(dataDir: string, named: EtcdSetup | undefined): HostEtcds {
  const manifests = readManifests();
  const { units, failure } = readEtcdUnits();
  const found = [...units.filter(({ unread }) => !unread), ...manifests].flatMap(({ setup }) => setup ?? []);
  // A manifest that is named but does not show its directory has the one that was given with it.
  const isNamedPod = (setup: EtcdSetup) => setup.onHost && named && resolve(setup.file) === resolve(named.file);
  const onDirectory = found.filter(
    (setup) => (directoryOf(setup, 'data-dir') ?? (isNamedPod(setup) && dataDir)) === dataDir,
  );
  const ownManifests = manifests.filter(({ setup }) => setup && onDirectory.includes(setup));
  const namedHere = named && directoryOf(named, 'data-dir') === dataDir ? named : undefined;
  const isTaken = onDirectory.length > 0 || namedHere !== undefined;
  return { dataDir, named, manifests, units, failure, found, onDirectory, ownManifests, namedHere, isTaken };
}
