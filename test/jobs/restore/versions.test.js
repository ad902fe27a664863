import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkRestore } from '../../../shared/jobs/setup/check-restore.ts';
import { commandLine, etcd, scratch } from '../../support/world.js';

test('etcd 3.7 needs no tool, and plan and doctor name a release that does', async () => {
  const folder = scratch('store');
  const cli = commandLine({ LIFEBOAT_FOLDER: folder, PATH: '' });
  const { id } = await cli.json('backup', '--endpoints', (await etcd()).endpoints);
  const file = join(folder, 'default/snapshots', `${id}.json`);
  const manifest = JSON.parse(readFileSync(file));
  const relabel = (etcdVersion) => writeFileSync(file, JSON.stringify({ ...manifest, etcdVersion }));
  const doctor = (version) => checkRestore({ members: [{ version }] }).warning;

  relabel('3.7.1');
  expect([(await cli.json('plan')).warnings, doctor('3.7.1')]).toEqual([[], undefined]);
  const { dataDir } = await cli.json('restore', '--data-dir', scratch('data'));
  expect(readdirSync(join(dataDir, 'member')).sort()).toEqual(['snap', 'wal']);

  relabel('3.8.0');
  expect(doctor('3.8.0')).toContain('etcdutl');
  expect((await cli.json('plan')).warnings).toEqual([doctor('3.8.0')]);
});
