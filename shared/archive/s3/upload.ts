import { createHash } from 'node:crypto';
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { BufferPool, blocks, sha256OfStream } from '../../core/bytes.ts';
import { LifeboatError } from '../../core/errors.ts';
import { MiB, SECOND } from '../../core/units.ts';
import { FORMAT_VERSION } from '../../model/document.ts';
import { alreadyStored, contentTypeOf } from '../objects.ts';
import type { Bucket } from './bucket.ts';
import { crcOf, mayRefuseHeader, withoutCrc } from './dialect.ts';
import { discard } from './discard.ts';
import { isKeyTaken } from './s3-errors.ts';
import { failToWrite } from './write-errors.ts';

// S3's smallest part keeps memory low. Its 10,000 parts then hold 48 GiB, compressed.
// All but the last have exactly this size, as R2 demands.
export const PART_SIZE = 5 * MiB;
const PARTS_IN_FLIGHT = 2;
const ABORT_TIMEOUT = 5 * SECOND;
/** S3 can keep a part that arrives after the abort, so parts under way get this long to land first. */
const GRACE = SECOND;

/** Object metadata by which the sweep knows its own leftovers. */
export const OWN_METADATA = 'lifeboat-format';

const FEATURE = 'multipart uploads';

interface Target {
  Bucket: string;
  Key: string;
  UploadId: string | undefined;
}

const damagedInTransit = (key: string) =>
  new LifeboatError(
    'corrupt',
    `${key} does not read back as it was sent.`,
    'It was not kept. Check the store and the route to it, and try again.',
  );

/** Whether the key holds exactly this content. */
async function holds(bucket: Bucket, key: string, size: number, sha256: string): Promise<boolean> {
  const head = await bucket.head(key);
  if (head?.size !== size) return false;
  return (await sha256OfStream(bucket.open(key, size).stream())) === sha256;
}

/** Returns whether the parts are to carry CRC32 checksums, too. */
async function start(bucket: Bucket, key: string): Promise<{ target: Target; hasCrc: boolean }> {
  const { client, dialect } = bucket;
  const object = { Bucket: bucket.name, Key: key };
  const send = async (hasCrc: boolean) => {
    const command = new CreateMultipartUploadCommand({
      ...object,
      ...dialect.sse,
      ContentType: contentTypeOf(key),
      // Unless the algorithm is named here, S3 does not hold the completed object to the parts' checksums.
      ChecksumAlgorithm: hasCrc ? 'CRC32' : undefined,
      Metadata: { [OWN_METADATA]: String(FORMAT_VERSION) },
    });
    const { UploadId } = await bucket.send(command);
    return { target: { ...object, UploadId }, hasCrc };
  };
  const failure = (error: unknown) => failToWrite(bucket, `start the upload of ${key}`, FEATURE, error);
  return dialect.write(client, 'start', send).catch(failure);
}

/** Joins the parts. It throws the SDK's own errors. */
async function join(bucket: Bucket, target: Target, parts: CompletedPart[]): Promise<void> {
  const { client, dialect } = bucket;
  const send = (IfNoneMatch?: '*') =>
    dialect.write(client, 'complete', (withCrc) => {
      const Parts = withCrc ? parts : parts.map(({ PartNumber, ETag }) => ({ PartNumber, ETag }));
      const command = new CompleteMultipartUploadCommand({ ...target, MultipartUpload: { Parts }, IfNoneMatch });
      return bucket.send(command);
    });

  // Some stores enforce the condition on small writes, and ignore it here. Names are unique, so a look is enough.
  if (!dialect.isAws && (await bucket.head(target.Key))) throw alreadyStored(target.Key);
  if (!dialect.refusesConditionalUploads) {
    try {
      await send('*');
      return;
    } catch (error) {
      if (dialect.isAws || !mayRefuseHeader(error)) throw error;
    }
  }
  await send();
  dialect.refusesConditionalUploads = true;
}

/** Streams to a new object. It appears only if `source` ends without an error; otherwise the upload is aborted. */
export async function upload(
  bucket: Bucket,
  key: string,
  source: AsyncIterable<Buffer>,
): Promise<{ size: number; sha256: string }> {
  const { client, dialect } = bucket;
  const { target, hasCrc } = await start(bucket, key);

  const pool = new BufferPool(PART_SIZE);
  // Once the job is cancelled or we give up, no part starts. Those under way are cut off after the grace period.
  const giveUp = new AbortController();
  const stopping = AbortSignal.any([bucket.signal, giveUp.signal]);
  const cutOff = new AbortController();
  const cutOffSoon = () => setTimeout(() => cutOff.abort(), GRACE).unref();
  stopping.addEventListener('abort', cutOffSoon);
  let isConfirmed = true;
  const sendPart = async (Body: Buffer, PartNumber: number): Promise<CompletedPart> => {
    const send = async (withCrc: boolean) => {
      const part = { PartNumber, ChecksumCRC32: withCrc ? crcOf(Body) : undefined };
      const command = new UploadPartCommand({ ...target, Body, ...part });
      const reply = await client.send(withCrc ? command : withoutCrc(command), { abortSignal: cutOff.signal });
      isConfirmed &&= dialect.confirms(reply, Body, part.ChecksumCRC32);
      return { ...part, ETag: reply.ETag };
    };
    const sending = hasCrc ? dialect.write(client, 'part', send) : send(false);
    const part = await sending.catch(bucket.failure(`store part ${PartNumber} of ${key}`, FEATURE));
    pool.give(Body);
    return part;
  };

  const parts: Promise<CompletedPart>[] = [];
  const abandon = async () => {
    giveUp.abort();
    await Promise.allSettled(parts);
    // If S3 cannot be reached for this either, the bucket's lifecycle rule removes the parts.
    const abort = new AbortMultipartUploadCommand(target);
    await client.send(abort, { abortSignal: AbortSignal.timeout(ABORT_TIMEOUT) }).catch(() => {});
  };

  const complete = async (size: number, sha256: string) => {
    const sent = await Promise.all(parts);
    try {
      await join(bucket, target, sent);
    } catch (error) {
      // If S3 completed the upload and its reply was lost, the SDK's retry fails although the object is there.
      if (await holds(bucket, key, size, sha256).catch(() => false)) return abandon();
      if (isKeyTaken(error)) throw alreadyStored(key, error);
      bucket.failure(`complete the upload of ${key}`, FEATURE)(error);
    }
    // A store that vouches for no checksum is held to our own.
    if (isConfirmed || (await holds(bucket, key, size, sha256))) return;
    await discard(bucket, key);
    throw damagedInTransit(key);
  };

  try {
    const hash = createHash('sha256');
    let size = 0;
    for await (const block of blocks(source, pool)) {
      stopping.throwIfAborted();
      hash.update(block);
      size += block.length;
      const part = sendPart(block, parts.length + 1);
      part.catch((error) => giveUp.abort(error));
      parts.push(part);
      // Waiting for an earlier part limits how many are in memory.
      await parts.at(-PARTS_IN_FLIGHT);
    }
    const sha256 = hash.digest('hex');
    await complete(size, sha256);
    return { size, sha256 };
  } catch (error) {
    const cause = giveUp.signal.reason ?? error;
    await abandon();
    throw cause;
  } finally {
    // Node keeps a combined signal for as long as it has a listener, and this one would keep the parts' buffers.
    stopping.removeEventListener('abort', cutOffSoon);
  }
}
