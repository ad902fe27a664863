import { type ClientHttp2Session, connect, type OutgoingHttpHeaders } from 'node:http2';
import type { Socket } from 'node:net';
import { LONGEST_TIMER, MiB, SECOND } from '../core/units.ts';
import { type CallOptions, GrpcCall } from './grpc-call.ts';
import { GrpcError } from './grpc-status.ts';

// A stream moves at most one window per round trip, and HTTP/2's default is 64 KiB. This keeps full speed at 20 ms; more only costs memory.
const FLOW_CONTROL_WINDOW = 8 * MiB;
/** Go's gRPC never pings more often. etcd drops a client that pings too often. */
const MIN_KEEPALIVE_TIME = 10 * SECOND;
/** The `grpc-timeout` header has at most eight digits. */
const MAX_TIMEOUT_DIGITS = 99_999_999;
/** In megabytes. Above its default of 10, Node would refuse new calls while a large request is being sent. */
const MAX_SESSION_MEMORY = 4096;

export interface SessionOptions {
  /** The scheme, host and port that each request names. */
  scheme: 'http' | 'https';
  authority: string;
  keepalive?: { time: number; timeout: number };
}

function timeoutHeader(ms: number): string {
  return ms <= MAX_TIMEOUT_DIGITS ? `${ms}m` : `${Math.ceil(ms / SECOND)}S`;
}

/** gRPC over the one socket that it is given. It has no way to open another. */
export class GrpcSession {
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  readonly #headers: OutgoingHttpHeaders;
  readonly #pinger?: NodeJS.Timeout;
  #openCalls = 0;
  #startedCalls = 0;
  #failure?: GrpcError;

  constructor(socket: Socket, { scheme, authority, keepalive }: SessionOptions) {
    this.#socket = socket;
    this.#headers = {
      ':method': 'POST',
      ':scheme': scheme,
      ':authority': authority,
      'content-type': 'application/grpc',
      'user-agent': 'etcd-lifeboat',
      te: 'trailers',
    };
    socket.on('error', (error) => this.#drop(`the connection failed: ${error.message}`, error));
    socket.on('close', () => this.#drop('the connection dropped'));
    // The URL is not used, since the socket and the headers are given.
    const session = connect(`${scheme}://localhost`, {
      createConnection: () => socket,
      settings: { initialWindowSize: FLOW_CONTROL_WINDOW, enablePush: false },
      maxSessionMemory: MAX_SESSION_MEMORY,
    });
    this.#session = session;
    session.on('connect', () => {
      if (!session.destroyed) session.setLocalWindowSize(FLOW_CONTROL_WINDOW);
    });
    session.on('error', (error) => this.#drop(`the connection failed: ${error.message}`, error));
    session.on('close', () => this.#drop('the connection dropped'));
    if (keepalive) {
      const interval = Math.max(keepalive.time, MIN_KEEPALIVE_TIME);
      this.#pinger = setInterval(() => this.#ping(keepalive.timeout), interval).unref();
    }
  }

  /** After a server's GOAWAY, the calls that it has taken go on, and no new one starts. */
  start(path: string, metadata: Record<string, string>, options: CallOptions = {}): GrpcCall {
    const session = this.#session;
    if (this.#failure) throw this.#failure;
    if (session.closed || session.destroyed) throw new GrpcError('UNAVAILABLE', 'the connection dropped');

    const headers: OutgoingHttpHeaders = { ...this.#headers, ':path': path, ...metadata };
    let { timeout } = options;
    if (timeout !== undefined) {
      timeout = Math.min(Math.ceil(timeout), LONGEST_TIMER);
      headers['grpc-timeout'] = timeoutHeader(timeout);
    }
    const beganAlone = this.#openCalls === 0;
    const number = ++this.#startedCalls;
    const surroundings = {
      whyDropped: () => this.#whyDropped(),
      isAlone: () => beganAlone && this.#startedCalls === number,
    };
    const call = new GrpcCall(session.request(headers), surroundings, { ...options, timeout });
    this.#openCalls++;
    void call.ended.then(() => this.#openCalls--);
    return call;
  }

  close(): void {
    this.#drop('the connection was closed');
  }

  #whyDropped(): GrpcError | undefined {
    const isGone = this.#session.destroyed || this.#socket.destroyed;
    if (isGone) this.#drop('the connection dropped');
    return this.#failure;
  }

  #drop(reason: string, cause?: unknown): void {
    if (this.#failure) return;
    this.#failure = new GrpcError('UNAVAILABLE', reason, cause);
    clearInterval(this.#pinger);
    this.#session.destroy();
    // The session would wait for the other side to close, and a frozen member never does.
    this.#socket.destroy();
  }

  /** etcd counts a ping with no call open against the client. */
  #ping(timeout: number): void {
    const session = this.#session;
    if (this.#openCalls === 0 || session.connecting || session.closed || session.destroyed) return;
    const timer = setTimeout(() => this.#drop('the connection dropped: a ping got no answer'), timeout).unref();
    session.ping((error) => {
      if (!error) clearTimeout(timer);
    });
  }
}
