// Whether a cluster has our history at a revision whose events it can no longer give in full.
// Ids cannot tell: a cluster that is restored with the same flags keeps its id, and soon passes its old revision.

import { createHash } from 'node:crypto';
import type { IKeyValue, IRangeRequest, IRangeResponse } from 'etcd3';
import { free } from '../core/memory.ts';
import { MiB } from '../core/units.ts';
import { type Digests, matches } from '../model/digests.ts';
import type { Position } from '../model/reset.ts';
import { digestsOf, Outline } from '../snapshot/outline.ts';
import { type Connection, isTooLarge, saysCompacted } from './connection.ts';
import { ALL_KEYS } from './rpc.ts';
import { Watch } from './watch.ts';
import { recordsOf } from './watch-response.ts';

// etcd walks the rest of its index for each page, so pages grow for as long as they are light.
const FIRST_PAGE_KEYS = 2;
const MAX_PAGE_KEYS = 16_384;
const PAGE_BYTES = 4 * MiB;
/** Large values may follow small ones. A page above this is refused unread, and asked for again with fewer keys. */
const MAX_PAGE_BYTES = 4 * PAGE_BYTES;
const SHRINK_FACTOR = 16;

async function rangeAt(
  connection: Connection,
  revision: string,
  request: IRangeRequest,
  maxResponse?: number,
): Promise<IRangeResponse | 'compacted' | 'too-large'> {
  const whole = { ...ALL_KEYS, revision, serializable: true, ...request };
  try {
    return await connection.call('KV/Range', whole, connection.settings.idleTimeout, maxResponse);
  } catch (error) {
    if (saysCompacted(error)) return 'compacted';
    if (isTooLarge(error)) return 'too-large';
    throw connection.explain(error, `read the keys at revision ${revision}`);
  }
}

export async function liveKeysAt(connection: Connection, revision: string): Promise<number | undefined> {
  const reply = await rangeAt(connection, revision, { count_only: true });
  return typeof reply === 'string' ? undefined : Number(reply.count);
}

/**
 * Shows `visit` every live key at a revision, in order. It must copy the bytes that it keeps.
 * False if etcd could not give them all.
 */
export async function eachKeyAt(
  connection: Connection,
  revision: string,
  visit: (kv: IKeyValue) => void,
): Promise<boolean> {
  let key = ALL_KEYS.key;
  let limit = FIRST_PAGE_KEYS;
  for (;;) {
    const page = await rangeAt(connection, revision, { key, limit }, limit > 1 ? MAX_PAGE_BYTES : undefined);
    if (page === 'too-large' && limit > 1) {
      limit = Math.ceil(limit / SHRINK_FACTOR);
      continue;
    }
    if (typeof page === 'string') return false;
    let bytes = 0;
    for (const kv of page.kvs) {
      visit(kv);
      bytes += kv.key.length + kv.value.length;
    }
    const last = page.kvs.at(-1);
    if (!last || !page.more) return true;
    key = Buffer.concat([last.key, Buffer.alloc(1)]);
    // All of a page's keys and values are views of its one message.
    free(last.key.buffer);
    limit = Math.min(Math.ceil((limit * PAGE_BYTES) / bytes), limit * 2, MAX_PAGE_KEYS);
  }
}

/**
 * The digests of every live key at a revision, which a compaction at that revision does not change.
 * Values count in the full one: a restored cluster may well write the same keys in the same order.
 * docs/internals/storage.md has the layout.
 */
export async function liveKeysDigestsAt(
  connection: Connection,
  revision: string,
): Promise<Required<Digests> | undefined> {
  const hash = createHash('sha256').update(`${revision}\n`);
  const outline = new Outline().add(`${revision}\n`);
  const isWhole = await eachKeyAt(connection, revision, (kv) => {
    const numbers = [kv.key.length, kv.value.length, kv.create_revision, kv.mod_revision, kv.version, kv.lease];
    const line = `${numbers.join(' ')}\n`;
    outline.add(line);
    hash.update(line).update(kv.key).update(kv.value);
  });
  return isWhole ? { full: hash.digest('hex'), outline: outline.digest() } : undefined;
}

/**
 * The digests of the events that compaction has left of a revision, if they are ours. Old releases drop its deletes, so a
 * difference proves nothing, and a match could hide a delete that we never saw. The number of keys would show that one.
 */
export async function matchingSurvivors(connection: Connection, known: Position): Promise<Digests | undefined> {
  if (known.liveKeys === undefined) return undefined;
  if (known.liveKeys !== (await liveKeysAt(connection, known.revision))) return undefined;
  // If nothing is left of the revision, nothing comes.
  const watch = new Watch(connection, BigInt(known.revision));
  try {
    const first = await watch.next(connection.settings.commandTimeout);
    if (typeof first === 'string') return undefined;
    const digests = digestsOf(recordsOf(first));
    return matches(known.revisionDigest, digests) ? digests : undefined;
  } finally {
    watch.close();
  }
}
