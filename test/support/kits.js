// Small hosts for the tests of recovery kits.
import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tempDir } from '../../local/processes.ts';

/** Writes files, each given as its content or as `[content, mode]`, and returns their folder. */
export function writeTree(files, root = tempDir('host')) {
  for (const [name, file] of Object.entries(files)) {
    const [content, mode = 0o644] = [file].flat();
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
    chmodSync(join(root, name), mode);
  }
  return root;
}

/** Every file and folder under `root`, as `[content or null, mode in octal]`. */
export function readTree(root) {
  const entryOf = (name) => {
    const stats = statSync(join(root, name));
    const content = stats.isFile() ? readFileSync(join(root, name), 'utf8') : null;
    return [name, [content, (stats.mode & 0o7777).toString(8)]];
  };
  return Object.fromEntries(readdirSync(root, { recursive: true }).map(entryOf));
}

/** The least of /etc/kubernetes that describes a member of a plain-text etcd, and makes a kit. Returns that folder. */
export function kubeadmDirFor({ name, url, peerUrl }, ca, { initialCluster = `${name}=${peerUrl}` } = {}) {
  const dir = tempDir('kubernetes');
  const pod = (program, ...flags) => {
    const container = { name: program, command: [program, ...flags], volumeMounts: [{ name: 'k', mountPath: dir }] };
    return JSON.stringify({ spec: { containers: [container], volumes: [{ name: 'k', hostPath: { path: dir } }] } });
  };
  const urls = [`--advertise-client-urls=${url}`, `--initial-advertise-peer-urls=${peerUrl}`];
  const files = {
    'manifests/etcd.yaml': pod('etcd', `--name=${name}`, ...urls, `--initial-cluster=${initialCluster}`),
    'manifests/kube-apiserver.yaml': pod(
      'kube-apiserver',
      `--client-ca-file=${dir}/pki/ca.crt`,
      `--encryption-provider-config=${dir}/encryption.yaml`,
    ),
    'manifests/kube-scheduler.yaml': pod('kube-scheduler', `--kubeconfig=${dir}/scheduler.conf`),
    'pki/ca.crt': readFileSync(ca.cert, 'utf8'),
    'pki/ca.key': readFileSync(ca.key, 'utf8'),
    'encryption.yaml': encryptionConfig('c2VjcmV0', 'key1'),
    'scheduler.conf': 'kind: Config',
  };
  return writeTree(files, dir);
}

export function encryptionConfig(secret, ...names) {
  const providers = [{ aescbc: { keys: names.map((name) => ({ name, secret })) } }, { identity: {} }];
  const resources = [{ resources: ['secrets'], providers }];
  return JSON.stringify({ apiVersion: 'apiserver.config.k8s.io/v1', kind: 'EncryptionConfiguration', resources });
}
