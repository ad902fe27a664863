// Writes a folder as a container image of one layer, in an archive that containerd, Podman and Docker load.
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { lstat, mkdir, mkdtemp, readdir, readlink, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';

/**
 * @typedef {object} Entry
 * @property {Partial<import('tar-stream').Header> & { name: string }} header
 * @property {string} [file]  where its content lies
 * @property {string} [text]  or the content itself
 */

const MEDIA = 'application/vnd.oci.image';
/** Go's names for the CPUs, where they differ from Node's. */
const ARCHITECTURES = new Map([
  ['x64', 'amd64'],
  ['ppc64', 'ppc64le'],
]);

/** @param {string} text */
const digestOf = (text) => `sha256:${createHash('sha256').update(text).digest('hex')}`;

/** @param {string} digest */
const blobPath = (digest) => `blobs/${digest.replace(':', '/')}`;

/** @type {(name: string, text: string) => Entry} */
const textEntry = (name, text) => ({ header: { name, size: Buffer.byteLength(text) }, text });

/** A step of a pipeline that notes the digest and the size of what passes. */
function meter() {
  const hash = createHash('sha256');
  let size = 0;
  return {
    /** @param {AsyncIterable<Buffer>} chunks */
    async *pass(chunks) {
      for await (const chunk of chunks) {
        hash.update(chunk);
        size += chunk.length;
        yield chunk;
      }
    },
    result: () => ({ digest: `sha256:${hash.digest('hex')}`, size }),
  };
}

/**
 * Everything belongs to root and has no date, so the same files give the same image, whoever builds it.
 * @param {Entry[]} entries
 */
function tarOf(entries) {
  const tar = pack();
  async function fill() {
    for (const { header, file, text } of entries) {
      const fixed = { ...header, uid: 0, gid: 0, mtime: new Date(0) };
      if (file) await pipeline(createReadStream(file), tar.entry(fixed));
      else tar.entry(fixed, text ?? '');
    }
    tar.finalize();
  }
  fill().catch((error) => tar.destroy(error));
  return /** @type {AsyncIterable<Buffer>} */ (tar);
}

/** @type {(folder: string, inside?: string) => Promise<Entry[]>} */
async function entriesIn(folder, inside = '') {
  /** @type {Entry[]} */
  const entries = [];
  for (const child of (await readdir(join(folder, inside))).sort()) {
    const name = join(inside, child);
    const file = join(folder, name);
    const stats = await lstat(file);
    const mode = stats.mode & 0o7777;
    if (stats.isFile()) entries.push({ header: { name, mode, size: stats.size }, file });
    else if (stats.isSymbolicLink())
      entries.push({ header: { name, type: 'symlink', linkname: await readlink(file) } });
    else if (!stats.isDirectory()) throw new Error(`${file} is not a file, a link or a directory.`);
    else entries.push({ header: { name: `${name}/`, mode, type: 'directory' } }, ...(await entriesIn(folder, name)));
  }
  return entries;
}

/**
 * @param {string} folder
 * @param {string} file
 */
async function writeLayer(folder, file) {
  const [plain, packed] = [meter(), meter()];
  await pipeline(tarOf(await entriesIn(folder)), plain.pass, createGzip(), packed.pass, createWriteStream(file));
  return { diffId: plain.result().digest, descriptor: { mediaType: `${MEDIA}.layer.v1.tar+gzip`, ...packed.result() } };
}

/**
 * @param {string} kind
 * @param {object} content
 */
function jsonBlob(kind, content) {
  const text = JSON.stringify(content);
  const descriptor = { mediaType: `${MEDIA}.${kind}.v1+json`, digest: digestOf(text), size: Buffer.byteLength(text) };
  return { descriptor, entry: textEntry(blobPath(descriptor.digest), text) };
}

/**
 * @param {object} image
 * @param {string} image.folder  its root, for this kind of CPU
 * @param {string} image.name  in full, with a host and a tag, such as `localhost/pause:1`
 * @param {object} image.config  how it runs, in OCI's words: `Entrypoint`, `Env`, `User` and so on
 * @param {string} image.output  the archive, which appears only when it is whole
 */
export async function writeOciArchive({ folder, name, config, output }) {
  await mkdir(dirname(output), { recursive: true });
  const workDir = await mkdtemp(join(dirname(output), '.building-'));
  try {
    const layerFile = join(workDir, 'layer');
    const layer = await writeLayer(folder, layerFile);
    const layerPath = blobPath(layer.descriptor.digest);
    const platform = { architecture: ARCHITECTURES.get(process.arch) ?? process.arch, os: 'linux' };
    const settings = jsonBlob('config', { ...platform, config, rootfs: { type: 'layers', diff_ids: [layer.diffId] } });
    const manifest = jsonBlob('manifest', {
      schemaVersion: 2,
      mediaType: `${MEDIA}.manifest.v1+json`,
      config: settings.descriptor,
      layers: [layer.descriptor],
    });
    // containerd takes the name from the first, and Podman from either.
    const annotations = { 'io.containerd.image.name': name, 'org.opencontainers.image.ref.name': name };
    const index = { schemaVersion: 2, manifests: [{ ...manifest.descriptor, platform, annotations }] };
    const forDocker = [{ Config: settings.entry.header.name, RepoTags: [name], Layers: [layerPath] }];

    const draft = join(workDir, 'image.tar');
    const entries = [
      textEntry('oci-layout', JSON.stringify({ imageLayoutVersion: '1.0.0' })),
      textEntry('index.json', JSON.stringify(index)),
      textEntry('manifest.json', JSON.stringify(forDocker)),
      manifest.entry,
      settings.entry,
      { header: { name: layerPath, size: layer.descriptor.size }, file: layerFile },
    ];
    await pipeline(tarOf(entries), createWriteStream(draft));
    await rename(draft, output);
  } finally {
    await rm(workDir, { recursive: true, force: true });
  }
}
