// The run book of a store that has no table. It lies in `<cluster>/state/`, and docs/internals/storage.md describes it.

import { pMapIterable } from 'p-map';
import type { Archive } from '../archive/archive.ts';
import { unlessFull } from '../archive/folder/folder-errors.ts';
import type { ObjectStore } from '../archive/object-store.ts';
import type { ObjectInfo } from '../archive/objects.ts';
import { type Reading, Register } from '../archive/register.ts';
import { Summary, WORTH_A_SUMMARY } from '../archive/summary.ts';
import { collect, inParallel, PARALLEL_REQUESTS } from '../core/async.ts';
import { DAY } from '../core/units.ts';
import { encodeDocument, FORMAT_VERSION, parseUnlessDamaged } from '../model/document.ts';
import { ID_PATTERN, timeOfId } from '../model/ids.ts';
import { keepRenewed, LEASE_MS, type Lock } from '../model/lease.ts';
import { RECENT_RUNS, RUN_LIFETIME, type Run, runSchema, settled, TICK_LIFETIME } from '../model/run.ts';
import type { RunBook } from './run-book.ts';

/** The notes that concern one scheduled time or one command, and so would pile up. */
const PASSING_NOTE = /\/(scheduled|revert|undelete)-[\w-]+\.\d+\.json$/;
/** If others win this often, theirs is as good as ours. */
const NOTE_ATTEMPTS = 3;

/** These free space, so on a full disk they go on with no lock and no record. They still wait for another run's lock. */
const FREEING_JOBS = ['prune', 'agent-maintain'];

const writeFor = <T>(job: string, write: Promise<T>) => (FREEING_JOBS.includes(job) ? unlessFull(write) : write);

type Listing = AsyncIterable<ObjectInfo> | ObjectInfo[];
type ListedRun = ObjectInfo & { id: string };

export class BucketRunBook implements RunBook {
  readonly #archive: Archive;
  readonly #objects: ObjectStore;
  readonly #forCleanup: () => ObjectStore;
  readonly #folder: string;

  /** `forCleanup` gives the same objects with a timeout of their own, so that a cancelled job can release its lock. */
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
    await this.#putRun(this.#runKey(run.id, 'started.json'), run);
  }

  async recordEnd(run: Run): Promise<void> {
    await this.#putRun(this.#runKey(run.id, 'json'), run);
    await this.#objects.discard(this.#runKey(run.id, 'started.json'));
  }

  async get(id: string): Promise<Run | undefined> {
    return this.#settled(await this.#readRun(id));
  }

  newestFirst(before?: string, expected = 0): AsyncGenerator<Run> {
    const summary = expected >= WORTH_A_SUMMARY ? new Summary(this.#archive, 'runs') : undefined;
    return this.#runsIn(this.#archive.newestFirst('state/runs', DAY), before, summary);
  }

  async refreshSummary(): Promise<void> {
    // A reader fetches a few ahead of those that it uses.
    const runs = this.#oneForEachRun(this.#archive.newestFirst('state/runs', DAY));
    await new Summary(this.#archive, 'runs').refresh(await collect(runs, RECENT_RUNS + PARALLEL_REQUESTS));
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
    const now = await this.#objects.now();
    const expired = objects.filter(({ key, modified }) => {
      const runId = this.#runIdOf(key);
      if (runId) return now - timeOfId(runId) > RUN_LIFETIME;
      return PASSING_NOTE.test(key) && now - modified > TICK_LIFETIME;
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

  async #putRun(key: string, run: Run): Promise<void> {
    const body = encodeDocument({ formatVersion: FORMAT_VERSION, ...run });
    await writeFor(run.job, this.#objects.create(key, body, 'application/json'));
  }

  async #readRun(id: string): Promise<Run | undefined> {
    // The end is asked for twice, since the start is removed once the end is there.
    for (const ending of ['json', 'started.json', 'json'] as const) {
      const key = this.#runKey(id, ending);
      const stored = await this.#objects.get(key);
      // A damaged record of a past run must not stop the next backup, which looks at these.
      const run = stored && parseUnlessDamaged(runSchema, stored.body, key);
      if (run) return run;
    }
    return undefined;
  }

  async #settled(run: Run | undefined): Promise<Run | undefined> {
    return run && settled(run, { lockHolder: (job) => this.lockHolder(job), read: (id) => this.#readRun(id) });
  }

  async *#runsIn(objects: Listing, before?: string, summary?: Summary): AsyncGenerator<Run> {
    const read = async (object: ListedRun) => {
      const hasEnded = object.key === this.#runKey(object.id, 'json');
      const copy = hasEnded ? await summary?.get(object) : undefined;
      const copied = copy && parseUnlessDamaged(runSchema, copy.body, object.key);
      return this.#settled(copied ?? (await this.#readRun(object.id)));
    };
    const runs = pMapIterable(this.#oneForEachRun(objects, before), read, { concurrency: PARALLEL_REQUESTS });
    for await (const run of runs) if (run) yield run;
  }

  async *#oneForEachRun(objects: Listing, before?: string): AsyncGenerator<ListedRun> {
    let last: string | undefined;
    for await (const object of objects) {
      const id = this.#runIdOf(object.key);
      if (id && id !== last && (!before || id < before)) yield { ...object, id };
      last = id;
    }
  }
}
