// Reading checkpoints, and the indexes that many of them are rolled up into.
import * as z from 'zod';
import { compressFrame, decompressFrame } from '../archive/codec/zstd.ts';
import type { JournalFolder } from '../archive/journal-folder.ts';
import { corrupt, hasCode } from '../core/errors.ts';
import { MiB } from '../core/units.ts';
import { FORMAT_VERSION, formatVersion, OUTLINE_FORMAT, parseDocument } from '../model/document.ts';
import {
  type Checkpoint,
  checkpointSchema,
  hashInName,
  type JournalEntry,
  parseJournalName,
  storedHashOf,
} from '../model/journal-entries.ts';

/** Far more than a checkpoint a second comes to. */
const MAX_INDEX_SIZE = 64 * MiB;

const indexSchema = z.object({ formatVersion, checkpoints: z.array(checkpointSchema.extend({ name: z.string() })) });

/** A checkpoint whose content has been read. */
export type ReadCheckpoint = JournalEntry & { checkpoint: Checkpoint };

export function encodeIndex(entries: ReadCheckpoint[]): Promise<Buffer> {
  const checkpoints = entries.map(({ name, checkpoint }) => ({ name, ...checkpoint }));
  // A release that cannot read one of them must refuse the index, and not take it for damaged.
  const version = checkpoints.some((each) => each.formatVersion === OUTLINE_FORMAT) ? OUTLINE_FORMAT : FORMAT_VERSION;
  return compressFrame(Buffer.from(JSON.stringify({ formatVersion: version, checkpoints })));
}

/** Its checkpoints, oldest first. The index's name must agree with them, since readers choose by that. */
export async function decodeIndex(index: JournalEntry, stored: Buffer): Promise<ReadCheckpoint[]> {
  try {
    if (storedHashOf(stored) !== hashInName(index)) throw corrupt('It does not match the hash in its name.');
    const { checkpoints } = parseDocument(indexSchema, await decompressFrame(stored, MAX_INDEX_SIZE), 'Its content');
    const entries = checkpoints.map(({ name, ...checkpoint }) => {
      const entry = parseJournalName(name, 0);
      const isOwn = entry?.kind === 'checkpoint' && !entry.isRollUp && entry.timeline === index.timeline;
      if (!isOwn) throw corrupt('It holds what is no checkpoint of its timeline.');
      return { ...entry, checkpoint };
    });
    const last = entries.at(-1);
    if (entries[0]?.time !== index.since || last?.time !== index.time || last.to !== index.to)
      throw corrupt('It holds other checkpoints than its name says.');
    return entries;
  } catch (error) {
    if (!hasCode(error, 'corrupt')) throw error;
    throw corrupt(`The journal's index ${index.name} is corrupt. ${error.message}`, error);
  }
}

export async function readIndex(journal: JournalFolder, index: JournalEntry): Promise<ReadCheckpoint[]> {
  return decodeIndex(index, await journal.read(index));
}

/** An index stands for the last checkpoint in it. */
export async function readCheckpoint(
  journal: JournalFolder,
  entry: JournalEntry | ReadCheckpoint,
): Promise<Checkpoint> {
  if ('checkpoint' in entry) return entry.checkpoint;
  const last = entry.isRollUp ? (await readIndex(journal, entry)).at(-1) : undefined;
  return last?.checkpoint ?? journal.document(entry, checkpointSchema);
}
