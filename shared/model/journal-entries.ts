// The journal's objects. Their names say enough to plan a replay from a listing alone.

import * as z from 'zod';
import { sha256 } from '../core/bytes.ts';
import { storedDigest } from './digests.ts';
import { count, decimal, formatVersion, time } from './document.ts';
import { idPrefix, newId, timeOfId } from './ids.ts';

const SUFFIXES = { segment: 'seg.zst', checkpoint: 'checkpoint.json', gap: 'gap.json' } as const;

export type JournalKind = keyof typeof SUFFIXES;

/** What an encrypted segment's name adds, for those who cannot open it. */
export interface Sealed {
  recipientSet: string;
  /** The outline of its last revision, from which the journal goes on. Format 2 has the full digest. */
  endDigest: string;
  /** See `storedHashOf`. */
  storedHash: string;
}

export const storedHashOf = (stored: Buffer) => sha256(stored).slice(0, 16);

export interface JournalEntry {
  name: string;
  kind: JournalKind;
  /** Every change up to `to` had been made by then. For a gap, when it was found. */
  time: number;
  timeline: string;
  /** A segment's first revision. Otherwise the same as `to`. */
  from: bigint;
  to: bigint;
  size: number;
  sealed?: Sealed;
  /** It stands for many objects. Of segments it is a longer one, or a pack. Of checkpoints it is an index, named after the last. */
  isRollUp?: boolean;
  /** A second copy of some segments, which an earlier release wrote to spare readers requests. */
  isInterim?: boolean;
  /** The time of an index's first checkpoint. */
  since?: number;
  /** By the store's clock. Only a listing of the store itself knows it. */
  storedAt?: number;
}

const KINDS = Object.keys(SUFFIXES) as JournalKind[];

/** `<id>_<timeline>_[<from>-]<to>.<suffix>` */
const NAME_PATTERN = /^(\d{8}T\d{9}Z-[0-9a-z]+)_([0-9a-z-]+)_(?:(\d{1,19})-)?(\d{1,19})\.([a-z.]+)$/;

export function journalName(kind: JournalKind, at: number, timeline: string, from: bigint, to = from): string {
  const revisions = kind === 'segment' ? `${from}-${to}` : `${to}`;
  return `${newId(at)}_${timeline}_${revisions}.${SUFFIXES[kind]}`;
}

const SEALED_ENDING = /_([0-9a-f]{16})_([0-9a-f]{32}|[0-9a-f]{64})_([0-9a-f]{16})\.seg\.(zst\.age|pack)$/;
const INDEX_ENDING = /_(\d{8}T\d{9}Z)\.index\.json\.zst$/;
const PLAIN_ENDING = `.${SUFFIXES.segment}`;
/** A roll-up's id ends in `r`, or `i` for an interim one, and its stored hash. A random ending is hexadecimal, and has neither. */
const ROLL_UP_ID = /^\w+-[ri]([0-9a-f]{16})_/;
const INTERIM_ID = /^\w+-i/;

/** The name under which an interim roll-up's bytes are an ordinary roll-up. */
export const lastingName = ({ name }: JournalEntry) => name.replace('Z-i', 'Z-r');

/** Turns a segment's name into that of its encrypted form. */
export const sealedName = (name: string, { recipientSet, endDigest, storedHash }: Sealed, ending = 'zst.age') =>
  name.replace(PLAIN_ENDING, `_${recipientSet}_${endDigest}_${storedHash}.seg.${ending}`);

/** What `storedHashOf` must give for an object, if its name says. */
export const hashInName = ({ name, sealed }: JournalEntry) => sealed?.storedHash ?? name.match(ROLL_UP_ID)?.[1];

/** `members` are consecutive segments, or checkpoints from the oldest. */
export function rollUpName(members: JournalEntry[], storedHash: string): string {
  const [first] = members;
  const last = members.at(-1);
  if (!first || !last) throw new Error('A roll-up holds at least one object.');
  const newest = members.reduce((latest, { time }) => Math.max(latest, time), 0);
  const start = `${idPrefix(newest)}-r${storedHash}_${last.timeline}`;
  if (last.kind === 'checkpoint') return `${start}_${last.to}_${idPrefix(first.time)}.index.json.zst`;
  const plainName = `${start}_${first.from}-${last.to}${PLAIN_ENDING}`;
  return last.sealed ? sealedName(plainName, { ...last.sealed, storedHash }, 'pack') : plainName;
}

/** Undefined for a name that is not ours, or is of a kind from a later release. */
export function parseJournalName(name: string, size: number): JournalEntry | undefined {
  const isRollUp = ROLL_UP_ID.test(name);
  const [, since] = name.match(INDEX_ENDING) ?? [];
  if (since) {
    const last = parsePlainName(name.replace(INDEX_ENDING, `.${SUFFIXES.checkpoint}`), size);
    return last && isRollUp ? { ...last, name, isRollUp, since: timeOfId(since) } : undefined;
  }

  const [, recipientSet = '', endDigest = '', storedHash = '', ending] = name.match(SEALED_ENDING) ?? [];
  const entry = parsePlainName(ending ? name.replace(SEALED_ENDING, PLAIN_ENDING) : name, size);
  if (!entry) return undefined;
  if (isRollUp && entry.kind === 'segment') entry.isRollUp = true;
  if (entry.isRollUp && INTERIM_ID.test(name)) entry.isInterim = true;
  if (!ending) return entry;
  return isRollUp === (ending === 'pack')
    ? { ...entry, name, sealed: { recipientSet, endDigest, storedHash } }
    : undefined;
}

function parsePlainName(name: string, size: number): JournalEntry | undefined {
  const match = name.match(NAME_PATTERN);
  if (!match) return;
  const [, id = '', timeline = '', from, to = '', suffix] = match;
  const kind = KINDS.find((each) => SUFFIXES[each] === suffix);
  const madeAt = timeOfId(id);
  if (!kind || Number.isNaN(madeAt)) return;
  return { name, kind, time: madeAt, timeline, from: BigInt(from ?? to), to: BigInt(to), size };
}

export const checkpointSchema = z.object({
  formatVersion,
  time,
  timeline: z.string(),
  clusterId: z.string(),
  revision: decimal,
  revisionDigest: storedDigest.nullable(),
  /** These two let a later run prove this revision after etcd has compacted at it. */
  liveKeys: count.optional(),
  liveKeysDigest: storedDigest.optional(),
});

export const gapSchema = z.object({
  formatVersion,
  time,
  timeline: z.string(),
  /** The last revision that was stored before the gap. */
  revision: decimal,
  reason: z.string(),
  /** The history provably differs. The next backup starts a new timeline, even if compaction removes the proof. */
  reset: z.boolean(),
});

export const segmentHeaderSchema = z.object({
  formatVersion,
  timeline: z.string(),
  clusterId: z.string(),
  from: decimal,
  to: decimal,
  /** The digest of revision `from - 1`, which ties this segment to what came before it. The full one, if that was known. */
  previousDigest: storedDigest,
  /** Its outline, for a reader that starts from an encrypted snapshot's manifest. */
  previousOutline: storedDigest.optional(),
  /** Each lease that a record mentions, with its granted TTL in seconds; null if it had ended, or is unknown. */
  leases: z.record(z.string().regex(/^-?\d{1,19}$/), z.int().positive().nullable()),
});

export type Checkpoint = z.infer<typeof checkpointSchema>;
export type SegmentHeader = z.infer<typeof segmentHeaderSchema>;
