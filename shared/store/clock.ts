// The time that a writer puts on what it stores. `latest` and `--time` go by these times, so they must never be early.
import { collect } from '../core/async.ts';
import { LifeboatError } from '../core/errors.ts';
import { formatDuration, isoTime, SECOND } from '../core/units.ts';
import { isAhead } from '../model/clocks.ts';
import type { Manifest } from '../model/manifest.ts';
import type { Store } from './store.ts';

/** A smaller lag is corrected without a word: the store tells its time only to the second. */
const NOTABLE_LAG = 5 * SECOND;

/** Turns a time by this machine's clock, now by default, into the time to store. */
export type Clock = (local?: number) => number;

/** What it stored would stay `latest`, whatever came after it. */
function refuseFastClock(storeTime: number): void {
  if (!isAhead(Date.now(), storeTime)) return;
  throw new LifeboatError(
    'clock-wrong',
    `This machine's clock is ${formatDuration(Date.now() - storeTime)} ahead of the store's. Nothing was stored.`,
    'Correct whichever clock is wrong.',
  );
}

/** A clock that is not behind the store's own, nor behind anything that has been stored since `previous`. */
export async function writersClock(store: Store, previous: Manifest | undefined): Promise<Clock> {
  const [lastEntry] = await collect(store.journal.newestFirst(), 1);
  let floor = Math.max(previous ? Date.parse(previous.createdAt) : 0, lastEntry?.time ?? 0);
  const now = await store.now();
  refuseFastClock(now);
  if (isAhead(floor, now)) {
    store.report.warn(
      `A clock was fast, or this one is slow: the store holds backups dated ${isoTime(floor)}. Until then new ones are dated just after those, so choose among them by revision, not by time.`,
    );
  }
  const lag = store.archive.clockLag();
  if (lag > NOTABLE_LAG) {
    store.report.warn(
      `This machine's clock is about ${formatDuration(lag)} behind the store's, so the store's time is recorded. Correct whichever clock is wrong.`,
    );
  }
  let latest = floor;
  return (local = Date.now()) => {
    // The clock may also be set back while the writer is at work.
    if (isAhead(latest, Math.max(local + lag, floor + 1))) floor = latest;
    const time = Math.max(local + lag, floor + 1);
    latest = Math.max(latest, time);
    return time;
  };
}

/** The manifest's `clockTime`, for a snapshot that begins now. */
export async function clockTimeIfEarlier(store: Store, clock: Clock): Promise<string | undefined> {
  const now = await store.now();
  return clock() - now > NOTABLE_LAG ? isoTime(now) : undefined;
}
