// Other servers lack parts of S3. This remembers what one store has shown of itself, so that it is found out only once.
import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { endpointOf, isAwsEndpoint, isNotImplemented } from '../../core/aws/clients.ts';
import { nameOf } from '../../core/errors.ts';
import type { S3Route } from './s3-route.ts';

/** What a store does with `If-None-Match: *` on a PutObject. */
export type Conditions = 'enforced' | 'ignored' | 'refused';

/** As the SDK takes it, on each request that starts an object. */
export interface ServerSideEncryption {
  ServerSideEncryption?: 'AES256' | 'aws:kms' | 'aws:kms:dsse';
  SSEKMSKeyId?: string;
}

export type Write = 'put' | 'start' | 'part' | 'complete' | 'configure' | 'delete';

const REFUSED_HEADER = /^(InvalidArgument|InvalidRequest|BadRequest|NotSupported|Unsupported\w*)$/;

/** Whether the store may have refused a header, and not the write itself. Few servers say which one. */
export const mayRefuseHeader = (error: unknown) => isNotImplemented(error) || REFUSED_HEADER.test(nameOf(error));

/** Google answers a checksum with a complaint about the signature. Older servers want MD5 on a batch of deletes. */
export const mayRefuseChecksum = (error: unknown) =>
  mayRefuseHeader(error) || ['SignatureDoesNotMatch', 'MalformedXML', 'MissingContentMD5'].includes(nameOf(error));

export class Dialect {
  /** AWS's own S3 is known to have every feature. It is never probed, and no header is ever left out for it. */
  readonly isAws: boolean;
  readonly sse: ServerSideEncryption;
  readonly route?: S3Route;
  /** Undefined until the store has shown it. */
  conditions?: Conditions;
  /** The probe that is under way, which writes made at the same time share. */
  probing?: Promise<Conditions>;
  refusesConditionalUploads = false;
  refusesBatchDeletes = false;
  readonly #refusingChecksums = new Set<Write>();

  constructor({
    sse = {},
    isAws = false,
    route,
  }: { sse?: ServerSideEncryption; isAws?: boolean; route?: S3Route } = {}) {
    this.route = route;
    this.isAws = isAws || isAwsEndpoint(route?.endpoint ?? endpointOf('S3'));
    this.sse = sse;
    if (this.isAws) this.conditions = 'enforced';
  }

  get refusesChecksums(): boolean {
    return this.#refusingChecksums.size > 0;
  }

  /** Sends a write with its CRC32 checksum. If the settings or the store are against that, it goes without. */
  async write<T>(client: S3Client, kind: Write, send: (withCrc: boolean) => Promise<T>): Promise<T> {
    if (this.#refusingChecksums.has(kind) || !(await wantsChecksums(client))) return send(false);
    try {
      return await send(true);
    } catch (error) {
      if (this.isAws || !mayRefuseChecksum(error)) throw error;
    }
    const result = await send(false);
    this.#refusingChecksums.add(kind);
    return result;
  }

  /** Whether the reply to a write shows that the store got these very bytes. A store may ignore any checksum. */
  confirms(reply: { ETag?: string; ChecksumCRC32?: string }, body: Buffer, crc: string | undefined): boolean {
    if (this.isAws || (crc && reply.ChecksumCRC32 === crc)) return true;
    return reply.ETag?.replaceAll('"', '') === createHash('md5').update(body).digest('hex');
  }
}

/** As S3's checksum headers spell it. */
export function crcOf(bytes: Buffer): string {
  const checksum = Buffer.alloc(4);
  checksum.writeUInt32BE(crc32(bytes));
  return checksum.toString('base64');
}

/** The SDK reads this from AWS_REQUEST_CHECKSUM_CALCULATION, or from the config file. */
export const wantsChecksums = async (client: S3Client) =>
  (await client.config.requestChecksumCalculation()) === 'WHEN_SUPPORTED';

/** Takes off the checksum headers that the SDK adds, even to a read. A body gets Content-MD5, which every store knows. */
export function withoutCrc<Command extends object>(command: Command): Command {
  // Every command has this stack. Their types differ only in the input and the output, which are not used here.
  (command as PutObjectCommand).middlewareStack.add(
    (next) => (args) => {
      const { headers, body } = args.request as { headers: Record<string, string>; body?: Buffer | string };
      for (const name of Object.keys(headers)) if (/^x-amz-(sdk-)?checksum-/i.test(name)) delete headers[name];
      if (body !== undefined) headers['content-md5'] = createHash('md5').update(body).digest('base64');
      return next(args);
    },
    // After the SDK has added its own, and before it signs.
    { step: 'build', priority: 'low' },
  );
  return command;
}
