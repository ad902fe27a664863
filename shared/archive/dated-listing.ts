// Lists a folder whose names start with an id, however many deleted objects lie in it.
//
// A bucket with versions walks over its delete markers until it has a page of live keys, and roll-ups leave 35,000 markers
// a day. `StartAfter` bounds only where that walk starts, and a prefix bounds both ends. But a prefix for each day would cost
// every store dozens of requests. So each request has a time limit, and only a range that passes it is cut into periods.
import { pMapIterable } from 'p-map';
import { collect } from '../core/async.ts';
import { DAY, HOUR, SECOND } from '../core/units.ts';
import { idPrefix } from '../model/ids.ts';
import { ListingStalled } from './listing-stalled.ts';
import type { ObjectStore } from './object-store.ts';
import type { ObjectInfo } from './objects.ts';

/** For one page. */
const PATIENCE = 4 * SECOND;
/** The markers usually lie in these, since the undo period is a week by default. */
const RECENT_DAYS = 8;
const PERIODS_AT_ONCE = 8;
/** A store that stalls more often than this does so at random, and further cuts would only multiply the requests. */
const MAX_CUTS = 64;

const DAY_LENGTH = 'YYYYMMDD'.length;
const HOUR_LENGTH = 'YYYYMMDDTHH'.length;
const DIGITS = [...'0123456789'];

/** A period is the start of an id, such as `2026` or `20261225T1`. */
const partsOf = (period: string) => DIGITS.map((digit) => period + (period.length === DAY_LENGTH ? 'T' : '') + digit);

/** The fewest periods that hold all time before one, oldest first. */
const periodsBefore = (period: string) =>
  [...period].flatMap((own, at) =>
    own === 'T' ? [] : DIGITS.filter((digit) => digit < own).map((digit) => period.slice(0, at) + digit),
  );

/** All time before the hour of `time`, with the recent days one by one. */
function periodsUpTo(time: number): string[] {
  const dayOf = (daysAgo: number) => idPrefix(time - daysAgo * DAY).slice(0, DAY_LENGTH);
  const days = Array.from({ length: RECENT_DAYS }, (_, index) => dayOf(RECENT_DAYS - index));
  const hours = periodsBefore(idPrefix(time).slice(0, HOUR_LENGTH)).filter(({ length }) => length > DAY_LENGTH);
  return [...periodsBefore(dayOf(RECENT_DAYS)), ...days, ...hours];
}

class DatedListing {
  readonly #objects: ObjectStore;
  readonly #folder: string;
  /** The last key that was given out, or else where to start. */
  #after: string | undefined;
  #patience = PATIENCE;
  /** Counted apart, so that a long undo period's slow days do not use up the cuts that its later months need. */
  readonly #cutsLeft = { ofDays: MAX_CUTS, ofLonger: MAX_CUTS };

  constructor(objects: ObjectStore, folder: string, after?: string) {
    this.#objects = objects;
    this.#folder = folder;
    this.#after = after;
  }

  async *all(): AsyncGenerator<ObjectInfo> {
    do {
      try {
        return yield* this.#give(this.#list('', this.#patience));
      } catch (error) {
        if (!(error instanceof ListingStalled)) throw error;
      }
    } while (await this.#growPatience());

    // What is being written now comes from one listing, so that a new object never shows without those before it.
    const time = (await this.#objects.now()) - HOUR;
    yield* this.#inPeriods(periodsUpTo(time));
    const lastHour = this.#folder + idPrefix(time).slice(0, HOUR_LENGTH);
    if (!this.#after || this.#after < lastHour) this.#after = lastHour;
    // This has no end, so it also finds what a fast clock has dated ahead.
    yield* this.#give(this.#list(''));
  }

  async *#inPeriods(periods: string[]): AsyncGenerator<ObjectInfo> {
    // Keys are ASCII, so all those of a period sort before this one.
    const left = periods.filter((period) => `${this.#folder}${period}\x7f` > (this.#after ?? ''));
    const tries = pMapIterable(left, (period) => this.#try(period), { concurrency: PERIODS_AT_ONCE });
    for await (const { period, found } of tries) {
      if (found) yield* this.#give(found);
      else if (await this.#growPatience()) yield* this.#inPeriods([period]);
      else if (this.#mayCut(period)) yield* this.#inPeriods(partsOf(period));
      else yield* this.#give(this.#list(period));
    }
  }

  /** Nothing is `found` if it stalls. An hour is not cut further, and so gets all the time that any request has. */
  async #try(period: string): Promise<{ period: string; found?: ObjectInfo[] }> {
    try {
      return {
        period,
        found: await collect(this.#list(period, period.length < HOUR_LENGTH ? this.#patience : undefined)),
      };
    } catch (error) {
      if (error instanceof ListingStalled) return { period };
      throw error;
    }
  }

  /**
   * Cutting helps only if an empty period is quick. If it is not, the time limit is raised, and true says to try again.
   * A store that is down fails here, with its own error.
   */
  async #growPatience(): Promise<boolean> {
    const started = performance.now();
    await collect(this.#objects.list(`${this.#folder}0000`));
    const took = performance.now() - started;
    if (took < this.#patience / 2) return false;
    this.#patience = 3 * took;
    return true;
  }

  #mayCut({ length }: string): boolean {
    return this.#cutsLeft[length < DAY_LENGTH ? 'ofLonger' : 'ofDays']-- > 0;
  }

  #list(period: string, patience?: number): AsyncGenerator<ObjectInfo> {
    const prefix = this.#folder + period;
    // Some servers refuse a start that lies outside the prefix.
    return this.#objects.list(prefix, this.#after?.startsWith(prefix) ? this.#after : undefined, patience);
  }

  async *#give(objects: AsyncIterable<ObjectInfo> | ObjectInfo[]): AsyncGenerator<ObjectInfo> {
    for await (const object of objects) {
      this.#after = object.key;
      yield object;
    }
  }
}

/** In key order. `folder` ends with a slash. An object whose name starts with no id may be left out. */
export const listDated = (objects: ObjectStore, folder: string, startAfter?: string) =>
  new DatedListing(objects, folder, startAfter).all();
