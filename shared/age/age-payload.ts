// The payload of an age file: chunks of 64 KiB, each sealed by ChaCha20-Poly1305. A chunk's nonce holds its number and
// whether it is the last, so chunks cannot be moved or cut off. See https://age-encryption.org/v1.
import { createCipheriv, createDecipheriv } from 'node:crypto';
import type { ByteSource } from '../core/bytes.ts';
import { corrupt } from '../core/errors.ts';
import { release } from '../core/memory.ts';

const CIPHER = 'chacha20-poly1305';
const PLAIN_BYTES = 64 * 1024;
const TAG_BYTES = 16;
const SEALED_BYTES = PLAIN_BYTES + TAG_BYTES;

interface Chunk {
  bytes: Buffer;
  index: number;
  last: boolean;
}

/** A big-endian number of 11 bytes, and then a flag. */
function nonceOf({ index, last }: Chunk): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeUIntBE(index, 5, 6);
  nonce[11] = last ? 1 : 0;
  return nonce;
}

/**
 * Cuts a stream into chunks, each valid until the next is asked for. Only what spans two buffers is copied.
 * A full chunk waits for one more byte, which shows that it is not the last.
 */
async function* chunksOf(source: AsyncIterable<Buffer>, size: number): AsyncGenerator<Chunk> {
  const held = Buffer.allocUnsafeSlow(size);
  let filled = 0;
  let index = 0;
  for await (const buffer of source) {
    let rest = buffer;
    while (filled + rest.length > size) {
      const needed = size - filled;
      if (filled > 0) rest.copy(held, filled, 0, needed);
      yield { bytes: filled > 0 ? held : rest.subarray(0, size), index, last: false };
      rest = rest.subarray(needed);
      filled = 0;
      index++;
    }
    filled += rest.copy(held, filled);
  }
  yield { bytes: held.subarray(0, filled), index, last: true };
}

/** Only an empty file may end in an empty chunk. */
function checkLength(index: number, sealedBytes: number): void {
  const shortest = index === 0 ? TAG_BYTES : TAG_BYTES + 1;
  if (sealedBytes < shortest) throw corrupt('The encrypted data has a length that no age file can have.');
}

function unseal(key: Buffer, chunk: Chunk): Buffer {
  checkLength(chunk.index, chunk.bytes.length);
  const decipher = createDecipheriv(CIPHER, key, nonceOf(chunk), { authTagLength: TAG_BYTES });
  decipher.setAuthTag(chunk.bytes.subarray(-TAG_BYTES));
  const plain = decipher.update(chunk.bytes.subarray(0, -TAG_BYTES));
  try {
    decipher.final();
  } catch (error) {
    const damage = chunk.last ? 'is damaged or cut short' : 'is damaged';
    throw corrupt(`The encrypted data ${damage}: chunk ${chunk.index + 1} fails its check.`, error);
  }
  return plain;
}

export async function* encryptPayload(key: Buffer, plain: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const chunk of chunksOf(plain, PLAIN_BYTES)) {
    const cipher = createCipheriv(CIPHER, key, nonceOf(chunk), { authTagLength: TAG_BYTES });
    const encrypted = cipher.update(chunk.bytes);
    cipher.final();
    // Joining the two would copy every byte once more.
    if (encrypted.length > 0) yield encrypted;
    yield cipher.getAuthTag();
  }
}

/** Yields only bytes that have passed their check. */
export async function* decryptPayload(key: Buffer, payload: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const chunk of chunksOf(payload, SEALED_BYTES)) {
    const plain = unseal(key, chunk);
    if (plain.length > 0) yield plain;
  }
}

/** For a payload that is in memory. A small one costs far less this way than as a stream. */
export function decryptWholePayload(key: Buffer, payload: Buffer): Buffer {
  const count = Math.max(1, Math.ceil(payload.length / SEALED_BYTES));
  const chunks = Array.from({ length: count }, (_, index) => {
    const bytes = payload.subarray(index * SEALED_BYTES, (index + 1) * SEALED_BYTES);
    return unseal(key, { bytes, index, last: index === count - 1 });
  });
  const plain = Buffer.concat(chunks);
  for (const chunk of chunks) release(chunk);
  return plain;
}

/** The plain bytes of the payload that begins at `start`. Each read is one read of `object`. */
export function openPayload(key: Buffer, object: ByteSource, start: number): ByteSource {
  const payloadBytes = object.size - start;
  const count = Math.max(1, Math.ceil(payloadBytes / SEALED_BYTES));
  const lastIndex = count - 1;
  checkLength(lastIndex, payloadBytes - lastIndex * SEALED_BYTES);
  const size = payloadBytes - count * TAG_BYTES;

  async function read(offset: number, length: number): Promise<Buffer> {
    if (offset < 0 || length < 0 || offset + length > size)
      throw corrupt(`The encrypted data holds ${size} bytes, and so not the ${length} at offset ${offset}.`);
    const result = Buffer.allocUnsafeSlow(length);
    if (length === 0) return result;

    const first = Math.floor(offset / PLAIN_BYTES);
    const end = Math.ceil((offset + length) / PLAIN_BYTES);
    const from = first * SEALED_BYTES;
    const to = Math.min(end * SEALED_BYTES, payloadBytes);
    const sealed = await object.read(start + from, to - from);

    let filled = 0;
    for (let index = first; index < end; index++) {
      const at = (index - first) * SEALED_BYTES;
      const plain = unseal(key, { bytes: sealed.subarray(at, at + SEALED_BYTES), index, last: index === lastIndex });
      const skipped = index === first ? offset % PLAIN_BYTES : 0;
      filled += plain.copy(result, filled, skipped);
      release(plain);
    }
    return result;
  }
  return { size, read };
}
