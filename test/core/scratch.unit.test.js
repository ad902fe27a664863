import { mkdirSync, readdirSync, renameSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { removeAbandoned, withScratch } from '../../shared/core/files.ts';

const FOREIGN = '.lifeboat-0badc0de-1-abcdef';
const LONG_AGO = new Date(0);

test("a living run's folder is kept, whatever its host name and its age, and however long its path", async () => {
  const parent = join(tempDir(), 'x'.repeat(120));
  mkdirSync(parent);
  await withScratch(async (dir) => {
    const foreign = join(parent, FOREIGN);
    renameSync(dir, foreign);
    for (const name of ['.', ...readdirSync(foreign)]) utimesSync(join(foreign, name), LONG_AGO, LONG_AGO);
    await removeAbandoned(parent);
    expect(readdirSync(parent)).toEqual([FOREIGN]);
  }, parent);

  // The run has ended. Work inside another scratch folder clears up too.
  await withScratch(() => withScratch(async () => {}, parent), tempDir());
  expect(readdirSync(parent)).toEqual([]);
});

test('a folder with no socket goes once it has rested, and nothing else does', async () => {
  const parent = tempDir();
  const paths = [join(FOREIGN, 'data'), FOREIGN, '.lifeboat-notes'].map((name) => join(parent, name));
  for (const path of paths) mkdirSync(path, { recursive: true });
  for (const path of paths.slice(1)) utimesSync(path, LONG_AGO, LONG_AGO);
  await removeAbandoned(parent);
  expect(readdirSync(parent)).toHaveLength(2);
  utimesSync(paths[0], LONG_AGO, LONG_AGO);
  await removeAbandoned(parent);
  expect(readdirSync(parent)).toEqual(['.lifeboat-notes']);
});
