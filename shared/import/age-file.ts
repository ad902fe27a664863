// A backup file that is encrypted with age: talos-backup's, or one of our own that was copied out of the store.
import { writeFile } from 'node:fs/promises';
import { type AgeFile, unlockAgeFile } from '../age/age.ts';
import { isAgeFile } from '../age/age-header.ts';
import type { Identity } from '../age/key-pairs.ts';
import type { Codec } from '../archive/codec/codec.ts';
import type { ByteSource } from '../core/bytes.ts';
import { LifeboatError } from '../core/errors.ts';
import { fileSource, readBlocks, requireSpace, withFile } from '../core/files.ts';
import { folderOf } from '../core/nameless-file.ts';

export interface Content extends ByteSource {
  /** All of it. Each buffer is valid until the next is asked for. */
  stream(): AsyncIterable<Buffer>;
}

export const withFileContent = <T>(path: string, use: (content: Content) => Promise<T>) =>
  withFile(path, 'r', async (file) => {
    const source = await fileSource(file);
    return use({ ...source, stream: () => readBlocks(file, source.size) });
  });

async function unlock(content: ByteSource, identities: Identity[]): Promise<AgeFile> {
  const file = await unlockAgeFile(content, identities);
  if (file) return file;
  // An age file does not say who its recipients are, so the error can only name the keys that were tried.
  const tried = identities.map(({ recipient }) => recipient).join(' or ');
  const problem = tried ? `not to ${tried}` : 'no identity was given';
  throw new LifeboatError(
    'no-identity',
    `It is encrypted with age, and ${problem}.`,
    'Give --identity FILE, with the secret key of one of its recipients. For a passphrase, an SSH key or a plugin, decrypt the file first with `age -d`.',
  );
}

/** Returns false, and writes nothing, if it is no age file. */
export async function decryptTo(path: string, content: Content, codec: Codec, signal: AbortSignal): Promise<boolean> {
  if (!(await isAgeFile(content))) return false;
  const file = await unlock(content, await codec.identities());
  await requireSpace(folderOf(path), content.size);
  await writeFile(path, file.decrypt(content.stream()), { signal });
  return true;
}
