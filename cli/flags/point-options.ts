import type { Command } from 'commander';
import { parsedBy, wholeNumber } from './options.ts';
import { readTime } from './times.ts';

export function pointOptions(command: Command): void {
  command
    .optionsGroup('Point in time:')
    .option('--revision <number>', 'use the data as it was at exactly this revision', wholeNumber)
    .option(
      '--time <time>',
      'use the last state that was stored by this time: RFC 3339, a local time such as 14:05, "10m ago" or "now"',
      parsedBy(readTime),
    )
    .option('--timeline <name>', 'which history to use; a new one starts each time the cluster is wiped or restored')
    .optionsGroup('Options:');
}

export function compactOption(command: Command): void {
  command.option('--compact', "make the database smaller, by keeping only each key's current value");
}
