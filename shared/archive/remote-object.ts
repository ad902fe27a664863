import type { Readable } from 'node:stream';
import { sleep, withIdleTimeout } from '../core/async.ts';
import type { ByteSource } from '../core/bytes.ts';
import { corrupt, LifeboatError, messageOf } from '../core/errors.ts';
import { releasing } from '../core/memory.ts';
import { SECOND } from '../core/units.ts';

const IDLE_MS = 20 * SECOND;
/** Broken attempts in a row, with no byte gained, after which a download gives up. */
const MAX_FRUITLESS = 5;
/** Doubles with each such attempt. */
const BACKOFF_MS = 50;

/** A failure that has been explained, such as a missing object, is final. Any other is a broken transfer. */
const isResumable = (error: unknown) => !(error instanceof LifeboatError);

/** Answers an HTTP `Range`. A `LifeboatError` is final; any other failure is tried again. */
export type RangeRequest = (range: string) => Promise<{ body: Readable; contentRange: string | undefined }>;

export const wrongSize = (name: string, size: number | string, expected: number, cause?: unknown) =>
  corrupt(`${name} has ${size} bytes, and should have ${expected}.`, cause);

/** An immutable object of a known size, from S3 or a link. A download that breaks resumes where it was. */
export class RemoteObject implements ByteSource {
  readonly name: string;
  readonly size: number;
  /** One attempt, with no check and no resumption. */
  readonly request: RangeRequest;
  readonly #signal: AbortSignal;

  constructor(name: string, size: number, request: RangeRequest, signal: AbortSignal) {
    this.name = name;
    this.size = size;
    this.request = request;
    this.#signal = signal;
  }

  async read(offset: number, length: number): Promise<Buffer> {
    const bytes = Buffer.allocUnsafe(length);
    let filled = 0;
    for await (const chunk of releasing(this.stream(offset, offset + length))) filled += chunk.copy(bytes, filled);
    return bytes;
  }

  async *stream(start = 0, end = this.size): AsyncGenerator<Buffer> {
    let fruitless = 0;
    let at = start;
    while (at < end) {
      let body: Readable | undefined;
      try {
        const response = await this.request(`bytes=${at}-${end - 1}`);
        body = response.body;
        this.#checkRange(response.contentRange, at);
        const chunks = withIdleTimeout<Buffer>(body, IDLE_MS, () => new Error('it stalled'));
        for await (const chunk of chunks) {
          this.#signal.throwIfAborted();
          const wanted = chunk.subarray(0, end - at);
          at += wanted.length;
          if (wanted.length) fruitless = 0;
          yield wanted;
        }
        if (at < end) throw new Error('it ended early');
      } catch (error) {
        this.#signal.throwIfAborted();
        if (!isResumable(error)) throw error;
        fruitless += 1;
        if (fruitless >= MAX_FRUITLESS) throw this.#incomplete(at, error);
        await sleep(BACKOFF_MS * 2 ** fruitless, this.#signal);
      } finally {
        body?.destroy();
      }
    }
  }

  /** A response without a `Content-Range` holds the whole object, from byte 0. */
  #checkRange(contentRange: string | undefined, expectedStart: number): void {
    const [, first = '0', total] = contentRange?.match(/^bytes (\d+)-\d+\/(\d+)$/) ?? [];
    if (total && Number(total) !== this.size) throw wrongSize(this.name, total, this.size);
    if (Number(first) !== expectedStart) throw new Error('the server sent another range');
  }

  #incomplete(at: number, cause: unknown): LifeboatError {
    return new LifeboatError(
      'download-incomplete',
      `The download of ${this.name} broke at byte ${at} of ${this.size} (${messageOf(cause)}).`,
      'Check the route to S3, and try again.',
      { cause },
    );
  }
}
