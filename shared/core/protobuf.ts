// Protobuf's wire format: a message is a list of numbered fields.
import Long from 'long';
import protobuf from 'protobufjs/minimal.js';

// In a bundle, protobufjs does not find `long` by itself, and would round ids.
protobuf.util.Long = Long;
protobuf.configure();

// A tag holds the wire type in its low three bits, and the field's number above them.
const WIRE_TYPE_BITS = 3;
const WIRE_TYPE_MASK = 0b111;
const MAX_TAG = 2 ** 32 - 1;
const VARINT = 0;
const FIXED_64 = 1;
const BYTES = 2;
const FIXED_32 = 5;

/** Each byte of a varint holds a digit below this, lowest first. A byte from here up is followed by another. */
const VARINT_BASE = 128;
const DIGIT_MASK = VARINT_BASE - 1;
const MAX_DIGITS = 10;
/** A `number` holds this many digits exactly. */
const EXACT_DIGITS = 7;
const EXACT_BITS = 49n;

/** Fixed-width numbers are null: no message that we read has one. */
export type WireValue = bigint | Buffer | null;

/**
 * Walks a message that may lie in several buffers, which protobufjs would need copied into one.
 * After each `next()`, take the field with `value()` or `views()`. A malformed message throws a RangeError.
 */
export class FieldReader {
  /** Of the field that `next()` found. */
  number = 0;
  /** How much of the current buffer is read. */
  offset = 0;
  readonly #parts: Buffer[];
  #index = 0;
  #part: Buffer;
  #wireType = VARINT;

  constructor(parts: Buffer[]) {
    this.#parts = parts;
    this.#part = parts[0] ?? Buffer.alloc(0);
  }

  /** False at the message's end. */
  next(): boolean {
    if (!this.#hasMore()) return false;
    const tag = this.#unsigned();
    this.number = tag >>> WIRE_TYPE_BITS;
    this.#wireType = tag & WIRE_TYPE_MASK;
    if (this.number === 0 || tag > MAX_TAG) throw new RangeError('No field can have this number.');
    return true;
  }

  /** Bytes are copied only if they lie in several buffers. */
  value(): WireValue {
    if (this.#wireType === VARINT) return this.#int64();
    if (this.#wireType === BYTES) return this.#bytes(this.#unsigned());
    if (this.#wireType === FIXED_64) this.#take(8);
    else if (this.#wireType === FIXED_32) this.#take(4);
    else throw new RangeError('The wire type is not in use.');
    return null;
  }

  /** A field of bytes, as views of the buffers that hold it. */
  views(): Buffer[] {
    if (this.#wireType !== BYTES) throw new RangeError('The field holds no bytes.');
    return this.#take(this.#unsigned());
  }

  #hasMore(): boolean {
    return this.offset < this.#part.length || this.#moveOn();
  }

  /** Goes to the buffer that holds the next byte. False if there is none. */
  #moveOn(): boolean {
    while (this.offset === this.#part.length) {
      const next = this.#parts[this.#index + 1];
      if (!next) return false;
      this.#index++;
      this.#part = next;
      this.offset = 0;
    }
    return true;
  }

  #byte(): number {
    if (!this.#hasMore()) throw new RangeError('A number is cut short.');
    return this.#part[this.offset++] as number;
  }

  #unsigned(maxDigits = MAX_DIGITS): number {
    let value = 0;
    for (let place = 0, weight = 1; place < maxDigits; place++, weight *= VARINT_BASE) {
      const byte = this.#byte();
      value += (byte & DIGIT_MASK) * weight;
      if (byte < VARINT_BASE) return value;
    }
    throw new RangeError('A number is too long.');
  }

  /** Arithmetic on a bigint is slow, so it is kept for the few integers that need it. */
  #int64(): bigint {
    let low = 0;
    for (let place = 0, weight = 1; place < EXACT_DIGITS; place++, weight *= VARINT_BASE) {
      const byte = this.#byte();
      low += (byte & DIGIT_MASK) * weight;
      if (byte < VARINT_BASE) return BigInt(low);
    }
    const high = this.#unsigned(MAX_DIGITS - EXACT_DIGITS);
    return BigInt.asIntN(64, (BigInt(high) << EXACT_BITS) | BigInt(low));
  }

  #bytes(length: number): Buffer {
    const start = this.offset;
    if (start + length > this.#part.length) return Buffer.concat(this.#take(length));
    this.offset += length;
    return this.#part.subarray(start, this.offset);
  }

  #take(length: number): Buffer[] {
    const views: Buffer[] = [];
    for (let missing = length; missing > 0; ) {
      if (!this.#hasMore()) throw new RangeError('A field is cut short.');
      const part = this.#part;
      const size = Math.min(missing, part.length - this.offset);
      views.push(size === part.length ? part : part.subarray(this.offset, this.offset + size));
      this.offset += size;
      missing -= size;
    }
    return views;
  }
}

export type WireField = [number: number, value: bigint | Buffer | undefined];

/** Writes the fields in the order given, and leaves out only those that are undefined. */
export function encodeMessage(fields: WireField[]): Buffer {
  const writer = protobuf.Writer.create();
  for (const [number, value] of fields) {
    if (value === undefined) continue;
    const tag = number << WIRE_TYPE_BITS;
    if (typeof value === 'bigint') writer.uint32(tag | VARINT).int64(Long.fromBigInt(value));
    else writer.uint32(tag | BYTES).bytes(value);
  }
  const bytes = writer.finish();
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes);
}
