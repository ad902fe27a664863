// What one import knows as it goes through the files.

import { dirname } from 'node:path';
import { refuseFuture } from '../../archive/archive.ts';
import { collect } from '../../core/async.ts';
import { LifeboatError } from '../../core/errors.ts';
import { withNamelessFile } from '../../core/nameless-file.ts';
import { isoTime } from '../../core/units.ts';
import { inSettlingOrder, type Settled, settle, type Unsettled } from '../../import/chronology.ts';
import { gardenerName } from '../../import/names.ts';
import { unpackDelta, unpackSnapshot } from '../../import/unpack.ts';
import type { Unwrapped } from '../../import/unwrap.ts';
import type { Listed } from '../../model/manifest.ts';
import { toListed } from '../../model/marks.ts';
import { usableFor } from '../../model/uses.ts';
import type { Head } from '../../store/segment-writer.ts';
import type { Store } from '../../store/store.ts';
import { dateWarning, landmarksOf, notAhead } from './import-dates.ts';
import { importDelta } from './import-delta.ts';
import { type ImportOptions, importAgain, importSnapshot } from './import-snapshot.ts';
import { StoredCopies, stampOf } from './stored-copy.ts';

export class ImportRun {
  /** Importing twice adds nothing. */
  readonly stored: StoredCopies;
  /** Those that the source holds, by their id. */
  readonly imported = new Map<string, Listed>();
  readonly #store: Store;
  readonly #options: ImportOptions;
  /** Each timeline's last checkpoint. */
  readonly #journaled = new Map<string, bigint>();
  /** The end of the gardener chain in each folder. */
  readonly #heads = new Map<string, Head | undefined>();
  /** A stored date cannot be changed, so a contested one waits until every file's revision is known. */
  readonly #waiting: (Unsettled & { sha256: string })[] = [];
  /** Their dates by their SHA-256, once that is so. */
  #settled?: Map<string, Settled>;

  private constructor(store: Store, options: ImportOptions) {
    this.#store = store;
    this.stored = new StoredCopies(store);
    this.#options = options;
  }

  static async start(store: Store, options: ImportOptions): Promise<ImportRun> {
    const run = new ImportRun(store, options);
    const entries = await collect(store.entries());
    for (const entry of usableFor('copy', entries)) run.stored.add(toListed(entry));
    for await (const { kind, timeline, to } of store.journal.oldestFirst()) {
      if (kind === 'checkpoint') run.#journaled.set(timeline, to);
    }
    return run;
  }

  /** Imports one file, unless it has to wait for `settleWaiting`. */
  take(file: Unwrapped): Promise<'done' | 'waiting'> {
    return withNamelessFile(async (plain) => {
      if (gardenerName(file.name)?.kind !== 'Incr') return this.#takeSnapshot(file, plain);
      await this.#takeDelta(file, plain);
      return 'done';
    });
  }

  /** Dates the files that wait, and returns the names of those to take again. Of equal copies, that is one. */
  settleWaiting(): Set<string> {
    const landmarks = landmarksOf(this.stored.all);
    this.#settled = new Map();
    for (const file of inSettlingOrder(this.#waiting)) {
      const original = this.#settled.get(file.sha256)?.name ?? this.stored.withHash(file.sha256)?.id;
      if (original) {
        this.#store.report.info(`${file.name} is the same snapshot as ${original}.`);
        continue;
      }
      const settled = settle(file, landmarks);
      landmarks.push(settled);
      this.#settled.set(file.sha256, settled);
    }
    return new Set([...this.#settled.values()].map(({ name }) => name));
  }

  /** If a delta fails, its chain ends there, and later ones must not be joined across it. */
  noteFailure(name: string): void {
    if (gardenerName(name)?.kind === 'Incr') this.#heads.delete(dirname(name));
  }

  async #takeDelta(file: Unwrapped, plain: string): Promise<void> {
    const folder = dirname(file.name);
    this.#refuseExposing(file);
    await unpackDelta(file, plain);
    this.#heads.set(folder, await importDelta(this.#store, plain, this.#journaled, this.#heads.get(folder)));
  }

  async #takeSnapshot(file: Unwrapped, path: string): Promise<'done' | 'waiting'> {
    const store = this.#store;
    const { name } = file;
    const date = notAhead(file.date);
    refuseFuture(name, isoTime(date.time), Date.now(), 'Put the right date in its name, or import it later.');
    const unpacked = await unpackSnapshot(file, path, Boolean(this.#options.skipHashCheck), store.signal);
    const { sha256, revision } = unpacked;
    const stamp = await stampOf(file, unpacked, path, store.signal);
    const existing = await this.stored.find(unpacked, stamp);
    if (existing) {
      store.report.info(`${name} is already stored, as ${existing.id}.`);
      this.#record(name, sha256, await importAgain(store, existing, this.#options));
      return 'done';
    }
    this.#refuseExposing(file);

    // gardener's times are exact, and its deltas need their snapshot at once.
    const isGardeners = gardenerName(name) !== undefined;
    if (date.isContested && !isGardeners && !this.#settled) {
      this.#waiting.push({ name, date, revision, sha256 });
      return 'waiting';
    }
    const landmarks = isGardeners ? [] : landmarksOf(this.stored.all);
    const settled = this.#settled?.get(sha256) ?? settle({ name, date, revision }, landmarks);
    const head = isGardeners ? this.#heads.get(dirname(name)) : undefined;
    const arrival = { ...unpacked, name, path, stamp, time: settled.time };
    this.#record(name, sha256, await importSnapshot(store, arrival, head, this.#options));

    const warning = dateWarning(settled, date);
    if (warning) store.report.warn(warning);
    if (!unpacked.checked)
      store.report.warn(
        `${name} is a member's own database. Its log is not replayed, so the last writes may be missing.`,
      );
    return 'done';
  }

  #record(name: string, sha256: string, snapshot: Listed): void {
    this.stored.add(snapshot, sha256);
    this.imported.set(snapshot.id, snapshot);
    // Deltas are never added to a timeline of our own.
    if (gardenerName(name)) this.#heads.set(dirname(name), snapshot.imported ? snapshot : undefined);
  }

  #refuseExposing({ name, wasEncrypted }: Unwrapped): void {
    if (!wasEncrypted || !this.#store.archive.codec.isPlainByDefault) return;
    throw new LifeboatError(
      'encryption-required',
      `${name} is encrypted, and no recipient is set, so its copy in the store would be in the clear. It was not stored.`,
      'Give --recipient; `age-keygen -y FILE` prints that of an identity. To store it in the clear, give --no-encryption.',
      { details: { imported: [...this.imported.keys()] } },
    );
  }
}
