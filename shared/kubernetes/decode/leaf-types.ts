// The types whose JSON is not made of their fields: scalars, and messages that Kubernetes prints in a way of their own.
import type { WireValue } from '../../core/protobuf.ts';
import { exactInteger, Malformed, readJsonOrCbor, Trail } from './plain-data.ts';
import { asBytes, asInteger, bytesAt, integerAt, splitFields, textAt, type WireFields } from './wire-fields.ts';

type ReadLeaf = (value: WireValue | undefined, trail: Trail) => unknown;

const int32 = (value: bigint) => Number(BigInt.asIntN(32, value));

export const SCALARS = new Map<string, ReadLeaf>([
  ['string', (value) => asBytes(value).toString()],
  ['bytes', (value) => asBytes(value).toString('base64')],
  ['bool', (value) => asInteger(value) !== 0n],
  ['int32', (value) => int32(asInteger(value))],
  ['int64', (value, trail) => exactInteger(asInteger(value), trail)],
]);

/** Go's zero time, the start of the year 1, in seconds since 1970. */
const ZERO_TIME = -62_135_596_800n;

function timeToSeconds(fields: WireFields): string | undefined {
  const seconds = integerAt(fields, 1);
  if (fields.size === 0 || seconds === ZERO_TIME) return undefined;
  const date = new Date(Number(seconds) * 1000);
  if (Number.isNaN(date.getTime())) throw new Malformed('a time is out of range');
  return date.toISOString().replace('.000Z', '');
}

function time(fields: WireFields): string | null {
  const whole = timeToSeconds(fields);
  return whole ? `${whole}Z` : null;
}

function microTime(fields: WireFields): string | null {
  const whole = timeToSeconds(fields);
  const microseconds = String(integerAt(fields, 2) / 1000n).padStart(6, '0');
  return whole ? `${whole}.${microseconds}Z` : null;
}

function intOrString(fields: WireFields): number | string {
  const isString = integerAt(fields, 1) === 1n;
  return isString ? textAt(fields, 3) : int32(integerAt(fields, 2));
}

function embeddedJson(fields: WireFields, trail: Trail): unknown {
  const raw = bytesAt(fields, 1);
  return raw.length > 0 ? readJsonOrCbor(raw, trail) : null;
}

const MAX_RECENT_FIELD_SETS = 64;
/** In bytes. A Pod's has a few thousand, but a ConfigMap's can have a million, which must not stay in memory. */
const MAX_SHARED_SIZE = 16_000;
const recentFieldSets = new Map<string, unknown>();

/**
 * A `fieldsV1` of `managedFields`. These are half of a Pod, and replicas have the same, so it is parsed once for them all.
 * Their objects then share the result, which must never be changed.
 */
function fieldSet(fields: WireFields, trail: Trail): unknown {
  const bytes = bytesAt(fields, 1);
  if (bytes.length > MAX_SHARED_SIZE) return embeddedJson(fields, trail);
  const stored = bytes.toString('latin1');
  if (recentFieldSets.has(stored)) return recentFieldSets.get(stored);
  const ownTrail = new Trail();
  const set = embeddedJson(fields, ownTrail);
  // A note belongs to one object, so a set that needs one is not shared.
  if (ownTrail.notes.size) return embeddedJson(fields, trail);
  if (recentFieldSets.size === MAX_RECENT_FIELD_SETS) recentFieldSets.clear();
  recentFieldSets.set(stored, set);
  return set;
}

const stringList = (fields: WireFields) => (fields.get(1) ?? []).map((item) => asBytes(item).toString());

/** Reads a message whose fields are numbered from 1 to `lastField`. */
function message(lastField: number, read: (fields: WireFields, trail: Trail) => unknown): ReadLeaf {
  return (value, trail) => {
    const fields = splitFields(asBytes(value));
    for (const number of fields.keys()) {
      if (number > lastField) trail.note(`field ${number}`);
    }
    return read(fields, trail);
  };
}

export const SPECIAL_MESSAGES = new Map<string, ReadLeaf>([
  ['Time', message(2, time)],
  ['MicroTime', message(2, microTime)],
  ['Quantity', message(1, (fields) => textAt(fields, 1) || '0')],
  ['IntOrString', message(3, intOrString)],
  ['RawExtension', message(1, embeddedJson)],
  ['FieldsV1', message(1, fieldSet)],
  ['StringList', message(1, stringList)],
]);
