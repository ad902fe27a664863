import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { localTime, periodOf } from '../../cli/flags/times.ts';
import { mayLieIn, mustLieIn } from '../../shared/history/periods.ts';

const NOW = Date.parse('2026-07-01T06:00:00Z');

// A zone is the whole process's, and other files run in it too.
beforeEach(() => {
  const summer = ['2026-03-29T01:00:00Z', '2026-10-25T01:00:00Z'].map(Date.parse);
  vi.spyOn(Date.prototype, 'getTimezoneOffset').mockImplementation(function () {
    return this >= summer[0] && this < summer[1] ? -120 : -60;
  });
});
afterEach(() => vi.restoreAllMocks());

test.each([
  ['7:05', '2026-07-01T05:05:00Z'],
  [' 07:05:30 ', '2026-07-01T05:05:30Z'],
  ['23:50', '2026-06-30T21:50:00Z'],
  ['2026-01-10 14:05', '2026-01-10T13:05:00Z'],
  ['2026-10-25T03:00', '2026-10-25T02:00:00Z'],
])('at 08:00 in Berlin, "%s" is %s', (text, time) => expect(localTime(text, NOW)).toBe(Date.parse(time)));

test.each([
  ['09:00', 'still to come'],
  ['2026-03-29 02:30', 'not one moment'],
  ['2026-10-25 02:30', 'not one moment'],
  ['25:00', 'not a time'],
  ['2026-02-30 10:00', 'not a time'],
])('"%s" is refused', (text, why) => expect(() => localTime(text, NOW)).toThrow(why));

test('a period takes durations, times and revisions', () => {
  vi.spyOn(Date, 'now').mockReturnValue(NOW);
  expect(periodOf({})).toBeUndefined();
  expect(periodOf({ since: '1h30m', until: '10m ago' })).toEqual({ since: NOW - 5_400_000, until: NOW - 600_000 });
  expect(periodOf({ since: 'revision:7', until: '2026-07-01T06:00Z' })).toEqual({ since: 7n, until: NOW });
  expect(() => periodOf({ since: '1m', until: '2m' })).toThrow('later than');
  expect(() => periodOf({ since: '7' })).toThrow();
});

test('a change whose time is vague may lie in a period, but need not', () => {
  const timing = { revision: 5n, after: 100, by: 900 };
  const periods = [{ since: 50 }, { since: 800 }, { until: 200 }, { since: 901 }, { until: 99 }, { since: 6n }];
  expect(periods.map((period) => mayLieIn(period, timing))).toEqual([true, true, true, false, false, false]);
  expect(periods.slice(0, 3).map((period) => mustLieIn(period, timing, 30))).toEqual([true, false, false]);
});
