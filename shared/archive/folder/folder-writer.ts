// The changes that are made to a folder. Each is on the disk before it returns.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { type FileHandle, mkdir, open, rm, rmdir, stat, unlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { sha256OfStream } from '../../core/bytes.ts';
import { ignoring } from '../../core/errors.ts';
import { makeFolders, statIfExists, syncDirectory, writeAt } from '../../core/files.ts';
import { SECOND } from '../../core/units.ts';
import { attempt, DRAFTS, nameDraft, newDraftPath, PRIVATE_DIRECTORY, removeAbandonedDrafts } from './folder-drafts.ts';
import { folderFailure } from './folder-errors.ts';

const PRIVATE_FILE = 0o600;

/** FAT rounds a file's time to this. */
const COARSEST_TIME = 2 * SECOND;

interface Content {
  size: number;
  sha256: string;
}

/** Whether the file at `path` has exactly this content. */
async function holds(path: string, { size, sha256 }: Content): Promise<boolean> {
  const stats = await statIfExists(path, { follow: true });
  if (!stats?.isFile() || stats.size !== size) return false;
  return (await sha256OfStream(createReadStream(path)).catch(ignoring('ENOENT'))) === sha256;
}

export class FolderWriter {
  readonly #top: string;
  readonly #signal: AbortSignal;
  /** A file server dates files by its own clock, so each write shows how far this machine is behind it. */
  clockLag = 0;

  constructor(top: string, signal: AbortSignal) {
    this.#top = top;
    this.#signal = signal;
  }

  /** The time that a new file gets. Where none can be made, it is this machine's. */
  async now(): Promise<number> {
    const probe = await newDraftPath(join(this.#top, DRAFTS));
    try {
      await writeFile(probe, '', { flag: 'wx', mode: PRIVATE_FILE });
      const { mtimeMs } = await stat(probe);
      return Math.abs(mtimeMs - Date.now()) > COARSEST_TIME ? Math.floor(mtimeMs) : Date.now();
    } catch {
      return Date.now();
    } finally {
      await rm(probe, { force: true }).catch(() => {});
    }
  }

  /** Returns whether the folder was missing. */
  async createTop(): Promise<boolean> {
    const made = await makeFolders(this.#top, PRIVATE_DIRECTORY);
    for (const folder of made) await syncDirectory(dirname(folder));
    return made.length > 0;
  }

  /** `isStored` is false if the key holds other content. A failure of `source` is passed on as it is. */
  async write(key: string, source: AsyncIterable<Buffer> | Buffer[]): Promise<Content & { isStored: boolean }> {
    const explain = (error: unknown): never => {
      throw folderFailure(error, this.#top, `write ${key}`);
    };
    const { draft, file } = await this.#startDraft().catch(explain);
    try {
      const hash = createHash('sha256');
      let size = 0;
      for await (const chunk of source) {
        this.#signal.throwIfAborted();
        hash.update(chunk);
        await writeAt(file, chunk, size).catch(explain);
        size += chunk.length;
      }
      // NFS may report a full disk only at one of these two.
      await file.sync().catch(explain);
      await file.close().catch(explain);
      this.#signal.throwIfAborted();

      const content = { size, sha256: hash.digest('hex') };
      return { ...content, isStored: await this.#publish(draft, key, content).catch(explain) };
    } finally {
      // The write's own outcome matters more, and a later writer removes what stays.
      await file.close().catch(() => {});
      await rm(draft, { force: true }).catch(() => {});
    }
  }

  /** Returns whether the file was there. */
  async remove(key: string): Promise<boolean> {
    const path = join(this.#top, key);
    if (!(await attempt(unlink(path), 'ENOENT'))) return false;
    await attempt(syncDirectory(dirname(path)), 'ENOENT');
    // Each snapshot's marks have a directory, and those must not pile up. This fails while it holds anything.
    if (/\/marks\/[^/]+\/[^/]+$/.test(key)) await rmdir(dirname(path)).catch(() => {});
    return true;
  }

  async #startDraft(): Promise<{ draft: string; file: FileHandle }> {
    const drafts = join(this.#top, DRAFTS);
    await attempt(mkdir(drafts, { mode: PRIVATE_DIRECTORY }), 'EEXIST');
    // This comes first, since a leftover may be what fills the disk.
    await removeAbandonedDrafts(drafts, Date.now() + this.clockLag);
    const draft = await newDraftPath(drafts);
    return { draft, file: await open(draft, 'wx', PRIVATE_FILE) };
  }

  async #publish(draft: string, key: string, content: Content): Promise<boolean> {
    const path = join(this.#top, key);
    const lag = Math.floor((await statIfExists(draft))?.mtimeMs ?? 0) - Date.now();
    this.clockLag = lag > COARSEST_TIME ? lag : 0;

    await this.#makeParents(key);
    const isStored = (await nameDraft(draft, path, key)) || (await holds(path, content));
    if (isStored) await attempt(syncDirectory(dirname(path)), 'ENOENT');
    return isStored;
  }

  /** One level at a time, so that the folder itself is never made here. */
  async #makeParents(key: string): Promise<void> {
    let parent = this.#top;
    for (const name of key.split('/').slice(0, -1)) {
      const path = join(parent, name);
      if (await attempt(mkdir(path, { mode: PRIVATE_DIRECTORY }), 'EEXIST')) await syncDirectory(parent);
      parent = path;
    }
  }
}
