// What can be told of a wrong clock from the times that were stored.
import { HOUR, MINUTE } from '../core/units.ts';
import type { Manifest } from './manifest.ts';

/** By how much two right clocks may differ. */
export const CLOCK_TOLERANCE = 2 * MINUTE;

export const isAhead = (time: number, now: number) => time - now > CLOCK_TOLERANCE;

/** When a snapshot was taken, by its writer's clock. `createdAt` is later if it had to sort after one from a fast clock. */
export const clockTimeOf = ({ clockTime, createdAt }: Manifest) => Date.parse(clockTime ?? createdAt);

/** A pause that is this much longer than the usual one may be a jump of the clock. */
const LEAST_JUMP = 12 * HOUR;

/**
 * The newest backup's time, less the unusual pauses before it. Nothing tells an outage from a clock that jumped ahead,
 * so neither counts until backups have gone on for `period` after it. `times` are the backups', oldest first.
 */
export function withoutJumps(times: number[], period: number): number {
  const pauses = times.slice(1).map((time, index) => time - (times[index] ?? time));
  let time = times.at(-1) ?? 0;
  let counted = 0;
  for (let index = pauses.length - 1; index >= 0 && counted < period; index--) {
    const pause = pauses[index] ?? 0;
    // The shorter of the two before it, since a clock can jump twice in a row. The first has only the next to go by.
    const usual = index ? Math.min(...pauses.slice(Math.max(0, index - 2), index)) : (pauses[1] ?? 0);
    const jump = pause - usual >= LEAST_JUMP ? pause - usual : 0;
    time -= jump;
    counted += pause - jump;
  }
  return time;
}
