// Takes encryption, compression and archives off a file, in whatever order they come, and hands on what is inside.
import { stat, writeFile } from 'node:fs/promises';
import type { Codec } from '../archive/codec/codec.ts';
import { corrupt } from '../core/errors.ts';
import { withNamelessFile } from '../core/nameless-file.ts';
import { type FileKind, sniff } from '../snapshot/sniff.ts';
import { type Content, decryptTo, withFileContent } from './age-file.ts';
import { Allowance, limitFor } from './allowance.ts';
import {
  headOf,
  type Listing,
  type Member,
  mayBeBackup,
  promisesSnapshot,
  withoutSnapshot,
} from './archive-members.ts';
import { type Dating, inOrder } from './chronology.ts';
import { type Compression, decompress, isCompression } from './decompress.ts';
import { EARLIEST } from './name-dates.ts';
import { gardenerName } from './names.ts';
import { withTarMembers } from './tar-members.ts';
import { withZipMembers } from './zip-members.ts';

/** Enough for a compressed tar of encrypted zips, with room to spare. It stops an archive that holds itself. */
const MAX_LAYERS = 6;

export interface Candidate {
  /** Its path or its s3:// URL. */
  name: string;
  modified: number;
  /** Lets `use` read it where it lies. */
  withContent<T>(use: (content: Content) => Promise<T>): Promise<T>;
  /** Gives `use` a local file, which is temporary if it has to be fetched. */
  withPath<T>(use: (path: string) => Promise<T>): Promise<T>;
}

export const localFile = (path: string, modified: number): Candidate => ({
  name: path,
  modified,
  withContent: (use) => withFileContent(path, use),
  withPath: (use) => use(path),
});

/** A file with nothing more to take off. It need not be a snapshot. */
export interface Unwrapped {
  name: string;
  date: Dating;
  wasEncrypted: boolean;
  /** The most that `chunks` will give before it fails. */
  limit: number;
  chunks(): AsyncIterable<Uint8Array>;
}

export interface Visitor {
  codec: Codec;
  signal: AbortSignal;
  visit(file: Unwrapped): Promise<void>;
  /** Gets the failure of one entry of an archive. If it returns, the other entries are still visited. */
  fail(name: string, error: unknown): void;
  /** Whether the candidate is to be passed over, once it is decrypted. */
  isStray?(kind: FileKind): boolean;
  /** Gets the names of a stray candidate, or of an archive's entries that are no backups. */
  leftOut?(names: string[], archive?: string): void;
}

interface Layer extends Member {
  date: Dating;
  depth: number;
  wasEncrypted: boolean;
  /** Set if the content lies in a file already. */
  path?: string;
  /** Set in an archive. */
  entryName?: string;
  wasDecompressed?: boolean;
}

interface Walk extends Visitor {
  /** What all the snapshots in the candidate may come to. */
  content: Allowance;
  /** The same for the temporary files at each depth. */
  temporary: Allowance[];
}

const inFile = (path: string) => ({ path, chunks: () => decompress(path, undefined) });

function compressionOf(format: string, { name, entryName = name, wasDecompressed }: Layer): Compression | undefined {
  // An LZW stream has no signature, so only its name tells.
  const isLzw = /\.Z(\.final)?(\.age)?$/.test(entryName) && !['bolt', 'compress', 'age'].includes(format);
  if (isLzw && !wasDecompressed) return 'lzw';
  return isCompression(format) ? format : undefined;
}

function allowanceAt(walk: Walk, depth: number): Allowance {
  walk.temporary[depth] ??= new Allowance(walk.content.limit, walk.signal);
  return walk.temporary[depth];
}

function withPath<T>(walk: Walk, layer: Layer, use: (path: string) => Promise<T>): Promise<T> {
  if (layer.path) return use(layer.path);
  return withNamelessFile(async (path) => {
    await writeFile(path, allowanceAt(walk, layer.depth).meter(layer.chunks()));
    return use(path);
  });
}

/** The archive's members, named and dated as the files of a folder would be. */
function layersOf(archive: Layer, members: Member[]): Layer[] {
  const files = members.map(({ name, modified, chunks }) => {
    // Some writers leave an entry's time at zero.
    const isPlausible = modified >= EARLIEST && modified <= archive.modified;
    const label = `${archive.name}/${name}`;
    return { name: label, entryName: name, chunks, modified: isPlausible ? modified : archive.modified };
  });
  return inOrder(files).map((file) => {
    const sharesDate = file.date.named?.time === archive.date.named?.time;
    const isContested = file.date.isContested || (sharesDate && archive.date.isContested);
    // An entry's name is shown only if it tells something.
    const name = files.length === 1 && sharesDate && !gardenerName(file.name) ? archive.name : file.name;
    const { wasEncrypted, depth } = archive;
    return { ...file, name, date: { ...file.date, isContested }, wasEncrypted, depth: depth + 1 };
  });
}

async function openArchive(walk: Walk, archive: Layer, { members, others }: Listing): Promise<boolean> {
  const skipped = [...others];
  let holdsBackup = false;
  for (const layer of layersOf(archive, members)) {
    const { name, entryName = '' } = layer;

    try {
      if (await open(walk, layer)) holdsBackup = true;
      else skipped.push(entryName);
    } catch (error) {
      holdsBackup = true;
      walk.fail(name, error);
    }
  }
  if (holdsBackup) {
    walk.leftOut?.(skipped, archive.name);
    return true;
  }
  if (archive.entryName !== undefined && !promisesSnapshot(archive.entryName)) return false;
  throw withoutSnapshot(skipped);
}

const openAge = (walk: Walk, layer: Layer, path: string) =>
  withNamelessFile(async (plain) => {
    const isAge = await withFileContent(path, (content) => decryptTo(plain, content, walk.codec, walk.signal));
    if (!isAge) throw corrupt('The age header is damaged.');
    return open(walk, { ...layer, ...inFile(plain), wasEncrypted: true, depth: layer.depth + 1 });
  });

/** Returns false for an archive's entry that turns out to be no backup. */
async function open(walk: Walk, layer: Layer): Promise<boolean> {
  const { name, date, wasEncrypted, depth, entryName } = layer;
  if (depth > MAX_LAYERS) throw corrupt(`It is above the limit of ${MAX_LAYERS} layers of packing.`);
  const head = await headOf(layer.chunks());
  const { format } = sniff(head);
  const openListing = (listing: Listing) => openArchive(walk, layer, listing);

  const compression = compressionOf(format, layer);
  if (compression) {
    const inner = { ...layer, path: undefined, wasDecompressed: true, depth: depth + 1 };
    return withPath(walk, layer, (path) => open(walk, { ...inner, chunks: () => decompress(path, compression) }));
  }
  if (format === 'age') return withPath(walk, layer, (path) => openAge(walk, layer, path));
  if (format === 'zip') return withPath(walk, layer, (path) => withZipMembers(path, openListing));
  if (format === 'tar') return withTarMembers(layer.chunks(), allowanceAt(walk, depth), walk.signal, openListing);

  if (entryName !== undefined && !mayBeBackup(entryName, head)) return false;
  const { content } = walk;
  await walk.visit({ name, date, wasEncrypted, limit: content.limit, chunks: () => content.meter(layer.chunks()) });
  return true;
}

/** Visits each file in a candidate that may be a backup, oldest first. Every temporary copy is nameless. */
export async function unwrap(candidate: Candidate & { date: Dating }, visitor: Visitor): Promise<void> {
  const { name, modified, date } = candidate;
  const { codec, signal } = visitor;

  async function start(path: string, wasEncrypted: boolean): Promise<void> {
    const layer = { name, modified, date, wasEncrypted, depth: 0, ...inFile(path) };
    if (visitor.isStray?.(sniff(await headOf(layer.chunks())))) {
      visitor.leftOut?.([name]);
      return;
    }
    const { size } = await stat(path);
    await open({ ...visitor, content: new Allowance(limitFor(size), signal), temporary: [] }, layer);
  }

  // It is decrypted where it lies, so that an object for which there is no key is not downloaded.
  await withNamelessFile(async (plain) => {
    const wasEncrypted = await candidate.withContent((content) => decryptTo(plain, content, codec, signal));
    if (wasEncrypted) await start(plain, true);
    else await candidate.withPath((path) => start(path, false));
  });
}
