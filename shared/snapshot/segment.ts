// A journal segment, before compression. docs/internals/storage.md gives the layout.
import { createHash } from 'node:crypto';
import { corrupt } from '../core/errors.ts';
import { release } from '../core/memory.ts';
import { MiB } from '../core/units.ts';
import { parseDocument } from '../model/document.ts';
import { type SegmentHeader, segmentHeaderSchema } from '../model/journal-entries.ts';
import type { Item } from './page.ts';
import { revisionOf, subRevisionOf } from './records.ts';

const MAGIC = Buffer.from('LBJS');
/** The magic, and four bytes for the length of the JSON header. */
const PREAMBLE = 8;
/** One byte for the length of the key, and four for that of the value. */
const RECORD_HEADER = 5;
/** A SHA-256 of all that comes before it. */
const CHECKSUM = 32;

/** A segment ends with the revision that takes it past this. */
export const SEGMENT_TARGET = 4 * MiB;
export const MAX_SEGMENT_SIZE = 256 * MiB;

/** The records of one revision, as etcd stores them. */
export interface Recorded {
  revision: bigint;
  records: Item[];
}

export interface Segment {
  header: SegmentHeader;
  revisions: Recorded[];
}

export const recordedSize = (records: Item[]) =>
  records.reduce((sum, { key, value }) => sum + RECORD_HEADER + key.length + value.length, 0);

const checksum = (bytes: Buffer) => createHash('sha256').update(bytes).digest();

function* recordsIn(bytes: Buffer, start: number, end: number): Generator<Item> {
  for (let at = start; at < end; ) {
    const keyEnd = at + RECORD_HEADER + bytes.readUInt8(at);
    const valueEnd = keyEnd + bytes.readUInt32BE(at + 1);
    if (valueEnd > end) throw corrupt('A record runs past its end.');
    yield { key: bytes.subarray(at + RECORD_HEADER, keyEnd), value: bytes.subarray(keyEnd, valueEnd) };
    at = valueEnd;
  }
}

/** A segment's records, copied into one buffer as they come. As objects they would take many times the memory. */
export class SegmentBody {
  size = 0;
  #bytes = Buffer.alloc(0);

  append({ key, value }: Item): void {
    this.#makeRoom(this.size + RECORD_HEADER + key.length + value.length);
    let at = this.#bytes.writeUInt8(key.length, this.size);
    at = this.#bytes.writeUInt32BE(value.length, at);
    at += key.copy(this.#bytes, at);
    this.size = at + value.copy(this.#bytes, at);
  }

  /** The records from this offset on. They are valid until the body changes. */
  recordsFrom(offset: number): Iterable<Item> {
    return recordsIn(this.#bytes, offset, this.size);
  }

  /** Returns the whole segment, and is empty afterwards. */
  finish(header: SegmentHeader): Buffer {
    const json = Buffer.from(JSON.stringify(header));
    const bytes = Buffer.allocUnsafe(PREAMBLE + json.length + this.size + CHECKSUM);
    let at = MAGIC.copy(bytes);
    at = bytes.writeUInt32BE(json.length, at);
    at += json.copy(bytes, at);
    at += this.#bytes.copy(bytes, at, 0, this.size);
    checksum(bytes.subarray(0, at)).copy(bytes, at);
    release(this.#bytes);
    this.#bytes = Buffer.alloc(0);
    this.size = 0;
    return bytes;
  }

  #makeRoom(size: number): void {
    if (size <= this.#bytes.length) return;
    // Pages that are never written take no memory.
    const larger = Buffer.allocUnsafe(2 * size);
    this.#bytes.copy(larger, 0, 0, this.size);
    release(this.#bytes);
    this.#bytes = larger;
  }
}

export function encodeSegment({ header, revisions }: Segment): Buffer {
  const body = new SegmentBody();
  for (const { records } of revisions) {
    for (const record of records) body.append(record);
  }
  return body.finish(header);
}

/** Checks the checksum, and that the segment holds exactly the revisions that its header names, in order. */
export function decodeSegment(bytes: Buffer): Segment {
  const end = bytes.length - CHECKSUM;
  if (end < PREAMBLE || !bytes.subarray(0, MAGIC.length).equals(MAGIC)) throw corrupt('It is not a journal segment.');
  if (!checksum(bytes.subarray(0, end)).equals(bytes.subarray(end))) throw corrupt('It does not match its checksum.');
  const at = PREAMBLE + bytes.readUInt32BE(MAGIC.length);
  if (at > end) throw corrupt('Its header runs past its end.');
  const header = parseDocument(segmentHeaderSchema, bytes.subarray(PREAMBLE, at), 'Its header');

  const revisions: Recorded[] = [];
  let current: Recorded = { revision: BigInt(header.from) - 1n, records: [] };
  for (const record of recordsIn(bytes, at, end)) {
    const { key } = record;
    const revision = revisionOf(key);
    if (revision === current.revision + 1n) {
      current = { revision, records: [] };
      revisions.push(current);
    }
    const inCurrentRevision = revisions.length > 0 && revision === current.revision;
    if (!inCurrentRevision || subRevisionOf(key) !== current.records.length) {
      throw corrupt('Its records are out of order.');
    }
    current.records.push(record);
  }
  if (!revisions.length || current.revision !== BigInt(header.to)) throw corrupt('It ends before its last revision.');
  return { header, revisions };
}
