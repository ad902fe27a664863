// The cache's folder. It takes no lock: a file gets its name only when it is whole, and an open one outlives its removal.
// Nothing that goes wrong here fails a command.
import { randomUUID } from 'node:crypto';
import { type FileHandle, lstat, open, readdir, rename, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { CacheSettings } from '../../config/cache-settings.ts';
import { type ByteSource, sha256 } from '../../core/bytes.ts';
import type { Context } from '../../core/context.ts';
import { errno, messageOf } from '../../core/errors.ts';
import { fileSource, makeFolders, statIfExists } from '../../core/files.ts';
import { streamTo } from '../../core/stream-to.ts';
import { formatBytes, MINUTE } from '../../core/units.ts';
import type { Manifest } from '../../model/manifest.ts';
import { BLOCK_SIZE, type Content, openSealed, seal, sealedSize } from './cache-file.ts';
import { OWN_FILE, removeOldCopies } from './old-copies.ts';

/** Any change to what an entry holds needs a new one, or new names for the entries. */
const VERSION = 'v2';
/** A writer touches its draft all the time, so one that rests this long has been killed or has stalled. */
const DRAFT_LIFE = MINUTE;
/** The disk may be etcd's own, so an entry never takes more than this share of what is free. */
const MAX_SHARE_OF_FREE_SPACE = 1 / 4;

const OTHERS_MAY_WRITE = 0o022;
const OTHERS_MAY_USE = 0o077;

export interface CacheKey {
  /** Everything that decides the content. */
  facts: string;
  /** What it takes to read the entry. Empty if the store is not encrypted. */
  secret: string;
}

const secretOf = ({ facts, secret }: CacheKey) => `${facts}\n${secret}`;

async function makePrivate(path: string, forbiddenModes: number): Promise<void> {
  await makeFolders(path, 0o700);
  const stats = await lstat(path);
  if (!stats.isDirectory()) throw new Error(`${path} is a symbolic link`);
  if (stats.uid !== process.geteuid?.()) throw new Error(`${path} belongs to another user`);
  if (stats.mode & forbiddenModes) throw new Error(`${path} is open to other users`);
}

export class CacheFolder {
  readonly #settings: CacheSettings;
  readonly #context: Context;
  readonly #path: string;
  readonly #openFiles: FileHandle[] = [];
  #mayWrite = true;

  private constructor(settings: CacheSettings, context: Context) {
    this.#settings = settings;
    this.#context = context;
    this.#path = join(settings.dir, VERSION);
  }

  /**
   * Undefined where copies of `snapshot` would be readable in a folder that nobody chose. Also, with a warning, if the
   * folder cannot be made or is not private.
   */
  static async open(settings: CacheSettings, context: Context, snapshot: Manifest): Promise<CacheFolder | undefined> {
    if (!snapshot.encryption && !settings.isNamed) return undefined;
    const folder = new CacheFolder(settings, context);
    try {
      await makePrivate(settings.dir, OTHERS_MAY_WRITE);
      await makePrivate(folder.#path, OTHERS_MAY_USE);
      if (settings.isNamed) await removeOldCopies(settings.dir, context.report);
      await folder.#makeRoom(0);
      return folder;
    } catch (error) {
      folder.#warn('is not used', error);
      return undefined;
    }
  }

  /** It can be read until `close`. A read that throws has dropped the entry. */
  async find(key: CacheKey): Promise<ByteSource | undefined> {
    try {
      const file = await open(this.#pathOf(key), 'r');
      const content = await this.#contentOf(key, file);
      // The time of access decides what goes first, and a mount may not keep it. That of the write decides the age.
      await file.utimes(new Date(), (await file.stat()).mtime).catch(() => {});
      return content;
    } catch (error) {
      if (errno(error) !== 'ENOENT') await this.#drop(key);
      return undefined;
    }
  }

  /** Keeps it if it can. A failure of the content itself is thrown, and nothing is kept. */
  async keep(key: CacheKey, content: Content): Promise<void> {
    await (await this.#write(key, content))?.close();
  }

  /** `keep`, and then `find`. What was written can be read even if another command has taken its room meanwhile. */
  async keepAndRead(key: CacheKey, content: Content): Promise<ByteSource | undefined> {
    const file = await this.#write(key, content);
    return file && this.#contentOf(key, file).catch(() => this.#drop(key));
  }

  async close(): Promise<void> {
    for (const file of this.#openFiles.splice(0)) await file.close();
  }

  async #contentOf(key: CacheKey, file: FileHandle): Promise<ByteSource> {
    this.#openFiles.push(file);
    const content = await openSealed(await fileSource(file, this.#context.signal), secretOf(key));
    const dropAndThrow = async (error: unknown) => {
      await this.#drop(key);
      throw error;
    };
    return { size: content.size, read: (offset, length) => content.read(offset, length).catch(dropAndThrow) };
  }

  /** The whole file, still open. */
  async #write(key: CacheKey, content: Content): Promise<FileHandle | undefined> {
    if (!this.#mayWrite) return undefined;
    const { signal } = this.#context;
    let hasContentFailed = false;
    async function* chunks() {
      try {
        for await (const chunk of content.chunks) {
          signal.throwIfAborted();
          yield chunk;
        }
      } catch (error) {
        hasContentFailed = true;
        throw error;
      }
    }
    const size = sealedSize(content.size);
    const draft = `${this.#pathOf(key)}.${randomUUID()}.draft`;
    let file: FileHandle | undefined;
    try {
      await this.#requireRoom(size);
      file = await open(draft, 'wx+', 0o600);
      // Another command then counts all of it towards the bound.
      await file.truncate(size);
      await streamTo(file, seal(secretOf(key), { size: content.size, chunks: chunks() }));
      await this.#publish(draft, key);
      return file;
    } catch (error) {
      await file?.close().catch(() => {});
      await rm(draft, { force: true }).catch(() => {});
      if (hasContentFailed) throw error;
      this.#mayWrite = false;
      this.#warn('did not keep this', error);
      return undefined;
    }
  }

  async #publish(draft: string, key: CacheKey): Promise<void> {
    try {
      await rename(draft, this.#pathOf(key));
    } catch (error) {
      // Another command needed the room, or took a stalled download for a killed one. There is nothing to correct.
      if (errno(error) === 'ENOENT') return;
      throw error;
    }
    // Two commands may have made room at the same moment.
    await this.#makeRoom(0);
  }

  #pathOf({ facts }: CacheKey): string {
    return join(this.#path, sha256(`${BLOCK_SIZE} ${facts}`));
  }

  async #drop(key: CacheKey): Promise<undefined> {
    this.#context.signal.throwIfAborted();
    this.#context.report.info('A file in the cache was damaged, so this does without it.');
    await rm(this.#pathOf(key), { force: true }).catch(() => {});
  }

  async #requireRoom(size: number): Promise<void> {
    const { maxBytes } = this.#settings;
    if (size > maxBytes) throw new Error(`it takes ${formatBytes(size)}, and --cache-size is ${formatBytes(maxBytes)}`);
    await this.#makeRoom(size);
    const { bavail, bsize } = await statfs(this.#path);
    const free = bavail * bsize;
    if (size > free * MAX_SHARE_OF_FREE_SPACE)
      throw new Error(`it takes ${formatBytes(size)}, and the disk has only ${formatBytes(free)} free`);
  }

  /** Removes what has expired, and then what was used longest ago, until `size` more bytes fit. */
  async #makeRoom(size: number): Promise<void> {
    const { maxAge, maxBytes } = this.#settings;
    const files = [];
    for (const name of await readdir(this.#path)) {
      const path = join(this.#path, name);
      const stats = OWN_FILE.test(name) && (await statIfExists(path));
      if (stats) files.push({ path, stats, life: name.endsWith('.draft') ? DRAFT_LIFE : maxAge });
    }
    let taken = size;
    for (const { path, stats, life } of files.sort((a, b) => b.stats.atimeMs - a.stats.atimeMs)) {
      // A file from the future was written before the clock was set back, and must expire too.
      const hasExpired = Math.abs(Date.now() - stats.mtimeMs) >= life;
      if (hasExpired || taken + stats.size > maxBytes) await rm(path, { force: true });
      else taken += stats.size;
    }
  }

  #warn(outcome: string, error: unknown): void {
    this.#context.signal.throwIfAborted();
    this.#context.report.warn(
      `The cache ${outcome}: ${messageOf(error)}. Correct that, or give another --cache-dir, or --no-cache.`,
    );
  }
}
