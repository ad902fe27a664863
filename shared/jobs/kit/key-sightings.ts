// Notes, as a snapshot streams by, under which of the API server's keys its values are encrypted. That costs etcd nothing.
// A snapshot also holds old revisions and free pages, so a sighting does not yet mean that a key is needed.
import { encryptionOf, MAX_ENCRYPTION_PREFIX } from '../../kubernetes/values.ts';

/** Without its last colon, since Node finds fewer than eight bytes several times faster. */
const MARK = Buffer.from('k8s:enc');

/** What etcd stores just before a value: the tags and varints of the record's revision, its version and the value's length. */
const VARINT = '[\\x80-\\xff]{0,9}[\\x00-\\x7f]';
const RECORD_HEAD = new RegExp(`\\x18(${VARINT})\\x20${VARINT}\\x2a${VARINT}$`);
const MAX_RECORD_HEAD = 33;
const SEAM = MAX_RECORD_HEAD + MAX_ENCRYPTION_PREFIX;

const numberOf = (varint: string) => [...varint].reduceRight((sum, byte) => sum * 128 + (byte.charCodeAt(0) % 128), 0);

export class KeySightings {
  /** For each key, such as `aescbc:v1:key1`, the revisions that wrote a value under it. */
  readonly revisions = new Map<string, Set<number>>();

  /** Passes a snapshot through. */
  async *watch(snapshot: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let tail = Buffer.alloc(0);
    for await (const block of snapshot) {
      this.#note(Buffer.concat([tail, block.subarray(0, SEAM)]));
      this.#note(block);
      tail = Buffer.concat([tail, block.subarray(-SEAM)]).subarray(-SEAM);
      yield block;
    }
    this.#note(tail, tail.length);
  }

  /** A key's name that starts after `last` may be cut short, and is seen whole where this block meets the next. */
  #note(bytes: Buffer, last = bytes.length - MAX_ENCRYPTION_PREFIX): void {
    for (let at = bytes.indexOf(MARK); at >= 0 && at <= last; at = bytes.indexOf(MARK, at + MARK.length)) {
      const revision = bytes.toString('latin1', Math.max(0, at - MAX_RECORD_HEAD), at).match(RECORD_HEAD)?.[1];
      const key = revision && encryptionOf(bytes.subarray(at));
      if (key) this.revisions.set(key, (this.revisions.get(key) ?? new Set<number>()).add(numberOf(revision)));
    }
  }
}
