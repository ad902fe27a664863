// Builds build/lifeboat, or lifeboat in the folder given: a copy of Node with the CLI inside it.
// It reads only dist/, which has a copy of it for `plan --bundle` and `install`.
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { baseNode } from './base-node.mjs';

const ROOT = join(import.meta.dirname, '..');
const PARTS = join(ROOT, 'dist', 'executable');

/** The mark in Node's binary that postject switches on, to say that a program is inside. */
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';
const LICENCES = 'lifeboat-LICENSES.txt';

/**
 * Makes `lifeboat` out of the files in `workDir`.
 * @param {string} node
 * @param {string} workDir
 */
function inject(node, workDir) {
  /** @type {(command: string, ...args: string[]) => unknown} */
  const run = (command, ...args) => execFileSync(command, args, { cwd: workDir, stdio: 'pipe' });
  const config = {
    main: 'main.js',
    output: 'sea.blob',
    disableExperimentalSEAWarning: true,
    // The notices are inside too, so that a copy of the one file carries them.
    assets: {
      'zstd.wasm': join(ROOT, 'dist/cli/zstd.wasm'),
      'main.js.map': join(PARTS, 'main.js.map'),
      [LICENCES]: LICENCES,
    },
  };
  writeFileSync(join(workDir, 'sea.json'), JSON.stringify(config));
  // Only the Node that wrote a blob can read it.
  run(node, '--experimental-sea-config', 'sea.json');

  const executable = join(workDir, 'lifeboat');
  copyFileSync(node, executable);
  chmodSync(executable, 0o755);
  // In a process of its own, since it prints warnings that mean nothing.
  const script = `require(process.argv[1]).inject('lifeboat', 'NODE_SEA_BLOB', fs.readFileSync('sea.blob'), { sentinelFuse: '${FUSE}' })`;
  run(process.execPath, '-e', script, join(PARTS, 'postject.cjs'));
  // Node itself has no such command, so this passes only if the CLI is what starts.
  run(executable, 'help', 'restore');
}

/**
 * @param {ReturnType<typeof baseNode>} node
 * @param {string} outDir
 */
function buildExecutable(node, outDir) {
  mkdirSync(outDir, { recursive: true });
  const workDir = mkdtempSync(join(outDir, '.building-'));
  try {
    copyFileSync(join(PARTS, 'main.js'), join(workDir, 'main.js'));
    const notices = `=== Node.js ${node.version}\n\n${node.licence}\n${readFileSync(join(PARTS, 'LICENSES.txt'))}`;
    writeFileSync(join(workDir, LICENCES), notices);
    inject(node.path, workDir);
    for (const name of [LICENCES, 'lifeboat']) renameSync(join(workDir, name), join(outDir, name));
  } finally {
    rmSync(workDir, { recursive: true, force: true });
  }
}

try {
  // scripts/run.mjs has moved to a Node 24 that may not be self-contained, and names the one that npm ran.
  const node = baseNode(process.env.LIFEBOAT_EXE_NODE || process.env.LIFEBOAT_HOST_NODE || process.execPath);
  const outDir = resolve(process.argv[2] ?? join(ROOT, 'build'));
  buildExecutable(node, outDir);
  console.log(`Built ${join(outDir, 'lifeboat')} from Node ${node.version}.`);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
