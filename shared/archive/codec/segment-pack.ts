// Encrypted segments, one after another in one object. It takes no key to make or check.
// docs/internals/storage.md gives the layout.
import * as z from 'zod';
import { corrupt } from '../../core/errors.ts';
import { count, ENCRYPTED_FORMAT, formatVersion, parseDocument } from '../../model/document.ts';
import { type JournalEntry, parseJournalName } from '../../model/journal-entries.ts';

const MAGIC = Buffer.from('LBJP');
/** The magic, and four bytes for the length of the JSON header. */
const PREAMBLE = 8;

const headerSchema = z.object({ formatVersion, segments: z.array(z.object({ name: z.string(), size: count })) });

/** A segment, and its bytes as they are stored. */
export interface Fetched {
  entry: JournalEntry;
  stored: Buffer;
}

export function encodePack(members: Fetched[]): Buffer {
  const segments = members.map(({ entry, stored }) => ({ name: entry.name, size: stored.length }));
  const header = Buffer.from(JSON.stringify({ formatVersion: ENCRYPTED_FORMAT, segments }));
  const preamble = Buffer.alloc(PREAMBLE, MAGIC);
  preamble.writeUInt32BE(header.length, MAGIC.length);
  return Buffer.concat([preamble, header, ...members.map(({ stored }) => stored)]);
}

/** Checks that it holds exactly the revisions that its name says, in order. */
export function decodePack({ entry: pack, stored }: Fetched): Fetched[] {
  if (stored.length < PREAMBLE || !stored.subarray(0, MAGIC.length).equals(MAGIC)) throw corrupt('It is not a pack.');
  let at = PREAMBLE + stored.readUInt32BE(MAGIC.length);
  const { segments } = parseDocument(headerSchema, stored.subarray(PREAMBLE, at), 'Its header');

  const members: Fetched[] = [];
  let reached = pack.from - 1n;
  for (const { name, size } of segments) {
    const entry = parseJournalName(name, size);
    const follows = entry?.timeline === pack.timeline && entry.from === reached + 1n;
    if (!follows || !entry.sealed || entry.isRollUp) throw corrupt('Its segments do not follow one another.');
    members.push({ entry, stored: stored.subarray(at, at + size) });
    at += size;
    reached = entry.to;
  }
  if (at !== stored.length || reached !== pack.to) throw corrupt('It holds other segments than its name says.');
  return members;
}
