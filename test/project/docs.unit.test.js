// The manual's links, its index, and the paths by which the code names it.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';

const read = (path) => readFileSync(path, 'utf8');
const filesIn = (dir, pattern) =>
  readdirSync(dir, { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(dir, name));

const PAGES = filesIn('docs', /\.md$/);
const CODE = ['bench', 'cdk', 'cli', 'deploy', 'faults', 'functions', 'local', 'scripts', 'shared', 'test'];

function leadsSomewhere(target, anchor) {
  if (!existsSync(target)) return false;
  return !anchor || new RegExp(`^#+ ${anchor.replaceAll('-', '[ -]')}$`, 'mi').test(read(target));
}

test("the docs' links lead somewhere, in every folder", () => {
  expect(PAGES).toContain('docs/start/runbook.md');
  const broken = [];
  for (const file of ['README.md', 'CHANGELOG.md', ...PAGES]) {
    for (const [link, path, anchor] of read(file).matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)) {
      const target = path ? join(dirname(file), path) : file;
      if (!leadsSomewhere(target, anchor)) broken.push(`${file}: ${link}`);
    }
  }
  expect(broken).toEqual([]);
});

test.each(['README.md', 'docs/README.md'])('%s links to every page', (index) => {
  const others = PAGES.filter((page) => page !== index);
  expect(others.filter((page) => !read(index).includes(`](${relative(dirname(index), page)})`))).toEqual([]);
});

test('every page that a message or a comment names exists', () => {
  const broken = [];
  for (const file of CODE.flatMap((dir) => filesIn(dir, /\.(ts|m?js|tf|ya?ml|service|sh)$/))) {
    for (const [path] of read(file).matchAll(/(?<![\w/])docs\/[\w/-]+\.(?:md|yaml)/g))
      if (!existsSync(path)) broken.push(`${file}: ${path}`);
  }
  expect(broken).toEqual([]);
});
