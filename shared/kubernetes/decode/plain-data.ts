// Reads JSON and CBOR into the plain data that kubectl prints.

import { decode as parseCbor } from 'cborg';
import { isInteger, parse as parseLossless } from 'lossless-json';
import { startsWith } from '../../core/bytes.ts';
import { compare } from '../../core/order.ts';
import { CBOR_MAGIC } from '../values.ts';

/** Far deeper than any real object, and shallow enough for every recursive printer. */
const MAX_DEPTH = 200;

/** Its message never quotes the value, which may be a Secret's. */
export class Malformed extends Error {}

/** Where in an object the reading is, and what could not be shown as it is stored. */
export class Trail {
  readonly notes = new Set<string>();
  readonly removed = new Set<string>();
  readonly bigIntegers: boolean;
  private readonly path: string[] = [];

  constructor({ bigIntegers = false } = {}) {
    this.bigIntegers = bigIntegers;
  }

  get levelsLeft(): number {
    return MAX_DEPTH - this.path.length;
  }

  within<T>(name: string, read: () => T): T {
    if (!this.levelsLeft) throw new Malformed(`it is nested more than ${MAX_DEPTH} levels deep`);
    this.path.push(name);
    const result = read();
    this.path.pop();
    return result;
  }

  noteRemoved(name: string): void {
    this.removed.add([...this.path, name].join('.'));
  }

  note(remark: string): void {
    this.notes.add(`${this.path.filter(Boolean).join('.')} (${remark})`.trimStart());
  }
}

/** kubectl prints keys in order. */
export function sortedObject(entries: [string, unknown][]): Record<string, unknown> {
  if (!isInOrder(entries.map(([key]) => key))) entries.sort((a, b) => compare(a[0], b[0]));
  const object: Record<string, unknown> = {};
  for (const [key, value] of entries) {
    // `fromEntries` is much slower than assigning, but keeps this key as plain data.
    if (key === '__proto__') return Object.fromEntries(entries);
    object[key] = value;
  }
  return object;
}

const isInOrder = (keys: string[]) => keys.every((key, at) => at === 0 || (keys[at - 1] as string) < key);

/** JavaScript would round an integer beyond 2^53, so that one stays a bigint, or keeps its digits as text and is reported. */
export function exactInteger(value: bigint, trail: Trail): number | bigint | string {
  const number = Number(value);
  if (Number.isSafeInteger(number)) return number;
  if (trail.bigIntegers) return value;
  trail.note('a very large number, shown as text');
  return String(value);
}

function toPlain(value: unknown, trail: Trail): unknown {
  if (typeof value === 'bigint') return exactInteger(value, trail);
  if (typeof value !== 'object' || value === null) return value;
  // Kubernetes writes text to CBOR as byte strings.
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (Array.isArray(value)) return value.map((item) => trail.within('', () => toPlain(item, trail)));

  return sortedObject(
    (value instanceof Map ? [...value] : Object.entries(value)).map(([key, item]) => {
      const name = key instanceof Uint8Array ? Buffer.from(key).toString() : key;
      if (typeof name !== 'string') throw new Malformed('a field has no name');
      return [name, trail.within(name, () => toPlain(item, trail))];
    }),
  );
}

/** Whether parsed JSON has its keys in order, no rounded integer, and at most `levels` levels. Nearly all of Kubernetes' has. */
function isPlain(value: unknown, levels: number): boolean {
  if (typeof value === 'number') return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return true;
  if (levels <= 0) return false;
  if (Array.isArray(value)) return value.every((item) => isPlain(item, levels - 1));
  let last = '';
  for (const key in value) {
    if (key < last || !isPlain((value as Record<string, unknown>)[key], levels - 1)) return false;
    last = key;
  }
  return true;
}

/** 2^53 has 16 digits. */
const LONG_INTEGER = /[:,[]\s*-?\d{16}/;

/** Puts the exact integers into what JSON.parse read. lossless-json's own result would lack a key named `__proto__`. */
function withExactIntegers(value: unknown, lossless: unknown): unknown {
  if (typeof value === 'number') return typeof lossless === 'bigint' ? lossless : value;
  if (typeof value !== 'object' || value === null) return value;
  const twin = Object(lossless);
  if (Array.isArray(value)) return value.map((item, index) => withExactIntegers(item, twin[index]));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withExactIntegers(item, twin[key])]));
}

function parsed<T>(format: string, parse: () => T): T {
  try {
    return parse();
  } catch {
    // The parser's error is dropped, because it quotes the value.
    throw new Malformed(`its ${format} is not valid`);
  }
}

const exactNumber = (digits: string) => (isInteger(digits) ? BigInt(digits) : Number(digits));

const CBOR_OPTIONS = { useMaps: true, allowUndefined: false, allowNaN: false, allowInfinity: false };

export function readJsonOrCbor(bytes: Buffer, trail: Trail): unknown {
  if (startsWith(bytes, CBOR_MAGIC)) {
    const value = parsed('CBOR', () => parseCbor(bytes.subarray(CBOR_MAGIC.length), CBOR_OPTIONS));
    return toPlain(value, trail);
  }
  const text = bytes.toString();
  const value = parsed('JSON', () => JSON.parse(text));
  if (isPlain(value, trail.levelsLeft)) return value;
  const exact = () => withExactIntegers(value, parseLossless(text, null, exactNumber));
  return toPlain(LONG_INTEGER.test(text) ? parsed('JSON', exact) : value, trail);
}
