// Makes a machine into a control-plane host, with the real kubeadm, kubelet and containerd.
import { randomBytes } from 'node:crypto';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { output, tempDir } from '../../../local/processes.ts';
import { addProgram } from '../../../scripts/image-contents.mjs';
import { writeOciArchive } from '../../../scripts/oci-archive.mjs';
import { program } from '../../../scripts/programs.mjs';
import { ADDRESS } from './machine.js';

const SERVERS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const PAUSE = 'localhost/pause:1';
const ENCRYPTION = '/etc/kubernetes/encryption/keys.yaml';

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
`;

// Every pod here is on the host's network, but a node is Ready only with some network of its own.
const NETWORK = { cniVersion: '1.0.0', name: 'none', plugins: [{ type: 'loopback' }] };

// The paths are those that kubeadm's own packages give the kubelet.
const KUBELET = `[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
`;

async function versions() {
  const kubernetes = (await output(program('kubernetes', 'kubeadm'), ['version', '-o', 'short'])).trim();
  const [, etcd] = (await output(program('etcd3.5'), ['--version'])).match(/Version: (\S+)/);
  return { kubernetes, etcd: `${etcd}-0` };
}

/** Adds Kubernetes' programs to a machine's `files`, and images of them, since it can pull none. */
export async function addKubernetes(files) {
  mkdirSync(join(files, 'bin'), { recursive: true });
  for (const name of ['kubeadm', 'kubelet', 'kubectl'])
    symlinkSync(program('kubernetes', name), join(files, 'bin', name));

  const { kubernetes, etcd } = await versions();
  const images = [
    ...SERVERS.map((name) => [name, program('kubernetes', name), `localhost/${name}:${kubernetes}`]),
    ['etcd', program('etcd3.5'), `localhost/etcd:${etcd}`],
    ['sleep', '/bin/sleep', PAUSE, ['sleep', 'infinity']],
  ];
  for (const [command, file, name, Entrypoint] of images) {
    const folder = tempDir('image');
    // Kubernetes' programs need the loader too, though ldd does not say so.
    addProgram(folder, '/bin/sleep', 'usr/bin/sleep');
    addProgram(folder, file, `usr/bin/${command}`);
    const config = { Env: ['PATH=/usr/bin'], Entrypoint };
    await writeOciArchive({ folder, name, config, output: join(files, 'images', `${command}.tar`) });
  }
}

/** What a host has before it belongs to any cluster. */
export async function installKubernetes(machine) {
  await machine.write('/etc/containerd/config.toml', CONTAINERD);
  await machine.write('/etc/cni/net.d/none.conflist', JSON.stringify(NETWORK));
  await machine.write('/etc/systemd/system/kubelet.service', KUBELET);
  await machine.ok(`
    mv bin/* /usr/local/bin/
    systemctl enable --now containerd
    for image in images/*.tar; do ctr -n k8s.io images import "$image"; done
    systemctl enable kubelet`);
}

/** One host, whose API server encrypts Secrets. */
export async function initCluster(machine) {
  const { kubernetes, etcd } = await versions();
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  const init = {
    apiVersion,
    kind: 'InitConfiguration',
    localAPIEndpoint: { advertiseAddress: ADDRESS },
    nodeRegistration: { imagePullPolicy: 'Never', ignorePreflightErrors: ['all'] },
    skipPhases: ['addon'],
    timeouts: { controlPlaneComponentHealthCheck: '15m', kubernetesAPICall: '5m' },
  };
  // An emulated machine misses a leader's deadlines.
  const alone = { extraArgs: [{ name: 'leader-elect', value: 'false' }] };
  const keys = '/etc/kubernetes/encryption';
  const cluster = {
    apiVersion,
    kind: 'ClusterConfiguration',
    kubernetesVersion: kubernetes,
    imageRepository: 'localhost',
    encryptionAlgorithm: 'ECDSA-P256',
    etcd: { local: { imageTag: etcd } },
    apiServer: {
      extraArgs: [{ name: 'encryption-provider-config', value: ENCRYPTION }],
      extraVolumes: [{ name: 'encryption', hostPath: keys, mountPath: keys, readOnly: true }],
    },
    controllerManager: alone,
    scheduler: alone,
  };
  const aescbc = { keys: [{ name: 'first', secret: randomBytes(32).toString('base64') }] };
  const encryption = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers: [{ aescbc }] }],
  };
  await machine.write(ENCRYPTION, stringify(encryption));
  await machine.write('kubeadm.yaml', `${stringify(init)}---\n${stringify(cluster)}`);
  await machine.ok('kubeadm init --config kubeadm.yaml');
}
