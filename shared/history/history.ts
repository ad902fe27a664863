// What a store holds of a cluster's past, as of one listing. Every question about that is answered here.
import { collect, inParallel, unwatched } from '../core/async.ts';
import { unlessDamaged } from '../core/errors.ts';
import { minOf } from '../core/order.ts';
import type { JournalEntry } from '../model/journal-entries.ts';
import type { Listed } from '../model/manifest.ts';
import { ownFirst, usableFor } from '../model/uses.ts';
import { splice } from '../snapshot/replay.ts';
import type { Recorded } from '../snapshot/segment.ts';
import { readSegments } from '../store/segments.ts';
import { type Hole, holesIn } from './journal-health.ts';
import { endFrom } from './locate.ts';
import { journalStart } from './locate-in-store.ts';
import { Moments, momentsIn } from './moments.ts';
import { requireKeys } from './required-keys.ts';
import type { Source } from './source.ts';
import { type Stretch, stretchesOf } from './stretches.ts';
import { type Window, windowsOf } from './windows.ts';

export class History {
  readonly source: Source;
  /** Newest first, whatever their state. */
  readonly snapshots: Listed[];
  /** Oldest first. */
  readonly journal: JournalEntry[];
  readonly windows: Window[];
  readonly holes: Hole[];

  constructor(source: Source, snapshots: Listed[], journal: JournalEntry[]) {
    this.source = source;
    this.snapshots = snapshots;
    this.journal = journal;
    this.windows = windowsOf(usableFor('restore', snapshots), journal);
    this.holes = holesIn(this.windows, journal);
  }

  static async read(source: Source): Promise<History> {
    const listSnapshots = () => collect(source.list({ whole: true }));
    const listing = unwatched(listSnapshots());
    const journal = await source.journal();
    const history = new History(source, await listing, journal);
    // Entries that follow a snapshot which was not listed yet look like a hole. Only a later listing can tell.
    return history.holes.length ? new History(source, await listSnapshots(), journal) : history;
  }

  /** Only what follows one snapshot, which takes far fewer requests. */
  static async after(source: Source, base: Listed): Promise<History> {
    return new History(source, [base], await source.journal(journalStart(base)));
  }

  /** The timelines that have a good snapshot: our own, newest first, and then the imported ones. */
  get timelines(): string[] {
    return [...new Set(ownFirst(this.snapshots).map(({ timeline }) => timeline))];
  }

  /** The newest stored state. `passedOver` are the ids of the snapshots that `latest` cannot use. */
  end(passedOver: string[] = []) {
    const base = ownFirst(this.snapshots).find(({ id }) => !passedOver.includes(id));
    return base && endFrom(base, this.journal);
  }

  stretches(timeline: string): Stretch[] {
    return stretchesOf(this.snapshots, this.journal, timeline);
  }

  /** When a timeline was at which revision. The indexes that end before `since` are not opened. */
  async moments(timeline: string | undefined, since = 0): Promise<Moments> {
    const listed = this.journal.filter((entry) => entry.kind === 'checkpoint' && entry.timeline === timeline);
    const indexes = listed.filter(({ isRollUp, time }) => isRollUp && time >= since);
    const warn = ({ message }: Error) =>
      this.source.report.warn(`${message} The times of the changes in its period are less exact.`);
    const inside = await inParallel(indexes, (index) => unlessDamaged(this.source.checkpointsIn(index), warn));
    const all = momentsIn(usableFor('restore', this.snapshots), [...listed, ...inside.flatMap((each) => each ?? [])]);
    return new Moments(all.filter((moment) => moment.timeline === timeline));
  }

  /** Each revision that the journal holds after a snapshot, once and in order, and checked as a replay checks it. */
  async *revisionsAfter(base: Listed, upTo?: bigint): AsyncGenerator<Recorded> {
    const { source, journal } = this;
    const start = { revision: BigInt(base.revision), digest: base.revisionDigest };
    const { revision: end } = endFrom(base, journal);
    const target = minOf(upTo ?? end, end);
    if (target <= start.revision) return;
    const segments = await source.segmentsUpTo(target, base, journal);
    await requireKeys(source, [], segments);
    for await (const { revisions } of splice(readSegments(source.codec, segments), start, target)) yield* revisions;
  }
}
