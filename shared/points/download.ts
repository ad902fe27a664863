import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { hashing } from '../core/bytes.ts';
import { corrupt, hasCode, LifeboatError } from '../core/errors.ts';
import { readBlocks } from '../core/files.ts';
import { metered } from '../core/reporter.ts';
import { streamTo } from '../core/stream-to.ts';
import { requireKeys } from '../history/required-keys.ts';
import type { Source } from '../history/source.ts';
import type { Manifest } from '../model/manifest.ts';
import { SnapshotHash } from '../snapshot/trailer.ts';

/** Names the snapshot in any damage that was found in it. */
async function* named({ id }: Manifest, content: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* content;
  } catch (cause) {
    if (!hasCode(cause, 'corrupt')) throw cause;
    const hint = `\`lifeboat verify ${id}\` marks it, so that "latest" passes over it. \`lifeboat list\` shows the others.`;
    throw new LifeboatError('corrupt', `Snapshot ${id} is corrupt. ${cause.message}`, hint, { cause });
  }
}

/** The snapshot's content. It fails at its end unless the object has the manifest's SHA-256. */
async function* unpack(source: Source, manifest: Manifest): AsyncGenerator<Buffer> {
  await requireKeys(source, [manifest]);
  const object = source.open(manifest);
  const hash = createHash('sha256');
  const stream = hashing(object.stream(), hash);
  const isEncrypted = Boolean(manifest.encryption);
  const content = await source.codec.decodeSnapshot({ object, stream, plainSize: manifest.size, isEncrypted });
  if (!content) throw corrupt('The identity is one that its manifest names, and does not open its header.');
  yield* metered(content, source.report.progress('Fetching', manifest.size));
  if (hash.digest('hex') !== manifest.object.sha256) throw corrupt("The object does not match the manifest's SHA-256.");
}

/** Passes the content through. It fails at its end unless etcd's checksum and the manifest's, if it has one, both hold. */
async function* checked(
  content: AsyncIterable<Buffer>,
  manifest: Manifest,
  hash = new SnapshotHash(),
): AsyncGenerator<Buffer> {
  yield* hash.check(content);
  const sha256 = hash.finish();
  if (manifest.sha256 && sha256 !== manifest.sha256)
    throw corrupt("The content does not match the manifest's SHA-256.");
}

/** A stored snapshot. It fails at its end unless the object's SHA-256, the snapshot's, and etcd's own all hold. */
export const contentOf = (source: Source, manifest: Manifest, hash?: SnapshotHash) =>
  named(manifest, checked(unpack(source, manifest), manifest, hash));

/** Writes a stored snapshot to `file`, with every check. Returns its SHA-256. */
export async function download(source: Source, manifest: Manifest, file: FileHandle, durable = false): Promise<string> {
  const hash = new SnapshotHash();
  await streamTo(file, contentOf(source, manifest, hash), durable);
  return hash.finish();
}

/** The same checks, but `use` starts once the object has passed, while the file is still being hashed. */
export async function downloadWhile(
  source: Source,
  manifest: Manifest,
  file: FileHandle,
  use: () => Promise<void>,
): Promise<void> {
  await streamTo(file, named(manifest, unpack(source, manifest)));
  async function check() {
    const content = named(manifest, checked(readBlocks(file, manifest.size), manifest));
    for await (const _ of content) source.signal.throwIfAborted();
  }
  // Both must end before the caller cleans up. Damage is reported first, since it explains a failure of `use`.
  for (const outcome of await Promise.allSettled([check(), use()])) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}
