// Waits until the controllers have done all that they are going to do.
import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { CLAIM, type State } from './objects.ts';
import type { Plane } from './plane.ts';
import { Scene, until } from './scene.ts';

/** A faulty write can set controllers against each other for ever. The checks then judge what there is. */
const MAX_PASSES = 5;
let canaries = 0;

/** Gives each controller new work, which it reaches only after what was in its queue. */
async function canary(plane: Plane): Promise<void> {
  const scene = new Scene(plane, 'default', 'Delete');
  const name = `canary-${++canaries}`;
  // A claim that is older than its volume is bound only when the controller goes over all volumes and claims.
  const claim = await scene.make(CLAIM, name, { spec: scene.claimSpec(name) });
  const workloads = await Promise.all([
    scene.workload('Deployment', `${name}-a`),
    scene.workload('StatefulSet', `${name}-b`),
    scene.workload('Job', `${name}-c`, {}, { restartPolicy: 'Never' }),
  ]);
  const volume = await scene.volume(name);
  await scene.volumeOf(name);
  await Promise.all([claim, ...workloads].map((object) => scene.remove(object)));
  await scene.gone(volume);
  if (scene.files.some(existsSync)) throw new Error('Kubernetes erases no volume here, so no check could see one go.');
  for (const { metadata } of workloads)
    await until('the garbage collector', async () => !(await scene.pods(metadata.name)).length);
}

export async function settle(plane: Plane): ReturnType<Plane['read']> {
  const read = async () => {
    const seen = await plane.read();
    for (const key of seen.state.keys()) if (key.includes('canary-')) seen.state.delete(key);
    return seen;
  };
  const versions = (state: State) => [...state].map(([key, { metadata }]) => `${key} ${metadata.resourceVersion}`);
  let last = await read();
  for (let pass = 1; ; pass++) {
    await canary(plane);
    const next = await read();
    if (pass === MAX_PASSES || isDeepStrictEqual(versions(last.state), versions(next.state))) return next;
    last = next;
  }
}
