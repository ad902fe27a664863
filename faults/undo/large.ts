// Accidents that take more than a plain revert or undelete. Each has one command that is to undo it.
import type { Json } from '../../local/template.ts';
import { CLAIM } from './objects.ts';
import { AUTHORED, type Scene, until } from './scene.ts';

export interface LargeAccident {
  story: string;
  /** Runs before the backup. */
  prepare?(scene: Scene): Promise<unknown>;
  /** It gives the command. `furnish` builds the namespace and its parts once more. */
  happen(scene: Scene, furnish: () => Promise<void>): Promise<string[]>;
}

/** The parts that each of these needs. */
export const BASICS = ['configMap', 'secret', 'deployment', 'service', 'claim'];

/** On an object that someone edits after the accident. No undo may take it away. */
export const LATER = 'example.com/later';

const RECORD = 'sh.helm.release.v1.shop.v1';
const APPLICATION = [
  ['ConfigMap', 'settings'],
  ['Secret', 'token'],
  ['Deployment', 'web'],
  ['Service', 'front'],
  ['Deployment', 'app'],
  [CLAIM, 'data'],
] as const;

const applicationIn = (scene: Scene): Json[] => APPLICATION.map(([kind, name]) => scene.ref(kind, name));

const editSettings = (scene: Scene, patch: Json) => scene.edit(scene.ref('ConfigMap', 'settings'), patch);

async function removeApplication(scene: Scene): Promise<void> {
  for (const object of applicationIn(scene)) await scene.remove(object);
}

export const LARGE_ACCIDENTS: LargeAccident[] = [
  {
    story: 'A prune takes the application, and a period brings it back.',
    async happen(scene) {
      const { metadata } = await editSettings(scene, { metadata: { annotations: { prune: 'next' } } });
      await removeApplication(scene);
      return ['undelete', '-n', scene.namespace, '--since', `revision:${metadata.resourceVersion}`];
    },
  },
  {
    story: 'A prune takes the application, and its names bring it back.',
    async happen(scene) {
      await removeApplication(scene);
      return ['undelete', ...APPLICATION.map(([kind, name]) => `${kind.toLowerCase()}/${name}`), '-n', scene.namespace];
    },
  },
  {
    // These are Helm's writes. test/kubernetes/accidents.slow.test.js runs Helm itself.
    story: 'The release is uninstalled.',
    async prepare(scene) {
      const annotations = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': scene.namespace };
      for (const object of applicationIn(scene)) await scene.edit(object, { metadata: { annotations } });
      await scene.make('Secret', RECORD, { metadata: { labels: { ...AUTHORED, owner: 'helm', status: 'deployed' } } });
    },
    async happen(scene) {
      const record = await scene.edit(scene.ref('Secret', RECORD), {
        metadata: { labels: { status: 'uninstalling' } },
      });
      await removeApplication(scene);
      await scene.remove(record);
      return ['undelete', 'release/shop', '-n', scene.namespace];
    },
  },
  {
    story: 'The namespace is made again, with other settings.',
    async happen(scene, furnish) {
      await scene.remove(scene.ref('Namespace', scene.namespace));
      await furnish();
      await editSettings(scene, { data: { mode: 'from git' } });
      return ['undelete', `namespace/${scene.namespace}`, '--replace'];
    },
  },
  {
    story: 'The claim is made again, and finds no volume.',
    async happen(scene) {
      await scene.remove(scene.ref(CLAIM, 'data'));
      await scene.make(CLAIM, 'data', { spec: scene.claimSpec('data') });
      return ['undelete', 'pvc/data', '-n', scene.namespace, '--replace'];
    },
  },
  {
    story: "The namespace's deletion is stuck.",
    async happen(scene) {
      const namespace = scene.ref('Namespace', scene.namespace);
      for (const held of [scene.ref('ConfigMap', 'settings'), scene.ref(CLAIM, 'data')])
        await scene.edit(held, { metadata: { finalizers: ['example.com/hold'] } });
      await scene.plane.call('DELETE', `/api/v1/namespaces/${scene.namespace}`);
      await until('the deletion to be stuck', async () => (await scene.get(namespace)).status.conditions);
      return ['undelete', `namespace/${scene.namespace}`, '--cancel-deletion'];
    },
  },
  {
    story: 'A bad edit is followed by a good one.',
    async happen(scene) {
      const { metadata } = await editSettings(scene, { data: { mode: 'bad', added: 'too' } });
      await editSettings(scene, { metadata: { annotations: { [LATER]: 'good' } } });
      return ['revert', 'configmap/settings', '-n', scene.namespace, '--change', metadata.resourceVersion];
    },
  },
];
