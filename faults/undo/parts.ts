// What a round can be built of, and what can go wrong with each part.
import type { Json } from '../../local/template.ts';
import { CLAIM, CRD } from './objects.ts';
import { AUTHORED, type Scene, until } from './scene.ts';

/** It gives the objects that a person would then name in a command. `other` is a namespace that nobody selects. */
type Mishap = (scene: Scene, other: Scene) => Promise<Json[]>;

export interface Part {
  build(scene: Scene): Promise<unknown>;
  mishaps: Record<string, Mishap>;
}

const edited =
  (kind: string, name: string, patch: Json): Mishap =>
  async (scene) => [await scene.edit(scene.ref(kind, name), patch)];

const deleted = (kind: string, name: string) => async (scene: Scene) => {
  const object = await scene.get(scene.ref(kind, name));
  await scene.remove(object);
  return [object];
};

/** A part of one object, which is edited, deleted, or made again with the edit. */
function simple(kind: string, name: string, build: Part['build'], patch: Json, more?: Part['mishaps']): Part {
  const mishaps: Part['mishaps'] = {
    'is edited': edited(kind, name, patch),
    'is deleted': deleted(kind, name),
    async 'is made again'(scene, other) {
      await deleted(kind, name)(scene);
      await build(scene);
      return edited(kind, name, patch)(scene, other);
    },
  };
  return { build, mishaps: { ...mishaps, ...more } };
}

const BAD_IMAGE = (name: string) => ({ spec: { template: { spec: { containers: [{ name, image: 'bad' }] } } } });

const configMap = simple(
  'ConfigMap',
  'settings',
  (scene) => scene.make('ConfigMap', 'settings', { data: { mode: 'good' } }),
  { data: { mode: 'bad', added: 'later' } },
  { 'gets a sibling': async (scene) => [await scene.make('ConfigMap', 'extra')] },
);

const secret = simple('Secret', 'token', (scene) => scene.make('Secret', 'token', { data: { token: btoa('good') } }), {
  data: { token: btoa('bad') },
});

const deployment = simple('Deployment', 'web', (scene) => scene.workload('Deployment', 'web'), BAD_IMAGE('web'));

const makeService = (scene: Scene, spec?: Json) =>
  scene.make('Service', 'front', {
    spec: { type: 'NodePort', selector: { app: 'web' }, ports: [{ port: 80 }], ...spec },
  });

const taken =
  (field: string): Mishap =>
  async (scene, other) => {
    const [old] = await deleted('Service', 'front')(scene);
    await until(`the ${field} to be free`, () => makeService(other, { [field]: old.spec[field] }));
    return [old];
  };

const service = simple(
  'Service',
  'front',
  makeService,
  { spec: { selector: { app: 'bad' } } },
  { 'loses its cluster IP to another': taken('clusterIP'), 'loses its node port to another': taken('ports') },
);

async function makeClaim(scene: Scene): Promise<void> {
  await scene.volume('data');
  await scene.make(CLAIM, 'data', { spec: scene.claimSpec('data') });
  await scene.volumeOf('data');
}

/** The disk survives, since no controller sees the volume released. */
export async function dropVolumeObject(scene: Scene): Promise<Json[]> {
  const volume = await scene.volumeOf('data');
  await scene.edit(volume, { metadata: { finalizers: ['example.com/hold'] } });
  await scene.plane.call('DELETE', `/api/v1/persistentvolumes/${volume.metadata.name}`);
  await scene.edit(volume, { metadata: { finalizers: null } });
  await scene.gone(volume);
  return [volume];
}

const claim: Part = {
  async build(scene) {
    await makeClaim(scene);
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await scene.workload('Deployment', 'app', {}, { volumes });
  },
  mishaps: {
    'is deleted': deleted(CLAIM, 'data'),
    'is deleted with its workload': async (scene) => [
      ...(await deleted('Deployment', 'app')(scene)),
      ...(await deleted(CLAIM, 'data')(scene)),
    ],
    async 'is made again on a new volume'(scene) {
      const old = await deleted(CLAIM, 'data')(scene);
      await makeClaim(scene);
      return old;
    },
    'loses its volume object': dropVolumeObject,
    'is deleted after its volume object': async (scene) => [
      ...(await dropVolumeObject(scene)),
      ...(await deleted(CLAIM, 'data')(scene)),
    ],
    async 'loses its volume to another'(scene, other) {
      const volume = await scene.volumeOf('data');
      await scene.edit(volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
      const [old] = await deleted(CLAIM, 'data')(scene);
      await scene.edit(volume, { spec: { claimRef: null } });
      await other.make(CLAIM, 'data', { spec: scene.claimSpec('data') });
      await other.volumeOf('data');
      await scene.edit(volume, { spec: { persistentVolumeReclaimPolicy: scene.policy } });
      return [old, volume];
    },
    async 'gets a sibling'(scene) {
      await scene.volume('extra');
      const extra = await scene.make(CLAIM, 'extra', { spec: scene.claimSpec('extra') });
      return [extra, await scene.volumeOf('extra')];
    },
  },
};

async function makeDatabase(scene: Scene): Promise<void> {
  await scene.volume('db');
  await scene.workload('StatefulSet', 'db', {
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
    volumeClaimTemplates: [{ metadata: { name: 'disk', labels: AUTHORED }, spec: scene.claimSpec('db') }],
  });
  await scene.volumeOf('disk-db-0');
  await until(
    'the claim to be owned',
    async () => (await scene.get(scene.ref(CLAIM, 'disk-db-0'))).metadata.ownerReferences,
  );
  // A StatefulSet that comes back without its claim takes this one.
  await scene.volume('db');
}

async function deleteDatabase(scene: Scene): Promise<Json[]> {
  const old = await deleted('StatefulSet', 'db')(scene);
  for (const dependent of [scene.ref(CLAIM, 'disk-db-0'), scene.ref('Pod', 'db-0')]) await scene.gone(dependent);
  return old;
}

const statefulSet: Part = {
  build: makeDatabase,
  mishaps: {
    'is edited': edited('StatefulSet', 'db', BAD_IMAGE('db')),
    'is deleted with its claim': deleteDatabase,
    async 'is made again'(scene) {
      const old = await deleteDatabase(scene);
      await makeDatabase(scene);
      return old;
    },
  },
};

const job: Part = {
  async build(scene) {
    for (const name of ['done', 'migrate']) await scene.workload('Job', name, {}, { restartPolicy: 'Never' });
    await scene.finish('done');
  },
  mishaps: {
    finishes: (scene) => scene.finish('migrate').then(() => [scene.ref('Job', 'migrate')]),
    'finishes and is deleted': (scene) => scene.finish('migrate').then(() => deleted('Job', 'migrate')(scene)),
    'that had finished is deleted': deleted('Job', 'done'),
  },
};

const definitionOf = (scene: Scene) => scene.ref(CRD, `widgets.${scene.namespace}.example.com`);

const version = (name: string, storage: boolean) => ({
  name,
  storage,
  served: true,
  schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
});

async function deleteWidgets(scene: Scene, what: Json): Promise<Json[]> {
  await scene.remove(what);
  for (const kind of ['ConfigMap', 'Secret']) await scene.gone(scene.ref(kind, 'site'));
  return [what];
}

/** One Widget stays deleted, and the other is made again in v2. */
async function dropVersion(scene: Scene): Promise<Json[]> {
  const definition = definitionOf(scene);
  const old = await deleteWidgets(scene, scene.ref('Widget', 'site'));
  await scene.remove(scene.ref('Widget', 'spare'));
  await scene.edit(definition, { spec: { versions: [version('v1', false), version('v2', true)] } });
  await scene.edit(definition, { status: { storedVersions: ['v2'] } }, '/status');
  await scene.edit(definition, { spec: { versions: [version('v2', true)] } });
  const path = (name: string) => `/apis/${scene.namespace}.example.com/${name}/namespaces/${scene.namespace}/widgets`;
  await until('v1 to go', async () => !(await scene.plane.call('GET', path('v1'))));
  const spare = { ...scene.ref('Widget', 'spare'), apiVersion: `${scene.namespace}.example.com/v2`, spec: { size: 2 } };
  return [...old, await until('v2 to be served', () => scene.plane.call('POST', path('v2'), spare)), definition];
}

const widget: Part = {
  async build(scene) {
    const definition = definitionOf(scene);
    const names = { kind: 'Widget', plural: 'widgets' };
    const spec = {
      group: `${scene.namespace}.example.com`,
      scope: 'Namespaced',
      names,
      versions: [version('v1', true)],
    };
    if (!(await scene.get(definition))) await scene.make(CRD, definition.metadata.name, { spec });
    await until('the CRD to be served', () => scene.make('Widget', 'spare', { spec: { size: 1 } }));
    const { apiVersion, kind, metadata } = await scene.make('Widget', 'site', { spec: { size: 1 } });
    const ownerReferences = [{ apiVersion, kind, name: 'site', uid: metadata.uid, controller: true }];
    for (const owned of ['ConfigMap', 'Secret'])
      await scene.make(owned, 'site', { metadata: { ownerReferences }, data: { size: btoa('1') } });
  },
  mishaps: {
    'is edited': edited('Widget', 'site', { spec: { size: 0 } }),
    'is deleted with what it owns': (scene) => deleteWidgets(scene, scene.ref('Widget', 'site')),
    'loses its CRD': async (scene) => [
      ...(await deleteWidgets(scene, definitionOf(scene))),
      scene.ref('Widget', 'site'),
    ],
    'is deleted, and its version dropped': dropVersion,
  },
};

function makeNode(scene: Scene, name: string): Promise<Json> {
  const round = Number(scene.namespace.slice(1));
  const podCIDR = `10.${128 + (round >> 8)}.${round % 256}.0/24`;
  return scene.make('Node', `${scene.namespace}-${name}`, { spec: { podCIDR } });
}

const node: Part = {
  build: async (scene) => (await scene.get(scene.ref('Node', `${scene.namespace}-a`))) ?? makeNode(scene, 'a'),
  mishaps: {
    'is deleted': (scene) => deleted('Node', `${scene.namespace}-a`)(scene),
    async 'loses its pod range to another'(scene) {
      const old = await deleted('Node', `${scene.namespace}-a`)(scene);
      await makeNode(scene, 'b');
      return old;
    },
  },
};

export const PARTS = { configMap, secret, deployment, service, claim, statefulSet, job, widget, node };
