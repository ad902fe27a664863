// What only a file system can do to a store. contract.test.js has the rest.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { DRAFTS, newDraftPath } from '../../shared/archive/folder/folder-drafts.ts';
import { FolderObjects } from '../../shared/archive/folder/folder-objects.ts';
import { collect } from '../../shared/core/async.ts';
import { sha256 } from '../../shared/core/bytes.ts';
import { patchFs } from '../support/patched-fs.js';

const disk = { steps: [], failing: {} };

patchFs((fs) => {
  const watched =
    (name, path, run) =>
    async (...args) => {
      if (disk.failing[name]) throw Object.assign(new Error(disk.failing[name]), { code: disk.failing[name] });
      disk.steps.push([name, path]);
      return run(...args);
    };
  async function open(path, ...rest) {
    const file = await fs.open(path, ...rest);
    for (const name of ['write', 'sync']) file[name] = watched(name, path, file[name].bind(file));
    return file;
  }
  return { open, link: (draft, path) => watched('link', path, fs.link)(draft, path) };
});

function setUp(failing = {}) {
  Object.assign(disk, { steps: [], failing });
  const top = tempDir();
  const objects = new FolderObjects(top, new AbortController().signal);
  return { top, objects, drafts: join(top, DRAFTS), create: (key, text) => objects.create(key, Buffer.from(text)) };
}

test('a file is synced before it gets its name, and each directory that changed is synced too', async () => {
  const { top, create } = setUp();
  await create('a/b/c.json', 'x');
  const steps = disk.steps.map(([name, path]) => `${name} ${path.includes(DRAFTS) ? 'draft' : relative(top, path)}`);
  expect(steps).toEqual(['write draft', 'sync draft', 'sync ', 'sync a', 'link a/b/c.json', 'sync a/b']);
});

test.each([
  ['write', 'ENOSPC'],
  ['sync', 'EDQUOT'],
  ['link', 'ENOSPC'],
])('a full disk at %s names the folder, and leaves nothing', async (step, code) => {
  const { top, objects, drafts, create } = setUp({ [step]: code });
  await expect(create('a/b.json', 'x')).rejects.toMatchObject({
    code: 'no-space',
    message: expect.stringContaining(top),
  });
  expect(await collect(objects.list(''))).toEqual([]);
  expect(readdirSync(drafts)).toEqual([]);
});

test("a write removes the drafts of dead writers, and keeps those that may be a live one's", async () => {
  const { drafts, create } = setUp();
  mkdirSync(drafts);
  const gone = spawn(process.execPath, ['--version']);
  await once(gone, 'exit');
  const live = await newDraftPath(drafts);
  const dead = live.replace(/-\d+(-\w+)$/, `-${gone.pid}$1`);
  const elsewhere = join(drafts, `otherhost-${gone.pid}-1`);
  const stale = join(drafts, 'otherhost-1-2');
  for (const path of [live, dead, elsewhere, stale]) writeFileSync(path, 'half');
  utimesSync(stale, 1, 1);
  await create('a.json', 'x');
  expect(readdirSync(drafts).map((name) => join(drafts, name))).toEqual([live, elsewhere]);
});

test('without hard links, the next writer finishes the write of one that was killed while it held the claim', async () => {
  const { objects, drafts, create } = setUp({ link: 'EPERM' });
  const claim = join(drafts, `claim-${sha256('a.json')}`);
  mkdirSync(claim, { recursive: true });
  writeFileSync(join(claim, 'theirs'), 'first');
  expect(await create('a.json', 'second')).toBe(false);
  expect(String((await objects.get('a.json')).body)).toBe('first');
  expect(readdirSync(drafts)).toEqual([]);
});

test('no key leads out of the folder', async () => {
  await expect(setUp().create('a/../../b', 'x')).rejects.toMatchObject({ code: 'usage' });
});
