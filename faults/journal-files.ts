// The journal's names, indexes and packs, read by docs/internals/storage.md with none of the product's code.
import assert from 'node:assert/strict';
import { zstdDecompressSync } from 'node:zlib';

export const JOURNAL = 'default/journal/';

const ENDINGS = {
  'seg.zst': 'segment',
  'seg.zst.age': 'segment',
  'seg.pack': 'segment',
  'checkpoint.json': 'checkpoint',
  'index.json.zst': 'index',
  'gap.json': 'gap',
} as const;

/** An encrypted segment's name has three more parts, and an index's has one. The model has no use for them. */
const NAME = /^([^_-]+)-([^_]+)_([^_]+)_(\d+)(?:-(\d+))?(?:_[^_.]+){0,3}\.(.+)$/;

export interface JournalFile {
  key: string;
  kind: (typeof ENDINGS)[keyof typeof ENDINGS];
  time: number;
  timeline: string;
  from: number;
  to: number;
  rollUp?: 'joined segments' | 'packs' | 'indexes';
}

const timeOf = (stamp: string) =>
  Date.parse(stamp.replace(/(....)(..)(..)T(..)(..)(..)(...)Z/, '$1-$2-$3T$4:$5:$6.$7Z'));

function rollUpWith(ending: string): JournalFile['rollUp'] {
  if (ending === 'seg.pack') return 'packs';
  return ending === 'index.json.zst' ? 'indexes' : 'joined segments';
}

function journalFile(key: string): JournalFile {
  const [, stamp = '', random = '', timeline = '', from, to = from, ending = ''] =
    key.slice(JOURNAL.length).match(NAME) ?? [];
  const kind = ENDINGS[ending as keyof typeof ENDINGS];
  assert(kind, `The model cannot read the name of ${key}`);
  const rollUp = random.startsWith('r') ? rollUpWith(ending) : undefined;
  return { key, kind, time: timeOf(stamp), timeline, from: Number(from), to: Number(to), rollUp };
}

export const journalFilesAmong = (keys: Iterable<string>) =>
  [...keys].filter((key) => key.startsWith(JOURNAL)).map(journalFile);

/** An index's JSON. Nothing may follow its one frame. */
export function unpackIndex(stored: Buffer): string {
  const { buffer, engine } = zstdDecompressSync(stored, { info: true }) as unknown as {
    buffer: Buffer;
    engine: { bytesWritten: number };
  };
  assert.equal(engine.bytesWritten, stored.length, 'An index holds more than one frame');
  return String(buffer);
}

/** The checkpoints in an index, by the names that they had. */
export function checkpointsIn(stored: Buffer): JournalFile[] {
  const { checkpoints } = JSON.parse(unpackIndex(stored));
  return checkpoints.map(({ name }: { name: string }) => journalFile(JOURNAL + name));
}

/** A pack's JSON header, and the bytes of each segment. Nothing may follow the last. */
export function unpackPack(stored: Buffer): { header: string; segments: Buffer[] } {
  assert.equal(stored.toString('latin1', 0, 4), 'LBJP', 'A pack does not start with LBJP');
  let at = 8 + stored.readUInt32BE(4);
  const header = stored.toString('utf8', 8, at);
  const segments: Buffer[] = [];
  for (const { size } of JSON.parse(header).segments) {
    segments.push(stored.subarray(at, at + size));
    at += size;
  }
  assert.equal(at, stored.length, 'A pack holds other bytes than its header says');
  return { header, segments };
}
