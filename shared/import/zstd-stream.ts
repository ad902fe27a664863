// Other tools write one large zstd frame, which Node 20 cannot stream. This feeds a decoder a block at a time.
// `fzstd` is slower than the WebAssembly that reads our own small frames, but it streams.
import { Decompress } from 'fzstd';
import { MAX_FRAME_HEADER, readFrameHeader } from '../archive/codec/zstd-header.ts';
import type { ByteSource } from '../core/bytes.ts';
import { corrupt } from '../core/errors.ts';
import { MiB } from '../core/units.ts';

/** zstd's own default limit. The decoder allocates what a frame's header asks for. */
const MAX_WINDOW = 128 * MiB;
const MAX_BLOCK = 128 * 1024;
const CHECKSUM_SIZE = 4;

// A skippable frame has one of sixteen magic numbers, then its length, then data that is not content.
const SKIPPABLE_MAGIC = 0x184d2a50;
const SKIPPABLE_MASK = 0xfffffff0;
const SKIPPABLE_LENGTH_AT = 4;
const SKIPPABLE_HEADER = 8;

const BLOCK_HEADER = 3;
/** The type of a block that repeats one byte, and stores only that byte. */
const REPEATED_BYTE = 1;

async function readHeader(file: ByteSource, at: number): Promise<{ header: Buffer; hasChecksum: boolean }> {
  const start = await file.read(at, Math.min(MAX_FRAME_HEADER, file.size - at));
  const { length, windowSize, hasChecksum } = readFrameHeader(start);
  if (windowSize > MAX_WINDOW) {
    throw corrupt(`A zstd frame asks for more than the limit of ${MAX_WINDOW / MiB} MiB of memory.`);
  }
  return { header: start.subarray(0, length), hasChecksum };
}

/** From its low bit up, a block's header holds whether it is the last (one bit), its type (two bits) and its size. */
async function measureBlock(file: ByteSource, at: number): Promise<{ last: boolean; length: number }> {
  const bytes = await file.read(at, BLOCK_HEADER);
  const header = bytes.readUIntLE(0, BLOCK_HEADER);
  const last = (header & 1) === 1;
  const type = (header >> 1) & 0b11;
  const size = header >> 3;
  if (size > MAX_BLOCK) throw corrupt('A zstd block is larger than any can be.');
  const stored = type === REPEATED_BYTE ? 1 : size;
  return { last, length: BLOCK_HEADER + stored };
}

export async function* unzstd(file: ByteSource): AsyncGenerator<Uint8Array> {
  let at = 0;
  while (at < file.size) {
    const lead = await file.read(at, SKIPPABLE_HEADER);
    if ((lead.readUInt32LE(0) & SKIPPABLE_MASK) === SKIPPABLE_MAGIC) {
      at += SKIPPABLE_HEADER + lead.readUInt32LE(SKIPPABLE_LENGTH_AT);
      continue;
    }
    const { header, hasChecksum } = await readHeader(file, at);
    const output: Uint8Array[] = [];
    const decoder = new Decompress((chunk) => output.push(chunk.slice()));
    decoder.push(header);
    at += header.length;
    let last = false;
    while (!last) {
      const block = await measureBlock(file, at);
      last = block.last;
      const length = last && hasChecksum ? block.length + CHECKSUM_SIZE : block.length;
      decoder.push(await file.read(at, length), last);
      at += length;
      yield* output.splice(0);
    }
  }
}
