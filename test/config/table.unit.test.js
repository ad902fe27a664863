import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CHART_SCHEMA, chartSchema } from '../../scripts/chart-schema.ts';
import { PAGE, settingsPage } from '../../scripts/settings-page.ts';
import { fromCrontab } from '../../shared/config/crontab.ts';

test("the reference page and the chart's schema are current (`npm run docs:settings` writes them)", () => {
  expect(readFileSync(PAGE, 'utf8')).toBe(settingsPage());
  expect(readFileSync(CHART_SCHEMA, 'utf8')).toBe(chartSchema());
});

test.each([
  ['17 3 * * *', 'cron(17 3 * * ? *)'],
  ['@weekly', 'cron(0 0 ? * SUN *)'],
  ['cron(0  3 1,15 jan *)', 'cron(0 3 1,15 JAN ? *)'],
  ['0 3 * * 5-7', 'cron(0 3 ? * SUN,FRI,SAT *)'],
  ['0 3 * * mon-wed', 'cron(0 3 ? * MON,TUE,WED *)'],
  ['cron(0 3 ? * 1 *)', 'cron(0 3 ? * 1 *)'],
])('%s is %s to EventBridge', (text, expression) => expect(fromCrontab(text)).toBe(expression));

test('cron with a field for seconds is refused as such', () => {
  expect(() => fromCrontab('0 0 */6 * * *')).toThrow('has 6 fields');
});
