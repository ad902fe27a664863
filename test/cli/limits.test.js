// What the system or Node cannot do is reported as that, and never hangs or passes for a bug.
import { existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../local/etcd.ts';
import { run } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';
import { sleep } from '../../shared/core/async.ts';
import { DAY } from '../../shared/core/units.ts';
import { commandLine, scratch } from '../support/world.js';

const store = scratch('store');
let cli;
beforeAll(async () => {
  const cluster = await Cluster.start();
  await cluster.client().put('key').value('value');
  cli = commandLine({ LIFEBOAT_FOLDER: store, ETCDCTL_ENDPOINTS: cluster.endpoints });
  await cli.ok('backup');
});

test.runIf(existsSync('/proc/self'))('a folder that cannot be made is given up', async () => {
  const { stdout, stderr } = await cli.with({ LIFEBOAT_NO_CACHE: '' }).ok('get', 'key', '--cache-dir', '/proc/x/y');
  expect([stdout, stderr]).toEqual([expect.stringContaining('value'), expect.stringContaining('is not used')]);
  expect((await cli.error('init', '--folder', '/proc/x/y')).code).toBe('file-failed');
  expect((await cli.error('restore', '--data-dir', '/proc/x/y')).code).toBe('no-space');
});

test('a limit on the size of files is named, and leaves no file', async () => {
  const file = scratch('snapshot.db');
  const fetch = [process.execPath, CLI, 'fetch', '--folder', store, '-o', file];
  const { code, stderr } = await run('sh', ['-c', 'ulimit -f 8; exec "$@"', 'sh', ...fetch]);
  expect([code, stderr]).toEqual([1, expect.stringContaining('ulimit -f')]);
  expect(readdirSync(dirname(file))).toEqual([]);
});

test('timeouts beyond the longest timer do not end at once', async () => {
  const flags = ['idle-timeout', 'dial-timeout', 'command-timeout', 'keepalive-time', 'keepalive-timeout'];
  for (const command of ['backup', 'journal']) {
    const { code, stderr } = await cli.spawn(command, ...flags.map((flag) => `--${flag}=1y`)).finished;
    expect([code, stderr]).toEqual([0, expect.not.stringContaining('Overflow')]);
  }
  await expect(sleep(30 * DAY, AbortSignal.timeout(50))).rejects.toMatchObject({ name: 'TimeoutError' });
});
