// Builds the executable, and from it lifeboat-image.tar, in build/ or in the folder given.
// With --files, it leaves the image's files in image/ there, for the Containerfile.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { IMAGE_CONFIG, IMAGE_NAME, writeImageFiles } from './image-contents.mjs';
import { writeOciArchive } from './oci-archive.mjs';

/**
 * @param {string} outDir
 * @param {boolean} [filesOnly]
 */
async function buildImage(outDir, filesOnly) {
  const folder = mkdtempSync(join(outDir, '.building-'));
  try {
    writeImageFiles(folder, outDir);
    if (filesOnly) return renameSync(folder, join(outDir, 'image'));
    const output = join(outDir, 'lifeboat-image.tar');
    await writeOciArchive({ folder, name: IMAGE_NAME, config: IMAGE_CONFIG, output });
    console.log(`Built ${output}, which holds ${IMAGE_NAME}.`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

try {
  const { values, positionals } = parseArgs({ options: { files: { type: 'boolean' } }, allowPositionals: true });
  const outDir = resolve(positionals[0] ?? join(import.meta.dirname, '../build'));
  const executable = spawnSync(process.execPath, [join(import.meta.dirname, 'build-exe.mjs'), outDir], {
    stdio: 'inherit',
  });
  if (executable.status !== 0) throw new Error('The image needs the executable.');
  await buildImage(outDir, values.files);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
