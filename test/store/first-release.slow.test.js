import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../local/processes.ts';
import { newKey } from '../support/encryption.js';
import { builtRelease, hasRelease } from '../support/release.js';
import { ONLY_NEWEST } from '../support/seed.js';
import { deploy, etcd, scratch } from '../support/world.js';

test.runIf(hasRelease)('the first release refuses encrypted backups by name, and prunes none', async () => {
  const cluster = await etcd();
  const { cli, keys } = await deploy(cluster);
  const main = join(await builtRelease(), 'dist/cli/main.js');
  const old = (...args) => run(process.execPath, [main, ...args.map(String)], { env: cli.env });
  const key = await newKey();

  await cluster.client().put('plain').value('1');
  expect((await old('backup')).code).toBe(0);
  for (const round of [1, 2]) {
    await cli.ok('backup', ...key.to);
    await cluster.client().put('secret').value(round);
    await cli.ok('journal', ...key.to);
  }
  const stored = await keys('default/');

  for (const args of [
    ['fetch', '-o', scratch()],
    ['fetch', '--time', 'now', '-o', scratch()],
    ['backup'],
    ['journal'],
  ]) {
    const { code, stderr } = await old(...args);
    expect(code, args.join(' ')).not.toBe(0);
    expect(stderr).toContain('formatVersion 3');
  }
  expect((await old('prune', '--apply', '--keep-last', 1, ...ONLY_NEWEST, '--keep-journal', '1s')).code).toBe(0);
  expect(await keys('default/')).toEqual(stored);
  await cli.ok('fetch', '--time', 'now', '-o', scratch(), ...key.open);
});

test.runIf(hasRelease)(
  'a journal that the first release wrote is rolled up, and that release still replays it',
  async () => {
    const cluster = await etcd();
    const { cli, stack } = await deploy(cluster);
    const main = join(await builtRelease(), 'dist/cli/main.js');
    async function old(args, env = cli.env) {
      const { code, stdout, stderr } = await run(process.execPath, [main, ...args.map(String), '-w', 'json'], { env });
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    }
    const moments = [];
    await cluster.client().put('key').value('first');
    for (const command of ['backup', 'journal', 'journal', 'journal', 'backup', 'journal']) {
      const { header } = await cluster.client().put('key').value(moments.length);
      await old([command]);
      moments.push({ revision: header.revision, time: new Date().toISOString() });
    }
    const { revision, time } = moments[2];
    const { file } = await old(['fetch', '-o', scratch(), '--revision', revision]);
    expect(await cli.json('rollup', '--wait', '0')).toMatchObject({ written: 2, removed: 6 });

    const same = { revision, sha256: file.sha256 };
    expect((await cli.json('fetch', '-o', scratch(), '--time', time)).file).toMatchObject(same);
    expect((await old(['fetch', '-o', scratch(), '--revision', revision])).file).toMatchObject(same);
    // It reads no index, so from the bucket a time takes it only to the snapshot before.
    expect((await old(['fetch', '-o', scratch(), '--time', time])).file.revision).toBe(moments[0].revision);
    const remote = { ...cli.env, LIFEBOAT_BUCKET: '', LIFEBOAT_TABLE: '', LIFEBOAT_URL: stack.url };
    expect((await old(['fetch', '-o', scratch(), '--time', time], remote)).file).toMatchObject(same);
    expect((await old(['fetch', '-o', scratch(), '--time', 'now'])).file.revision).toBe(moments.at(-1).revision);
    expect((await old(['status'])).fresh).toBe(true);
  },
);
