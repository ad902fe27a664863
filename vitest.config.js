import { defineConfig } from 'vitest/config';
import { LongestFirst } from './test/support/longest-first.js';

// A file's name says where it runs: `.unit.test.js` needs no server, `.slow.test.js` takes minutes, `.long.test.js` would
// take too much of CI's time, and test/hosts/ boots machines.
const UNIT = 'test/**/*.unit.test.js';
const SLOW = 'test/**/*.slow.test.js';
const LONG = 'test/**/*.long.test.js';
const HOSTS = 'test/hosts/*.test.js';

// In a worker that has run many tests, loading the CDK's validator can take minutes. cfn-lint checks every blueprint,
// and the test of `cdk deploy` runs the validator in a process of its own.
const ENV = { CDK_VALIDATION: 'false' };

// Loading the CDK once for each worker, and not for each file, saves much of the run.
const project = (name, timeout, settings) => ({
  test: { name, isolate: false, env: ENV, testTimeout: timeout, hookTimeout: timeout, ...settings },
});

const withServers = { globalSetup: 'test/support/servers.js', setupFiles: 'test/support/each-file.js' };

export default defineConfig({
  test: {
    // Much of a test is waiting for elections and timeouts, so more workers than cores pay off.
    maxWorkers: 4,
    sequence: { sequencer: LongestFirst },
    projects: [
      project('unit', 60_000, { include: [UNIT] }),
      project('main', 300_000, { ...withServers, include: ['test/**/*.test.js'], exclude: [UNIT, SLOW, LONG, HOSTS] }),
      project('slow', 900_000, { ...withServers, include: [SLOW] }),
      project('long', 900_000, { ...withServers, include: [LONG] }),
      project('hosts', 1_800_000, { ...withServers, include: [HOSTS] }),
    ],
  },
});
