import { expect, test } from 'vitest';
import { startSeaweed } from '../../local/aws.ts';
import { fill } from '../../local/data.ts';
import { stateOf } from '../../local/etcd.ts';
import { LocalStack } from '../../local/stack.ts';
import { campaign } from '../support/campaign.js';
import { restoreInto } from '../support/restore.js';
import { commandLine, deploy, etcd, servers } from '../support/world.js';

test('three rounds of the fault campaign, which turn encryption on', async () => {
  const { code, stdout, stderr } = await campaign('--rounds', '3', '--encryption', 'changing');
  expect(code, stdout + stderr).toBe(0);
  for (const line of [' 1  deploy: recipients changed', 'opened with stock age', 'searched for leaks'])
    expect(stdout).toContain(line);
});

test("the campaign's checker fails when the functions ignore their recipients", async () => {
  const flags = ['--only', 'locks lost', '--encryption', 'encrypted', '--without', 'recipients'];
  expect(await campaign('--rounds', '1', ...flags)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Encryption is on, and leaks: .* not encrypted/),
  });
});

test("the campaign's checker fails when the checksum is switched off", async () => {
  expect(await campaign('--rounds', '5', '--only', 'flipped byte', '--without', 'checksum')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/"Listed means restorable" is broken.*checksum.*--seed 1/s),
  });
});

test("the campaign's checker fails when a roll-up drops checkpoints, and is not compared with what it replaces", async () => {
  expect(await campaign('--rounds', '1', '--only', 'roll-up', '--without', 'comparison')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/"Nothing good is lost" is broken: .*checkpoint.json is gone/),
  });
});

test('the round trip on SeaweedFS, with the journal and a prune', async () => {
  const cluster = await etcd();
  await fill(cluster.client(), 20_000);
  const stack = await LocalStack.deploy(
    { endpoints: cluster.endpoints, journal: true },
    { ...servers, s3: await startSeaweed() },
  );
  const cli = commandLine({ ...stack.env, PATH: (await deploy(cluster)).cli.env.PATH });
  await stack.fire('BackupSchedule', 'first');
  const { id } = await stack.fire('BackupSchedule', 'second');
  await fill(cluster.client(), 10, { batch: 1 });
  await stack.fire('JournalSchedule');
  await cli.ok('prune', '--apply', '--keep-within', 0, '--keep-journal', '1ms', '--undo-period', 0);
  expect((await cli.json('list', '--no-table'))[0].id).toBe(id);
  const restored = await restoreInto(cli, ['--url', stack.url, '--time', 'now']);
  expect(await stateOf(restored.cluster.client())).toEqual(await stateOf(cluster.client()));
});
