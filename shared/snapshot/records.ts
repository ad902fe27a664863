// The records of etcd's `key` and `lease` buckets.
import { createHash } from 'node:crypto';
import { corrupt } from '../core/errors.ts';
import { encodeMessage, FieldReader } from '../core/protobuf.ts';
import type { Change, KeyValue } from '../model/changes.ts';
import type { Item } from './page.ts';

const NONE = Buffer.alloc(0);

// A record's key is its revision (8 bytes), "_", and its place among that revision's changes (8 bytes).
// The key of a delete, which etcd calls a tombstone, has a "t" after those.
const SEPARATOR = '_'.charCodeAt(0);
const TOMBSTONE = 't'.charCodeAt(0);
const SEPARATOR_AT = 8;
const SUB_REVISION_AT = 9;
const TOMBSTONE_AT = 17;
const PUT_KEY_SIZE = 17;
const TOMBSTONE_KEY_SIZE = 18;

export const LEASE_KEY_SIZE = 8;

/** No message that we read has a higher field. The limit keeps a damaged record from making a huge array. */
const LAST_FIELD = 15;

export function revisionKey(main: bigint, sub = 0, tombstone = false): Buffer {
  const key = Buffer.allocUnsafe(tombstone ? TOMBSTONE_KEY_SIZE : PUT_KEY_SIZE);
  key.writeBigUInt64BE(main, 0);
  key[SEPARATOR_AT] = SEPARATOR;
  key.writeBigUInt64BE(BigInt(sub), SUB_REVISION_AT);
  if (tombstone) key[TOMBSTONE_AT] = TOMBSTONE;
  return key;
}

function isRevisionKey(key: Buffer): boolean {
  if (key[SEPARATOR_AT] !== SEPARATOR) return false;
  // Revisions are signed, and never negative.
  if (key.readInt8(0) < 0) return false;
  if (key.length === TOMBSTONE_KEY_SIZE) return key[TOMBSTONE_AT] === TOMBSTONE;
  return key.length === PUT_KEY_SIZE;
}

export function revisionOf(key: Buffer): bigint {
  if (!isRevisionKey(key)) throw corrupt('A record has a malformed revision.');
  return key.readBigUInt64BE(0);
}

/** A record's place among the changes of its revision. The low four of its eight bytes are enough for that. */
export const subRevisionOf = (key: Buffer) => key.readUInt32BE(SUB_REVISION_AT + 4);

export const isTombstone = (key: Buffer) => key.length === TOMBSTONE_KEY_SIZE;

/** The varint and byte fields of a flat protobuf message, by number. */
export function decodeFields(message: Buffer) {
  const numbers: (bigint | undefined)[] = [];
  const bytes: (Buffer | undefined)[] = [];
  try {
    const field = new FieldReader([message]);
    while (field.next()) {
      const value = field.value();
      if (value === null || field.number > LAST_FIELD) continue;
      if (typeof value === 'bigint') numbers[field.number] = value;
      else bytes[field.number] = value;
    }
  } catch (cause) {
    throw corrupt('A record is not valid protobuf.', cause);
  }
  return { numbers, bytes };
}

/** A tombstone holds only its key. The record that a revision bump leaves is empty, and has the empty key. */
export function decodeKeyValue(record: Buffer): KeyValue {
  const { numbers, bytes } = decodeFields(record);
  return {
    key: bytes[1] ?? NONE,
    createRevision: numbers[2] ?? 0n,
    modRevision: numbers[3] ?? 0n,
    version: numbers[4] ?? 0n,
    value: bytes[5] ?? NONE,
    lease: numbers[6] ?? 0n,
  };
}

/** The put or the delete that a record of the `key` bucket stands for. */
export const toChange = ({ key, value }: Item): Change =>
  Object.assign(decodeKeyValue(value), { modRevision: revisionOf(key), deleted: isTombstone(key) });

const isZero = (value: Buffer | bigint) => (typeof value === 'bigint' ? value === 0n : value.length === 0);

/** Fields in order and zeros left out, byte for byte as etcd writes them: HashKV depends on it. */
const encodeFields = (values: (Buffer | bigint)[]) =>
  encodeMessage(values.map((value, index) => [index + 1, isZero(value) ? undefined : value]));

/** What etcd stores for a delete. */
export const tombstoneOf = (key: Buffer) => encodeFields([key]);

/** The records that etcd stores for one revision's changes. */
export const toRecords = (changes: Change[]): Item[] =>
  changes.map(({ deleted, key, createRevision, modRevision, version, value, lease }, sub) => ({
    key: revisionKey(modRevision, sub, deleted),
    value: deleted ? tombstoneOf(key) : encodeFields([key, createRevision, modRevision, version, value, lease]),
  }));

/** Identifies a revision by its records, whether they come from a snapshot or from a watch. */
export function digestOf(records: Iterable<Item>): string {
  const hash = createHash('sha256');
  // One byte for the length of the key, and four for that of the value.
  const lengths = Buffer.alloc(5);
  for (const { key, value } of records) {
    lengths.writeUInt8(key.length, 0);
    lengths.writeUInt32BE(value.length, 1);
    hash.update(lengths).update(key).update(value);
  }
  return hash.digest('hex');
}

export function decodeLease(record: Buffer): { id: bigint; ttl: bigint } {
  const { numbers } = decodeFields(record);
  return { id: numbers[1] ?? 0n, ttl: numbers[2] ?? 0n };
}

export function leaseRecord(id: bigint, ttl: bigint): Item {
  const key = Buffer.alloc(LEASE_KEY_SIZE);
  key.writeBigInt64BE(id);
  return { key, value: encodeFields([id, ttl]) };
}

/** In the order of etcd's enum. */
const ALARM_TYPES = ['NONE', 'NOSPACE', 'CORRUPT'];

export function decodeAlarm(key: Buffer): string {
  const { numbers } = decodeFields(key);
  const type = Number(numbers[2] ?? 0);
  return ALARM_TYPES[type] ?? 'UNKNOWN';
}
