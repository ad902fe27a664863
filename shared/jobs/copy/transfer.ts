// Moves stored bytes as they are. Each is checked before it appears in the destination, and read back from there.

import { createHash } from 'node:crypto';
import { Verbatim } from '../../archive/verbatim.ts';
import { hashing, sha256OfStream } from '../../core/bytes.ts';
import { corrupt, hasCode, isDamage, LifeboatError, type Problem } from '../../core/errors.ts';
import { releasing } from '../../core/memory.ts';
import { metered } from '../../core/reporter.ts';
import type { Manifest } from '../../model/manifest.ts';
import type { Store } from '../../store/store.ts';

export interface Failure extends Problem {
  /** A snapshot's id, or a path below the cluster's folder. */
  name: string;
}

/** One file that cannot be read, such as on a bad block or in cold storage, says nothing about the others. */
function asUnreadable(error: unknown): unknown {
  if (!hasCode(error, 'file-failed', 'aws-refused')) return error;
  return new LifeboatError('unreadable', error.message, error.hint, { cause: error });
}

export class Transfer {
  readonly from: Store;
  readonly to: Store;
  readonly failures: Failure[] = [];
  bytes = 0;
  /** Whether a roll-up or a prune has removed something since it was listed. What took its place is not copied yet. */
  isOvertaken = false;
  readonly #sizeOnly: boolean;
  readonly #seen = new Set<string>();

  constructor(from: Store, to: Store, sizeOnly: boolean) {
    this.from = from;
    this.to = to;
    this.#sizeOnly = sizeOnly;
  }

  /** Checks something that the destination already has, unless this copy has dealt with it in an earlier pass. */
  async checkPresent(name: string, check: () => Promise<void>): Promise<void> {
    if (!this.#sizeOnly && !this.#seen.has(name)) await this.isolated(name, check);
  }

  /** Notes a failure that concerns only `name`, so that the rest is still copied. Any other ends the copy. */
  async isolated<T>(name: string, work: () => Promise<T>): Promise<T | undefined> {
    this.#seen.add(name);
    try {
      return await work();
    } catch (error) {
      const isOwn = hasCode(error, 'corrupt', 'object-missing', 'unreadable', 'conflict', 'format-unsupported');
      if (!isOwn) throw error;
      this.fail(name, error);
      return undefined;
    }
  }

  fail(name: string, error: LifeboatError): void {
    if (this.failures.some((failure) => failure.name === name && failure.message === error.message)) return;
    this.from.report.warn(`Could not copy ${name}. ${error.message}`);
    this.failures.push({ name, ...error.problem });
  }

  differs(path: string): LifeboatError {
    return new LifeboatError(
      'conflict',
      `${this.to.archive.address}/${path} differs from what it should be.`,
      'A copy never overwrites. Remove that from the destination, and copy again.',
    );
  }

  /** A small object. `path` is below the cluster's folder. */
  async read(path: string, { archive } = this.from): Promise<Buffer | undefined> {
    try {
      return await new Verbatim(archive).read(path);
    } catch (error) {
      throw asUnreadable(error);
    }
  }

  async write(path: string, body: Buffer): Promise<void> {
    if (!(await new Verbatim(this.to.archive).add(path, body))) throw this.differs(path);
    this.bytes += body.length;
  }

  /** A snapshot's object. One that is already there is only read back. */
  async copyObject(manifest: Manifest): Promise<void> {
    const { archive, report } = this.to;
    const { id, object } = manifest;
    const open = () =>
      metered(releasing(this.#checked(this.from, manifest)), report.progress(`Copying ${id}`, object.size));
    if (await new Verbatim(archive).addSnapshot(manifest, open)) this.bytes += object.size;
    await this.readBack(manifest);
  }

  async readBack(manifest: Manifest): Promise<void> {
    const { archive } = this.to;
    if (await this.holds(this.to, manifest)) return;
    throw this.differs(archive.objectKey(manifest).slice(archive.root.length + 1));
  }

  /** Whether a store has the very object that a manifest describes. */
  async holds({ archive }: Store, manifest: Manifest): Promise<boolean> {
    try {
      return (await sha256OfStream(releasing(archive.open(manifest).stream()))) === manifest.object.sha256;
    } catch (error) {
      if (isDamage(error)) return false;
      throw asUnreadable(error);
    }
  }

  /** It fails in place of ending, so that an upload of damaged bytes never completes. */
  async *#checked({ archive }: Store, manifest: Manifest): AsyncGenerator<Buffer> {
    const hash = createHash('sha256');
    try {
      yield* hashing(archive.open(manifest).stream(), hash);
    } catch (error) {
      throw asUnreadable(error);
    }
    if (hash.digest('hex') === manifest.object.sha256) return;
    throw corrupt(`${archive.objectKey(manifest)} does not have the SHA-256 that its manifest records.`);
  }
}
