// Where kubeadm and k3s keep what a recovery needs.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { COMMENT } from '../../config/environment-file.ts';
import { parseSetupYaml, readSetupFile } from '../../config/etcd-setup.ts';
import { kubeadmDir } from '../../config/host-files.ts';
import { readPodArguments } from '../../config/static-pod.ts';
import { usage } from '../../core/errors.ts';
import { fieldOf } from '../../kubernetes/object.ts';
import type { Wanted } from './gather.ts';

export interface HostFiles {
  wanted: Wanted[];
  /** Set when the API server has an encryption configuration whose place on the host is not known. It says why. */
  unplacedEncryption?: string;
  encryptionConfig?: string;
  /** Files that a flag names, and that are not there. In a container, they may only be out of sight. */
  unseen?: string[];
}

const ENCRYPTION_FLAG = 'encryption-provider-config';
/** Without these the API server cannot start, so a kit that lacked one would be no use. */
const VITAL_FLAGS = [ENCRYPTION_FLAG, 'service-account-signing-key-file', 'client-ca-file'];
/** These name files that are written, and would make every kit differ. */
const LOG_FLAGS = ['audit-log-path', 'log-file', 'log-outputs'];
const NAMES_FILE = /(file|config|-key|-certificate)$/;
const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'];

const K3S_DATA_DIR = '/var/lib/rancher/k3s';

const k3sEtc = () => process.env.LIFEBOAT_K3S_ETC || '/etc';
const namesIn = (dir: string) => (existsSync(dir) ? readdirSync(dir).sort() : []);
const optional = (path: string): Wanted => ({ path, optional: true });
const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile();

/** Where the kubelet runs it, or where the runbook has moved it. */
function manifestOf(component: string): string | undefined {
  const places = ['manifests', 'stopped'].map((folder) => join(kubeadmDir(), folder, `${component}.yaml`));
  return places.find((path) => existsSync(path));
}

/** The files of this host that a component's flags name, wherever they lie. */
function filesNamedIn(manifest: string, component: string): HostFiles {
  const { flags, onHost } = readPodArguments(manifest, parseSetupYaml(manifest, readSetupFile(manifest)), component);
  const unseen: string[] = [];
  const found: HostFiles = { wanted: [], unseen };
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

/** Where the API server's encryption configuration lies on this host, if it has one. */
export function kubeadmEncryptionConfig(): string | undefined {
  const manifest = manifestOf('kube-apiserver');
  if (!manifest) return undefined;
  const { encryptionConfig: path, unplacedEncryption } = filesNamedIn(manifest, 'kube-apiserver');
  const hint = 'Give --encryption-config.';
  if (unplacedEncryption) throw usage(unplacedEncryption, hint);
  if (path && !isFile(path)) throw usage(`${manifest} names ${path}, which is not there.`, hint);
  return path;
}

/** kubeadm may run etcd on hosts of its own, which have none of the cluster's keys. */
export const runsApiServer = () => manifestOf('kube-apiserver') !== undefined;

/** Not the whole folder: an upgrade leaves copies of etcd's data in its `tmp`. */
export function kubeadmFiles(): HostFiles {
  const dir = kubeadmDir();
  const [manifests, stopped] = [join(dir, 'manifests'), join(dir, 'stopped')];
  if (!manifestOf('kube-apiserver')) {
    throw usage(
      `There is no kube-apiserver.yaml in ${manifests} or ${stopped}.`,
      "Run this as root on a control-plane host. LIFEBOAT_KUBEADM_DIR names another folder of kubeadm's. Or name the paths.",
    );
  }
  const named = COMPONENTS.flatMap((component) => {
    const manifest = manifestOf(component);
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

/** k3s takes its settings from these files, a later one over an earlier one, and from its unit's arguments. */
function k3sSettings(configDir: string, unit: string) {
  const dropIns = join(configDir, 'config.yaml.d');
  const more = namesIn(dropIns).filter((name) => /\.ya?ml$/.test(name));
  const files = [join(configDir, 'config.yaml'), ...more.map((name) => join(dropIns, name))].filter(isFile);
  const documents = files.map((file) => parseSetupYaml(file, readSetupFile(file)));
  const unitText = isFile(unit) ? readSetupFile(unit).replace(COMMENT, '') : '';

  const dataDirs = [
    ...documents.map((document) => fieldOf(document, 'data-dir')),
    process.env.K3S_DATA_DIR,
    unitText.match(/--data-dir[=\s'"\\]+([^\s'"\\]+)/)?.[1],
  ];
  const dataDir = dataDirs.findLast((value) => value && typeof value === 'string') as string | undefined;
  const encryptionFlags = `${JSON.stringify(documents)}\n${unitText}`.matchAll(
    /encryption-provider-config=([^\s'"\\]+)/g,
  );
  return {
    dataDir: dataDir ?? K3S_DATA_DIR,
    encryptionConfig: [...encryptionFlags].at(-1)?.[1],
  };
}

/** The token matters most: k3s keeps its CAs and keys in etcd too, encrypted with it. */
export function k3sFiles(): HostFiles {
  const etc = k3sEtc();
  const configDir = join(etc, 'rancher/k3s');
  const unit = join(etc, 'systemd/system/k3s.service');
  const { dataDir, encryptionConfig } = k3sSettings(configDir, unit);
  const server = (name: string) => join(dataDir, 'server', name);
  const wanted = [
    ...['token', 'tls', 'cred'].map((name) => ({ path: server(name) })),
    ...[server('agent-token'), server('manifests')].map(optional),
    ...[configDir, join(etc, 'rancher/node/password'), unit, `${unit}.env`].map(optional),
    ...(encryptionConfig ? [{ path: encryptionConfig }] : []),
  ];
  return { wanted };
}

/** No file has a say in these, since a kit may have written it. */
export const distributionFolders = () => [
  kubeadmDir(),
  join(k3sEtc(), 'rancher/k3s'),
  join(k3sEtc(), 'rancher/node'),
  join(process.env.K3S_DATA_DIR || K3S_DATA_DIR, 'server'),
];
