// Schedules as crontab and Kubernetes write them, turned into EventBridge's form.
import { Cron } from 'croner';

const NICKNAMES: Record<string, string> = {
  '@hourly': '0 * * * *',
  '@daily': '0 0 * * *',
  '@midnight': '0 0 * * *',
  '@weekly': '0 0 * * 0',
  '@monthly': '0 0 1 * *',
  '@yearly': '0 0 1 1 *',
  '@annually': '0 0 1 1 *',
};

const DAYS = ['SUN', 'MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT'];

/** By name, since Sunday is 0 to crontab and 1 to EventBridge. */
function weekdays(field: string): string {
  if (/[#+]|\dL/i.test(field)) throw new Error(`"${field}" is not a day of the week as crontab writes it.`);
  const runs = new Cron(`0 0 * * ${field}`, { utcOffset: 0, sloppyRanges: true }).nextRuns(DAYS.length);
  return DAYS.filter((_, day) => runs.some((run) => run.getUTCDay() === day)).join();
}

/** Takes five fields, bare or in `cron(…)`, or a name such as `@daily`. Any other text is returned as it is. */
export function fromCrontab(text: string): string {
  const bare = NICKNAMES[text.toLowerCase()] ?? text.replace(/^cron\((.*)\)$/, '$1');
  const fields = bare.trim().toUpperCase().split(/\s+/);
  const startsLikeCron = fields.length > 2 && fields.slice(0, 2).every((field) => /^[\d*/,-]+$/.test(field));
  if (startsLikeCron && fields.length !== 5 && bare === text)
    throw new Error(`"${text}" has ${fields.length} fields. Cron has five: minute, hour, day, month and weekday.`);
  if (!startsLikeCron || fields.length !== 5) return text;

  const [minute, hour, day, month, weekday = '*'] = fields.map((field) => (field === '?' ? '*' : field));
  if (weekday === '*') return `cron(${minute} ${hour} ${day} ${month} ? *)`;
  if (day !== '*') throw new Error(`"${text}" names both a day of the month and a day of the week. Make one "*".`);
  return `cron(${minute} ${hour} ? ${month} ${weekdays(weekday)} *)`;
}
