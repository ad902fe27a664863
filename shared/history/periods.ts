// What --since and --until take in.
import type { Moments } from './moments.ts';

/** A time, or a revision. */
export type Bound = number | bigint;

/** Both ends count. */
export interface Period {
  since?: Bound;
  until?: Bound;
}

/** A change, which was made after one time and by another. */
export interface Timing {
  revision: bigint;
  after?: number;
  by?: number;
}

export const timingIn = (moments: Moments, before: bigint | undefined, revision: bigint): Timing => ({
  revision,
  after: before === undefined ? undefined : moments.notPast(before),
  by: moments.reached(revision),
});

export function mayLieIn({ since, until }: Period, { revision, after = -Infinity, by = Infinity }: Timing): boolean {
  const isBefore = since !== undefined && (typeof since === 'bigint' ? revision : by) < since;
  const isAfter = until !== undefined && (typeof until === 'bigint' ? revision : after) > until;
  return !isBefore && !isAfter;
}

/** For a change that may lie in the period: whether it cannot lie more than `slack` outside. */
export function mustLieIn({ since, until }: Period, { after = -Infinity, by = Infinity }: Timing, slack: number) {
  return (typeof since !== 'number' || after >= since - slack) && (typeof until !== 'number' || by <= until + slack);
}
