// Writes to etcd what an API server would, for objects in JSON.
import { randomUUID } from 'node:crypto';

const CRDS = 'apiextensions.k8s.io/customresourcedefinitions';

export function registry(cluster, prefix = '/registry/') {
  const client = cluster.client();
  const objects = new Map();
  const revisionOf = ({ header }) => Number(header.revision);

  async function write(path, object) {
    objects.set(path, object);
    return revisionOf(await client.put(prefix + path).value(JSON.stringify(object)));
  }

  /** Each of these returns the revision that it made. `path` is the key below the prefix. */
  const api = {
    client,
    create(path, { owner, labels, ...fields } = {}) {
      const ownerReferences = owner && [{ uid: objects.get(owner).metadata.uid, controller: true }];
      const metadata = { name: path.split('/').at(-1), uid: randomUUID(), labels, ownerReferences };
      return write(path, { apiVersion: 'v1', kind: 'Example', metadata, ...fields });
    },
    update: (path, fields) => write(path, { ...objects.get(path), ...fields }),
    terminate(path, deletionTimestamp = new Date().toISOString()) {
      return api.update(path, { metadata: { ...objects.get(path).metadata, deletionTimestamp } });
    },
    remove: async (path) => revisionOf(await client.delete().key(prefix + path)),
    /** As a namespace or a CRD goes: first marked, then emptied, then removed. It returns the first revision. */
    async removeWith(path, contents) {
      const began = await api.terminate(path);
      for (const each of contents) await api.remove(each);
      await api.update(path, { status: { emptied: true } });
      await api.remove(path);
      return began;
    },
    async defineWidgets() {
      const names = { kind: 'Widget', plural: 'widgets', shortNames: ['wd'] };
      await api.create(`${CRDS}/widgets.example.com`, { spec: { group: 'example.com', scope: 'Namespaced', names } });
      return `${CRDS}/widgets.example.com`;
    },
    async createShop() {
      await api.create('namespaces/shop');
      await api.create('configmaps/shop/settings', { labels: { app: 'web' } });
      await api.create('deployments/shop/web');
      await api.create('replicasets/shop/web-1', { owner: 'deployments/shop/web' });
      await api.create('pods/shop/web-1-a', { owner: 'replicasets/shop/web-1' });
      await api.create('events/shop/started');
    },
    removeShop() {
      const contents = [...objects.keys()].filter((path) => path.includes('/shop/'));
      return api.removeWith('namespaces/shop', contents);
    },
    /** Compacts as the API server does, at a write of its own. */
    async compact() {
      const revision = revisionOf(await client.put('compact_rev_key').value(''));
      await client.kv.compact({ revision, physical: true });
      return revision;
    },
  };
  return api;
}
