// Reads a kit's files from this host.

import type { Stats } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Wanted } from '../../config/distributions/distribution.ts';
import { errno, LifeboatError, usage } from '../../core/errors.ts';
import { SCRATCH_PREFIX, statIfExists } from '../../core/files.ts';
import { compare } from '../../core/order.ts';
import type { Reporter } from '../../core/reporter.ts';
import { formatBytes, MiB } from '../../core/units.ts';
import { type KitEntry, MODE_BITS, parentsOf } from './kit-tar.ts';
import { REPLACED_MARK } from './place-files.ts';

/** A kit is held in memory. Keys and manifests take far less, so more than this is a mistake, such as a data directory. */
const MAX_BYTES = 32 * MiB;
const MAX_ENTRIES = 10_000;

export interface Gathered extends KitEntry {
  /** Changes whenever the file is written, and tells nothing of its content. */
  version: string;
}

const isOurLeftover = (name: string) => name.startsWith(SCRATCH_PREFIX) || name.includes(REPLACED_MARK);

function entryOf(name: string, { mode, uid, gid, mtime, ino, size, mtimeMs, ctimeMs }: Stats): Gathered {
  return { name, mode: mode & MODE_BITS, uid, gid, mtime, version: [ino, size, mtimeMs, ctimeMs].join() };
}

class Gathering {
  readonly entries = new Map<string, Gathered>();
  readonly #report: Reporter;
  #bytes = 0;

  constructor(report: Reporter) {
    this.#report = report;
  }

  async add({ path, as = path, optional }: Wanted): Promise<void> {
    const stats = await statIfExists(path, { follow: true });
    if (!stats && optional) return;
    if (!stats) throw usage(`There is no ${path}.`, 'Check the path, and run this on the control-plane host.');
    if (!stats.isFile() && !stats.isDirectory()) {
      throw usage(`${path} is neither a file nor a directory.`, 'Name the files that a recovery needs.');
    }
    const name = resolve(as).slice(1);
    if (!name) throw usage('A kit cannot hold the whole disk.', 'Name the files that a recovery needs.');
    for (const parent of parentsOf(name)) {
      const found = await statIfExists(`/${parent}`, { follow: true });
      if (found) this.entries.set(parent, entryOf(parent, found));
    }
    await this.#visit(path, name, stats, []);
  }

  /** Links are followed: what they lead to would be lost with the host. */
  async #visit(path: string, name: string, stats: Stats, above: string[]): Promise<void> {
    if (stats.isFile()) return this.#read(path, name, stats);
    if (!stats.isDirectory()) return this.#leaveOut(path, 'is neither a file nor a directory');
    const identity = `${stats.dev}:${stats.ino}`;
    if (above.includes(identity)) return this.#leaveOut(path, 'is a link to a directory above it');
    this.#count(path, 0);
    this.entries.set(name, entryOf(name, stats));
    for (const child of await readdir(path)) {
      if (isOurLeftover(child)) continue;
      const childPath = join(path, child);
      const found = await statIfExists(childPath, { follow: true });
      if (found) await this.#visit(childPath, `${name}/${child}`, found, [...above, identity]);
      else this.#leaveOut(childPath, 'is a link that leads nowhere');
    }
  }

  async #read(path: string, name: string, stats: Stats): Promise<void> {
    if (this.entries.has(name)) return;
    this.#count(path, stats.size);
    const entry = entryOf(name, stats);
    const content = await readFile(path);
    if (entryOf(name, await stat(path)).version !== entry.version) {
      throw new LifeboatError('conflict', `${path} changed while it was read.`, 'Nothing was stored. Try again.');
    }
    this.entries.set(name, { ...entry, content });
  }

  #count(path: string, bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= MAX_BYTES && this.entries.size < MAX_ENTRIES) return;
    throw new LifeboatError(
      'too-large',
      `With ${path}, the kit would pass its limit of ${formatBytes(MAX_BYTES)} or ${MAX_ENTRIES} files.`,
      'Name only keys, certificates and configuration. Leave out data directories and logs.',
    );
  }

  #leaveOut(path: string, reason: string): void {
    this.#report.warn(`${path} ${reason}, so it is left out.`);
  }
}

/** Sorted by name, so a directory comes before what it holds. Of two files with one name, the first is taken. */
export async function gather(wanted: Wanted[], report: Reporter): Promise<Gathered[]> {
  const gathering = new Gathering(report);
  try {
    for (const each of wanted) await gathering.add(each);
  } catch (cause) {
    if (errno(cause) !== 'EACCES') throw cause;
    const { path } = cause as NodeJS.ErrnoException;
    throw new LifeboatError('file-failed', `This user may not read ${path}.`, 'Run this as root.', { cause });
  }
  return [...gathering.entries.values()].sort((a, b) => compare(a.name, b.name));
}
