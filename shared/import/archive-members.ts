// The files in a zip or tar archive, and which of them may be backups. A name is only ever a label, never a path.

import { corrupt, type LifeboatError } from '../core/errors.ts';
import { plural, someOf } from '../core/text.ts';
import { ETCD_2, SNIFF_SIZE, sniff, somethingElse, WAL } from '../snapshot/sniff.ts';
import { dateFromPath } from './name-dates.ts';
import { isCompanion, isNeverBackup } from './names.ts';

// These bound the memory that an archive's list of names can take.
const MAX_ENTRIES = 100_000;
const MAX_NAME = 1024;

export interface Member {
  name: string;
  modified: number;
  chunks(): AsyncIterable<Uint8Array>;
}

export interface Listing {
  /** Those that may be backups. */
  members: Member[];
  /** The names of the rest, apart from folders. */
  others: string[];
}

/** The first bytes of a stream, which is then closed. */
export async function headOf(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  let head = Buffer.alloc(0);
  for await (const chunk of chunks) {
    head = Buffer.concat([head, chunk.subarray(0, SNIFF_SIZE - head.length)]);
    if (head.length === SNIFF_SIZE) break;
  }
  return head;
}

/** What to call the archive's entry number `count`. */
export function labelOf(name: string, count: number): string {
  if (count > MAX_ENTRIES) throw corrupt(`The archive is above its limit of ${MAX_ENTRIES} entries.`);
  if (name.length > MAX_NAME) throw corrupt(`A name in the archive is above its limit of ${MAX_NAME} characters.`);
  return name.replace(/^(\.?\/)+/, '');
}

/** An entry with such a name is not passed over when it holds something else: it may be the newest backup, gone wrong. */
export function promisesSnapshot(path: string): boolean {
  const name = path.slice(path.lastIndexOf('/') + 1);
  if (isCompanion(path.replace(/\.(gz|zst)$/, ''))) return false;
  return /snapshot|(^|\.)(db|snap|backup)(\.|$)/i.test(name) || dateFromPath(name) !== undefined;
}

export function mayBeBackup(name: string, head: Buffer): boolean {
  if (isNeverBackup(name)) return false;
  const { format, wraps } = sniff(head);
  if (format === 'bolt') return true;
  return wraps ? !isCompanion(name) : promisesSnapshot(name);
}

/** Says what an archive is that holds no snapshot. */
export function withoutSnapshot(names: string[]): LifeboatError {
  const has = (pattern: RegExp) => names.some((name) => pattern.test(name));
  if (has(/^resources\/.*\.json$/) && has(/^metadata\/version$/)) {
    return somethingElse({
      description: 'a Velero backup, which holds Kubernetes objects',
      hint: 'Restore it with `velero restore create`, into a cluster that is running.',
    });
  }
  if (has(/snap\/[\da-f-]{33}\.snap$/)) return somethingElse(ETCD_2);
  if (has(/\.wal$/)) return somethingElse({ ...WAL, description: "etcd's log with no database, as etcd 2 keeps it" });
  const content = names.length ? `${plural(names.length, 'other file')} (${someOf(names)})` : 'no files';
  return somethingElse({
    description: `an archive of ${content}`,
    hint: 'Look for the snapshot beside it. An archive must hold the file itself, and not a link to it.',
  });
}
