import { usage } from './errors.ts';

export const MiB = 1024 * 1024;
export const GiB = 1024 * MiB;
export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The longest that a timer of Node's can wait, about 24 days. It takes anything longer for one millisecond. */
export const LONGEST_TIMER = 2 ** 31 - 1;

const UNITS: [RegExp, number][] = [
  [/^ms$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
  [/^(mo|months?)$/, 30 * DAY],
  [/^(y|yrs?|years?)$/, 365 * DAY],
];

const compacted = (text: string) => text.replace(/\s+/g, '').toLowerCase();

/** Milliseconds in `48h`, `1h30m` or `10 minutes`. Only 0 may go without a unit. */
export function parseDuration(text: string): number {
  const compact = compacted(text);
  if (compact === '0') return 0;
  const notDuration = () =>
    usage(`"${text}" is not a duration.`, 'Give a number and a unit, such as 30s, 90min, 48h, 14d or 6mo.');
  let total = 0;
  let parsed = '';
  for (const [term, count, unitName = ''] of compact.matchAll(/(\d+(?:\.\d+)?)([a-z]+)/gy)) {
    const unit = UNITS.find(([names]) => names.test(unitName));
    if (!unit) throw notDuration();
    total += Number(count) * unit[1];
    parsed += term;
  }
  if (!compact || parsed !== compact) throw notDuration();
  return Math.round(total);
}

/** A warning for a time to keep backups whose `m` may have been meant as months, which is how restic reads it. */
export function monthsWarning(text: string): string | undefined {
  const compact = compacted(text);
  // After hours or before seconds, as in 1h30m and 5m0s, it is plainly minutes.
  if (/\dh[\d.]+m|\dm[\d.]+s/.test(compact)) return;
  const [, count] = compact.match(/([\d.]+)m(?![a-z])/) ?? [];
  if (!Number(count)) return;
  return `"${count}m" means minutes, not months. Write ${count}mo for months, or ${count}min if you do mean minutes.`;
}

export function formatDuration(ms: number): string {
  const pair = (big: number, bigName: string, small: number, smallName: string) => {
    const rest = Math.floor((ms % big) / small);
    return `${Math.floor(ms / big)}${bigName}${rest ? `${rest}${smallName}` : ''}`;
  };
  if (ms >= DAY) return pair(DAY, 'd', HOUR, 'h');
  if (ms >= HOUR) return pair(HOUR, 'h', MINUTE, 'm');
  if (ms >= MINUTE) return pair(MINUTE, 'm', SECOND, 's');
  if (ms >= 10 * SECOND) return `${Math.floor(ms / SECOND)}s`;
  const tenths = Math.max(0, Math.round(ms / 100));
  return `${tenths / 10}s`;
}

/** Bytes in `500MB` or `4GiB`. Only 0 may go without a unit. */
export function parseBytes(text: string): number {
  const compact = compacted(text);
  if (compact === '0') return 0;
  const [, count, prefix = '', binary] = compact.match(/^(\d+(?:\.\d+)?)([kmgt])(i?)b?$/) ?? [];
  if (!count) throw usage(`"${text}" is not a size.`, 'Give a number and a unit, such as 500MB or 4GiB.');
  const power = 'kmgt'.indexOf(prefix) + 1;
  return Math.round(Number(count) * (binary ? 1024 : 1000) ** power);
}

/** A size, or a number as etcd's --quota-backend-bytes takes it: 0 is etcd's default, and below 0 there is no quota. */
export const parseQuota = (text: string) => (/^\s*-?\d{1,15}\s*$/.test(text) ? Number(text) : parseBytes(text));

export function formatBytes(bytes: number): string {
  let value = bytes;
  let unit = 'B';
  for (const larger of ['KiB', 'MiB', 'GiB', 'TiB']) {
    if (value < 1024) break;
    value /= 1024;
    unit = larger;
  }
  return unit === 'B' ? `${Math.round(value)} B` : `${value.toFixed(1)} ${unit}`;
}

export const isoTime = (ms: number = Date.now()) => new Date(ms).toISOString();
