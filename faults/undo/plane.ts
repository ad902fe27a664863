// A real control plane, and what can be read from it without the product.
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { Cluster } from '../../local/etcd.ts';
import { apiServer } from '../../local/kubernetes.ts';
import { Authority } from '../../local/pki.ts';
import { cleanUp } from '../../local/processes.ts';
import type { Json } from '../../local/template.ts';
import { messageOf } from '../../shared/core/errors.ts';
import { CRD, KINDS, type Kind, keyOf, listPath, pathOf, type State, widgetKind } from './objects.ts';

/** What becomes of the key that encrypted the Secrets in the backup. */
export const KEY_FATES = ['dropped', 'replaced', 'current'] as const;
export type KeyFate = (typeof KEY_FATES)[number];

export type Plane = Awaited<ReturnType<typeof startPlane>>;

const newKey = (name: string) => ({ name, secret: randomBytes(32).toString('base64') });

export async function startPlane() {
  const ca = await Authority.create();
  const [server, client] = await Promise.all([ca.issue('etcd'), ca.issue('client')]);
  const cluster = await Cluster.start({ tls: { ca, server, client } });
  const [oldKey, nextKey] = [newKey('key:1'), newKey('key:2')];
  const api = await apiServer(cluster, {
    controllers: true,
    providers: [{ aescbc: { keys: [oldKey] } }],
    // Without the cache, an unreadable value breaks only the lists that hold it, which shows whose it is.
    flags: { 'watch-cache': false, 'etcd-compaction-interval': 0, 'service-cluster-ip-range': '10.96.0.0/16' },
    controllerFlags: {
      'kube-api-qps': 500,
      'kube-api-burst': 1000,
      'pvclaimbinder-sync-period': '1s',
      // No kubelet reports, so it would taint every Node.
      controllers: '*,-node-lifecycle-controller',
    },
  });
  await api.start();
  const agent = new Agent({ ca: readFileSync(ca.cert), keepAlive: true, maxSockets: 16 });

  /** Gives undefined for what a GET does not find. */
  function call(method: string, path: string, body?: Json): Promise<Json> {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${api.token}`, 'content-type': type };
    return new Promise((resolve, reject) => {
      const sent = request(api.url + path, { method, agent, headers }, (response) => {
        const { statusCode = 0 } = response;
        const answer = text(response).then((reply) => {
          if (statusCode < 300) return JSON.parse(reply);
          if (statusCode !== 404 || method !== 'GET') throw new Error(`${method} ${path}: ${reply.slice(0, 300)}`);
        });
        resolve(answer);
      });
      sent.on('error', reject).end(body && JSON.stringify(body));
    });
  }

  async function list(kind: Kind, namespace?: string, revision?: string): Promise<Json[]> {
    const path = listPath(kind, namespace);
    const found = await call('GET', revision ? `${path}?resourceVersionMatch=Exact&resourceVersion=${revision}` : path);
    if (!found) throw new Error(`${path} is not served.`);
    return found.items.map((item: Json) => ({ apiVersion: kind.apiVersion, kind: kind.kind, ...item }));
  }

  /** Every watched object, and the reason for each folder of keys that cannot be listed. */
  async function read() {
    const state: State = new Map();
    const unlistable = new Map<string, string>();
    const all = (kind: string) => [...state.values()].filter((object) => object.kind === kind);
    async function add(kind: Kind, namespace?: string): Promise<void> {
      try {
        for (const object of await list(kind, namespace)) state.set(keyOf(object), object);
      } catch (error) {
        if (namespace) unlistable.set(`/registry/${kind.folder}/${namespace}/`, messageOf(error));
        else if (kind.kind !== 'Secret') unlistable.set(`/registry/${kind.folder}/`, messageOf(error));
        else for (const { metadata } of all('Namespace')) await add(kind, metadata.name);
      }
    }
    for (const kind of KINDS) await add(kind);
    for (const { spec } of all(CRD))
      await add(widgetKind(`${spec.group}/${spec.versions.find(({ storage }: Json) => storage).name}`));
    return { state, unlistable };
  }

  async function restartWith(...keys: object[]): Promise<void> {
    const config = JSON.parse(readFileSync(api.encryptionConfig, 'utf8'));
    config.resources[0].providers = [{ aescbc: { keys } }];
    await api.stop();
    writeFileSync(api.encryptionConfig, JSON.stringify(config));
    agent.destroy();
    await api.start();
  }

  return {
    call,
    list,
    read,
    encryptionConfig: api.encryptionConfig,
    /** How lifeboat and kubectl find this cluster. */
    env: {
      ETCDCTL_ENDPOINTS: cluster.endpoints,
      ETCDCTL_CACERT: ca.cert,
      ETCDCTL_CERT: client.cert,
      ETCDCTL_KEY: client.key,
      ETCDCTL_DIAL_TIMEOUT: '30s',
      ETCDCTL_COMMAND_TIMEOUT: '30s',
      KUBECONFIG: api.kubeconfig,
    },
    /** It restarts even if the key stays, since the garbage collector then knows the new CRDs at once. */
    async rotate(fate: KeyFate): Promise<void> {
      if (fate === 'current') return restartWith(oldKey);
      await restartWith(nextKey, oldKey);
      for (const object of (await read()).state.values())
        if (object.kind === 'Secret') await call('PUT', pathOf(object), object);
      if (fate === 'dropped') await restartWith(nextKey);
    },
    async stop(): Promise<void> {
      agent.destroy();
      await api.stop();
      await cluster.destroy();
      cleanUp();
    },
  };
}
