import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { AWS_ONLY, readAgentFile } from '../../shared/config/agent-file.ts';
import { namesInFile } from '../../shared/config/file-schema.ts';
import { notOverridden } from '../../shared/config/precedence.ts';
import { DEFAULT_SCHEDULES, parseSchedule } from '../../shared/config/schedules.ts';
import { isoTime } from '../../shared/core/units.ts';
import { parseAddress } from '../../shared/jobs/agent/metrics-server.ts';

const folder = tempDir();

function read(content) {
  const file = join(folder, 'agent.json');
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return readAgentFile(file);
}

test.each([
  [DEFAULT_SCHEDULES.backup, '2026-03-04T10:59:59.999Z', '2026-03-04T10:00', '2026-03-04T11:00'],
  ['15min', '2026-03-04T10:15:00.000Z', '2026-03-04T10:15', '2026-03-04T10:30'],
  [DEFAULT_SCHEDULES.drill, '2026-03-04T03:16:59.999Z', '2026-03-03T03:17', '2026-03-04T03:17'],
  [DEFAULT_SCHEDULES.drill, '2026-03-04T03:17:00.000Z', '2026-03-04T03:17', '2026-03-05T03:17'],
  ['@daily', '2026-03-04T10:15:00.000Z', '2026-03-04T00:00', '2026-03-05T00:00'],
  ['0 */6 * * *', '2026-03-04T10:15:00.000Z', '2026-03-04T06:00', '2026-03-04T12:00'],
  ['*/5 8-17 * * 1-5', '2026-03-08T12:00:00.000Z', '2026-03-06T17:55', '2026-03-09T08:00'],
  ['30 2 * * 7', '2026-03-04T10:15:00.000Z', '2026-03-01T02:30', '2026-03-08T02:30'],
  ['cron(0/5 8-17 ? * MON-FRI *)', '2026-03-08T12:00:00.000Z', '2026-03-06T17:55', '2026-03-09T08:00'],
])('%s at %s', (text, now, last, next) => {
  const schedule = parseSchedule(text);
  expect(isoTime(schedule.last(Date.parse(now)))).toBe(`${last}:00.000Z`);
  expect(isoTime(schedule.next(Date.parse(now)))).toBe(`${next}:00.000Z`);
});

test.each([
  '0',
  '5',
  '@reboot',
  '61 * * * *',
  '0 0 1 * 1',
  '0 0 * * 8',
  '10ms',
  'rate(0 hours)',
  'cron(0 * * * * *)',
  'cron(61 * * * ? *)',
  'cron(0 0 * * ? 2024)',
])('the schedule %s is refused', (text) =>
  expect(() => parseSchedule(text)).toThrow(expect.objectContaining({ code: 'usage' })),
);

test('a wrong schedule is quoted as it was typed', () => {
  expect(() => parseSchedule('0 0 30 2 *')).toThrow('"0 0 30 2 *" does not repeat');
});

test('an address is on loopback unless it says otherwise', () => {
  expect(parseAddress('9779')).toEqual({ host: '127.0.0.1', port: 9779 });
  expect(parseAddress(':9779')).toEqual({ host: undefined, port: 9779 });
  expect(parseAddress('[::1]:9779')).toEqual({ host: '::1', port: 9779 });
  expect(() => parseAddress(':65536')).toThrow('not an address');
});

test("each of the root app's settings is either taken, or refused as one for AWS", () => {
  const names = namesInFile('app');
  expect(names).toEqual(expect.arrayContaining(AWS_ONLY));
  for (const name of names) {
    if (AWS_ONLY.includes(name)) expect(() => read({ [name]: '1' })).toThrow('only a deployment to AWS');
    else expect(Object.keys(read({ [name]: '1' })), name).toHaveLength(1);
  }
});

test("the file's values become settings, and its paths start at its own folder", () => {
  const file = { endpoints: ['a', 'b'], journal: 'continuous', keepDaily: 0, discoveryTags: { Role: 'etcd' } };
  expect(read({ ...file, folder: 'store', drillIdentity: 'drill', table: null })).toEqual({
    endpoints: 'a,b',
    journal: true,
    keepDaily: '0',
    discoveryTags: 'Role=etcd',
    folder: join(folder, 'store'),
    identitySecret: 'drill',
  });
});

test('a wrong file is refused without being quoted', () => {
  expect(() => read({ keepDayly: 3 })).toThrow('keepDayly');
  expect(() => read('{"password": "a",\n"password": "hunter2"}')).toThrow(
    /"password" twice, the second time at line 2\.$/,
  );
  expect(() => read('[]')).toThrow('does not hold a JSON object');
  expect(() => read('{\n"password": "hunter2",\n}')).toThrow(/is not valid JSON, at line 3\.$/);
  expect(() => read('{"password": hunter2}')).toThrow(/is not valid JSON\.$/);
});

test("a flag sets aside the file's rival settings too", () => {
  const fromFile = { bucket: 'b', discoverySrv: 'example.test', recipients: 'age1', cluster: 'c', keepDaily: '3' };
  const flags = { folder: 'f', endpoints: 'e', noEncryption: true, cluster: 'd' };
  expect(notOverridden(fromFile, flags)).toEqual({ keepDaily: '3' });
});
