// kubeadm, whose manifests say everything. It has no restore of its own.
import { existsSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { usage } from '../../core/errors.ts';
import { type EtcdSetup, readSetupFile } from '../etcd-setup.ts';
import { readEtcdConfig } from '../host-files.ts';
import { readPodArguments } from '../static-pod.ts';
import { type Distribution, isFile, type KitFiles, namesIn, optional, readYaml } from './distribution.ts';

interface NamedFiles extends KitFiles {
  encryptionConfig?: string;
}

const ENCRYPTION_FLAG = 'encryption-provider-config';
/** Without these the API server cannot start, so a kit that lacked one would be no use. */
const VITAL_FLAGS = [ENCRYPTION_FLAG, 'service-account-signing-key-file', 'client-ca-file'];
/** These name files that are written, and would make every kit differ. */
const LOG_FLAGS = ['audit-log-path', 'log-file', 'log-outputs'];
const NAMES_FILE = /(file|config|-key|-certificate)$/;
const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'];

export const kubeadmDir = () => process.env.LIFEBOAT_KUBEADM_DIR || '/etc/kubernetes';

/** While a manifest is in the first, the kubelet keeps starting its pod. The runbook moves it to the second. */
export const manifestFolders = () => ({
  active: join(kubeadmDir(), 'manifests'),
  stopped: join(kubeadmDir(), 'stopped'),
});

function manifestsOf(component: string): string[] {
  const places = Object.values(manifestFolders()).map((folder) => join(folder, `${component}.yaml`));
  return places.filter((path) => existsSync(path));
}

function noManifest(component: string) {
  const { active, stopped } = manifestFolders();
  return usage(
    `There is no manifest of ${component} at ${join(active, `${component}.yaml`)} or ${join(stopped, `${component}.yaml`)}.`,
    "Run this as root on a control-plane host. LIFEBOAT_KUBEADM_DIR names another folder of kubeadm's. Or name the files yourself: for etcd's settings, with --etcd-config.",
  );
}

function etcd(): EtcdSetup {
  const [file, second] = manifestsOf('etcd');
  if (!file) throw noManifest('etcd');
  if (second && readSetupFile(file) !== readSetupFile(second)) {
    throw usage(
      `${file} and ${second} differ, so it is not known which of them etcd will start from.`,
      'Move the outdated one out of both folders.',
    );
  }
  return readEtcdConfig(file);
}

/** The files of this host that a component's flags name, wherever they lie. */
function filesNamedIn(manifest: string, component: string): NamedFiles {
  const { flags, onHost } = readPodArguments(manifest, readYaml(manifest, { firstOnly: true }), component);
  const unseen: string[] = [];
  const found: NamedFiles = { wanted: [], unseen };
  for (const [flag, value] of flags) {
    if (!value || LOG_FLAGS.includes(flag)) continue;
    const path = isAbsolute(value) && !value.includes('$(') ? onHost(resolve(value)) : undefined;
    if (path && (VITAL_FLAGS.includes(flag) || isFile(path))) found.wanted.push({ path });
    else if (path && NAMES_FILE.test(flag)) unseen.push(path);
    if (path && flag === ENCRYPTION_FLAG) found.encryptionConfig = path;
    if (!path && flag === ENCRYPTION_FLAG) {
      found.unplacedEncryption = `${manifest} sets ${flag} to ${value}, which no hostPath volume of the pod holds.`;
    }
  }
  return found;
}

function encryptionConfig(): string | undefined {
  const [manifest] = manifestsOf('kube-apiserver');
  if (!manifest) return undefined;
  const { encryptionConfig: path, unplacedEncryption } = filesNamedIn(manifest, 'kube-apiserver');
  const hint = 'Give --encryption-config.';
  if (unplacedEncryption) throw usage(unplacedEncryption, hint);
  if (path && !isFile(path)) throw usage(`${manifest} names ${path}, which is not there.`, hint);
  return path;
}

const isEtcdOnly = () => !manifestsOf('kube-apiserver').length;

/** Not the whole folder: an upgrade leaves copies of etcd's data in its `tmp`. */
function kitFiles(): KitFiles {
  const dir = kubeadmDir();
  const { active: manifests, stopped } = manifestFolders();
  if (isEtcdOnly()) throw noManifest('kube-apiserver');
  const named = COMPONENTS.flatMap((component) => {
    const [manifest] = manifestsOf(component);
    return manifest ? [filesNamedIn(manifest, component)] : [];
  });
  const settings = namesIn(dir).filter((name) => /\.(conf|ya?ml)$/.test(name));
  const wanted = [
    optional(join(dir, 'pki')),
    optional(manifests),
    // So a kit is the same while the control plane is stopped.
    ...namesIn(stopped).map((name) => ({ path: join(stopped, name), as: join(manifests, name) })),
    ...settings.map((name) => optional(join(dir, name))),
    ...named.flatMap((each) => each.wanted),
  ];
  const unseen = [...new Set(named.flatMap((each) => each.unseen ?? []))];
  return { wanted, unseen, unplacedEncryption: named.find((each) => each.unplacedEncryption)?.unplacedEncryption };
}

export const kubeadm: Distribution = { etcd, encryptionConfig, kitFiles, isEtcdOnly, folders: () => [kubeadmDir()] };
