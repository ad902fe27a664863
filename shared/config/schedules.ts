// When the jobs run, and when their silence is an alarm. The construct and the agent both go by this.

import { Cron } from 'croner';
import { messageOf, usage } from '../core/errors.ts';
import { formatDuration, HOUR, MINUTE, parseDuration, SECOND } from '../core/units.ts';
import { allowedAge } from '../model/freshness.ts';
import { fromCrontab } from './crontab.ts';
import type { Settings } from './settings.ts';
import { SETTINGS } from './table/all-rows.ts';

export const DEFAULT_SCHEDULES = {
  backup: SETTINGS.schedule.default,
  drill: SETTINGS.drillSchedule.default,
  prune: SETTINGS.pruneSchedule.default,
};

/** How often the gauges are read from the store. */
export const REPORT_PAUSE = 5 * MINUTE;
export const CERTIFICATE_WARNING_DAYS = 30;
export const GAPS_IN_AN_HOUR = 4;

/** Two runs missed, and an hour to spare. */
export const allowedMaintenanceAge = (pause: number) => 2 * pause + HOUR;

// Fixed, so that a template does not change with the day on which it is made.
const SAMPLE_FROM = new Date('2024-01-01T00:00:00Z');
const SAMPLE_UNTIL = new Date('2027-01-01T00:00:00Z');
const SAMPLE_RUNS = 12_000;

export const isExpression = (text: string) => /^(rate|cron)\(/.test(text);

function rateOf(expression: string): number | undefined {
  const [, rate] = expression.match(/^rate\((1 (?:minute|hour|day)|(?!1 )[1-9]\d* (?:minutes|hours|days))\)$/) ?? [];
  return rate ? parseDuration(rate) : undefined;
}

function cronOf(expression: string, typed: string): Cron {
  const [, cron] = expression.match(/^cron\((\S+(?: \S+){5})\)$/) ?? [];
  if (!cron)
    throw new Error(`"${typed}" is neither like rate(1 hour) or rate(30 minutes), nor like cron(0 * * * ? *).`);
  const [, , dayOfMonth, , dayOfWeek] = cron.split(' ');
  const openDays = [dayOfMonth, dayOfWeek].filter((field) => field === '?');
  if (openDays.length !== 1)
    throw new Error(`"${typed}" needs "?" for either the day of the month or the day of the week.`);
  return new Cron(`0 ${cron.replace('?', '*')}`, { utcOffset: 0, alternativeWeekdays: true, sloppyRanges: true });
}

/** The longest time between two firings. */
function longestPause(pattern: Cron): number {
  let longest = 0;
  let previous = pattern.nextRun(SAMPLE_FROM);
  for (let runs = 0; runs < SAMPLE_RUNS; runs++) {
    if (!previous || previous >= SAMPLE_UNTIL) break;
    const next = pattern.nextRun(previous);
    if (next) longest = Math.max(longest, Number(next) - Number(previous));
    previous = next;
  }
  return longest;
}

/** Scheduled times that are the same for every process, whenever it started. */
export interface Schedule {
  longestPause: number;
  /** The last scheduled time that is not after `now`. */
  last(now: number): number;
  /** The first one after `now`. */
  next(now: number): number;
}

/** Counted from 1970, so that an hourly job runs on the hour. */
export function every(pause: number): Schedule {
  const last = (now: number) => now - (now % pause);
  return { longestPause: pause, last, next: (now) => last(now) + pause };
}

function byCron(expression: string, typed: string): Schedule {
  const pattern = cronOf(expression, typed);
  const pause = longestPause(pattern);
  if (!pause) throw new Error(`"${typed}" does not repeat.`);
  const next = (now: number) => pattern.nextRun(new Date(now))?.getTime() ?? Number.POSITIVE_INFINITY;
  if (!Number.isFinite(next(Date.now()))) throw new Error(`"${typed}" never fires again.`);

  function last(now: number): number {
    // Looks ever further back, until a scheduled time lies between then and now.
    let span = MINUTE;
    while (next(now - span) > now) {
      if (span > now) return 0;
      span *= 2;
    }
    let found = next(now - span);
    while (next(found) <= now) found = next(found);
    return found;
  }
  return { longestPause: pause, last, next };
}

/** Crontab's form, an EventBridge expression, or a duration such as `30m`. */
export function parseSchedule(text: string): Schedule {
  const hint = 'Give a duration such as 30min or 6h, or cron in UTC, such as "0 */6 * * *" or @daily.';
  let schedule: Schedule;
  try {
    const when = fromCrontab(text);
    const pause = isExpression(when) ? rateOf(when) : parseDuration(when);
    schedule = pause === undefined ? byCron(when, text) : every(pause);
  } catch (cause) {
    throw usage(messageOf(cause), hint, cause);
  }
  if (schedule.longestPause < SECOND) throw usage(`"${text}" is less than a second.`, hint);
  return schedule;
}

/** How old the newest backup may be under a schedule. A lower limit would raise an alarm before every run. */
export function maxAgeFor({ longestPause: pause }: Schedule, given = allowedAge(pause)): number {
  if (given > pause) return given;
  const message = `The maximum age must be more than the schedule's longest pause, ${formatDuration(pause)}.`;
  throw usage(message, 'Raise it, or leave it out.');
}

/** How old the newest backup may be, if the settings say so, outright or by a schedule. */
export function maxAgeOf(settings: Settings): number | undefined {
  const bySchedule = (text: string) => allowedAge(parseSchedule(text).longestPause);
  return settings.duration('maxAge') ?? settings.parsed('schedule', bySchedule);
}
