// etcd's `SnapshotResponse`, read where it lies.
import { free } from '../core/memory.ts';
import { FieldReader } from '../core/protobuf.ts';
import type { GrpcCall } from './grpc-call.ts';
import { GrpcError } from './grpc-status.ts';

const FIELD = { remainingBytes: 2, blob: 3 };

interface SnapshotResponse {
  remainingBytes: number;
  /** Views of the buffers that were given. */
  blob: Buffer[];
}

function readSnapshotResponse(parts: Buffer[]): SnapshotResponse {
  const response: SnapshotResponse = { remainingBytes: 0, blob: [] };
  const field = new FieldReader(parts);
  try {
    while (field.next()) {
      if (field.number === FIELD.blob) response.blob = field.views();
      else if (field.number === FIELD.remainingBytes) response.remainingBytes = Number(field.value());
      else field.value();
    }
  } catch {
    throw new GrpcError('INTERNAL', 'a message of the snapshot is malformed');
  }
  return response;
}

export interface Batch {
  blobs: Buffer[];
  length: number;
  /** How much of the database is left from the start of this batch on, as its first message says. */
  announced: number;
}

/**
 * The content of the whole messages that have come since the last batch. Each is valid until the next is asked for.
 *
 * Node reads the socket into a new buffer each time. Left to the collector, those cost a quarter of a backup's CPU time.
 * The newest is never freed, since Node may still be parsing it.
 */
export async function* batchesIn(call: Pick<GrpcCall, 'pieces' | 'isAlone'>): AsyncGenerator<Batch> {
  const socketBuffers: ArrayBufferLike[] = [];
  let parts: Buffer[] = [];
  for await (const pieces of call.pieces()) {
    let batch: Batch | undefined;
    for (const { bytes, isLast } of pieces) {
      if (bytes.buffer !== socketBuffers.at(-1)) socketBuffers.push(bytes.buffer);
      parts.push(bytes);
      if (!isLast) continue;
      const { blob, remainingBytes } = readSnapshotResponse(parts);
      parts = [];
      const length = blob.reduce((sum, part) => sum + part.length, 0);
      batch ??= { blobs: [], length: 0, announced: length + remainingBytes };
      for (const part of blob) batch.blobs.push(part);
      batch.length += length;
    }
    if (!batch) continue;
    yield batch;

    const [unfinished] = parts;
    const firstInUse = unfinished ? socketBuffers.indexOf(unfinished.buffer) : socketBuffers.length - 1;
    const spent = socketBuffers.splice(0, firstInUse);
    if (call.isAlone()) for (const buffer of spent) free(buffer);
  }
}
