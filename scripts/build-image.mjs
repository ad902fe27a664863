// Builds the executable, and from it lifeboat-image.tar, in build/ or in the folder given.
// With --files, it leaves the image's files in image/ there, for the Containerfile, in place of an earlier build's.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { IMAGE_CONFIG, IMAGE_NAME, writeImageFiles } from './image-contents.mjs';
import { writeOciArchive } from './oci-archive.mjs';

/** @param {string} image */
function refuseOthersFiles(image) {
  const mayReplace =
    !existsSync(image) || !readdirSync(image).length || existsSync(join(image, 'usr/local/bin/lifeboat'));
  if (!mayReplace) throw new Error(`${image} holds files that no earlier build made. Move it, or name another folder.`);
}

/**
 * @param {string} outDir
 * @param {boolean} [filesOnly]
 */
async function buildImage(outDir, filesOnly) {
  const folder = mkdtempSync(join(outDir, '.building-'));
  try {
    writeImageFiles(folder, outDir);
    if (filesOnly) {
      const image = join(outDir, 'image');
      rmSync(image, { recursive: true, force: true });
      renameSync(folder, image);
      return console.log(`Built ${image}, which holds the files of ${IMAGE_NAME}.`);
    }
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
  if (values.files) refuseOthersFiles(join(outDir, 'image'));
  const executable = spawnSync(process.execPath, [join(import.meta.dirname, 'build-exe.mjs'), outDir], {
    stdio: 'inherit',
  });
  if (executable.status !== 0) throw new Error('The image needs the executable.');
  await buildImage(outDir, values.files);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
