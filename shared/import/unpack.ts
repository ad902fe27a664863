import { truncate } from 'node:fs/promises';
import { BufferPool, blocks } from '../core/bytes.ts';
import { LifeboatError } from '../core/errors.ts';
import { requireSpace, withFile } from '../core/files.ts';
import { folderOf } from '../core/nameless-file.ts';
import { MiB } from '../core/units.ts';
import { withDatabase } from '../snapshot/database-file.ts';
import { readExtent } from '../snapshot/extent.ts';
import { decodeMeta, hasMagic, META_SIZE } from '../snapshot/page.ts';
import { somethingElse, wrongStart } from '../snapshot/sniff.ts';
import { appendTrailer, SECTOR_SIZE, SnapshotHash } from '../snapshot/trailer.ts';
import { tooLarge } from './allowance.ts';
import type { Unwrapped } from './unwrap.ts';

/** docs/guides/import.md states it. */
const MAX_DELTA = 256 * MiB;

export interface Unpacked {
  size: number;
  sha256: string;
  revision: bigint;
  /** Whether it came with etcd's checksum. */
  checked: boolean;
}

/** Writes the plain delta to `output`. */
export async function unpackDelta({ chunks }: Unwrapped, output: string): Promise<void> {
  await withFile(output, 'w', async (file) => {
    let size = 0;
    for await (const chunk of chunks()) {
      size += chunk.length;
      if (size > MAX_DELTA) throw tooLarge(MAX_DELTA);
      await file.writeFile(chunk);
    }
  });
}

const revisionOfFile = (path: string, signal: AbortSignal) =>
  withDatabase(path, signal, async (bolt) => {
    // A snapshot that has lost one of etcd's buckets still has the other.
    if (!bolt.buckets.has('key') && !bolt.buckets.has('members')) {
      throw somethingElse({
        description: 'the bbolt database of another program',
        hint: "etcd's own database is member/snap/db in its data directory.",
      });
    }
    const { revision } = await readExtent(bolt);
    return revision;
  });

/** A copied `member/snap/db` has no checksum, and room to grow at its end. */
async function addTrailer(path: string, signal: AbortSignal) {
  const size = await withDatabase(path, signal, async ({ meta }) => meta.pageCount * meta.pageSize);
  await truncate(path, size);
  return withFile(path, 'r+', (file) => appendTrailer(file, size));
}

/** Writes the plain snapshot to `output`, and checks etcd's trailer. `bare` allows a database that has none, but never a wrong one. */
export async function unpackSnapshot(
  { chunks, limit }: Unwrapped,
  output: string,
  bare: boolean,
  signal: AbortSignal,
): Promise<Unpacked> {
  const hash = new SnapshotHash();
  const pool = new BufferPool(MiB);
  await withFile(output, 'w', async (file) => {
    for await (const block of blocks(chunks(), pool)) {
      if (!hash.size) {
        if (!hasMagic(block)) throw wrongStart(block);
        const meta = block.length >= META_SIZE ? decodeMeta(block) : undefined;
        const declared = meta ? meta.pageCount * meta.pageSize : 0;
        if (declared > limit) throw tooLarge(limit);
        await requireSpace(folderOf(output), declared);
      }
      hash.update(block);
      await file.writeFile(block);
      pool.give(block);
    }
  });
  if (!hash.size) throw wrongStart(Buffer.alloc(0));
  // A database comes in whole sectors. Anything else once had a checksum, and must still match it.
  if (hash.size % SECTOR_SIZE !== 0) {
    const sha256 = hash.finish();
    return { size: hash.size, sha256, revision: await revisionOfFile(output, signal), checked: true };
  }
  // If the database is cut short or damaged, opening it says so, which helps more than the error below.
  const revision = await revisionOfFile(output, signal);
  if (bare) {
    const sealed = await addTrailer(output, signal);
    return { ...sealed, revision, checked: false };
  }
  throw new LifeboatError(
    'corrupt',
    'It lacks the checksum that ends a snapshot.',
    'If it is a copy of member/snap/db, add --skip-hash-check.',
  );
}
