// Builds build/lifeboat, or lifeboat in the folder given: a copy of Node with the CLI inside it.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as esbuild from 'esbuild';
import { baseNode } from './base-node.mjs';
import { builtinsWithoutImport, common, inlineDescriptor, inlineUnit, ZSTD_WASM } from './bundling.mjs';
import { licenceNotices } from './licences.mjs';

/** The mark in Node's binary that postject switches on, to say that a program is inside. */
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';
const LICENCES = 'lifeboat-LICENSES.txt';

/**
 * The zstd package reads one file, its WebAssembly. Here that comes out of the executable.
 * @type {esbuild.Plugin}
 */
const embeddedWasm = {
  name: 'embedded-wasm',
  setup(build) {
    build.onResolve({ filter: /^fs\/promises$/ }, ({ importer }) =>
      importer.includes('@bokuweb/zstd-wasm') ? { path: 'zstd.wasm', namespace: 'asset' } : undefined,
    );
    build.onLoad({ filter: /^/, namespace: 'asset' }, () => ({
      contents: "exports.readFile = async () => Buffer.from(require('node:sea').getAsset('zstd.wasm'));",
    }));
  },
};

// Node runs the embedded program as CommonJS, which has no top-level await, so the module becomes an async function.
// If that never ends, the exit code is 13, as Node gives a module. The sourceURL is what shared/core/causes.ts looks for.
const OPENING = `'use strict';
const failUnfinished = () => { process.exitCode ||= 13; };
process.once('exit', failUnfinished);
(async () => {`;
const CLOSING = `})().finally(() => process.off('exit', failUnfinished));
//# sourceURL=file:///lifeboat/main.js`;

/**
 * Writes main.js and its map, and returns the files that went into them.
 * @param {string} workDir
 */
async function bundle(workDir) {
  const { metafile, outputFiles = [] } = await esbuild.build({
    ...common,
    entryPoints: ['cli/main.ts'],
    // Nothing is written here. The map names its sources relative to this place.
    outfile: 'build/main.js',
    write: false,
    format: 'esm',
    // Node prints the whole line on which an uncaught error was thrown.
    lineLimit: 500,
    banner: { js: OPENING },
    footer: { js: CLOSING },
    define: { 'import.meta.dirname': '__dirname', 'import.meta.url': '__filename' },
    plugins: [inlineDescriptor, inlineUnit, embeddedWasm, builtinsWithoutImport],
  });
  for (const { path, contents } of outputFiles) writeFileSync(join(workDir, basename(path)), contents);
  return Object.keys(metafile?.inputs ?? {});
}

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
    assets: { 'zstd.wasm': ZSTD_WASM, 'main.js.map': 'main.js.map', [LICENCES]: LICENCES },
  };
  writeFileSync(join(workDir, 'sea.json'), JSON.stringify(config));
  // Only the Node that wrote a blob can read it.
  run(node, '--experimental-sea-config', 'sea.json');

  const executable = join(workDir, 'lifeboat');
  copyFileSync(node, executable);
  chmodSync(executable, 0o755);
  const postject = createRequire(import.meta.url).resolve('postject/dist/cli.js');
  run(process.execPath, postject, executable, 'NODE_SEA_BLOB', 'sea.blob', '--sentinel-fuse', FUSE);
  // Node itself has no such command, so this passes only if the CLI is what starts.
  run(executable, 'help', 'restore');
}

/**
 * @param {ReturnType<typeof baseNode>} node
 * @param {string} outDir
 */
async function buildExecutable(node, outDir) {
  mkdirSync(outDir, { recursive: true });
  const workDir = mkdtempSync(join(outDir, '.building-'));
  try {
    const inputs = await bundle(workDir);
    const notices = `=== Node.js ${node.version}\n\n${node.licence}\n${licenceNotices(inputs)}`;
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
  const checkout = fileURLToPath(new URL('..', import.meta.url));
  const outDir = resolve(process.argv[2] ?? join(checkout, 'build'));
  process.chdir(checkout);
  await buildExecutable(node, outDir);
  console.log(`Built ${join(outDir, 'lifeboat')} from Node ${node.version}.`);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
