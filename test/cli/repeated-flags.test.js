import { readdirSync } from 'node:fs';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { awsEnv } from '../../local/aws.ts';
import { tempDir } from '../../local/processes.ts';
import { commandLine, scratch, servers } from '../support/world.js';

const REPEATABLE = ['--recipient', '--identity', '--allow'];
const PAIRS = [
  ['127.0.0.1:1', '127.0.0.1:2'],
  ['11', '12'],
  ['11s', '12s'],
  ['11m ago', '12m ago'],
  ['http://127.0.0.1:1', 'http://127.0.0.1:2'],
  ['111111111111', '222222222222'],
  ['11111111-1111-1111-1111-111111111111', '22222222-2222-2222-2222-222222222222'],
];

const commands = [];
for (const file of readdirSync(new URL('../../cli/commands', import.meta.url))) {
  const name = file.replace('.ts', '');
  const command = new Command(name);
  (await import(`../../cli/commands/${name}.ts`)).default(command);
  if (!command.commands.length) commands.push([name, command]);
  for (const each of command.commands) commands.push([`${name} ${each.name()}`, each]);
}

function accepts(option, value) {
  try {
    option.parseArg?.(value);
    return true;
  } catch {
    return false;
  }
}

function valuesFor(option) {
  // The refusal itself is written to this file.
  if (option.long === '--termination-log') return [scratch('one'), scratch('two')];
  return option.argChoices?.slice(0, 2) ?? PAIRS.find(([value]) => accepts(option, value));
}

const cli = () => commandLine({ ...awsEnv(servers), ETCDCTL_ENDPOINTS: '127.0.0.1:1' });

test.each(commands)('%s refuses two values for any flag, and shows neither', async (name, command) => {
  const options = command.options.filter(({ required, optional }) => required || optional);
  const words = command.registeredArguments
    .filter(({ required }) => required)
    .map((word) => word.argChoices?.[0] ?? 'a');
  const flags = options.flatMap((option) => valuesFor(option).flatMap((value) => [option.long, value]));
  const { code, stderr } = await cli().run(...name.split(' '), ...words, ...flags);

  expect(code, stderr).toBe(2);
  const single = options.map(({ long }) => long).filter((flag) => !REPEATABLE.includes(flag));
  expect(stderr.match(/--[a-z\d-]+/g).sort(), stderr).toEqual(single.sort());
  for (const value of PAIRS.flat()) expect(stderr).not.toContain(value);
});

test('a flag counts however it is written, and wherever it stands', async () => {
  expect(await cli().error('-n', 'a', 'objects', '--namespace=b')).toMatchObject({
    exit: 2,
    code: 'usage',
    message: '-n (--namespace) was given more than once, with different values.',
  });
  for (const args of [
    ['health', '--insecure-transport', '--insecure-transport=false'],
    ['get', '--prefix', '/a/', '--prefix'],
  ])
    expect((await cli().error(...args)).message).toContain(`${args[1]} was given more than once`);
  expect((await cli().error('health', '--endpoints', '127.0.0.1:1', '--endpoints', '127.0.0.1:2')).hint).toContain(
    'commas',
  );
});

test('the same value twice is no mistake', async () => {
  const folder = tempDir();
  expect(await cli().json('list', '--folder', folder, '--folder', folder, '-w', 'json')).toEqual([]);
});
