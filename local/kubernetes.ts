import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { program } from '../scripts/programs.mjs';
import type { Cluster } from './etcd.ts';
import { Child, freePort, output, tempDir } from './processes.ts';

type Flags = Record<string, string | number | boolean>;

export interface ApiServerOptions {
  /** Runs a kube-controller-manager too, so that namespaces finish terminating and garbage is collected. */
  controllers?: boolean;
  /** More flags for the API server, without their dashes. */
  flags?: Flags;
  /** More flags for the controller manager. */
  controllerFlags?: Flags;
  /** The providers that encrypt Secrets. By default, one aescbc key. */
  providers?: object[];
  /** The `resources` of the encryption configuration, for more than Secrets. It replaces `providers`. */
  encrypted?: object[];
}

const toArguments = (flags: Flags) => Object.entries(flags).map(([name, value]) => `--${name}=${value}`);

/** A real kube-apiserver on a mutual-TLS etcd. Its keys last across restarts, as a control plane's must. */
export async function apiServer(cluster: Cluster, options: ApiServerOptions = {}) {
  const { tls } = cluster.options;
  if (!tls?.client) throw new Error('The API server needs a cluster with mutual TLS.');
  const dir = tempDir('kubernetes');
  const port = await freePort();
  const token = randomBytes(16).toString('hex');
  const file = (name: string, content: string | Buffer) => {
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  };
  const accountKey = file(
    'sa.key',
    generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
  );
  const { providers = [{ aescbc: { keys: [{ name: 'key-2026', secret: randomBytes(32).toString('base64') }] } }] } =
    options;
  const encryption = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: options.encrypted ?? [{ resources: ['secrets'], providers }],
  };
  const encryptionConfig = file('encryption.json', JSON.stringify(encryption));
  const serverFlags = {
    'etcd-servers': cluster.endpoints,
    'etcd-cafile': tls.ca.cert,
    'etcd-certfile': tls.client.cert,
    'etcd-keyfile': tls.client.key,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    'tls-cert-file': tls.server.cert,
    'tls-private-key-file': tls.server.key,
    'token-auth-file': file('tokens.csv', `${token},admin,1,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://localhost',
    'service-account-key-file': accountKey,
    'service-account-signing-key-file': accountKey,
    'encryption-provider-config': encryptionConfig,
    // The reconciler refuses a loopback address.
    'endpoint-reconciler-type': 'none',
    ...options.flags,
  };

  const url = `https://127.0.0.1:${port}`;
  const access = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'local', cluster: { server: url, 'certificate-authority': tls.ca.cert } }],
    users: [{ name: 'admin', user: { token } }],
    contexts: [{ name: 'local', context: { cluster: 'local', user: 'admin' } }],
    'current-context': 'local',
  };
  const kubeconfig = file('kubeconfig.json', JSON.stringify(access));
  const controllerFlags = {
    kubeconfig,
    // Port 0 means that it serves nothing.
    'secure-port': 0,
    'bind-address': '127.0.0.1',
    'leader-elect': false,
    'root-ca-file': tls.ca.cert,
    'service-account-private-key-file': accountKey,
    // It would make this folder under /usr.
    'flex-volume-plugin-dir': join(dir, 'volume-plugins'),
    ...options.controllerFlags,
  };

  const kubectl = (...args: string[]) =>
    output(program('kubernetes', 'kubectl'), ['--kubeconfig', kubeconfig, ...args], { env: { HOME: dir } });
  let server: Child | undefined;
  let controllers: Child | undefined;
  let lists = 0;
  return {
    kubectl,
    kubeconfig,
    url,
    token,
    /** The path of the EncryptionConfiguration. */
    encryptionConfig,
    /** Runs `kubectl apply` on the objects, in their order, with any further arguments. */
    apply(objects: object[], ...args: string[]) {
      const list = file(`list-${++lists}.json`, JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
      return kubectl('apply', '-f', list, ...args);
    },
    async start(timeout?: number) {
      server = new Child(program('kubernetes'), toArguments(serverFlags));
      await server.until(() => kubectl('get', '--raw', '/readyz'), timeout);
      if (!options.controllers) return;
      controllers = new Child(program('kubernetes', 'kube-controller-manager'), toArguments(controllerFlags));
      // A controller makes this account.
      await controllers.until(() => kubectl('get', '--raw', '/api/v1/namespaces/default/serviceaccounts/default'));
    },
    /** From then on, an object changes only when a client writes it. */
    async stopControllers() {
      await controllers?.stop();
    },
    async stop() {
      await controllers?.stop();
      await server?.stop();
    },
  };
}
