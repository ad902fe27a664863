// Reads a stored object into fields that can be changed, and writes those back. Nothing is lost on the way: what this
// release does not know, or has no need to look into, stays bytes.

import { isUtf8 } from 'node:buffer';
import { stringify } from 'lossless-json';
import { startsWith } from '../../core/bytes.ts';
import { compare } from '../../core/order.ts';
import { encodeMessage, type WireField, type WireValue } from '../../core/protobuf.ts';
import { SECOND } from '../../core/units.ts';
import type { Field } from '../decode/built-in-kinds.ts';
import { SPECIAL_MESSAGES } from '../decode/leaf-types.ts';
import { Malformed, readJsonOrCbor, Trail } from '../decode/plain-data.ts';
import { kinds } from '../decode/stored-object.ts';
import { asBytes, asInteger, splitFields, textAt } from '../decode/wire-fields.ts';
import type { Draft } from '../object.ts';
import { PROTOBUF_MAGIC } from '../values.ts';

type Wire = [number: number, values: WireValue[]];

function joinFields(fields: Wire[]): Buffer {
  const flat: WireField[] = [];
  for (const [number, values] of fields.toSorted(([a], [b]) => a - b)) {
    for (const value of values) {
      if (value === null) throw new Malformed('it has a number of fixed width, which no Kubernetes kind has');
      flat.push([number, value]);
    }
  }
  return encodeMessage(flat);
}

function readValue(type: string, value: WireValue | undefined): unknown {
  if (type === 'bool') return asInteger(value) !== 0n;
  if (type === 'int32' || type === 'int64') return asInteger(value);
  const bytes = asBytes(value);
  if (type === 'string') return isUtf8(bytes) ? bytes.toString() : bytes;
  return type === 'bytes' || SPECIAL_MESSAGES.has(type) ? bytes : readMessage(type, bytes);
}

function writeValue(type: string, value: unknown): WireValue {
  if (Buffer.isBuffer(value)) return value;
  // A new time is given as in JSON.
  if (type === 'Time') return joinFields([[1, [BigInt(Math.floor(Date.parse(String(value)) / SECOND))]]]);
  if (typeof value === 'string') return Buffer.from(value);
  if (typeof value === 'object') return writeMessage(type, value as Draft);
  return BigInt(value as bigint | number | boolean);
}

function readField({ shape, type }: Field, values: WireValue[]): unknown {
  if (shape === '[]') return values.map((value) => readValue(type, value));
  if (shape !== '{}') return readValue(type, values.at(-1));
  const entries = values.map((entry) => splitFields(asBytes(entry)));
  return Object.fromEntries(entries.map((entry) => [textAt(entry, 1), readValue(type, entry.get(2)?.at(-1))]));
}

function writeField({ shape, type }: Field, value: unknown): WireValue[] {
  if (shape === '[]') return (value as unknown[]).map((item) => writeValue(type, item));
  if (shape !== '{}') return [writeValue(type, value)];
  const entries = Object.entries(value as Draft).sort(([a], [b]) => compare(a, b));
  return entries.map(([name, item]) =>
    joinFields([
      [1, [Buffer.from(name)]],
      [2, [writeValue(type, item)]],
    ]),
  );
}

/** A field that is unknown, inlined or not among `only` stays as it is stored, and goes by its number, as in `#42`. */
function readMessage(message: string, bytes: Buffer, only?: string[]): Draft {
  const fields = kinds.fieldsOf(message);
  const entries = [...splitFields(bytes)].map(([number, values]) => {
    const field = fields.get(number);
    const isRead = field?.name && (!only || only.includes(field.name));
    return isRead ? [field.name, readField(field, values)] : [`#${number}`, values];
  });
  return Object.fromEntries(entries);
}

function writeMessage(message: string, draft: Draft): Buffer {
  const wire: Wire[] = [];
  for (const [number, field] of kinds.fieldsOf(message)) {
    if (draft[field.name] !== undefined) wire.push([number, writeField(field, draft[field.name])]);
  }
  for (const [name, values] of Object.entries(draft)) {
    if (name.startsWith('#')) wire.push([Number(name.slice(1)), values as WireValue[]]);
  }
  return joinFields(wire);
}

export interface OpenValue {
  draft: Draft;
  /** The value with the draft as it is by then. */
  toBytes(): Buffer;
}

/** CBOR is written back as JSON, which every API server reads. */
function openJson(value: Buffer): OpenValue {
  const draft = readJsonOrCbor(value, new Trail({ bigIntegers: true })) as Draft;
  return { draft, toBytes: () => Buffer.from(`${stringify(draft)}\n`) };
}

/** For a value that is not encrypted, and that the decoder can read. */
export function openValue(value: Buffer, only?: string[]): OpenValue {
  if (!startsWith(value, PROTOBUF_MAGIC)) return openJson(value);
  const { envelope, body, message } = kinds.unwrap(value);
  if (!message) return openJson(body);
  const draft = readMessage(message, body, only);
  const toBytes = () => {
    envelope.set(2, [writeMessage(message, draft)]);
    return Buffer.concat([PROTOBUF_MAGIC, joinFields([...envelope])]);
  };
  return { draft, toBytes };
}
