// A container keeps the folder that was mounted when it started, even after the host has put another in its place.
import { sleep } from '../../core/async.ts';
import { LifeboatError } from '../../core/errors.ts';
import { mounts } from '../../core/mounts.ts';
import { SECOND } from '../../core/units.ts';

const PAUSE = 5 * SECOND;

/** Throws once the host has moved or deleted what is mounted at `folder`. Returns at once if that is no mount. */
export async function watchMount(folder: string, signal: AbortSignal): Promise<void> {
  const sourceNow = async () => (await mounts()).findLast(({ point }) => point === folder)?.source;
  const first = await sourceNow();
  if (first === undefined) return;
  while ((await sourceNow()) === first) await sleep(PAUSE, signal);
  throw new LifeboatError(
    'file-failed',
    `The host's ${folder} has been moved or deleted, and this container would never see a new one.`,
    'Start the agent again once it is back. A kubelet does that by itself.',
  );
}
