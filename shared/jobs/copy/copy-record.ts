// Tells what the destination has pruned from what it has never had, or has lost.
// docs/internals/storage.md specifies the record.
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { Register } from '../../archive/register.ts';
import { Verbatim } from '../../archive/verbatim.ts';
import { sha256 } from '../../core/bytes.ts';
import { hasCode } from '../../core/errors.ts';
import { DAY, isoTime } from '../../core/units.ts';
import { time } from '../../model/document.ts';
import type { JournalEntry } from '../../model/journal-entries.ts';
import { type Mark, markState } from '../../model/marks.ts';
import { TOMBSTONE_GRACE } from '../maintain/free-space.ts';
import { NEVER_COMMITTED } from '../maintain/sweep.ts';
import type { Side } from './side.ts';

const copyRecordSchema = z.object({
  at: time,
  /** Of the source's snapshots, those that the destination had then, and those that it had pruned. */
  present: z.array(z.string()),
  pruned: z.array(z.string()),
  /** For each timeline, the name up to which the whole journal had been delivered. */
  journal: z.record(z.string(), z.string()),
});

type Delivered = Omit<z.infer<typeof copyRecordSchema>, 'at'>;

const NO_RECORD = { at: isoTime(0), present: [], pruned: [], journal: {} };

/** The sweep also removes the object that an interrupted copy left. That is no decision against the snapshot. */
export const wasSwept = (marks: Mark[]) =>
  markState(marks).deleting && marks.findLast(({ kind }) => kind === 'deleting')?.reason === NEVER_COMMITTED;

export class CopyRecord {
  readonly #to: Side;
  readonly #register: Register;
  readonly #firstOfTimeline = new Map<string, string>();
  #last: z.infer<typeof copyRecordSchema> = NO_RECORD;
  #next = 0;
  /** In a destination where no prune has left a trace, whatever is missing was lost. */
  isEverPruned = false;

  private constructor(from: Side, to: Side) {
    const source = sha256(from.store.archive.address).slice(0, 16);
    this.#to = to;
    this.#register = new Verbatim(to.store.archive).recordOf(source);
    for (const { timeline, name } of to.journal.toReversed()) this.#firstOfTimeline.set(timeline, name);
  }

  static async read(from: Side, to: Side): Promise<CopyRecord> {
    const record = new CopyRecord(from, to);
    await record.#unlessDenied(() => record.#load());
    return record;
  }

  async #load(): Promise<void> {
    const { store, tombstones } = this.#to;
    const { next, value } = await this.#register.read();
    this.#next = next;
    this.#last = copyRecordSchema.safeParse(value).data ?? NO_RECORD;
    const hasLock = await new Verbatim(store.archive).hasPruneLock();
    this.isEverPruned = hasLock || tombstones.size > 0 || this.#last.pruned.length > 0;
  }

  /** `marks` are the destination's. */
  hasPrunedSnapshot(id: string, marks: Mark[]): boolean {
    if (markState(marks).deleting) return !wasSwept(marks);
    if (this.#to.holdings.has(id)) return false;
    const { at, present, pruned } = this.#last;
    // A prune's mark outlives its snapshot only for a while.
    const markMayBeGone = Date.now() - Date.parse(at) >= TOMBSTONE_GRACE;
    const isSuperseded = this.#to.manifests.some((other) => other.id > id);
    return isSuperseded && (pruned.includes(id) || (present.includes(id) && markMayBeGone && this.isEverPruned));
  }

  /** For an entry that the destination lacks. A prune takes all of a timeline, or its start up to some snapshot. */
  hasPrunedEntry({ name, timeline, time }: JournalEntry): boolean {
    const wasDelivered = name <= (this.#last.journal[timeline] ?? '');
    if (!wasDelivered || !this.isEverPruned) return false;
    const first = this.#firstOfTimeline.get(timeline);
    if (!first) return true;
    const newest = this.#to.manifests.at(-1);
    return name < first && newest !== undefined && time < Date.parse(newest.createdAt);
  }

  async save(delivered: Delivered): Promise<void> {
    const { at, ...before } = this.#last;
    const isCurrent = isDeepStrictEqual(before, delivered) && Date.now() - Date.parse(at) < DAY;
    if (isCurrent || !this.#next) return;
    // If another copy was first, its record is as good as ours.
    await this.#unlessDenied(() => this.#register.write(this.#next, { at: isoTime(), ...delivered }));
  }

  /** The record only saves work, so the lack of a right to it stops no copy. */
  async #unlessDenied(step: () => Promise<unknown>): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (!hasCode(error, 'aws-denied')) throw error;
      this.#to.store.report.warn(`What the destination prunes may be copied again. ${error.message}`);
    }
  }
}
