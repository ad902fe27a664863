// Runs a task on a fresh clone: installs the npm packages and the programs that it needs, builds, and moves to Node 24.
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { KUBERNETES_SOURCES, kubernetesSource, program } from './programs.mjs';

/** @typedef {import('./programs.mjs').ProgramName} ProgramName */

/** @type {ProgramName[]} */
const STACK = ['etcd3.5', 'minio'];
const VITEST = ['node_modules/vitest/vitest.mjs', 'run'];

/** @type {Record<string, { needs: ProgramName[], args: string[], anyNode?: boolean }>} */
const TASKS = {
  'build:exe': { needs: [], args: ['scripts/build-exe.mjs'] },
  'build:image': { needs: [], args: ['scripts/build-image.mjs'] },
  'docs:settings': { needs: [], args: ['scripts/settings-page.ts'] },
  template: { needs: [], args: ['dist/cdk/template.cjs'], anyNode: true },
  demo: { needs: [...STACK, 'curl'], args: ['local/demo.ts'] },
  screenshot: { needs: ['etcd3.5', 'kubernetes', 'openssl', 'chromium'], args: ['scripts/screenshot.ts'] },
  'smoke:aws': { needs: [], args: ['scripts/smoke/main.ts'] },
  bench: { needs: STACK, args: ['bench/main.ts'] },
  'bench:agent': { needs: [...STACK, 'openssl'], args: ['--expose-gc', 'bench/agent.ts'] },
  faults: { needs: [...STACK, 'moto', 'zstd', 'age'], args: ['faults/main.ts'] },
  'faults:heal': { needs: STACK, args: ['faults/heal/main.ts'] },
  'faults:undo': { needs: ['etcd3.5', 'kubernetes'], args: ['faults/undo/main.ts'] },
  local: { needs: STACK, args: ['local/main.ts'] },
  test: {
    needs: [...STACK, 'etcd3.4', 'etcd3.2', 'moto', 'zstd', 'age', 'curl', 'openssl'],
    args: [...VITEST, '--project', 'unit', '--project', 'main'],
  },
  'test:unit': { needs: [], args: [...VITEST, '--project', 'unit'] },
  'test:long': { needs: [...STACK, 'moto', 'zstd', 'age', 'curl'], args: [...VITEST, '--project', 'long'] },
  'test:hosts': {
    needs: [...STACK, 'moto', 'kubernetes', 'helm'],
    args: [...VITEST, '--project', 'hosts', '--no-file-parallelism'],
  },
  'test:slow': {
    needs: [
      ...STACK,
      'etcd3.4',
      'moto',
      'cfn-lint',
      'kubernetes',
      'seaweedfs',
      'garage',
      'opentofu',
      'promtool',
      'helm',
      'containers',
      'systemd',
      'chromium',
      'zstd',
      'age',
      'curl',
      'openssl',
    ],
    args: [...VITEST, '--project', 'slow'],
  },
};

/** @type {(path: string) => number} */
const modified = (path) => (existsSync(path) ? statSync(path).mtimeMs : 0);

/** @type {(command: string, ...args: string[]) => void} */
function step(command, ...args) {
  if (spawnSync(command, args, { stdio: ['ignore', 2, 2] }).status !== 0)
    throw new Error(`"${command} ${args.join(' ')}" failed.`);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const [name = '', ...extra] = process.argv.slice(2);
const task = TASKS[name];

try {
  if (!task) throw new Error(`The tasks are ${Object.keys(TASKS).join(', ')}.`);
  if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
    // Some development tools ask for a newer Node than this one, and get it below.
    step('npm', 'ci', '--ignore-scripts', '--include=dev', '--loglevel=error');
  }
  // These read the source itself.
  const needsBuild = name !== 'test:unit' && name !== 'docs:settings';
  const sources = ['cdk', 'cli', 'deploy/systemd', 'functions', 'page', 'scripts', 'shared'].flatMap((dir) =>
    readdirSync(dir, { recursive: true, encoding: 'utf8' }).map((file) => join(dir, file)),
  );
  if (
    needsBuild &&
    modified('dist/THIRD-PARTY-LICENSES.txt') < Math.max(...['package-lock.json', ...sources].map(modified))
  ) {
    step(process.execPath, 'scripts/build.mjs');
  }
  for (const needed of task.needs) program(needed);
  if (name === 'test') for (const suite of KUBERNETES_SOURCES) kubernetesSource(suite);

  const env = { ...process.env, LIFEBOAT_HOST_NODE: process.execPath };
  const node = task.anyNode ? process.execPath : program('node24');
  const child = spawn(node, [...task.args, ...extra], { stdio: 'inherit', env });
  for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP']))
    process.on(signal, () => child.kill(signal));
  child.on('exit', (code) => process.exit(code ?? 1));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
