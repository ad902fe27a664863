import { Archive } from '../archive/archive.ts';
import { JournalFolder } from '../archive/journal-folder.ts';
import { objectMissing } from '../archive/objects.ts';
import { RecipientsFolder } from '../archive/recipients-folder.ts';
import { putEntry, updateMarks } from '../catalog/snapshot-rows.ts';
import { TABLE_CLEANUP_TIMEOUT, type Table } from '../catalog/table.ts';
import type { Settings } from '../config/settings.ts';
import type { Context } from '../core/context.ts';
import { hasCode, LifeboatError, usage } from '../core/errors.ts';
import type { Reporter } from '../core/reporter.ts';
import { formatDuration, SECOND } from '../core/units.ts';
import { parseDocument } from '../model/document.ts';
import { checkId } from '../model/ids.ts';
import { clusterOf } from '../model/location.ts';
import type { Manifest } from '../model/manifest.ts';
import { manifestSchema } from '../model/manifest.ts';
import { type Entry, type Mark, type MarkKind, type MarkState, mergeMarks } from '../model/marks.ts';
import { mayUse, type Use } from '../model/uses.ts';
import { BucketRunBook } from './bucket-run-book.ts';
import { type Found, isUnreadable, orUnreadable, type ScanOptions, scanBoth, type Unreadable } from './listing.ts';
import { type OpenOptions, type Place, placeOf } from './place.ts';
import type { RunBook } from './run-book.ts';
import { TableIndex } from './table-index.ts';
import { runBookIn } from './table-run-book.ts';

/** Longer than a table's, since a record or a lock in a bucket takes several requests. */
export const BUCKET_CLEANUP_TIMEOUT = 8 * SECOND;

export interface PassedOver {
  id: string;
  reason: string;
}

export interface Newest {
  entry?: Entry;
  /** Newer snapshots that would have been chosen, had they been sound. */
  passedOver: PassedOver[];
}

/** One cluster's backups. It alone puts together what the table and the bucket say. */
export class Store implements Context {
  readonly signal: AbortSignal;
  readonly report: Reporter;
  readonly actor: Context['actor'];
  readonly root: string;
  readonly archive: Archive;
  readonly recipients: RecipientsFolder;
  readonly journal: JournalFolder;
  readonly #place: Place;
  readonly #index: TableIndex;

  private constructor({ signal, report, actor }: Context, place: Place) {
    this.signal = signal;
    this.report = report;
    this.actor = actor;
    this.root = place.root;
    this.archive = new Archive(place.openObjects(signal), place.codec, place.root);
    this.recipients = new RecipientsFolder(this.archive);
    this.journal = new JournalFolder(this.archive, this.recipients);
    this.#place = place;
    this.#index = new TableIndex(this.context, place);
  }

  static open(context: Context, settings: Settings, options?: OpenOptions): Store {
    return new Store(context, placeOf(settings, context.signal, options));
  }

  /** A folder needs no `init`, so a command that adds backups calls this once, as it starts. No other command may. */
  async createIfFolder(): Promise<void> {
    const { objects } = this.archive;
    if (objects.kind !== 'folder') return;
    if (await objects.prepare(this.report)) this.report.info(`Created the folder ${objects.name}, as a new store.`);
  }

  /** The same store, with another signal or reporter. */
  with(changes: Partial<Context>): Store {
    return new Store({ ...this.context, ...changes }, this.#place);
  }

  /** The same store with a time limit of its own, for what must still be written after a cancel. */
  forCleanup(limit = this.hasTable ? TABLE_CLEANUP_TIMEOUT : BUCKET_CLEANUP_TIMEOUT): Store {
    const controller = new AbortController();
    const message = `The store did not answer within ${formatDuration(limit)}.`;
    const hint = 'Try again. If it persists, check the disk or the network that leads to it.';
    setTimeout(() => controller.abort(new LifeboatError('deadline', message, hint)), limit).unref();
    return this.with({ signal: controller.signal });
  }

  /** The same bucket and table, for another cluster. */
  forCluster(root: string): Store {
    return new Store(this, { ...this.#place, root, reported: new Set() });
  }

  get context(): Context {
    return { signal: this.signal, report: this.report, actor: this.actor };
  }

  get cluster(): string {
    return clusterOf(this.root);
  }

  /** Its absolute path, if the store is a folder. */
  get folder(): string | undefined {
    const { kind, name } = this.archive.objects;
    return kind === 'folder' ? name : undefined;
  }

  /** The time by the store's clock. A bucket shows it with each listing. */
  now(): Promise<number> {
    return this.archive.objects.now();
  }

  /** False when it works from the bucket alone. That may be a replica, where objects can still be on their way. */
  get hasTable(): boolean {
    return this.#index.table !== undefined;
  }

  /** For the work that cannot be done without the table. */
  get table(): Table {
    const table = this.#index.table;
    if (table) return table;
    throw usage('This needs the table as well as the bucket.', 'Give --table (LIFEBOAT_TABLE), or --stack.');
  }

  get runs(): RunBook {
    if (this.hasTable) return runBookIn(this.table);
    return new BucketRunBook(this.archive, () => this.forCleanup().archive.objects);
  }

  /** The snapshots, newest first. One that cannot be read is reported and left out. */
  async *entries(options: ScanOptions = { readAhead: true }): AsyncGenerator<Entry> {
    for await (const found of this.#scan(options)) {
      if (isUnreadable(found)) this.report.warn(`Passing over ${found.id}: ${found.error.message}`);
      else yield found;
    }
  }

  /** The same, but it fails at a later format: an older snapshot must not stand in for one that a later release would choose. */
  async entriesToChooseFrom(isEnough?: (entry: Entry) => boolean): Promise<Entry[]> {
    const entries: Entry[] = [];
    for await (const found of this.#scan({ readAhead: true })) {
      if (!isUnreadable(found)) entries.push(found);
      else if (found.error.code === 'format-unsupported') throw found.error;
      else this.report.warn(`Passing over ${found.id}: ${found.error.message}`);
      if (!isUnreadable(found) && isEnough?.(found)) break;
    }
    return entries;
  }

  /** The snapshot with this id, whatever its state. */
  async entry(id: string): Promise<Entry> {
    checkId(id);
    const [stored, marks] = await Promise.all([
      orUnreadable(id, () => this.archive.manifest(id)),
      this.archive.marks(id),
    ]);
    const manifest = isUnreadable(stored) ? undefined : stored;
    let row: Entry | undefined;
    try {
      row = await this.#index.row(id);
    } catch (error) {
      // A snapshot that is named can be restored while the table is down.
      if (!manifest) throw error;
    }

    const known = manifest ?? row?.manifest;
    if (known) return { manifest: known, marks: mergeMarks(marks, row?.marks ?? []) };
    if (isUnreadable(stored)) throw stored.error;
    const message = `There is no snapshot ${id} of ${this.root}.`;
    throw new LifeboatError('not-found', message, '`lifeboat list` shows the snapshots.');
  }

  /** A snapshot's marks, which can outlive it. */
  async marks(id: string): Promise<Mark[]> {
    const row = await this.#index.row(id);
    return mergeMarks(await this.archive.marks(id), row?.marks ?? []);
  }

  /** The newest snapshot that serves a use. */
  async newest(use: Use, options: ScanOptions = {}): Promise<Newest> {
    const passedOver: PassedOver[] = [];
    for await (const found of this.#scan(options)) {
      if (isUnreadable(found)) {
        // An older snapshot must not stand in for one that a later release would restore.
        if (found.error.code === 'format-unsupported') throw found.error;
        passedOver.push({ id: found.id, reason: found.error.message });
        continue;
      }
      // Without its marks, a manifest says whether the snapshot is of the right kind at all.
      const { manifest } = found;
      if (!mayUse(manifest, use)) continue;
      const reason = mayUse(found, use) ? await this.#notYetArrived(found) : 'It is marked corrupt.';
      if (!reason) return { entry: found, passedOver };
      passedOver.push({ id: manifest.id, reason });
    }
    return { passedOver };
  }

  /**
   * Lists a stored object as a snapshot, and returns its manifest as readers will see it. The manifest in the bucket is
   * the commit point: if only the row fails, the snapshot counts, and the sweep adds the row later.
   */
  async commit(draft: Manifest, marks: Mark[] = []): Promise<Manifest> {
    // Nothing is committed that a reader would refuse.
    const manifest = parseDocument(manifestSchema, draft, 'The new manifest');
    await this.archive.putManifest(manifest);
    if (this.hasTable) await putEntry(this.table, { manifest, marks });
    return manifest;
  }

  /** Reads the run book, for a command that also works without it: with its table lost, or with no right to it. */
  async readRunsIfAny<T>(read: (runs: RunBook) => Promise<T>): Promise<T | undefined> {
    try {
      return await read(this.runs);
    } catch (error) {
      // The construct's roles have no right to a run book in the bucket.
      const isNotForUs = !this.hasTable && hasCode(error, 'aws-denied');
      if (!isNotForUs) this.#index.fallBackOnBucket(error);
      return undefined;
    }
  }

  /** Marks a snapshot in the bucket, if `wanted` says so, and then in its row. Returns all its marks. */
  async mark(
    id: string,
    kind: MarkKind,
    wanted: (state: MarkState, marks: Mark[]) => boolean,
    reason?: string,
  ): Promise<Mark[]> {
    const row = await this.#index.row(id);
    const marks = await this.archive.addMark(id, { kind, by: await this.actor(), reason }, wanted, row?.marks ?? []);
    if (this.hasTable) await updateMarks(this.table, id, marks);
    return marks;
  }

  /** Removes a snapshot that is marked `deleting`, in the reverse of the order in which it was made. */
  async erase(id: string, objectKey: string | undefined): Promise<void> {
    const { archive } = this;
    await this.#index.table?.delete('snapshots', id);
    await archive.objects.delete(archive.manifestKey(id));
    if (objectKey) await archive.objects.delete(objectKey);
  }

  async *#scan(options: ScanOptions): AsyncGenerator<Found | Unreadable> {
    for await (const found of scanBoth(this.archive, this.#index.rows(options.before), options)) {
      if (!isUnreadable(found)) this.#index.reportDisagreement(found);
      yield found;
    }
  }

  /**
   * In a replica a manifest can arrive before its object. A snapshot with a row once had its object, so that one's
   * absence is a loss: it is not passed over here, and fails loudly when it is read.
   */
  async #notYetArrived({ manifest, inTable }: Found): Promise<string | undefined> {
    if (inTable) return undefined;
    return (await this.archive.hasObject(manifest))
      ? undefined
      : objectMissing(this.archive.objectKey(manifest)).message;
  }
}
