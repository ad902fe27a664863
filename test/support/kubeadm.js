// Control-plane hosts in temporary folders, with manifests and certificates from the real kubeadm.
import { copyFileSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { Child, freePort, output, tempDir, waitFor } from '../../local/processes.ts';
import { program } from '../../scripts/programs.mjs';

/** kubeadm refuses a loopback address for the API server. This one, reserved for examples, is only written into files. */
const ADVERTISED = '192.0.2.10';
const API_VERSION = 'kubeadm.k8s.io/v1beta4';

const kubeadm = (args, env) => output(program('kubernetes', 'kubeadm'), args, { env });

export class Host {
  root = tempDir('host');
  kubeadmDir = join(this.root, 'etc/kubernetes');
  pki = join(this.kubeadmDir, 'pki');
  manifest = join(this.kubeadmDir, 'manifests/etcd.yaml');
  dataDir = join(this.root, 'var/lib/etcd');

  /** Like `kubeadm join`, it lists only the `earlier` hosts and itself as members. */
  static async create(name, earlier = [], { ownWalDir = false } = {}) {
    const host = new Host();
    host.name = name;
    host.url = `https://127.0.0.1:${await freePort()}`;
    host.peerUrl = `https://127.0.0.1:${await freePort()}`;
    if (ownWalDir) host.walDir = join(host.root, 'mnt/wal');
    const config = await host.#writeConfig(earlier);
    await host.#makeCertificates(config, earlier[0]);
    await host.#makeManifests(config);
    return host;
  }

  /** The kubelet's part: etcd runs, with the manifest's own arguments, while the manifest is in place. */
  async sync() {
    if (!existsSync(this.manifest)) return this.child?.stop('SIGTERM');
    if (this.child?.running) return;
    const [, ...args] = parse(readFileSync(this.manifest, 'utf8')).spec.containers[0].command;
    this.child = new Child(program('etcd3.5'), args);
  }

  async startWhenInPlace() {
    await waitFor("etcd's manifest", () => existsSync(this.manifest));
    await this.sync();
  }

  ctl(...args) {
    const file = (name) => join(this.pki, 'etcd', name);
    const env = {
      ETCDCTL_ENDPOINTS: this.url,
      ETCDCTL_CACERT: file('ca.crt'),
      ETCDCTL_CERT: file('healthcheck-client.crt'),
      ETCDCTL_KEY: file('healthcheck-client.key'),
    };
    return output(program('etcd3.5', 'etcdctl'), args, { env });
  }

  /** Starts etcd for the first time, as a new member of `first`'s cluster if there is one. */
  async join(first) {
    // etcd refuses a new member until the others have been connected for five seconds.
    const add = () => first.ctl('member', 'add', this.name, '--peer-urls', this.peerUrl);
    if (first) await waitFor('the member to be added', add, 60_000, 1000);
    await this.sync();
    await this.child.until(() => this.ctl('get', 'ready', '-w', 'json'));
  }

  async #writeConfig(earlier) {
    const etcdVersion = (await output(program('etcd3.5'), ['--version'])).match(/Version: (\S+)/)[1];
    const flags = {
      'listen-client-urls': this.url,
      'advertise-client-urls': this.url,
      'listen-peer-urls': this.peerUrl,
      'initial-advertise-peer-urls': this.peerUrl,
      'listen-metrics-urls': `http://127.0.0.1:${await freePort()}`,
      'initial-cluster': [...earlier, this].map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(),
      ...(earlier.length && { 'initial-cluster-state': 'existing' }),
      ...(this.walDir && { 'wal-dir': this.walDir }),
    };
    const extraArgs = Object.entries(flags).map(([name, value]) => ({ name, value }));
    const init = {
      apiVersion: API_VERSION,
      kind: 'InitConfiguration',
      localAPIEndpoint: { advertiseAddress: ADVERTISED },
      // Without a socket, kubeadm would look for a container runtime.
      nodeRegistration: { name: this.name, criSocket: `unix://${this.root}/no-runtime.sock` },
      ...(this.walDir && { patches: { directory: this.#writeWalPatch() } }),
    };
    const cluster = {
      apiVersion: API_VERSION,
      kind: 'ClusterConfiguration',
      // Without a version, kubeadm would ask the Internet for the newest.
      kubernetesVersion: (await kubeadm(['version', '-o', 'short'])).trim(),
      certificatesDir: this.pki,
      encryptionAlgorithm: 'ECDSA-P256',
      // kubeadm writes the flags that this release of etcd knows.
      etcd: { local: { imageTag: `${etcdVersion}-0`, dataDir: this.dataDir, extraArgs } },
    };
    const config = join(this.root, 'kubeadm.yaml');
    writeFileSync(config, `${stringify(init)}---\n${stringify(cluster)}`);
    return config;
  }

  #writeWalPatch() {
    const directory = tempDir('patches');
    const spec = {
      containers: [{ name: 'etcd', volumeMounts: [{ name: 'wal', mountPath: this.walDir }] }],
      volumes: [{ name: 'wal', hostPath: { path: this.walDir } }],
    };
    writeFileSync(join(directory, 'etcd.yaml'), stringify({ spec }));
    return directory;
  }

  async #makeCertificates(config, first) {
    if (first) {
      mkdirSync(join(this.pki, 'etcd'), { recursive: true });
      for (const file of ['etcd/ca.crt', 'etcd/ca.key']) copyFileSync(join(first.pki, file), join(this.pki, file));
    }
    await kubeadm(['init', 'phase', 'certs', 'all', '--config', config]);
  }

  /** Only a dry run writes its manifests anywhere but in the real /etc/kubernetes. */
  async #makeManifests(config) {
    const dryRun = tempDir('manifests');
    for (const phase of ['etcd local', 'control-plane all']) {
      const args = ['init', 'phase', ...phase.split(' '), '--config', config, '--dry-run'];
      await kubeadm(args, { KUBEADM_INIT_DRYRUN_DIR: dryRun });
    }
    cpSync(dryRun, join(this.kubeadmDir, 'manifests'), { recursive: true });
    // These two name a kubeconfig in the real /etc/kubernetes, and a kit needs every file that a manifest names.
    for (const name of ['controller-manager', 'scheduler']) {
      const manifest = join(this.kubeadmDir, `manifests/kube-${name}.yaml`);
      const kubeconfig = join(this.pki, `${name}.conf`);
      writeFileSync(kubeconfig, 'kind: Config');
      writeFileSync(manifest, readFileSync(manifest, 'utf8').replaceAll(`/etc/kubernetes/${name}.conf`, kubeconfig));
    }
  }
}
