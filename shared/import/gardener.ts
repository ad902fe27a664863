// A gardener delta: a JSON array of events, then its SHA-256.

import { createReadStream } from 'node:fs';
import * as z from 'zod';
import { sha256OfStream } from '../core/bytes.ts';
import { corrupt } from '../core/errors.ts';
import { fileSource, readBlocks, withFile } from '../core/files.ts';
import { formatBytes, MiB } from '../core/units.ts';
import type { Change, Revision } from '../model/changes.ts';
import { objectsOf } from './json-array.ts';

const CHECKSUM = 32;
/** The type of a delete in etcd's events. */
const DELETE = 1n;

// A revision is held in memory whole.
const MAX_REVISION_EVENTS = 1_000_000;
const MAX_REVISION_SIZE = 128 * MiB;

/** JSON.parse would round a lease id, so these fields' numbers are put in quotes first. */
const INTEGER_FIELD = /("(?:type|create_revision|mod_revision|version|lease)"\s*:\s*)(-?\d{1,19})/g;

const NONE = Buffer.alloc(0);

const integer = z
  .string()
  .regex(/^-?\d{1,19}$/)
  .transform(BigInt)
  .pipe(z.int64())
  .default(0n);
const bytes = z
  .string()
  .transform((text) => Buffer.from(text, 'base64'))
  .default(NONE);

const eventSchema = z.object({
  time: z.iso.datetime({ offset: true }),
  etcdEvent: z.object({
    type: integer,
    kv: z.object({
      key: bytes,
      value: bytes,
      create_revision: integer,
      mod_revision: integer,
      version: integer,
      lease: integer,
    }),
  }),
});

/** An unpacked delta whose checksum is right. */
export interface Delta {
  path: string;
  jsonSize: number;
}

export interface ReceivedRevision extends Revision {
  /** When gardener received the last of its events. */
  time: number;
}

export function openDelta(path: string): Promise<Delta> {
  return withFile(path, 'r', async (file) => {
    const source = await fileSource(file);
    const jsonSize = source.size - CHECKSUM;
    if (jsonSize <= 0) throw corrupt('The delta is too short to hold events and a checksum.');
    const checksum = await source.read(jsonSize, CHECKSUM);
    if ((await sha256OfStream(readBlocks(file, jsonSize))) !== checksum.toString('hex'))
      throw corrupt('The delta does not match its checksum.');
    return { path, jsonSize };
  });
}

function parseEvent(text: string): { change: Change; time: number } {
  let event: z.infer<typeof eventSchema>;
  try {
    event = eventSchema.parse(JSON.parse(text.replace(INTEGER_FIELD, '$1"$2"')));
  } catch {
    // The cause is dropped, because the parser may quote the delta, which holds the cluster's secrets.
    throw corrupt("The delta is not gardener's list of events.");
  }
  const { type, kv } = event.etcdEvent;
  const { key, value, version, lease, create_revision: createRevision, mod_revision: modRevision } = kv;
  return {
    change: { deleted: type === DELETE, key, value, version, lease, createRevision, modRevision },
    // Rounded up, since Date.parse drops what is below a millisecond.
    time: Date.parse(event.time) + 1,
  };
}

/** Reads a delta one revision at a time. */
export async function* revisionsOf({ path, jsonSize }: Delta, signal: AbortSignal): AsyncGenerator<ReceivedRevision> {
  let current: ReceivedRevision | undefined;
  let size = 0;
  for await (const text of objectsOf(createReadStream(path, { end: jsonSize - 1 }))) {
    signal.throwIfAborted();
    const { change, time } = parseEvent(text);
    if (current?.revision !== change.modRevision) {
      if (current) yield current;
      current = { revision: change.modRevision, changes: [], time };
      size = 0;
    }
    current.changes.push(change);
    current.time = Math.max(current.time, time);
    size += change.key.length + change.value.length;
    if (size > MAX_REVISION_SIZE || current.changes.length > MAX_REVISION_EVENTS) {
      const limit = `${MAX_REVISION_EVENTS} events or ${formatBytes(MAX_REVISION_SIZE)}`;
      throw corrupt(`Revision ${current.revision} is above its limit of ${limit}.`);
    }
  }
  if (current) yield current;
}
