// etcdctl's users put flags before the command, and often keep them in an alias.
import type { Command, Option } from 'commander';
import { isSwitch, type Rows } from '../../shared/config/table/row.ts';

const GLOBAL_SWITCHES = ['--debug', '--help', '-h', '--version', '-V'];

type Lookup = (name: string) => Promise<Command | undefined>;

const optionsOf = (command: Command): Option[] => [...command.options, ...command.commands.flatMap(optionsOf)];

const optionOf = (command: Command, flag: string) =>
  optionsOf(command).find(({ long, short }) => flag === long || flag === short);

/** The row of a flag that this command lacks, and that cannot change what it does. */
async function unusedRow(command: Command, flag: string) {
  if (optionOf(command, flag)) return undefined;
  // Loaded only now, so that `--help` starts fast.
  const { GROUPS } = await import('../../shared/config/table/all-rows.ts');
  const { flagOf } = await import('../../shared/config/variables.ts');
  const { identity, identitySecret, encryptionConfig } = GROUPS.Encryption;
  // `--url U prune` must not go on to another store.
  const store = optionOf(command, '--bucket') || optionOf(command, '--stack') ? {} : GROUPS.Store;
  const rows: Rows = { ...GROUPS.etcd, ...store, identity, identitySecret, encryptionConfig };
  return Object.entries(rows).find(([name]) => flagOf(name) === flag)?.[1];
}

/** In `--apply prune` it is the command, and in `--cluster backup` the flag's value. */
async function isCommand(word: string, before: string | undefined, lookUp: Lookup): Promise<boolean> {
  if (word.startsWith('-')) return false;
  const mayWantValue = before !== undefined && /^(-\w|--[^=]+)$/.test(before);
  if (!mayWantValue || GLOBAL_SWITCHES.includes(before)) return true;
  const command = await lookUp(word);
  if (!command) return false;
  const unused = await unusedRow(command, before);
  return unused ? isSwitch(unused) : optionOf(command, before)?.required === false;
}

async function withoutUnused(flags: string[], command: Command): Promise<string[]> {
  const left = [...flags];
  const kept: string[] = [];
  for (let word = left.shift(); word !== undefined; word = left.shift()) {
    const unused = await unusedRow(command, word.replace(/=.*/s, ''));
    if (!unused) kept.push(word);
    else if (!isSwitch(unused) && !word.includes('=')) left.shift();
  }
  return kept;
}

/** Moves the flags that stand before the command behind its own words, which may name a subcommand. */
export async function commandFirst(args: string[], lookUp: Lookup): Promise<string[]> {
  for (const [at, word] of args.entries()) {
    if (!(await isCommand(word, args[at - 1], lookUp))) continue;
    if (at === 0) return args;
    const [leading, rest] = [args.slice(0, at), args.slice(at)];
    const parent = await lookUp(word);
    const command = parent?.commands.find((each) => each.name() === rest[1]) ?? parent;
    const end = rest.includes('--') ? rest.indexOf('--') : rest.length;
    return rest.toSpliced(end, 0, ...(command ? await withoutUnused(leading, command) : leading));
  }
  return args;
}
