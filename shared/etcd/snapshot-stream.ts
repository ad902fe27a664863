import { withIdleTimeout } from '../core/async.ts';
import { LifeboatError } from '../core/errors.ts';
import { formatDuration } from '../core/units.ts';
import { type Connection, grpcText, isStaleToken } from './connection.ts';
import type { GrpcCall } from './grpc-call.ts';
import { type Batch, batchesIn } from './snapshot-response.ts';

const CHECKSUM_SIZE = 32;

export interface SnapshotStream {
  /** With etcd's trailer. */
  size: number;
  /** When the first bytes arrived. The snapshot holds no change made after this. */
  startedAt: number;
  /** Views of the socket's buffers, many at a time. Each list is valid only until the next is asked for. */
  chunks: AsyncIterable<Buffer[]>;
}

/**
 * Streams a member's database while `use` runs. The stream always ends then: an open one stops the reuse of pages, and
 * blocks defragmentation. It carries no revision, so that must be read from the file.
 */
export async function withSnapshotStream<T>(
  connection: Connection,
  use: (stream: SnapshotStream) => Promise<T>,
  mayLogIn = true,
): Promise<T> {
  const { target, settings } = connection;
  let received = 0;
  let size = 0;
  const broke = (code: 'snapshot-incomplete' | 'snapshot-stalled', how: string, cause?: unknown) =>
    new LifeboatError(
      code,
      `The snapshot stream from ${target.endpoint} ${how} after ${received} of ${size || 'its'} bytes.`,
      "Try again. If it persists, read that member's log and check the network to it.",
      { cause },
    );
  const explain = (error: unknown) => {
    const explained = connection.explain(error, 'take a snapshot');
    if (error instanceof LifeboatError || explained.code === 'etcd-denied') return explained;
    return broke('snapshot-incomplete', `broke (${grpcText(error)})`, error);
  };

  let call: GrpcCall | undefined;
  try {
    let batches: AsyncGenerator<Batch>;
    let next: IteratorResult<Batch>;
    try {
      call = connection.stream('Maintenance/Snapshot', {});
      batches = withIdleTimeout(batchesIn(call), settings.idleTimeout, () =>
        broke('snapshot-stalled', `stalled for ${formatDuration(settings.idleTimeout)}`),
      );
      next = await batches.next();
    } catch (error) {
      if (!mayLogIn || !isStaleToken(error)) throw explain(error);
      await connection.login().catch(connection.failure('log in'));
      return await withSnapshotStream(connection, use, false);
    }
    if (next.done) throw broke('snapshot-incomplete', 'ended');
    const first = next.value;
    received = first.length;
    // The last two messages both say that 0 bytes remain, so only a count shows that the stream is whole.
    size = first.announced + CHECKSUM_SIZE;

    async function* chunks() {
      yield first.blobs;
      try {
        for await (const { blobs, length } of batches) {
          received += length;
          yield blobs;
        }
      } catch (error) {
        throw explain(error);
      }
      if (received !== size) throw broke('snapshot-incomplete', 'ended');
    }
    return await use({ size, startedAt: Date.now(), chunks: chunks() });
  } finally {
    call?.cancel();
  }
}
