// The date in a backup's path. docs/guides/import.md gives examples.
import { DAY, MINUTE } from '../core/units.ts';
import { gardenerName } from './names.ts';

export interface NamedDate {
  /** For a day alone, its start. With no zone, it is read as UTC. */
  time: number;
  precision: 'time' | 'day';
  hasZone: boolean;
}

type Fields = Record<string, string | undefined>;

/** No backup is older than etcd, so a smaller number is no date. */
export const EARLIEST = Date.UTC(2013, 5);
const MONTHS = 'january february march april may june july august september october november december'.split(' ');

const pattern = (...parts: RegExp[]) => new RegExp(parts.map(({ source }) => source).join(''), 'gi');

/** Numbers that could pass for a date or a time: UUIDs, addresses, and whatever is labelled as something else. */
const NOT_DATES = [
  /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi,
  /(?<![\d.])((0|[1-9]\d{0,2})\.){3}(0|[1-9]\d{0,2})(?!\.?\d)/g,
  /(?<![a-z])ip(-\d{1,3}){4}(?!\d)/gi,
  /(?<![a-z])((rev|revision|index|id|build|job|pid)[-_=.]?|[rv])\d{5,}(?![\dT])/gi,
];

// In a hexadecimal id, letters and digits take turns. A date may follow a word, but not such a mix.
const START = /(?<!\d|\d[a-f]{1,8})/;
const END = /(?![\da-z])/;
const MONTH_NAME = new RegExp(`(?<month>${MONTHS.map((name) => `${name}|${name.slice(0, 3)}`).join('|')})`);

const YEAR_FIRST = /(?<year>2\d{3})(?<dash>[-_.])(?<month>\d\d?)\k<dash>(?<day>\d\d?)/;
const DIGITS_ONLY = /(?<year>20\d\d)(?<month>\d\d)(?<day>\d\d)/;
const YEAR_LAST = /(?<first>\d\d)(?<dash>[-_.])(?<next>\d\d)\k<dash>(?<year>20\d\d)/;
const WITH_MONTH_NAME = [
  pattern(/(?<year>20\d\d)[-_. ]?/, MONTH_NAME, /[-_. ]?(?<day>\d\d?)/),
  pattern(/(?<day>\d\d?)[-_. ]?/, MONTH_NAME, /[-_. ]?(?<year>20\d\d)/),
  pattern(/(?<![a-z])/, MONTH_NAME, /[-_. ]{0,2}(?<day>\d\d?),?[-_. ](?<year>20\d\d)/),
];

const CLOCK = pattern(
  /(?<lead>T|[-_ ]at[-_ ]|[-_. ]{0,3})(?<hour>\d\d|\d(?=[:.h]))/,
  /(?<colon>[-_.:h]?)(?<minute>\d\d)(?:(?:\k<colon>|m)(?<second>\d\d)|m)?/,
  /(?:(?<=\d\d\D?\d\d\D?\d\d)[.,](?<fraction>\d{1,9})|(?<=T\d{6})(?<milli>\d{3}))?s?/,
  /(?:[-_ ]?(?<half>[ap]m))?/,
  // After a minus, only a real offset counts, since a counter may follow a time too.
  /(?:[-_ ]?(?<utc>Z|UTC|GMT)?(?<offset>\+[01]\d(?:[-_:]?\d\d)?|-[01]\d:\d\d|(?<=T[\d:._-]{6,})-(?:0\d|1[0-2])[-_]?[03]0)?)/,
  // More of an address must not follow.
  /(?!\d|(?<=\d)[a-f]+\d|(?<!Z)[-.]\d{1,3}[-.]\d{1,3}(?!\d))/,
);

const dayPatterns = (...after: RegExp[]) =>
  [YEAR_FIRST, DIGITS_ONLY, ...WITH_MONTH_NAME].map((day) => pattern(START, day, ...after));
const WITH_TIME = dayPatterns(CLOCK);
const WITHOUT_TIME = dayPatterns(END);
const YEAR_LAST_WITH_TIME = pattern(START, YEAR_LAST, CLOCK);
const YEAR_LAST_ALONE = pattern(START, YEAR_LAST, END);
/** What `date` prints: `Fri Mar  1 10:00:00 UTC 2024`. */
const DATE_OUTPUT = pattern(
  MONTH_NAME,
  /[-_ ]+(?<day>\d\d?)[-_ ](?<hour>\d\d):(?<minute>\d\d):(?<second>\d\d)[-_ ](?:(?<utc>UTC|GMT)|[a-z]+)[-_ ](?<year>20\d\d)/,
);
const UNIX_TIME = pattern(START, /(?<seconds>1\d{9})(?<milli>\d{3})?/, END);
/** k3s and RKE2 end a name so, and the user's part of that name may hold a date too. */
const K3S_TIME = /-(?<seconds>1\d{9})(?:\.zip)?(?:\.age)?$/g;

function monthOf(text = ''): number {
  const named = MONTHS.findIndex((name) => name.startsWith(text.toLowerCase()));
  return named >= 0 ? named + 1 : Number(text);
}

function offsetOf(text = ''): number {
  const digits = text.replace(/\D/g, '');
  const minutes = Number(digits.slice(0, 2)) * 60 + Number(digits.slice(2));
  return (text.startsWith('-') ? -minutes : minutes) * MINUTE;
}

function hourOf({ hour = '0', half }: Fields): number {
  if (!half) return Number(hour);
  return (Number(hour) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0);
}

/** Undefined unless the calendar and the clock have such a moment. */
function fromCalendar(fields: Fields, now: number): NamedDate | undefined {
  const month = monthOf(fields.month) - 1;
  const start = Date.UTC(Number(fields.year), month, Number(fields.day));
  if (new Date(start).getUTCMonth() !== month || start < EARLIEST) return undefined;
  // Bare digits that would lie in the future are some other number.
  if (!fields.dash && !fields.lead && start > now + DAY) return undefined;
  if (!fields.hour) return { time: start, precision: 'day', hasZone: false };

  const hour = hourOf(fields);
  const minute = Number(fields.minute);
  const second = Number(fields.second ?? 0);
  if (hour > 23 || minute > 59 || second > 59) return undefined;
  const milli = Number((fields.milli ?? fields.fraction ?? '').padEnd(3, '0').slice(0, 3));
  const time = start + (hour * 60 + minute) * MINUTE + second * 1000 + milli - offsetOf(fields.offset);
  return { time, precision: 'time', hasZone: Boolean(fields.utc ?? fields.offset) };
}

/** 25-03-2024 and 03-25-2024 can each be read in one way only. 01-03-2024 is not guessed. */
function fromYearLast(fields: Fields, now: number): NamedDate | undefined {
  const { first, next } = fields;
  const dayFirst = fromCalendar({ ...fields, day: first, month: next }, now);
  const monthFirst = fromCalendar({ ...fields, day: next, month: first }, now);
  if (dayFirst && monthFirst && first !== next) return undefined;
  return dayFirst ?? monthFirst;
}

function fromUnixTime({ seconds, milli = '0' }: Fields, now: number): NamedDate | undefined {
  const time = Number(seconds) * 1000 + Number(milli);
  return time >= EARLIEST && time <= now + DAY ? { time, precision: 'time', hasZone: true } : undefined;
}

/** The date in the name of one file or folder. The readings are in order of trust. */
function dateInName(name: string, now: number): NamedDate | undefined {
  function find(patterns: RegExp[], read: typeof fromCalendar, text = name): NamedDate | undefined {
    const matches = patterns.flatMap((each) => [...text.matchAll(each)]);
    return matches.map(({ groups = {} }) => read(groups, now)).find(Boolean);
  }
  // The end of 01-03-2024-10-11 must not be read as 2024-10-11.
  const withoutYearLast = name.replace(YEAR_LAST_ALONE, '#');
  return (
    find([K3S_TIME], fromUnixTime) ??
    find([...WITH_TIME, DATE_OUTPUT], fromCalendar) ??
    find([YEAR_LAST_WITH_TIME], fromYearLast) ??
    find([UNIX_TIME], fromUnixTime) ??
    find(WITHOUT_TIME, fromCalendar, withoutYearLast) ??
    find([YEAR_LAST_ALONE], fromYearLast)
  );
}

/** The path's names, nearest first, with a date that is spread over folders joined into one. */
function namesIn(path: string): string[] {
  const decoded = path
    .replace(/^s3:\/\/[^/]*/, '')
    .replace(/%3A|\uf03a/gi, ':')
    .replace(/%2B/gi, '+');
  const joined = NOT_DATES.reduce((text, notDate) => text.replace(notDate, '#'), decoded)
    .replace(/(?<!\d)(20\d\d)[/-](?:month=)?(\d\d?)\/(?:day=)?(\d\d?)(?![\da-z])/g, '$1-$2-$3')
    .replace(/(20\d\d-\d\d?-\d\d?|20\d{6})\/(\d\d)[-_.:/]?(\d\d)(?:[-_.:/]?(\d\d))?(?=[/.]|$)/g, '$1T$2$3$4');
  return joined.split('/').reverse();
}

/** When a backup was taken, if its name or a folder above it says. The nearest date counts. */
export function dateFromPath(path: string, now = Date.now()): NamedDate | undefined {
  const gardener = gardenerName(path);
  if (gardener) return { time: gardener.time, precision: 'time', hasZone: true };
  const dates = namesIn(path).flatMap((name) => dateInName(name, now) ?? []);
  const [nearest] = dates;
  if (nearest?.precision !== 'day') return nearest;
  const isOnThatDay = ({ time }: NamedDate) => time >= nearest.time && time < nearest.time + DAY;
  return dates.find((date) => date.precision === 'time' && isOnThatDay(date)) ?? nearest;
}
