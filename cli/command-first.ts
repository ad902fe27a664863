// etcdctl's users put flags before the command.
import type { Command, Option } from 'commander';

const GLOBAL_SWITCHES = ['--debug', '--help', '-h', '--version', '-V'];

const optionsOf = (command: Command): Option[] => [...command.options, ...command.commands.flatMap(optionsOf)];

type Lookup = (name: string) => Promise<Command | undefined>;

/** In `--apply prune` it is the command, and in `--cluster backup` the flag's value. */
async function isCommand(word: string, before: string | undefined, lookUp: Lookup): Promise<boolean> {
  if (word.startsWith('-')) return false;
  const mayWantValue = before !== undefined && /^(-\w|--[^=]+)$/.test(before);
  if (!mayWantValue || GLOBAL_SWITCHES.includes(before)) return true;
  const command = await lookUp(word);
  if (!command) return false;
  return optionsOf(command).some(({ long, short, required }) => !required && [long, short].includes(before));
}

/** Moves the flags that stand before the command behind its own words, which may name a subcommand. */
export async function commandFirst(args: string[], lookUp: Lookup): Promise<string[]> {
  for (const [at, word] of args.entries()) {
    if (!(await isCommand(word, args[at - 1], lookUp))) continue;
    const rest = args.slice(at);
    const end = rest.includes('--') ? rest.indexOf('--') : rest.length;
    return rest.toSpliced(end, 0, ...args.slice(0, at));
  }
  return args;
}
