import { release } from '../core/memory.ts';
import { type Connection, type Duplex, grpcCode, isStaleToken, isTooLarge, saysCompacted } from './connection.ts';
import { ALL_KEYS, type Request } from './rpc.ts';
import { revisionsIn, type WatchedRevision, watchStatus } from './watch-response.ts';

/** A replay holds a revision whole, and each change takes most of a kilobyte, however small its key. */
const MAX_CHANGES = 500_000;

/** Why a watch cannot give the next revision. */
export type WatchEnd = 'compacted' | 'too-large' | 'silent';

/**
 * Whole revisions of every key from `start` on, in order, until the next one cannot be had. The caller closes it.
 *
 * This is the raw stream. `etcd3`'s watcher resumes from the store's revision, not the batch's, and can skip events.
 * It never asks for fragments, which cost etcd time in the square of the number of events.
 */
export class Watch {
  readonly #connection: Connection;
  readonly #revisions: AsyncGenerator<WatchedRevision, WatchEnd>;
  #call?: Duplex<Request<'Watch/Watch'>>;
  /** A read that outlasted its caller's patience. The next caller gets its result. */
  #reading?: Promise<IteratorResult<WatchedRevision, WatchEnd>>;
  #isClosed = false;

  constructor(connection: Connection, start: bigint) {
    this.#connection = connection;
    this.#revisions = this.#read(start, true);
  }

  /**
   * The next revision, whose bytes are freed by the call after this one.
   * After `patience` milliseconds it is 'silent', which is the only end that the watch goes on from.
   */
  async next(patience = this.#connection.settings.idleTimeout): Promise<WatchedRevision | WatchEnd> {
    const reading = this.#reading ?? this.#revisions.next();
    this.#reading = reading;
    let timer: NodeJS.Timeout | undefined;
    try {
      const result = await new Promise<Awaited<typeof reading> | undefined>((resolve, reject) => {
        timer = setTimeout(() => resolve(undefined), patience);
        reading.then(resolve, reject);
      });
      if (!result) return 'silent';
      this.#reading = undefined;
      return result.value;
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#call?.cancel();
  }

  async *#read(start: bigint, mayLogIn: boolean): AsyncGenerator<WatchedRevision, WatchEnd> {
    const connection = this.#connection;
    try {
      const call = connection.duplex('Watch/Watch');
      this.#call = call;
      call.write({ create_request: { ...ALL_KEYS, start_revision: String(start) } });
      for await (const response of call) {
        const { created, canceled, compacted, cancelReason } = watchStatus(response);
        if (compacted) return 'compacted';
        if (canceled) {
          const needsLogin = created && isStaleToken(cancelReason);
          if (!mayLogIn || !needsLogin) throw new Error(cancelReason);
          call.cancel();
          await connection.login();
          if (this.#isClosed) return 'silent';
          return yield* this.#read(start, false);
        }
        for (const watched of revisionsIn(response)) {
          if (watched.changeCount > MAX_CHANGES) return 'too-large';
          // Some releases send older events to a watch that starts in the future.
          if (watched.revision >= start) yield watched;
        }
        release(response);
      }
      throw new Error('the watch ended');
    } catch (error) {
      if (isTooLarge(error)) return 'too-large';
      throw connection.explain(error, 'watch');
    }
  }
}

/** Whether etcd has compacted at or past a revision. Before 3.4.36 and 3.5.18, a watch then silently omits its deletes. */
export async function isCompacted(connection: Connection, revision: bigint): Promise<boolean> {
  const request = { key: Buffer.from('health'), count_only: true, serializable: true, revision: String(revision - 1n) };
  try {
    await connection.call('KV/Range', request);
    return false;
  } catch (error) {
    if (saysCompacted(error)) return true;
    throw connection.explain(error, 'check for compaction');
  }
}

/** A lease's granted TTL in seconds, or null if it has ended. */
export async function grantedTtl(connection: Connection, id: bigint): Promise<number | null> {
  const { grantedTTL } = await connection
    .call('Lease/LeaseTimeToLive', { ID: String(id) })
    .catch(connection.failure('read a lease'));
  return Number(grantedTTL) > 0 ? Number(grantedTTL) : null;
}

/** Undefined before etcd 3.5, which cannot say. */
export async function authStatus(connection: Connection) {
  try {
    return await connection.call('Auth/AuthStatus', {});
  } catch (error) {
    if (grpcCode(error) === 'UNIMPLEMENTED') return undefined;
    throw connection.explain(error, 'read the state of auth');
  }
}
