// The record of a run's end, on a store that is slow just then.
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { SECOND } from '../../shared/core/units.ts';
import { BUCKET_CLEANUP_TIMEOUT } from '../../shared/store/store.ts';
import { deploy, etcd } from '../support/world.js';

const recordsSuccess = ({ key, body }) => /[#/]runs\b/.test(key) && body.includes('succeeded');

describe.each([
  ['the table', 'dynamoRelay', {}],
  ['the bucket', 's3Relay', { LIFEBOAT_TABLE: '' }],
])('in %s', (_, relay, env) => {
  /** `fault` meets the first `times` tries to record a success. */
  async function setUp(fault, times = 1) {
    const world = await deploy(await etcd());
    let tries = 0;
    world[relay].intercept = (call, forward) => (recordsSuccess(call) && ++tries <= times ? fault(forward) : forward());
    const cli = world.cli.with(env);
    async function expectSuccess() {
      expect(tries, 'the fault was met').toBeGreaterThan(0);
      expect((await cli.json('status')).runs).toMatchObject([{ job: 'backup', state: 'succeeded' }]);
    }
    return { cli, expectSuccess };
  }

  test('a backup does not fail because its record takes longer than a clean-up may', async () => {
    const { cli, expectSuccess } = await setUp((forward) =>
      setTimeout(BUCKET_CLEANUP_TIMEOUT + SECOND).then(() => forward()),
    );
    await cli.ok('backup');
    await expectSuccess();
  });

  test('a backup that is stopped while it writes its record has still succeeded', async () => {
    const { cli, expectSuccess } = await setUp(() => {
      backup.process.kill('SIGTERM');
      return new Promise(() => {});
    });
    const backup = cli.spawn('backup');
    expect((await backup.finished).stderr).not.toContain('error:');
    await expectSuccess();
  });

  test('so has one whose record then cannot be written, and it says what `status` will show', async () => {
    const { cli } = await setUp(() => {
      if (!backup.process.killed) backup.process.kill('SIGTERM');
      return new Promise(() => {});
    }, Number.POSITIVE_INFINITY);
    const backup = cli.spawn('backup');
    const { code, stderr } = await backup.finished;
    expect(code, stderr).toBe(0);
    expect(stderr).toContain('may show it as interrupted');
    expect(await cli.json('list')).toHaveLength(1);
    expect((await cli.json('status')).runs).toMatchObject([{ code: 'interrupted' }]);
  });
});
