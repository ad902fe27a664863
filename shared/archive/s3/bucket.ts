import type { Readable } from 'node:stream';
import {
  type $Command,
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  type S3Client,
  type S3ClientResolvedConfig,
  type ServiceInputTypes,
  type ServiceOutputTypes,
} from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { collect, withTimeout } from '../../core/async.ts';
import { awsError, statusOf } from '../../core/aws/clients.ts';
import { LifeboatError, nameOf } from '../../core/errors.ts';
import { SECOND } from '../../core/units.ts';
import { ListingStalled } from '../listing-stalled.ts';
import { type ObjectInfo, objectMissing } from '../objects.ts';
import { type RangeRequest, RemoteObject, wrongSize } from '../remote-object.ts';
import { type Dialect, type Write, withoutCrc } from './dialect.ts';
import { type BucketClient, clientFor } from './s3-client.ts';
import { gaveUp, isForbidden, isNotFound, isRangePastEnd, listingCutShort, rangesIgnored } from './s3-errors.ts';

type Request<Input extends ServiceInputTypes, Output extends ServiceOutputTypes> = $Command<
  Input,
  Output,
  S3ClientResolvedConfig,
  ServiceInputTypes,
  ServiceOutputTypes
>;

interface ListStart {
  StartAfter?: string;
  ContinuationToken?: string;
}

/** A bucket, and the ways to read and delete in it. `put-object.ts` and `upload.ts` write. */
export class Bucket {
  readonly name: string;
  readonly signal: AbortSignal;
  readonly dialect: Dialect;
  readonly #connection: BucketClient;
  /** The most by which this machine's clock is behind S3's, as the listings so far have shown. 0 unless it surely is. */
  clockLag = 0;
  /** The least by which it is ahead, as the last listing showed. */
  clockLead = 0;

  constructor(name: string, signal: AbortSignal, dialect: Dialect) {
    this.dialect = dialect;
    this.name = name;
    this.signal = signal;
    this.#connection = clientFor(name, dialect.route);
  }

  get client(): S3Client {
    return this.#connection.client;
  }

  /** It throws the SDK's own errors. */
  send<I extends ServiceInputTypes, O extends ServiceOutputTypes>(command: Request<I, O>): Promise<O> {
    return this.client.send(command, { abortSignal: this.signal });
  }

  /** The same for a request with a body, which gets the checksum that this store takes. */
  write<I extends ServiceInputTypes, O extends ServiceOutputTypes>(kind: Write, make: () => Request<I, O>): Promise<O> {
    return this.dialect.write(this.client, kind, (withCrc) => this.send(withCrc ? make() : withoutCrc(make())));
  }

  /** A `catch` handler that rethrows a failure, explained. `action` completes "could not …", and needs `feature`. */
  failure(action: string, feature?: string) {
    return (error: unknown): never => {
      this.signal.throwIfAborted();
      // A VPC's endpoint for S3 reaches only its own region, so the region may be why there was no answer.
      const { foundIn } = this.#connection;
      const where = foundIn && !statusOf(error) ? ` in ${foundIn}, the bucket's region` : '';
      if (nameOf(error) !== 'NoSuchBucket') throw awsError(error, 'S3', action + where, feature);
      throw new LifeboatError(
        'bucket-missing',
        `The bucket ${this.name} does not exist.`,
        'Check --bucket and the AWS account. `lifeboat init` creates a new one.',
        { cause: error },
      );
    };
  }

  /** Objects whose keys start with `prefix`, in key order. See `ObjectStore` for `patience`. */
  async *list(prefix: string, startAfter?: string, patience?: number): AsyncGenerator<ObjectInfo> {
    let from: ListStart = { StartAfter: startAfter };
    for (;;) {
      const page = await (patience ? this.#listPageWithin(patience, prefix, from) : this.#listPage(prefix, from));
      const { Contents = [], IsTruncated, NextContinuationToken: token } = page;
      for (const { Key = '', Size = 0, LastModified } of Contents) {
        // SeaweedFS can include the key that it was to start after.
        if (startAfter && Key <= startAfter) continue;
        yield { key: Key, size: Size, modified: Number(LastModified) };
      }
      if (!IsTruncated && !token) return;

      // Some servers and proxies cut a listing short and give no token. The last key serves as well.
      const lastKey = Contents.at(-1)?.Key;
      if (token && token !== from.ContinuationToken) from = { ContinuationToken: token };
      else if (!token && lastKey && lastKey > (from.StartAfter ?? '')) from = { StartAfter: lastKey };
      else throw listingCutShort(prefix);
    }
  }

  async folders(prefix: string): Promise<string[]> {
    const names: string[] = [];
    let token: string | undefined;
    for (;;) {
      const page = await this.#listPage(prefix, { Delimiter: '/', ContinuationToken: token });
      for (const { Prefix = '' } of page.CommonPrefixes ?? []) names.push(Prefix.slice(prefix.length, -1));
      if (!page.IsTruncated && !page.NextContinuationToken) return names.filter(Boolean);
      if (!page.NextContinuationToken || page.NextContinuationToken === token) throw listingCutShort(prefix);
      token = page.NextContinuationToken;
    }
  }

  async #listPageWithin(patience: number, prefix: string, from: ListStart) {
    const limited = withTimeout(this.signal, patience);
    try {
      return await this.#listPage(prefix, from, limited);
    } catch (error) {
      this.signal.throwIfAborted();
      if (limited.aborted || gaveUp(error)) throw new ListingStalled(prefix, { cause: error });
      throw error;
    }
  }

  async #listPage(prefix: string, from: ListStart & { Delimiter?: string }, abortSignal = this.signal) {
    const command = new ListObjectsV2Command({ Bucket: this.name, Prefix: prefix, ...from });
    command.middlewareStack.add(
      (next) => async (args) => {
        const sentAt = Date.now();
        const result = await next(args);
        const { headers } = result.response as { headers: Record<string, string> };
        this.#noteServerTime(Date.parse(headers.date ?? ''), sentAt);
        return result;
      },
      { step: 'deserialize' },
    );
    return this.client.send(command, { abortSignal }).catch(this.failure(`list ${prefix}`, 'ListObjectsV2'));
  }

  /** The Date header is rounded down to a second, and was made at some moment since `sentAt`. */
  #noteServerTime(date: number, sentAt: number): void {
    this.clockLead = Math.max(0, sentAt - date - SECOND) || 0;
    if (!(date > Date.now())) return;
    const atMost = date + SECOND - sentAt;
    this.clockLag = this.clockLag ? Math.min(this.clockLag, atMost) : atMost;
  }

  async head(key: string) {
    const command = new HeadObjectCommand({ Bucket: this.name, Key: key });
    const head = await this.send(command).catch((error) => this.#ifAbsent(error, key));
    if (!head) return;
    return {
      size: head.ContentLength ?? 0,
      modified: Number(head.LastModified),
      versionId: head.VersionId ?? null,
      metadata: head.Metadata ?? {},
      encryption: head.ServerSideEncryption,
      replication: head.ReplicationStatus,
    };
  }

  /** All of a small object. */
  async get(key: string): Promise<{ body: Buffer; modified: number } | undefined> {
    const command = this.#read(key);
    const response = await this.send(command).catch((error) => this.#ifAbsent(error, key));
    if (!response) return;
    const size = response.ContentLength ?? 0;

    // The first attempt reads the response that is already open. If that breaks, the rest is fetched by range.
    let unread: Readable | undefined = response.Body as Readable;
    const request: RangeRequest = async (range) => {
      if (!unread) return this.#range(key, size, range);
      const body = unread;
      unread = undefined;
      return { body, contentRange: undefined };
    };
    const object = new RemoteObject(key, size, request, this.signal);
    const body = await object.read(0, size);
    // An empty object needs no read, but its response must be drained to free the connection.
    unread?.resume();
    return { body, modified: Number(response.LastModified) };
  }

  open(key: string, size: number): RemoteObject {
    return new RemoteObject(key, size, (range) => this.#range(key, size, range), this.signal);
  }

  /** In a versioned bucket this only hides the object, unless `versionId` is given. */
  async delete(key: string, versionId?: string): Promise<void> {
    const command = new DeleteObjectCommand({ Bucket: this.name, Key: key, VersionId: versionId });
    await this.send(command).catch(this.failure(`delete ${key}`, 'DeleteObject'));
  }

  link(key: string, seconds: number): Promise<string> {
    const command = this.#read(key);
    return getSignedUrl(this.client, command, { expiresIn: seconds }).catch(this.failure(`sign a link to ${key}`));
  }

  #read(key: string, range?: string): GetObjectCommand {
    const command = new GetObjectCommand({ Bucket: this.name, Key: key, Range: range });
    return this.dialect.isAws ? command : withoutCrc(command);
  }

  async #range(key: string, size: number, range: string) {
    const command = this.#read(key, range);
    const response = await this.send(command).catch(async (error) => {
      if (isRangePastEnd(error)) throw wrongSize(key, 'too few', size, error);
      await this.#ifAbsent(error, key, 'range reads');
      throw objectMissing(key, error);
    });
    const body = response.Body as Readable;
    if (response.ContentRange || range.startsWith('bytes=0-')) return { body, contentRange: response.ContentRange };
    body.destroy();
    throw rangesIgnored(key);
  }

  /**
   * Returns if the failure means "no such key". S3 can answer 403 for that to a role that may list only its own
   * prefix, and a HEAD's 404 does not tell a missing key from a missing bucket, so a listing settles those.
   */
  async #ifAbsent(error: unknown, key: string, feature?: string): Promise<undefined> {
    if (nameOf(error) === 'NoSuchKey') return;
    if (isForbidden(error) || isNotFound(error)) {
      // The listing throws if the bucket is missing, or if we may not list it either.
      const [first] = await collect(this.list(key), 1);
      const isListed = first?.key === key;
      if (isNotFound(error) || !isListed) return;
    }
    return this.failure(`read ${key}`, feature)(error);
  }
}
