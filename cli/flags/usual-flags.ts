// A command's help begins with the few flags that most people need.
import type { Command, Option } from 'commander';

/** In the order in which they are shown. Each command shows those that it has. */
const USUAL = [
  '--apply',
  '--output',
  '--plan',
  '--data-dir',
  '--check',
  '--live',
  '--namespace',
  '--since',
  '--time',
  '--schedule',
  '--to-folder',
  '--to-bucket',
  '--config',
  '--stack',
  '--bucket',
  '--folder',
  '--kubeadm',
  '--endpoints',
];

export function leadWithUsualFlags(command: Command): void {
  const options = command.options as Option[];
  const usual = USUAL.flatMap((flag) => options.filter(({ long, hidden }) => long === flag && !hidden));
  for (const option of usual) option.helpGroup('Most used:');
  // Commander orders the groups by their first options.
  options.splice(0, options.length, ...usual, ...options.filter((option) => !usual.includes(option)));
}
