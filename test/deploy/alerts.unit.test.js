import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { CERTIFICATE_WARNING_DAYS, GAPS_IN_AN_HOUR } from '../../shared/config/schedules.ts';
import { SECOND } from '../../shared/core/units.ts';
import { MAX_JOURNAL_LAG } from '../../shared/history/journal-health.ts';

const read = (path) => readFileSync(path, 'utf8');
const [{ rules }] = parse(read('deploy/prometheus/lifeboat.rules.yml')).groups;
const expressionOf = (name) => rules.find(({ alert }) => alert === name).expr.trim();

test('each CloudWatch alarm has an alert, except that of the restore endpoint, which an agent lacks', () => {
  const alarms = [...read('cdk/monitoring.ts').matchAll(/\balarm\(\s*'(\w+)'/g)].map(([, id]) => id);
  const wanted = alarms.filter((id) => id !== 'RestoreErrors').map((id) => `Lifeboat${id}`);
  expect(rules.map(({ alert }) => alert)).toEqual(wanted);
  for (const alert of wanted) expect(read('docs/reference/monitoring.md')).toContain(`\`${alert}\``);
});

test("the alerts have the alarms' thresholds", () => {
  expect(expressionOf('LifeboatCertificate')).toMatch(new RegExp(`<= ${CERTIFICATE_WARNING_DAYS}$`));
  expect(expressionOf('LifeboatJournalGaps')).toMatch(new RegExp(`>= ${GAPS_IN_AN_HOUR}$`));
  expect(expressionOf('LifeboatJournalLag')).toContain(`< ${MAX_JOURNAL_LAG / SECOND})`);
});
