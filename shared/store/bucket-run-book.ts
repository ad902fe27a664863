// The run book of a store that has no table. It lies in `<cluster>/state/`, and docs/internals/storage.md describes it.

import { pMapIterable } from 'p-map';
import type { Archive } from '../archive/archive.ts';
import { unlessFull } from '../archive/folder/folder-errors.ts';
import type { ObjectStore } from '../archive/object-store.ts';
import { type Reading, Register } from '../archive/register.ts';
import type { ObjectInfo } from '../archive/s3/bucket.ts';
import { collect, inParallel, PARALLEL_REQUESTS } from '../core/async.ts';
import { hasCode } from '../core/errors.ts';
import { DAY } from '../core/units.ts';
import { encodeDocument, FORMAT_VERSION, parseDocument } from '../model/document.ts';
import { ID_PATTERN, timeOfId } from '../model/ids.ts';
import { keepRenewed, LEASE_MS, type Lock } from '../model/lease.ts';
import { RUN_LIFETIME, type Run, runSchema, settled, TICK_LIFETIME } from '../model/run.ts';
import type { RunBook } from './run-book.ts';

/** The notes that concern one scheduled time or one command, and so would pile up. */
const PASSING_NOTE = /\/(scheduled|revert|undelete)-[\w-]+\.\d+\.json$/;
/** If others win this often, theirs is as good as ours. */
const NOTE_ATTEMPTS = 3;

/** These free space, so on a full disk they go on with no lock and no record. They still wait for another run's lock. */
const FREEING_JOBS = ['prune', 'agent-maintain'];

const writeFor = <T>(job: string, write: Promise<T>) => (FREEING_JOBS.includes(job) ? unlessFull(write) : write);

type Listing = AsyncIterable<ObjectInfo> | ObjectInfo[];

export class BucketRunBook implements RunBook {
  readonly #archive: Archive;
  readonly #objects: ObjectStore;
  readonly #forCleanup: () => ObjectStore;
  readonly #folder: string;

  /** `forCleanup` gives the same objects with a timeout of their own, for what must still be written after a cancel. */
  constructor(archive: Archive, forCleanup: () => ObjectStore) {
    this.#archive = archive;
    this.#objects = archive.objects;
    this.#forCleanup = forCleanup;
    this.#folder = `${archive.root}/state`;
  }

  async tryLock(job: string, holder: string): Promise<Lock | undefined> {
    const lock = this.#lock(job);
    const reading = await lock.read();
    const current = await this.#holderOf(reading);
    if (current && current !== holder) return undefined;
    if ((await writeFor(job, lock.write(reading.next, { holder }))) === false) return undefined;

    async function changeIfOurs(register: Register, value: { holder: string | null }): Promise<void> {
      const { next, value: now } = await register.read();
      // Our own renewal may be under way, and take the number first.
      if (now?.holder === holder && !(await register.write(next, value))) await changeIfOurs(register, value);
    }
    return keepRenewed(
      () => changeIfOurs(lock, { holder }),
      () => changeIfOurs(this.#lock(job, this.#forCleanup()), { holder: null }),
    );
  }

  async lockHolder(job: string): Promise<string | undefined> {
    return this.#holderOf(await this.#lock(job).read());
  }

  async recordStart(run: Run): Promise<void> {
    await this.#putRun(this.#objects, this.#runKey(run.id, 'started.json'), run);
  }

  async recordEnd(run: Run): Promise<void> {
    const objects = this.#forCleanup();
    await this.#putRun(objects, this.#runKey(run.id, 'json'), run);
    await objects.discard(this.#runKey(run.id, 'started.json'));
  }

  async get(id: string): Promise<Run | undefined> {
    const run = await this.#readRun(id);
    return run && settled(run, { lockHolder: (job) => this.lockHolder(job), read: (each) => this.#readRun(each) });
  }

  newestFirst(before?: string): AsyncGenerator<Run> {
    return this.#runsIn(this.#archive.newestFirst('state/runs', DAY), before);
  }

  async *since(id: string): AsyncGenerator<Run> {
    const prefix = `${this.#folder}/runs/`;
    const later = await collect(this.#objects.list(prefix, prefix + id));
    yield* this.#runsIn(later.reverse());
  }

  async readNote(name: string): Promise<Record<string, unknown> | undefined> {
    return (await this.#note(name).read()).value;
  }

  async writeNote(name: string, note: Record<string, unknown>): Promise<void> {
    const register = this.#note(name);
    for (let attempt = 0; attempt < NOTE_ATTEMPTS; attempt++) {
      const { next } = await register.read();
      if (await register.write(next, note)) return;
    }
  }

  async expire({ apply }: { apply: boolean }): Promise<number> {
    const objects = await collect(this.#objects.list(`${this.#folder}/`));
    const expired = objects.filter(({ key, modified }) => {
      const runId = this.#runIdOf(key);
      if (runId) return Date.now() - timeOfId(runId) > RUN_LIFETIME;
      return PASSING_NOTE.test(key) && Date.now() - modified > TICK_LIFETIME;
    });
    if (apply) await inParallel(expired, ({ key }) => this.#objects.discard(key));
    return expired.length;
  }

  #lock(job: string, objects = this.#objects): Register {
    return new Register(objects, `${this.#folder}/locks/${job}`);
  }

  /** The store dates each renewal itself, so a holder's wrong clock cannot make its lock last. */
  async #holderOf({ value, modified = 0 }: Reading): Promise<string | undefined> {
    if (typeof value?.holder !== 'string') return undefined;
    const age = Date.now() + this.#objects.clockLag() - modified;
    // A copy to another time zone, or a clock that was set back, leaves a file that is dated ahead.
    const isLeftOver = age < -LEASE_MS && modified - (await this.#objects.now()) > LEASE_MS;
    return age < LEASE_MS && !isLeftOver ? value.holder : undefined;
  }

  #note(name: string): Register {
    return new Register(this.#objects, `${this.#folder}/notes/${name.replace(/\W/g, '-')}`);
  }

  #runKey(id: string, ending: 'json' | 'started.json'): string {
    return `${this.#folder}/runs/${id}.${ending}`;
  }

  #runIdOf(key: string): string | undefined {
    const id = key.slice(this.#folder.length).match(/^\/runs\/([^.]+)\.(started\.)?json$/)?.[1];
    return id && ID_PATTERN.test(id) ? id : undefined;
  }

  async #putRun(objects: ObjectStore, key: string, run: Run): Promise<void> {
    const body = encodeDocument({ formatVersion: FORMAT_VERSION, ...run });
    await writeFor(run.job, objects.create(key, body, 'application/json'));
  }

  async #readRun(id: string): Promise<Run | undefined> {
    // The end is asked for twice, since the start is removed once the end is there.
    for (const ending of ['json', 'started.json', 'json'] as const) {
      const key = this.#runKey(id, ending);
      const stored = await this.#objects.get(key);
      try {
        if (stored) return parseDocument(runSchema, stored.body, key);
      } catch (error) {
        // A damaged record of a past run must not stop the next backup, which looks at these.
        if (!hasCode(error, 'corrupt')) throw error;
      }
    }
    return undefined;
  }

  async *#runsIn(objects: Listing, before?: string): AsyncGenerator<Run> {
    const ids = this.#runIdsIn(objects, before);
    const runs = pMapIterable(ids, (id) => this.get(id), { concurrency: PARALLEL_REQUESTS });
    for await (const run of runs) if (run) yield run;
  }

  async *#runIdsIn(objects: Listing, before: string | undefined): AsyncGenerator<string> {
    let last: string | undefined;
    for await (const { key } of objects) {
      const id = this.#runIdOf(key);
      if (id && id !== last && (!before || id < before)) yield id;
      last = id;
    }
  }
}
