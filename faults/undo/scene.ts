// What a person does to the objects of one namespace. Each step waits until Kubernetes has followed it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir, waitFor } from '../../local/processes.ts';
import type { Json } from '../../local/template.ts';
import { CLAIM, KINDS, keyOf, kindFor, listPath, pathOf, VOLUME } from './objects.ts';
import type { Plane } from './plane.ts';

/** Marks what a person made, as against a controller. */
export const AUTHORED = { author: 'campaign' };

export const until = <T>(what: string, check: () => Promise<T> | T) => waitFor(what, check, 120_000, 250);

export class Scene {
  readonly plane: Plane;
  readonly namespace: string;
  readonly policy: string;
  /** The file that stands for the data of each volume. */
  readonly files: string[] = [];
  readonly #disks = tempDir('disks');

  constructor(plane: Plane, namespace: string, policy: string) {
    this.plane = plane;
    this.namespace = namespace;
    this.policy = policy;
  }

  /** Enough of an object to name it. */
  ref(kind: string, name: string): Json {
    const { apiVersion = `${this.namespace}.example.com/v1`, clusterWide = false } =
      KINDS.find((each) => each.kind === kind) ?? {};
    return { apiVersion, kind, metadata: { name, namespace: clusterWide ? undefined : this.namespace } };
  }

  get = (object: Json) => this.plane.call('GET', pathOf(object));

  edit = (object: Json, patch: Json, part = '') => this.plane.call('PATCH', pathOf(object) + part, patch);

  make(kind: string, name: string, body: Json = {}): Promise<Json> {
    const ref = this.ref(kind, name);
    const metadata = { ...ref.metadata, labels: AUTHORED, ...body.metadata };
    return this.plane.call('POST', listPath(kindFor(ref), metadata.namespace), { ...ref, ...body, metadata });
  }

  gone = (object: Json) => until(`${keyOf(object)} to go`, async () => !(await this.get(object)));

  async remove(object: Json): Promise<void> {
    await this.plane.call('DELETE', `${pathOf(object)}?propagationPolicy=Background`);
    await this.gone(object);
  }

  async open(): Promise<void> {
    await this.make('Namespace', this.namespace);
    await until('the default account', () => this.get(this.ref('ServiceAccount', 'default')));
  }

  async pods(app: string): Promise<Json[]> {
    const pods = await this.plane.list(kindFor({ kind: 'Pod' }), this.namespace);
    return pods.filter(({ metadata }) => metadata.labels.app === app);
  }

  async workload(kind: string, app: string, spec: Json = {}, podSpec: Json = {}): Promise<Json> {
    const labels = { app };
    const template = { metadata: { labels }, spec: { containers: [{ name: app, image: 'good' }], ...podSpec } };
    const selector = kind === 'Job' ? undefined : { matchLabels: labels };
    const made = await this.make(kind, app, { spec: { selector, template, ...spec } });
    await until(`a Pod of ${keyOf(made)}`, async () => (await this.pods(app)).length);
    return made;
  }

  /** Only volumes of the same `use` in this scene fit such a claim. */
  claimSpec = (use: string) => ({
    accessModes: ['ReadWriteOnce'],
    storageClassName: `${this.namespace}-${use}`,
    resources: { requests: { storage: '1Gi' } },
  });

  volume(use: string): Promise<Json> {
    const name = `${this.namespace}-${use}-${this.files.length}`;
    const path = join(this.#disks, name);
    mkdirSync(path);
    writeFileSync(join(path, 'data'), name);
    this.files.push(join(path, 'data'));
    const { resources, ...spec } = this.claimSpec(use);
    return this.make(VOLUME, name, {
      spec: { ...spec, capacity: resources.requests, persistentVolumeReclaimPolicy: this.policy, hostPath: { path } },
    });
  }

  /** Waits until the claim is bound, and gives its volume. */
  async volumeOf(claim: string): Promise<Json> {
    const name = await until(`${this.namespace}/${claim} to be bound`, async () => {
      const { spec, status } = await this.get(this.ref(CLAIM, claim));
      return status.phase === 'Bound' && spec.volumeName;
    });
    return this.ref(VOLUME, name);
  }

  /** Plays the kubelet. */
  async finish(job: string): Promise<void> {
    for (const pod of await this.pods(job)) await this.edit(pod, { status: { phase: 'Succeeded' } }, '/status');
    await until(`${job} to finish`, async () => (await this.get(this.ref('Job', job))).status.completionTime);
  }
}
