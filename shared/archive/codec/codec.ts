// How plain bytes become a stored object, and back. Nothing outside this folder knows how they are compressed or encrypted.

import { type AgeFile, decryptBytes, encryptBytes, newAgeFile, unlockAgeFile } from '../../age/age.ts';
import type { Identity } from '../../age/key-pairs.ts';
import type { ByteSource, Chunks } from '../../core/bytes.ts';
import { corrupt, LifeboatError } from '../../core/errors.ts';
import { release, releasing } from '../../core/memory.ts';
import type { DigestKind } from '../../model/digests.ts';
import { FORMAT_VERSION, OUTLINE_FORMAT } from '../../model/document.ts';
import {
  compressSeekable,
  decompressSeekable,
  type Observer,
  openSeekable,
  plainSizeOf,
  readSeekTable,
} from './seekable.ts';
import { compressFrame, decompressFrame } from './zstd.ts';

export interface Keys {
  /** What is written is encrypted to these. With none, it is not encrypted. */
  recipients: string[];
  /** The user has said that plain objects may follow encrypted ones. */
  noEncryption: boolean;
  /** Asked only once something encrypted is to be read. */
  loadIdentities(): Promise<Identity[]>;
}

/** One new snapshot. It knows its own file key, so that a writer can read it back with no identity. */
export interface NewSnapshot {
  /** As a stream, since a snapshot may be larger than memory. */
  encode(plain: Chunks, observe?: Observer): AsyncIterable<Buffer>;
  /** Random access to the content, which fetches only what is asked for. */
  open(object: ByteSource): Promise<ByteSource>;
}

export interface EncodedSnapshot {
  object: ByteSource;
  /** All of `object`. It is read to its end, and each chunk is freed once the next is asked for. */
  stream: AsyncIterable<Buffer>;
  plainSize: number;
  isEncrypted: boolean;
}

/** zstd's seekable format for a snapshot, and one frame for a segment. Encryption puts either inside an age file. */
export class Codec {
  readonly recipients: string[];
  readonly noEncryption: boolean;
  readonly #loadIdentities: Keys['loadIdentities'];
  #identities?: Promise<Identity[]>;

  constructor({ recipients, noEncryption, loadIdentities }: Keys) {
    this.recipients = recipients;
    this.noEncryption = noEncryption;
    this.#loadIdentities = loadIdentities;
  }

  get encrypts(): boolean {
    return this.recipients.length > 0;
  }

  /** It writes plain objects, and the user has not asked for that. */
  get isPlainByDefault(): boolean {
    return !this.encrypts && !this.noEncryption;
  }

  /** Of the documents that describe what it writes. */
  get formatVersion() {
    return this.encrypts ? OUTLINE_FORMAT : FORMAT_VERSION;
  }

  /** The kind of digest that those documents, and the names of objects, may show. */
  get digestKind(): DigestKind {
    return this.encrypts ? 'outline' : 'full';
  }

  /** The same identities, for a copy that is encrypted to other recipients, or to none. */
  writingTo(recipients: string[]): Codec {
    return new Codec({ recipients, noEncryption: this.noEncryption, loadIdentities: () => this.identities() });
  }

  /** Read once, since they may come from a pipe. */
  identities(): Promise<Identity[]> {
    this.#identities ??= this.#loadIdentities();
    return this.#identities;
  }

  async canOpen(recipients: string[]): Promise<boolean> {
    return (await this.identities()).some(({ recipient }) => recipients.includes(recipient));
  }

  async requireIdentity(what: string, recipients: string[]): Promise<void> {
    if (!(await this.canOpen(recipients))) throw await this.noIdentity(what, recipients);
  }

  /** `recipients` is empty where they are not known. */
  async noIdentity(what: string, recipients: string[]): Promise<LifeboatError> {
    const given = (await this.identities()).map(({ recipient }) => recipient);
    const needed = recipients.length ? ` to ${recipients.join(' and ')}` : '';
    const problem = given.length
      ? `The identity that was given is for ${given.join(' and ')}.`
      : 'No identity was given.';
    return new LifeboatError(
      'no-identity',
      `${what} is encrypted${needed}. ${problem}`,
      'Give --identity FILE (LIFEBOAT_IDENTITY), with the secret key of one of its recipients. Repeat it for several files.',
      { details: { recipients } },
    );
  }

  async newSnapshot(): Promise<NewSnapshot> {
    if (!this.encrypts) return { encode: compressSeekable, open: openSeekable };
    const file = await newAgeFile(this.recipients);
    return {
      encode: (plain, observe) => file.encrypt(releasing(compressSeekable(plain, observe))),
      open: (object) => openSeekable(file.open(object)),
    };
  }

  /** Undefined if it is encrypted, and no identity opens it. */
  async decodeSnapshot(encoded: EncodedSnapshot): Promise<AsyncIterable<Buffer> | undefined> {
    const { object, stream, plainSize, isEncrypted } = encoded;
    let file: AgeFile | undefined;
    if (isEncrypted) {
      file = await unlockAgeFile(object, await this.identities());
      if (!file) return undefined;
    }
    const frames = await readSeekTable(file?.open(object) ?? object);
    if (plainSizeOf(frames) !== plainSize)
      throw corrupt("The object's seek table does not add up to the manifest's size.");
    const stored = releasing(stream);
    return decompressSeekable(file ? releasing(file.decrypt(stored)) : stored, frames);
  }

  /** A short text for a document that is not encrypted, as an age file in base64. */
  async sealText(text: string): Promise<string> {
    return (await encryptBytes(Buffer.from(text), this.recipients)).toString('base64');
  }

  /** Undefined if no identity opens it. */
  async openText(sealed: string): Promise<string | undefined> {
    return (await decryptBytes(Buffer.from(sealed, 'base64'), await this.identities()))?.toString();
  }

  async encodeSegment(plain: Buffer): Promise<Buffer> {
    const frame = await compressFrame(plain);
    return this.encrypts ? encryptBytes(frame, this.recipients) : frame;
  }

  /** Undefined if it is encrypted, and no identity opens it. A segment that claims more than `limit` bytes is refused. */
  async decodeSegment(stored: Buffer, limit: number, isEncrypted: boolean): Promise<Buffer | undefined> {
    if (!isEncrypted) return decompressFrame(stored, limit);
    const frame = await decryptBytes(stored, await this.identities());
    return frame && decompressFrame(frame, limit).finally(() => release(frame));
  }
}
