import { type ClientHttp2Stream, constants, type IncomingHttpHeaders } from 'node:http2';
import { MiB } from '../core/units.ts';
import { MessageCutter, type Piece, withPrefix } from './grpc-framing.ts';
import { GrpcError, httpError, type Outcome, outcomeIn, resetError } from './grpc-status.ts';

/** With this much unread, the stream is paused. The server can then send one more flow-control window. */
const MAX_UNREAD = MiB;

/** A closure would keep its call. */
const ignore = () => {};

export interface CallOptions {
  /** The size of the largest message that is taken. */
  maxResponse?: number;
  /** In milliseconds, for the whole call. */
  timeout?: number;
}

/** What a call can ask of its session. */
export interface Surroundings {
  /** The failure of the whole connection, if it has failed. */
  whyDropped(): GrpcError | undefined;
  /** Whether no other call has been open since this one began. Only then are the socket's buffers its alone. */
  isAlone(): boolean;
}

/** One call, on one HTTP/2 stream. Reading it ends without an error only after whole messages and the status OK. */
export class GrpcCall implements AsyncIterable<Buffer> {
  /** Settles when the call is over. Replies may still be unread then. */
  readonly ended: Promise<Outcome>;
  readonly isAlone: () => boolean;
  readonly #stream: ClientHttp2Stream;
  readonly #cutter: MessageCutter;
  readonly #deadline: number;
  readonly #timer?: NodeJS.Timeout;
  readonly #stopListening: (() => void)[] = [];
  #unread: Piece[] = [];
  #unreadBytes = 0;
  /** What the server has said. It becomes the outcome once all that came before it is here. */
  #status?: Outcome;
  #outcome?: Outcome;
  #cancelled?: GrpcError;
  #onEnd?: (outcome: Outcome) => void;
  #wakeReader?: () => void;

  constructor(stream: ClientHttp2Stream, { whyDropped, isAlone }: Surroundings, options: CallOptions) {
    const { maxResponse, timeout } = options;
    this.isAlone = isAlone;
    this.#stream = stream;
    this.#cutter = new MessageCutter(maxResponse);
    this.ended = new Promise((resolve) => {
      this.#onEnd = resolve;
    });
    this.#deadline = performance.now() + (timeout ?? Number.POSITIVE_INFINITY);
    if (timeout !== undefined) this.#timer = setTimeout(() => this.#finish(deadlineExceeded()), timeout);

    // A stream hears of a lost connection before its session does.
    const withoutStatus = () => setImmediate(() => this.#onNoStatus(whyDropped()));
    this.#listen('response', (headers: IncomingHttpHeaders) => this.#onHeaders(headers, Number(headers[':status'])));
    this.#listen('data', (chunk: Buffer) => this.#onData(chunk));
    this.#listen('trailers', (trailers: IncomingHttpHeaders) => this.#onTrailers(trailers));
    this.#listen('end', () => this.#onLastByte());
    this.#listen('end', withoutStatus);
    this.#listen('close', withoutStatus);
    // Every error is followed by `close`.
    stream.on('error', ignore);
  }

  send(message: Uint8Array): void {
    if (this.#stream.writable) this.#stream.write(withPrefix(message));
  }

  sendLast(message: Uint8Array): void {
    if (this.#stream.writable) this.#stream.end(withPrefix(message));
  }

  /** Ends the call, and drops what is unread. */
  cancel(): void {
    this.#cancelled ??= new GrpcError('CANCELLED', 'the call was cancelled');
    this.#unread = [];
    this.#finish(this.#cancelled);
  }

  /** The replies as they lie in the socket's buffers: each time, all that has come since the last. */
  async *pieces(): AsyncGenerator<Piece[]> {
    while (true) {
      if (this.#cancelled) throw this.#cancelled;
      if (this.#unread.length > 0) {
        yield this.#takeUnread();
        continue;
      }
      if (this.#outcome === 'OK') return;
      if (this.#outcome) throw this.#outcome;
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve;
      });
    }
  }

  /** The replies, each in a buffer of its own. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    let message = Buffer.alloc(0);
    for await (const pieces of this.pieces()) {
      for (const { bytes, offset, messageSize, isLast } of pieces) {
        if (this.#cancelled) throw this.#cancelled;
        if (offset === 0) message = Buffer.allocUnsafe(messageSize);
        message.set(bytes, offset);
        if (isLast) yield message;
      }
    }
  }

  #listen<T>(event: string, listener: (value: T) => void): void {
    this.#stream.on(event, listener);
    this.#stopListening.push(() => this.#stream.off(event, listener));
  }

  #takeUnread(): Piece[] {
    const pieces = this.#unread;
    this.#unread = [];
    this.#unreadBytes = 0;
    this.#stream.resume();
    return pieces;
  }

  #onHeaders(headers: IncomingHttpHeaders, httpStatus: number): void {
    this.#status = outcomeIn(headers);
    if (httpStatus === constants.HTTP_STATUS_OK) return;
    this.#finish(this.#status instanceof GrpcError ? this.#status : httpError(httpStatus));
  }

  #onData(chunk: Buffer): void {
    if (this.#outcome) return;
    try {
      this.#cutter.cut(chunk, this.#unread);
    } catch (error) {
      if (!(error instanceof GrpcError)) throw error;
      this.#finish(error);
      return;
    }
    this.#unreadBytes += chunk.length;
    if (this.#unreadBytes >= MAX_UNREAD && !this.#status) this.#stream.pause();
    this.#wake();
  }

  #onTrailers(trailers: IncomingHttpHeaders): void {
    this.#status = outcomeIn(trailers);
    // No more can come. What Node still holds would be lost if the connection closed now.
    this.#stream.resume();
  }

  #onLastByte(): void {
    if (!this.#status) return;
    const isCutShort = this.#status === 'OK' && this.#cutter.isInsideMessage;
    this.#finish(isCutShort ? new GrpcError('INTERNAL', 'the call ended inside a message') : this.#status);
  }

  #onNoStatus(dropped: GrpcError | undefined): void {
    if (this.#outcome) return;
    if (this.#status instanceof GrpcError) this.#finish(this.#status);
    // A server resets a call whose time is up, and that can come before our own timer has run.
    else if (performance.now() >= this.#deadline) this.#finish(deadlineExceeded());
    else this.#finish(dropped ?? resetError(this.#stream.rstCode));
  }

  #finish(outcome: Outcome): void {
    if (this.#outcome) return;
    this.#outcome = outcome;
    clearTimeout(this.#timer);
    const isComplete = outcome === this.#status && this.#stream.writableEnded;
    if (!isComplete) this.#stream.close(constants.NGHTTP2_CANCEL);
    // Only a full collection frees a stream, and its listeners would keep the whole call until then.
    for (const stop of this.#stopListening) stop();
    // Node keeps a stream until it has been read to its end.
    this.#stream.resume();
    this.#onEnd?.(outcome);
    this.#wake();
  }

  /** Not at once, so that the reader gets all of this turn's chunks in one step. */
  #wake(): void {
    if (this.#wakeReader) setImmediate(this.#wakeReader);
    this.#wakeReader = undefined;
  }
}

function deadlineExceeded(): GrpcError {
  return new GrpcError('DEADLINE_EXCEEDED', 'deadline exceeded');
}
