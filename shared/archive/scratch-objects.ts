// Tries out the place that holds the objects, for `doctor`: it writes some, reads them as jobs do, and removes them.
import { randomBytes } from 'node:crypto';
import { collect } from '../core/async.ts';
import { hasCode, ignoring, LifeboatError } from '../core/errors.ts';
import { newId } from '../model/ids.ts';
import { scratchPathOf } from '../model/location.ts';
import type { Archive } from './archive.ts';
import type { ObjectStore } from './object-store.ts';
import type { FeatureChecks, Finding } from './s3/features.ts';
import { PART_SIZE } from './s3/upload.ts';

const BINARY = 'application/octet-stream';
const SMALL_BYTES = 1000;

const faulty = (message: string) =>
  new LifeboatError(
    'store-unsupported',
    message,
    'Do not keep backups in this store. See docs/reference/s3-compatible.md.',
  );

/** Starts an upload and abandons it, which takes the same rights as a backup and leaves nothing. */
export async function tryUpload(archive: Archive): Promise<void> {
  const enough = new Error('The upload has started, which is all that this check needs.');
  const failingSource = { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(enough) }) };
  try {
    await archive.objects.upload(archive.objectKey({ id: newId() }), failingSource);
  } catch (error) {
    if (error !== enough) throw error;
  }
}

/** Objects under one prefix. */
export class ScratchObjects {
  readonly small: string;
  readonly #large: string;
  readonly #prefix: string;
  readonly #objects: ObjectStore;
  readonly #content = randomBytes(SMALL_BYTES);

  constructor({ objects, root }: Archive, id: string) {
    const prefix = `${root}/${scratchPathOf(id)}`;
    this.#objects = objects;
    this.#prefix = prefix;
    this.small = `${prefix}small`;
    this.#large = `${prefix}large`;
  }

  async write(): Promise<string> {
    await this.#objects.create(this.small, this.#content, BINARY);
    const stored = await this.#objects.get(this.small);
    if (!stored?.body.equals(this.#content)) throw faulty('A new object does not read back as it was written.');
    if (await this.#objects.create(this.small, randomBytes(SMALL_BYTES), BINARY))
      throw faulty('A second write replaced an object.');
    return 'A new object reads back, and a second write does not replace it.';
  }

  /** The checks that need `write` to have passed. */
  async checksAfterWrite(): Promise<FeatureChecks> {
    return {
      listing: () => this.#listing(),
      ranges: () => this.#ranges(),
      multipart: () => this.#multipart(),
      ...(await this.#objects.featureChecks?.()),
    };
  }

  async #listing(): Promise<string> {
    const [listed] = await collect(this.#objects.list(this.#prefix));
    if (listed?.key !== this.small) throw faulty('The store lacks consistent listings: a new object is not listed.');
    return 'A new object is listed at once.';
  }

  async #ranges(): Promise<string> {
    const [offset, length] = [100, 50];
    const piece = await this.#objects.open(this.small, SMALL_BYTES).read(offset, length);
    if (!piece.equals(this.#content.subarray(offset, offset + length))) throw faulty('A range read gives other bytes.');
    return 'A part of an object can be read.';
  }

  async #multipart(): Promise<string> {
    const content = randomBytes(PART_SIZE + SMALL_BYTES);
    async function* source() {
      yield Buffer.from(content);
    }
    await this.#objects.upload(this.#large, source());
    const stored = await this.#objects.open(this.#large, content.length).read(0, content.length);
    if (!stored.equals(content)) throw faulty('A multipart upload does not read back as it was written.');
    return 'A large object is streamed in, and reads back.';
  }

  /** It goes by the keys and not by a listing, which may be what is broken. */
  async remove(): Promise<Finding> {
    for (const key of [this.small, this.#large]) {
      await this.#objects.delete(key);
      if (await this.#objects.head(key)) throw faulty(`${key} is still there after it was deleted.`);
    }
    const detail = 'The test objects are deleted.';
    const destroying = this.#objects.listHidden(this.#prefix).then((hidden) => this.#objects.destroy(hidden));
    const locked = await destroying.catch(ignoring('aws-denied'));
    if (locked?.length === 0) return { detail };
    return {
      detail,
      warning: `Hidden versions of ${this.#prefix}* stay until the bucket's lifecycle rule removes them.`,
    };
  }

  /** A delete of what is not there shows whether anything written could be removed again. */
  async mayDelete(): Promise<boolean> {
    try {
      await this.#objects.delete(this.#large);
      return true;
    } catch (error) {
      // Any other failure is met again, and reported, by the check of deletion.
      return !hasCode(error, 'aws-denied');
    }
  }
}
