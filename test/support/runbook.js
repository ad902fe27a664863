// The runbook's blocks of commands, by the name in the comment above each.
import { readFileSync } from 'node:fs';

const runbook = readFileSync(new URL('../../docs/start/runbook.md', import.meta.url), 'utf8');

export const recipes = new Map(
  [...runbook.matchAll(/<!-- recipe: (\S+) -->\n```sh\n(.*?)```/gs)].map(([, ...pair]) => pair),
);
