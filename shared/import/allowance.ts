// Limits against decompression bombs. docs/guides/import.md states them.
import { LifeboatError } from '../core/errors.ts';
import { formatBytes, GiB, MiB } from '../core/units.ts';

const MAX_SIZE = 32 * GiB;
const MAX_RATIO = 500;
const ALWAYS_ALLOWED = 64 * MiB;

export const tooLarge = (limit: number) =>
  new LifeboatError(
    'corrupt',
    `It unpacks to more than its limit of ${formatBytes(limit)}.`,
    'If it is a real backup, unpack it first.',
  );

/** The most that a file of this size may unpack to. */
export const limitFor = (size: number) => Math.min(MAX_SIZE, Math.max(ALWAYS_ALLOWED, size * MAX_RATIO));

/** A number of bytes that several streams share, so that many small entries cannot add up to a bomb. */
export class Allowance {
  readonly limit: number;
  readonly #signal: AbortSignal;
  #spent = 0;

  constructor(limit: number, signal: AbortSignal) {
    this.limit = limit;
    this.#signal = signal;
  }

  async *meter(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      this.#signal.throwIfAborted();
      this.#spent += chunk.length;
      if (this.#spent > this.limit) throw tooLarge(this.limit);
      yield chunk;
    }
  }
}
