import { createHash, type Hash } from 'node:crypto';

/** Random access to bytes: a local file, or a stored object read by range. */
export interface ByteSource {
  readonly size: number;
  /** Exactly `length` bytes, or an error. */
  read(offset: number, length: number): Promise<Buffer>;
}

export const sourceOf = (bytes: Buffer): ByteSource => ({
  size: bytes.length,
  read: async (offset, length) => bytes.subarray(offset, offset + length),
});

export const startsWith = (bytes: Buffer, prefix: Buffer) => bytes.subarray(0, prefix.length).equals(prefix);

export const sha256 = (data: Uint8Array | string) => createHash('sha256').update(data).digest('hex');

/** Passes a stream through, and adds it to `hash`. */
export async function* hashing(source: AsyncIterable<Buffer>, hash: Hash): AsyncGenerator<Buffer> {
  for await (const chunk of source) {
    hash.update(chunk);
    yield chunk;
  }
}

export async function sha256OfStream(source: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of source) hash.update(chunk);
  return hash.digest('hex');
}

/** Recycles buffers of one size, so that memory does not wait for the garbage collector. */
export class BufferPool {
  readonly size: number;
  readonly #free: ArrayBufferLike[] = [];

  constructor(size: number) {
    this.size = size;
  }

  take(): Buffer {
    const used = this.#free.pop();
    return used ? Buffer.from(used) : Buffer.allocUnsafeSlow(this.size);
  }

  give(buffer: Buffer): void {
    this.#free.push(buffer.buffer);
  }
}

/** A stream of bytes. Where they come in many small chunks, a list of them saves a wait for each. */
export type Chunks = AsyncIterable<Uint8Array | Uint8Array[]>;

/** Cuts a stream into the pool's buffers. Only the last block may be short. */
export async function* blocks(source: Chunks, pool: BufferPool): AsyncGenerator<Buffer> {
  let block: Buffer | undefined;
  let filled = 0;
  for await (const next of source) {
    for (const chunk of Array.isArray(next) ? next : [next]) {
      for (let at = 0; at < chunk.length; ) {
        block ??= pool.take();
        const length = Math.min(chunk.length - at, pool.size - filled);
        block.set(length === chunk.length ? chunk : chunk.subarray(at, at + length), filled);
        at += length;
        filled += length;
        if (filled < pool.size) continue;
        yield block;
        block = undefined;
        filled = 0;
      }
    }
  }
  if (block) yield block.subarray(0, filled);
}
