import { run } from '../../local/processes.ts';

/** Runs `npm run faults` with these flags. */
export const campaign = (...args) =>
  run(process.execPath, ['faults/main.ts', ...args], { env: { LIFEBOAT_TOOLS: process.env.LIFEBOAT_TOOLS } });
