import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempDir } from '../../local/processes.ts';
import { readYaml } from '../../shared/config/distributions/distribution.ts';
import { parseEnvironmentFile } from '../../shared/config/environment-file.ts';
import { COMPUTED, parseSetupYaml } from '../../shared/config/etcd-setup.ts';
import { readSettingsFile, readSettingsInput, SETTINGS_LIMIT } from '../../shared/core/settings-file.ts';
import { parseSettingsYaml } from '../../shared/core/settings-yaml.ts';

function fileWith(content) {
  const path = join(tempDir(), 'settings');
  writeFileSync(path, content);
  return path;
}

describe.each([readSettingsFile, readSettingsInput])('%o', (reader) => {
  const read = async (path) => reader(path, { orElse: () => 'instead' });

  test('takes a file at the limit, and refuses one byte more, or a device with no end', async () => {
    expect(await read(fileWith('x'.repeat(SETTINGS_LIMIT)))).toHaveLength(SETTINGS_LIMIT);
    for (const path of [fileWith('x'.repeat(SETTINGS_LIMIT + 1)), '/dev/zero'])
      await expect(read(path)).rejects.toThrow(`${path} is larger than 1 MiB`);
    expect(await read(join(tempDir(), 'missing'))).toBe('instead');
  });

  test('gives the same text, however it was saved', async () => {
    for (const saved of ['\ufeffé\r\nb', 'é\rb', Buffer.from('\ufeffé\r\nb', 'utf16le')])
      expect(await read(fileWith(saved))).toBe('é\nb');
  });
});

describe('YAML', () => {
  const parse = (text) => parseSettingsYaml(text, Error);
  const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index)}\n`).join('');

  test('10,000 lines are read, and so are merges', () => {
    expect(Object.keys(parse(lines(10_000, (index) => `key${index}: value`)))).toHaveLength(10_000);
    expect(parse('a: &a {x: 1}\nb: &b {y: 2}\nc:\n  <<: *a\n  <<: *b').c).toEqual({ x: 1, y: 2 });
  });

  test("a second document is passed over in etcd's files, and refused in a distribution's", () => {
    for (const rest of ['', 'b: 2', 'b: [']) expect(parseSetupYaml('f', `---\na: 1\n---\n${rest}`)).toEqual({ a: 1 });
    expect(() => readYaml(fileWith('a: 1\n---\nb: 2'))).toThrow('not valid YAML, at line 2');
  });

  test.each([
    ['many keys', lines(90_000, (index) => `k${index}: v`), 'limit of 100000 YAML tokens'],
    ['many aliases', lines(101, (index) => `- &a${index} 1\n- *a${index}`), 'limit of 100 YAML aliases'],
    ['many errors on a line', '}'.repeat(40_000), 'not valid YAML, at line 1'],
    ['deep nesting', '['.repeat(40_000), /not valid YAML|too deeply/],
    ['a repeated key', 'a:\n  secret: 1\n  secret: 2', /^is not valid YAML, at line 3$/],
    ['a second document', 'a: 1\n---\nb: 2', 'not valid YAML, at line 2'],
  ])('a file with %s is refused', (_, text, fault) => {
    expect(() => parse(text)).toThrow(fault);
  });
});

test('an environment file full of blanks is read in time', () => {
  const blanks = ' '.repeat(200_000);
  const flags = parseEnvironmentFile(
    `${'\n'.repeat(400_000)}ETCD_NAME=${blanks}a${blanks}b\nETCD_DATA_DIR=/d${blanks}`,
  );
  expect(Object.fromEntries(flags)).toEqual({ name: COMPUTED, 'data-dir': '/d' });
});
