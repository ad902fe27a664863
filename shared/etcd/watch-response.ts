// A watch response, decoded an event at a time. As objects, all of its events can take twenty times its size.
import { FieldReader } from '../core/protobuf.ts';
import type { Change } from '../model/changes.ts';
import type { Item } from '../snapshot/page.ts';
import { decodeFields, decodeKeyValue, revisionKey, tombstoneOf } from '../snapshot/records.ts';

/** The numbers of the fields of etcd's `WatchResponse`, and of its `Event`. */
const RESPONSE = { created: 3, canceled: 4, compactRevision: 5, cancelReason: 6, events: 11 };
const EVENT = { type: 1, kv: 2 };
const DELETE = 1n;

/** What a response says of the watch itself. */
export function watchStatus(response: Buffer) {
  const { numbers, bytes } = decodeFields(response);
  return {
    created: Boolean(numbers[RESPONSE.created]),
    canceled: Boolean(numbers[RESPONSE.canceled]),
    compacted: Boolean(numbers[RESPONSE.compactRevision]),
    cancelReason: bytes[RESPONSE.cancelReason]?.toString() ?? '',
  };
}

interface Event {
  deleted: boolean;
  /** A `KeyValue`. That of a put is byte for byte the record that etcd stores. */
  kv: Buffer;
  /** Where the event ends in the response. */
  end: number;
}

function* eventsIn(response: Buffer): Generator<Event> {
  const field = new FieldReader([response]);
  while (field.next()) {
    const event = field.value();
    if (field.number !== RESPONSE.events) continue;
    if (!Buffer.isBuffer(event)) throw new RangeError('An event is no message.');
    const { numbers, bytes } = decodeFields(event);
    yield { deleted: numbers[EVENT.type] === DELETE, kv: bytes[EVENT.kv] ?? Buffer.alloc(0), end: field.offset };
  }
}

export function* changesIn(response: Buffer): Generator<Change> {
  for (const { deleted, kv } of eventsIn(response)) yield { deleted, ...decodeKeyValue(kv) };
}

/** One revision, left in the response that brought it. */
export interface WatchedRevision {
  revision: bigint;
  /** The part of the response that holds its events. */
  events: Buffer;
  changeCount: number;
  hasDelete: boolean;
  leases: bigint[];
}

export function* revisionsIn(response: Buffer): Generator<WatchedRevision> {
  let current: Omit<WatchedRevision, 'events'> | undefined;
  let start = 0;
  let end = 0;
  for (const event of eventsIn(response)) {
    const { modRevision, lease } = decodeKeyValue(event.kv);
    if (current?.revision !== modRevision) {
      if (current) yield { events: response.subarray(start, end), ...current };
      current = { revision: modRevision, changeCount: 0, hasDelete: false, leases: [] };
      start = end;
    }
    current.changeCount++;
    if (event.deleted) current.hasDelete = true;
    if (lease) current.leases.push(lease);
    end = event.end;
  }
  if (current) yield { events: response.subarray(start, end), ...current };
}

/** The records that etcd stores for a revision. */
export function* recordsOf({ revision, events }: WatchedRevision): Generator<Item> {
  let place = 0;
  for (const { deleted, kv } of eventsIn(events)) {
    const value = deleted ? tombstoneOf(decodeKeyValue(kv).key) : kv;
    yield { key: revisionKey(revision, place, deleted), value };
    place++;
  }
}
