import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../../local/etcd.ts';
import { run } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';
import { program } from '../../scripts/programs.mjs';
import { standIn } from '../support/restore.js';
import { deploy, etcd, scratch } from '../support/world.js';

let world, script;

beforeAll(async () => {
  const source = await Cluster.start();
  world = await deploy(source);
  await world.backup();
  await source.destroy();
  const plan = await world.cli
    .with(standIn())
    .json('plan', '--initial-cluster', 'm1=http://localhost:2380', '--script', scratch('plan'));
  script = plan.members[0].script;
});
afterEach(() => {
  world.s3Relay.intercept = undefined;
});

const downloads = () => world.s3Relay.calls.filter(({ key }) => key.endsWith('.zst')).length;
const databaseOf = (dir) => statSync(join(dir, 'member/snap/db')).ino;
const REFUSED = { code: 1, stderr: expect.stringContaining('etcd is running on') };

/** As a container does, this hides every other process. */
const CONTAINER = ['unshare', '--pid', '--fork', '--mount-proc'];
const hasContainers = spawnSync(CONTAINER[0], [...CONTAINER.slice(1), 'true']).status === 0;

describe.each([
  ['restore', (dir) => [process.execPath, CLI, 'restore', '--force', '--data-dir', dir]],
  ['the script', () => ['sh', script, '--force']],
])('%s with --force', (_name, commandFor) => {
  function restore(dir, wrapper = []) {
    const [command, ...args] = [...wrapper, ...commandFor(dir)];
    return run(command, args, { env: { ...world.cli.env, DATA_DIR: dir } });
  }

  test('refuses a running etcd before the download, also from the folder above, and takes a stopped one', async () => {
    const cluster = await etcd();
    const { dataDir } = cluster.member(0);
    const before = downloads();
    expect(await restore(dataDir)).toMatchObject(REFUSED);
    expect((await restore(dirname(dataDir))).code).not.toBe(0);
    expect(downloads()).toBe(before);

    await cluster.stop();
    expect(await restore(dataDir)).toMatchObject({ code: 0, stderr: expect.not.stringContaining('not known') });
  });

  test('refuses an etcd that starts during the download', async () => {
    const cluster = await etcd();
    const { dataDir } = cluster.member(0);
    await cluster.stop();
    const database = databaseOf(dataDir);
    world.s3Relay.intercept = async (call, forward) => {
      if (call.key.endsWith('.zst')) await cluster.start();
      return forward();
    };
    expect(await restore(dataDir)).toMatchObject(REFUSED);
    expect([databaseOf(dataDir), readdirSync(dirname(dataDir))]).toEqual([database, ['m1']]);
    expect(readdirSync(dataDir)).toEqual(['member']);
  });

  test.skipIf(!hasContainers)('refuses an etcd whose process it cannot see, with its WAL elsewhere', async () => {
    const cluster = await etcd({ flags: ['--wal-dir', scratch('wal')] });
    expect(await restore(cluster.member(0).dataDir, CONTAINER)).toMatchObject(REFUSED);
  });
});

test('a WAL directory in use is refused, with only the restore tool on PATH, and no data directory is made', async () => {
  const walDir = scratch('wal');
  await etcd({ flags: ['--wal-dir', walDir] });
  const dataDir = scratch('data');
  const cli = world.cli.with({ PATH: dirname(program('etcd3.5')) });
  const error = await cli.error('restore', '--force', '--data-dir', dataDir, '--wal-dir', walDir);
  expect(error).toMatchObject({ exit: 1, code: 'etcd-running' });
  expect(existsSync(dataDir)).toBe(false);
});
