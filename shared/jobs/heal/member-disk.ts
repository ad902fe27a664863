// What a member's directories hold, and the small files by which self-healing remembers what it has begun there.
import { randomBytes } from 'node:crypto';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { ignoring, LifeboatError } from '../../core/errors.ts';
import { publishFile, SCRATCH_PREFIX, statIfExists, sync } from '../../core/files.ts';
import { isLogData, isMemberData } from '../../datadir/contents.ts';
import { makeFolder } from '../../datadir/destination.ts';
import { refuseUnknownWal } from '../../datadir/existing-member.ts';
import { findPlaces, type PlaceOptions } from '../restore/places.ts';

const TICKET = `${SCRATCH_PREFIX}ticket`;
const RESTORING = `${SCRATCH_PREFIX}restoring`;
const REJOIN = `${SCRATCH_PREFIX}rejoin`;

const namesIn = async (dir: string) => (await readdir(dir).catch(ignoring('ENOENT'))) ?? [];

export class MemberDisk {
  readonly dataDir: string;
  readonly #options: PlaceOptions;

  constructor(options: PlaceOptions) {
    this.dataDir = resolve(options.dataDir);
    this.#options = options;
  }

  /** The operator makes this file, to let the member start empty once. */
  get rejoinFile(): string {
    return join(this.dataDir, REJOIN);
  }

  /** `unfinished` is what a killed run left, on which etcd has never run. Any other part of a member is refused. */
  async state(): Promise<'present' | 'empty' | 'unfinished'> {
    const logDir = this.#options.walDir ?? join(this.dataDir, 'member', 'wal');
    const database = await statIfExists(join(this.dataDir, 'member', 'snap', 'db'), { follow: true });
    const hasLog = (await namesIn(logDir)).some((name) => name.endsWith('.wal'));
    if (database?.size && hasLog) return 'present';

    const names = await namesIn(this.dataDir);
    if (!names.some(isMemberData) && !(await namesIn(logDir)).some(isLogData)) return 'empty';
    if (names.includes(RESTORING)) return 'unfinished';

    let found = `${this.dataDir} or ${logDir} holds etcd's files, but neither a database nor a log`;
    if (database?.size) found = `${this.dataDir} holds a database, but ${logDir} holds no log`;
    if (hasLog) found = `${logDir} holds a log, but ${this.dataDir} holds no database`;
    throw new LifeboatError(
      'exists',
      `${found}. etcd must not start on part of a member.`,
      "Check that every disk is mounted, and that --data-dir and --wal-dir are etcd's. If the rest is lost, move what is left elsewhere, and run this again.",
    );
  }

  /** Names this disk for as long as it stays empty. */
  async ticket(): Promise<string> {
    const path = join(this.dataDir, TICKET);
    if (!(await statIfExists(path))) await this.#write(TICKET, `${randomBytes(16).toString('hex')}\n`);
    return (await readFile(path, 'utf8')).trim();
  }

  async mayRejoin(): Promise<boolean> {
    return Boolean(await statIfExists(this.rejoinFile));
  }

  noteRestoring(): Promise<void> {
    return this.#write(RESTORING, '');
  }

  /** Must come before etcd is let start: from then on, this disk may never carry out the same plan again. */
  async release(): Promise<void> {
    const notes = (await namesIn(this.dataDir)).filter((name) => [TICKET, RESTORING, REJOIN].includes(name));
    for (const name of notes) await rm(join(this.dataDir, name));
    if (notes.length) await sync(this.dataDir);
  }

  /** Makes the folders that etcd's user could not make itself. etcd makes a new log by a rename, in the folder above. */
  async make(): Promise<void> {
    const { data, wal } = await findPlaces(this.#options);
    if (!this.#options.walDir) await refuseUnknownWal(data.path);
    await data.make();
    if (wal) await makeFolder(dirname(wal.path), 0o755, wal.owner);
  }

  async #write(name: string, content: string): Promise<void> {
    await this.make();
    await publishFile(join(this.dataDir, name), true, (draft) => writeFile(draft, content));
  }
}
