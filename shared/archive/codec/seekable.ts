// zstd's seekable format: independent frames, then a table of their sizes in a skippable frame.
// Node's zstd decodes only the first of several frames, with no error, so they are cut by that table.

import { pMapIterable } from 'p-map';
import { BufferPool, type ByteSource, blocks, type Chunks } from '../../core/bytes.ts';
import { corrupt } from '../../core/errors.ts';
import { release } from '../../core/memory.ts';
import { MiB } from '../../core/units.ts';
import { compressFrame, decompressFrame } from './zstd.ts';

const FRAME_SIZE = 2 * MiB;
const FRAMES_IN_FLIGHT = 2;
/** Decompressed frames that random access keeps in memory. */
const CACHED_FRAMES = 4;

// The table is a header, one entry for each frame, and a footer. Its numbers are little-endian 32-bit words.
const WORD = 4;
const SKIPPABLE_MAGIC = 0x184d2a5e;
const SEEKABLE_MAGIC = 0x8f92eab1;
/** `SKIPPABLE_MAGIC`, then the length of the rest of the table. */
const HEADER = 2 * WORD;
/** A frame's stored size, then its plain size. */
const ENTRY = 2 * WORD;
/** The number of frames, a byte of flags, then `SEEKABLE_MAGIC`. */
const FOOTER = WORD + 1 + WORD;
/** The flag that adds a checksum word to each entry. We never set it, but other writers may. */
const HAS_CHECKSUMS = 0x80;
/** Enough to fetch nearly any table in one request. */
const TAIL_SIZE = 64 * 1024;
// Limits on what a damaged table can make a reader allocate.
const MAX_FRAME_SIZE = 16 * MiB;
const MAX_FRAMES = 2 ** 18;

export interface Frame {
  offset: number;
  size: number;
  plainOffset: number;
  plainSize: number;
}

/** Sees the plain bytes on their way, in large blocks, and passes each on. It must not keep one. */
export type Observer = (plain: AsyncIterable<Buffer>) => AsyncIterable<Buffer>;

export async function* compressSeekable(plain: Chunks, observe: Observer = (same) => same): AsyncGenerator<Buffer> {
  const pool = new BufferPool(FRAME_SIZE);
  const compress = async (block: Buffer) => {
    const frame = await compressFrame(block);
    pool.give(block);
    return { frame, plainSize: block.length };
  };
  const sizes: number[] = [];
  const compressed = pMapIterable(observe(blocks(plain, pool)), compress, { concurrency: FRAMES_IN_FLIGHT });
  for await (const { frame, plainSize } of compressed) {
    sizes.push(frame.length, plainSize);
    yield frame;
  }
  yield encodeSeekTable(sizes);
}

/** `sizes` holds two numbers for each frame: its stored size, then its plain size. */
function encodeSeekTable(sizes: number[]): Buffer {
  const count = sizes.length / 2;
  const table = Buffer.alloc(HEADER + count * ENTRY + FOOTER);
  const words = [SKIPPABLE_MAGIC, table.length - HEADER, ...sizes, count];
  for (const [index, word] of words.entries()) table.writeUInt32LE(word, index * WORD);
  table.writeUInt32LE(SEEKABLE_MAGIC, table.length - WORD);
  return table;
}

const badTable = (what: string) => corrupt(`The object's seek table ${what}.`);

/** Reads the whole table from the object's end, and checks its header and footer. */
async function fetchTable(object: ByteSource): Promise<{ table: Buffer; entrySize: number }> {
  if (object.size < HEADER + FOOTER) throw badTable('is missing');
  const readTail = (length: number) => object.read(object.size - length, length);
  const tail = await readTail(Math.min(object.size, TAIL_SIZE));

  const footer = tail.subarray(-FOOTER);
  const count = footer.readUInt32LE(0);
  const flags = footer.readUInt8(WORD);
  const magic = footer.readUInt32LE(WORD + 1);
  if (magic !== SEEKABLE_MAGIC) throw badTable('is missing');

  const entrySize = flags & HAS_CHECKSUMS ? ENTRY + WORD : ENTRY;
  const length = HEADER + count * entrySize + FOOTER;
  if (count > MAX_FRAMES || length > object.size) throw badTable(`claims ${count} frames`);
  const table = length <= tail.length ? tail.subarray(-length) : await readTail(length);
  if (table.readUInt32LE(0) !== SKIPPABLE_MAGIC || table.readUInt32LE(WORD) !== length - HEADER) {
    throw badTable('has a damaged header');
  }
  return { table, entrySize };
}

const isPossibleSize = (size: number) => size > 0 && size <= MAX_FRAME_SIZE;

export async function readSeekTable(object: ByteSource): Promise<Frame[]> {
  const { table, entrySize } = await fetchTable(object);
  const frames: Frame[] = [];
  let offset = 0;
  let plainOffset = 0;
  for (let at = HEADER; at < table.length - FOOTER; at += entrySize) {
    const size = table.readUInt32LE(at);
    const plainSize = table.readUInt32LE(at + WORD);
    if (!isPossibleSize(size) || !isPossibleSize(plainSize)) throw badTable('has a frame of an impossible size');
    frames.push({ offset, size, plainOffset, plainSize });
    offset += size;
    plainOffset += plainSize;
  }
  if (offset + table.length !== object.size) throw badTable("does not add up to the object's size");
  return frames;
}

export const plainSizeOf = (frames: Frame[]) => frames.reduce((sum, frame) => sum + frame.plainSize, 0);

async function inflate(bytes: Buffer, frame: Frame): Promise<Buffer> {
  const plain = await decompressFrame(bytes, frame.plainSize);
  if (plain.length !== frame.plainSize) throw corrupt('A zstd frame is shorter than the seek table says.');
  return plain;
}

/** Copies an object's chunks into whole frames. The bytes after the last frame are read and dropped. */
async function* cutIntoFrames(object: AsyncIterable<Buffer>, frames: Frame[]) {
  let index = 0;
  let bytes: Buffer | undefined;
  let filled = 0;
  for await (const chunk of object) {
    for (let at = 0; at < chunk.length; ) {
      const frame = frames[index];
      if (!frame) break;
      bytes ??= Buffer.allocUnsafeSlow(frame.size);
      const copied = chunk.copy(bytes, filled, at);
      at += copied;
      filled += copied;
      if (filled < frame.size) break;
      yield { bytes, frame };
      index += 1;
      bytes = undefined;
      filled = 0;
    }
  }
  if (index < frames.length) throw corrupt('The object ends before its last frame.');
}

/** Decompresses a whole object, several frames at once. It reads `object` to its end, seek table included. */
export function decompressSeekable(object: AsyncIterable<Buffer>, frames: Frame[]): AsyncIterable<Buffer> {
  const decompress = async ({ bytes, frame }: { bytes: Buffer; frame: Frame }) => {
    const plain = await inflate(bytes, frame);
    release(bytes);
    return plain;
  };
  return pMapIterable(cutIntoFrames(object, frames), decompress, { concurrency: FRAMES_IN_FLIGHT });
}

/** Random access to the plain content, fetching only the frames that are asked for. */
export async function openSeekable(object: ByteSource): Promise<ByteSource> {
  const frames = await readSeekTable(object);
  const size = plainSizeOf(frames);
  const recent = new Map<Frame, Buffer>();
  const load = async (frame: Frame) => {
    let plain = recent.get(frame);
    if (!plain) {
      const bytes = await object.read(frame.offset, frame.size);
      plain = await inflate(bytes, frame);
    }
    // A Map keeps the order of insertion, so setting it afresh makes it the last to be dropped.
    recent.delete(frame);
    recent.set(frame, plain);
    const surplus = [...recent.keys()].slice(0, -CACHED_FRAMES);
    for (const old of surplus) recent.delete(old);
    return plain;
  };
  return {
    size,
    async read(offset, length) {
      const end = offset + length;
      if (end > size) throw corrupt(`The snapshot ends at byte ${size}, before its content does.`);
      const parts: Buffer[] = [];
      for (const frame of frames) {
        if (frame.plainOffset >= end || frame.plainOffset + frame.plainSize <= offset) continue;
        const plain = await load(frame);
        const startInFrame = Math.max(0, offset - frame.plainOffset);
        parts.push(plain.subarray(startInFrame, end - frame.plainOffset));
      }
      return Buffer.concat(parts);
    },
  };
}
