import pMap from 'p-map';
import { collect, inParallel, PARALLEL_REQUESTS } from '../../core/async.ts';
import { sourceOf } from '../../core/bytes.ts';
import { hasCode, unlessDamaged } from '../../core/errors.ts';
import { MiB } from '../../core/units.ts';
import { parseDocument } from '../../model/document.ts';
import { checkpointSchema, gapSchema, type JournalEntry } from '../../model/journal-entries.ts';
import { isRedundant, overlapsOf } from '../../model/roll-ups.ts';
import { decodeIndex, readIndex } from '../../store/checkpoints.ts';
import { checkSegment } from '../../store/segments.ts';
import type { Store } from '../../store/store.ts';
import type { CopyRecord } from './copy-record.ts';
import type { Side } from './side.ts';
import type { Transfer } from './transfer.ts';

/** Above this size, only two entries are in memory at a time. */
const LARGE_ENTRY = MiB;

export interface JournalPlan {
  missing: JournalEntry[];
  present: JournalEntry[];
  pruned: JournalEntry[];
  /** The destination's objects that hold what is present. */
  holders: JournalEntry[];
}

/** Those of `entries` that the destination has rolled up by itself, and so no longer lists. */
async function rolledUpIn({ store, journal }: Side, entries: JournalEntry[]): Promise<Set<JournalEntry>> {
  const held = await inParallel(overlapsOf(entries, journal), async ({ rollUp, singles }) => {
    if (rollUp.kind === 'segment') return singles;
    const names = new Set((await unlessDamaged(readIndex(store.journal, rollUp)))?.map(({ name }) => name));
    return singles.filter(({ name }) => names.has(name));
  });
  return new Set(held.flat());
}

export async function planEntries(from: Side, to: Side, record: CopyRecord): Promise<JournalPlan> {
  const sizes = new Map(to.journal.map(({ name, size }) => [name, size]));
  const plan: JournalPlan = { missing: [], present: [], pruned: [], holders: [] };
  const unlisted = from.journal.filter(({ name }) => !sizes.has(name));
  const rolledUp = await rolledUpIn(to, unlisted);
  for (const entry of from.journal) {
    if (sizes.get(entry.name) === entry.size || rolledUp.has(entry)) plan.present.push(entry);
    else if (!sizes.has(entry.name) && record.hasPrunedEntry(entry)) plan.pruned.push(entry);
    else plan.missing.push(entry);
  }
  const names = new Set(plan.present.map(({ name }) => name));
  for (const { rollUp } of overlapsOf(unlisted, to.journal)) names.add(rollUp.name);
  plan.holders = to.journal.filter(({ name }) => names.has(name));
  return plan;
}

/** An encrypted segment is checked by the hash in its name, and a plain one by its own checksum. */
async function check({ archive }: Store, entry: JournalEntry, body: Buffer): Promise<void> {
  if (entry.kind === 'checkpoint' && entry.isRollUp) await decodeIndex(entry, body);
  else if (entry.kind === 'checkpoint') parseDocument(checkpointSchema, body, entry.name);
  if (entry.kind === 'gap') parseDocument(gapSchema, body, entry.name);
  if (entry.kind === 'segment')
    await checkSegment(archive.codec, { ...entry, size: body.length, object: sourceOf(body) });
}

/** Returns false if the source has rolled it up or pruned it meanwhile. */
async function copyEntry(transfer: Transfer, entry: JournalEntry): Promise<boolean> {
  const path = `journal/${entry.name}`;
  const body = await transfer.read(path);
  if (!body) {
    transfer.isOvertaken = true;
    return false;
  }
  await check(transfer.from, entry, body);
  await transfer.write(path, body);
  return true;
}

async function isSound(store: Store, entry: JournalEntry, body: Buffer): Promise<boolean> {
  try {
    await check(store, entry, body);
    return true;
  } catch (error) {
    if (hasCode(error, 'corrupt')) return false;
    throw error;
  }
}

async function readBack(transfer: Transfer, entry: JournalEntry): Promise<void> {
  const path = `journal/${entry.name}`;
  const body = await transfer.read(path, transfer.to);
  if (!body) {
    transfer.isOvertaken = true;
    return;
  }
  if (!(await isSound(transfer.to, entry, body))) throw transfer.differs(path);
  if (entry.kind === 'segment' || entry.isRollUp) return;
  // A checkpoint or a gap has no checksum, so only the source's can vouch for it.
  const original = await transfer.read(path);
  if (original && !original.equals(body) && (await isSound(transfer.from, entry, original)))
    throw transfer.differs(path);
}

const concurrencyFor = (entries: JournalEntry[]) => ({
  concurrency: entries.some(({ size }) => size > LARGE_ENTRY) ? 2 : PARALLEL_REQUESTS,
});

export async function checkJournal(transfer: Transfer, { holders }: JournalPlan): Promise<void> {
  const checkOne = (entry: JournalEntry) =>
    transfer.checkPresent(`journal/${entry.name}`, () => readBack(transfer, entry));
  await pMap(holders, checkOne, concurrencyFor(holders));
}

/** A listing is not one moment: it can miss both a roll-up and what that replaces. A second listing shows the roll-up. */
export async function missedRollUp({ store, journal }: Side): Promise<boolean> {
  const listed = new Set(journal.map(({ name }) => name));
  const now = await collect(store.journal.oldestFirst());
  const added = now.filter(({ isRollUp, name }) => isRollUp && !listed.has(name));
  return overlapsOf(journal, added).filter(isRedundant).length < added.length;
}

/** A checkpoint says that all before it is stored, so those go last. Returns the entries that arrived. */
export async function copyJournal(transfer: Transfer, entries: JournalEntry[]): Promise<Set<JournalEntry>> {
  const copied = new Set<JournalEntry>();
  async function copyOne(entry: JournalEntry): Promise<void> {
    if (await transfer.isolated(`journal/${entry.name}`, () => copyEntry(transfer, entry))) copied.add(entry);
  }
  for (const kind of ['gap', 'segment', 'checkpoint']) {
    if (transfer.isOvertaken) break;
    const ofKind = entries.filter((entry) => entry.kind === kind);
    await pMap(ofKind, copyOne, concurrencyFor(ofKind));
  }
  return copied;
}

/** For each timeline, the last name before the first entry that did not arrive. `journal` is oldest first. */
export function deliveredUpTo(journal: JournalEntry[], undelivered: Set<JournalEntry>): Record<string, string> {
  const upTo: Record<string, string> = {};
  const broken = new Set<string>();
  for (const entry of journal) {
    if (undelivered.has(entry)) broken.add(entry.timeline);
    if (!broken.has(entry.timeline)) upTo[entry.timeline] = entry.name;
  }
  return upTo;
}
