import type { LifeboatError } from './errors.ts';
import { MINUTE, SECOND } from './units.ts';

/** How long the agent and the journal wait after this many failures in a row. */
export function retryPause({ outage, code }: LifeboatError, failures: number): number {
  // An outage is cheap to ask about, and so is a backup that is not yet allowed.
  // Any other failure may come after a whole snapshot, and each try of that costs etcd.
  const isCheap = outage !== undefined || code === 'stale';
  const [first, longest] = isCheap ? [SECOND, 15 * SECOND] : [10 * SECOND, 15 * MINUTE];
  return Math.min(first * 2 ** (failures - 1), longest);
}
