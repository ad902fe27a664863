// Writing segments: the format from `snapshot/`, the codec and the bucket from `archive/`.

import type { JournalFolder } from '../archive/journal-folder.ts';
import { inParallel } from '../core/async.ts';
import { release } from '../core/memory.ts';
import { isoTime } from '../core/units.ts';
import type { Revision } from '../model/changes.ts';
import { CARRIED_OVER, type DigestKind, type Digests, digestsIn, toStored } from '../model/digests.ts';
import { FORMAT_VERSION, OUTLINE_FORMAT } from '../model/document.ts';
import { type Checkpoint, journalName } from '../model/journal-entries.ts';
import type { Position } from '../model/reset.ts';
import { digestsOf } from '../snapshot/outline.ts';
import type { Item } from '../snapshot/page.ts';
import { toRecords } from '../snapshot/records.ts';
import { MAX_SEGMENT_SIZE, SEGMENT_TARGET, SegmentBody } from '../snapshot/segment.ts';

/** Where a journal ends. */
export interface Head extends Position {
  timeline: string;
  /** What this run has seen of the revision, beyond the one digest that is stored. */
  seen?: Digests;
}

export const digestsOfHead = ({ revisionDigest, seen }: Head): Digests => ({ ...digestsIn(revisionDigest), ...seen });

/** This leaves room for the revisions before it, and for the header. */
const MAX_REVISION_SIZE = MAX_SEGMENT_SIZE - 2 * SEGMENT_TARGET;

/** Gathers consecutive revisions, and stores them as segments and checkpoints. */
export class SegmentWriter {
  /** The end of what is stored. */
  head: Head;
  /** The last revision added. */
  revision: bigint;
  segments = 0;
  /** The size of all the records that were added. */
  bytes = 0;
  readonly #folder: JournalFolder;
  readonly #ttlOf: (lease: bigint) => Promise<number | null>;
  readonly #clock: (local: number) => number;
  readonly #body = new SegmentBody();
  readonly #leases = new Set<bigint>();
  /** Where the last revision starts in the body. */
  #lastRevisionAt = 0;

  constructor(
    folder: JournalFolder,
    head: Head,
    ttlOf: (lease: bigint) => Promise<number | null>,
    clock = (local: number) => local,
  ) {
    this.#clock = clock;
    this.#folder = folder;
    this.head = head;
    this.revision = BigInt(head.revision);
    this.#ttlOf = ttlOf;
  }

  get digestKind(): DigestKind {
    return this.#folder.digestKind;
  }

  get isFull(): boolean {
    return this.#body.size >= SEGMENT_TARGET;
  }

  get isEmpty(): boolean {
    return this.revision === BigInt(this.head.revision);
  }

  /** False if it is not the next revision, or is too large for any segment. */
  add({ revision, changes }: Revision): boolean {
    const leases = changes.map(({ lease }) => lease).filter(Boolean);
    return this.addRecords(revision, toRecords(changes), leases);
  }

  /** The same, for a revision as etcd stores it. The records are copied. */
  addRecords(revision: bigint, records: Iterable<Item>, leases: Iterable<bigint>): boolean {
    if (revision !== this.revision + 1n) return false;
    const body = this.#body;
    const start = body.size;
    for (const record of records) {
      body.append(record);
      if (body.size - start > MAX_REVISION_SIZE) {
        body.size = start;
        return false;
      }
    }
    for (const lease of leases) this.#leases.add(lease);
    this.revision = revision;
    this.#lastRevisionAt = start;
    this.bytes += body.size - start;
    return true;
  }

  /** `time` is one by which all of them had been made. After a failure, go on from `head` with a new writer. */
  async flush(time: number): Promise<void> {
    if (this.isEmpty) return;
    const { timeline, clusterId, revisionDigest } = this.head;
    if (!revisionDigest) throw new Error('A segment cannot follow a revision that has no digest.');
    const from = BigInt(this.head.revision) + 1n;
    const leases = Object.fromEntries(await inParallel(this.#leases, async (id) => [id, await this.#ttlOf(id)]));
    const previous = digestsOfHead(this.head);
    const header = {
      formatVersion: this.digestKind === 'full' && previous.full ? FORMAT_VERSION : OUTLINE_FORMAT,
      timeline,
      clusterId,
      from: String(from),
      to: String(this.revision),
      previousDigest: previous.full ?? revisionDigest,
      previousOutline: this.digestKind === 'outline' ? previous.outline : undefined,
      leases,
    } as const;
    const seen = digestsOf(this.#body.recordsFrom(this.#lastRevisionAt));
    const endDigest = seen[this.digestKind];
    const plain = this.#body.finish(header);
    const name = journalName('segment', this.#clock(time), timeline, from, this.revision);
    await this.#folder.putSegment(name, plain, endDigest);
    release(plain);
    this.head = { timeline, clusterId, revision: header.to, revisionDigest: endDigest, seen };
    this.#leases.clear();
    this.segments++;
  }

  /** Records that the cluster was at the stored head at `time`. */
  async checkpoint(localTime: number): Promise<void> {
    const time = this.#clock(localTime);
    const { timeline, clusterId, revision, liveKeys, liveKeysDigest } = this.head;
    // The head may be from a writer of the other kind, whose digests must not be copied.
    const revisionDigest = this.head.revisionDigest && toStored(digestsOfHead(this.head), this.digestKind);
    const checkpoint: Omit<Checkpoint, 'formatVersion'> = {
      ...(revisionDigest === CARRIED_OVER && { formatVersion: OUTLINE_FORMAT }),
      time: isoTime(time),
      timeline,
      clusterId,
      revision,
      revisionDigest,
      liveKeys,
      liveKeysDigest: digestsIn(liveKeysDigest)[this.digestKind],
    };
    await this.#folder.putDocument(journalName('checkpoint', time, timeline, BigInt(revision)), checkpoint);
  }
}
