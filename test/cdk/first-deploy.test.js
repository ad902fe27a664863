// Plays the hours after a first deploy: the template gives the order, the schedules and the alarms.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { synthesize } from '../../local/stack.ts';
import { parseSchedule } from '../../shared/config/schedules.ts';
import { MINUTE } from '../../shared/core/units.ts';
import { startGrace, withGrace } from '../../shared/jobs/maintain/grace.ts';
import { evaluate } from '../support/cloudwatch.js';
import { deploy, etcd } from '../support/world.js';

const UNTIL = 300;
const FIRST_BACKUP_MINUTES = 12;

afterEach(() => vi.useRealTimers());

/** The minute at which CloudFormation has created a resource. Only the custom resources take any time. */
function createdAt({ Resources }, id) {
  const { DependsOn = [], Properties } = Resources[id];
  const begun = Math.max(0, ...DependsOn.map((other) => createdAt({ Resources }, other)));
  if (Properties.BackupFunction) return begun + FIRST_BACKUP_MINUTES;
  return begun + Number(Properties.SettleSeconds ?? 0) / 60;
}

/** The gauges that get published. `stops` gives the minute from which a job, by its rule's name, does nothing. */
async function gaugesOf(template, stops) {
  const custom = template.resources('CloudFormation::CustomResource');
  const proof = custom.find(({ properties }) => properties.BackupFunction);
  const firstReport = custom.find(({ properties }) => properties.MaintainFunction);
  const firstReportAt = createdAt(template.json, firstReport.id) - firstReport.properties.SettleSeconds / 60;

  // A rule first fires as late as it can: one whole pause after it is created.
  const firingOf = (name) => {
    const rule = template.resources('Events::Rule').find(({ id }) => id.includes(`${name}Schedule`));
    if (!rule) return () => false;
    const start = createdAt(template.json, rule.id);
    const pause = parseSchedule(rule.properties.ScheduleExpression).longestPause / MINUTE;
    return (at) => at > start && (at - start) % pause === 0 && at < (stops[name] ?? Number.POSITIVE_INFINITY);
  };
  const [backsUp, journals, reports] = ['Backup', 'Journal', 'Report'].map(firingOf);

  let backedUpAt, journaledAt;
  const notes = new Map();
  const store = {
    newest: async () => ({ entry: backedUpAt === undefined ? undefined : { manifest: {} } }),
    runs: { readNote: async (name) => notes.get(name), writeNote: async (name, note) => notes.set(name, note) },
  };
  const published = [];
  for (let at = 0; at <= UNTIL; at++) {
    vi.setSystemTime(at * MINUTE);
    if (backsUp(at) || (proof && at === createdAt(template.json, proof.id))) backedUpAt = at;
    if (journals(at)) {
      journaledAt = at;
      // A journal with nothing to start from takes a backup.
      backedUpAt ??= at;
    }
    if (at === firstReportAt) await startGrace(store, { journal: firstReport.properties.Journal === 'true' });
    if (at !== firstReportAt && !reports(at)) continue;
    const ageOf = (then) => (then === undefined ? undefined : (at - then) * 60);
    published.push({
      at,
      ...(await withGrace(store, { BackupAge: ageOf(backedUpAt), JournalLag: ageOf(journaledAt) })),
    });
  }
  return published;
}

/** The minute at which each alarm first fires. */
async function pages(template, stops = {}, { ordered = true } = {}) {
  const gauges = await gaugesOf(template, stops);
  const fired = {};
  for (const { id, properties } of template.resources('CloudWatch::Alarm')) {
    const { MetricName, TreatMissingData } = properties;
    // The alarms on sums of errors have nothing to read here.
    if (!MetricName && TreatMissingData === 'notBreaching') continue;
    const points = gauges.flatMap(({ at, [MetricName]: value }) => (value === undefined ? [] : { at, value }));
    const from = ordered ? createdAt(template.json, id) : 0;
    const page = evaluate(properties, points, { from, until: UNTIL }).find(({ state }) => state === 'ALARM');
    if (page) fired[id.match(/^Etcd(.*)Alarm/)[1]] = page.at;
  }
  return fired;
}

describe.each([
  { firstBackup: true, journal: true },
  { firstBackup: true, journal: false },
  { firstBackup: false, journal: true },
  { firstBackup: false, journal: false },
])('with firstBackup $firstBackup and journal $journal', (settings) => {
  let synthesized;
  const template = () => {
    synthesized ??= synthesize({ endpoints: 'etcd.example.test', ...settings }, { copyAssets: false });
    return synthesized;
  };
  const start = settings.firstBackup ? FIRST_BACKUP_MINUTES : 0;
  const between = (least, most) => expect.toSatisfy((at) => at >= least && at <= most, `from ${least} to ${most}`);
  const fire = (Stale, JournalLag) => (settings.journal ? { Stale, JournalLag } : { Stale });

  test('a healthy deploy pages nobody, though alarms that did not wait for the gauges would', async () => {
    expect(await pages(template())).toEqual({});
    expect(await pages(template(), {}, { ordered: false })).toEqual(fire(0, 0));
  });

  test('jobs that never run page once their usual time is up', async () => {
    // The allowed ages are 90 minutes and 10.
    const expected = fire(between(start + 90, start + 105), between(start + 10, start + 30));
    expect(await pages(template(), { Backup: 0, Journal: 0 })).toEqual(expected);
  });

  test.each([0, 150])('schedules that all stop at minute %i page within 25 minutes', async (stop) => {
    const soon = between(stop, Math.max(stop, start) + 25);
    expect(await pages(template(), { Backup: stop, Journal: stop, Report: stop })).toEqual(fire(soon, soon));
  });
});

test('the deployed functions publish the first gauges, and only a missing backup counts from the deploy', async () => {
  const world = await deploy(await etcd(), { firstBackup: false, journal: true });
  const { stack } = world;
  const maintain = stack.function('Maintain');
  const request = async (type) => (await stack.request(type, { SettleSeconds: '0' })).Status;
  expect(await stack.fire('ReportSchedule')).toEqual({});

  const began = Date.now();
  expect(await request('Create')).toBe('SUCCESS');
  for (const gauge of ['BackupAge', 'JournalLag']) {
    expect(maintain.metric(gauge)).toHaveLength(1);
    expect(maintain.metric(gauge)[0]).toBeLessThanOrEqual((Date.now() - began) / 1000);
  }

  // Deploying again does not start the wait again.
  expect(await request('Update')).toBe('SUCCESS');
  const writes = world.dynamoRelay.calls.filter(({ operation }) => operation === 'PutItem');
  expect(writes.filter(({ body }) => body.includes('expected#backup'))).toHaveLength(1);

  const { createdAt } = await world.backup();
  const { BackupAge } = await stack.fire('ReportSchedule');
  expect(BackupAge).toBeLessThanOrEqual((Date.now() - Date.parse(createdAt)) / 1000);

  const reports = maintain.metric('BackupAge').length;
  expect(await request('Delete')).toBe('SUCCESS');
  expect(maintain.metric('BackupAge')).toHaveLength(reports);
  // A report that fails must not fail a deploy, or a rollback.
  expect((await stack.request('Update', { MaintainFunction: 'absent' })).Status).toBe('SUCCESS');
  expect(stack.function('FirstBackup').log.at(-1).message).toContain('The first report failed.');
});
