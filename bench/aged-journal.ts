// The objects that a journal stores for a made-up history: as it writes them, and as they are once rolled up.
import { deepStrictEqual } from 'node:assert';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../local/processes.ts';
import type { Codec } from '../shared/archive/codec/codec.ts';
import { encodePack, type Fetched } from '../shared/archive/codec/segment-pack.ts';
import { Settings } from '../shared/config/settings.ts';
import { inParallel } from '../shared/core/async.ts';
import { isoTime } from '../shared/core/units.ts';
import { rollUp } from '../shared/jobs/rollup/roll-up.ts';
import { encodeDocument } from '../shared/model/document.ts';
import { idPrefix } from '../shared/model/ids.ts';
import {
  type JournalEntry,
  type JournalKind,
  journalName,
  parseJournalName,
  rollUpName,
  sealedName,
  storedHashOf,
} from '../shared/model/journal-entries.ts';
import { recipientSetOf } from '../shared/model/recipients.ts';
import { encodeSegment } from '../shared/snapshot/segment.ts';
import { encodeIndex, type ReadCheckpoint } from '../shared/store/checkpoints.ts';
import { Store } from '../shared/store/store.ts';
import type { Tick } from './aged-history.ts';

export const TIMELINE = '20260101-0a9ed001';
export const CLUSTER_ID = 'cdf818194e3a8c32';

export interface JournalObject {
  name: string;
  stored: Buffer;
}

function entryOf(kind: JournalKind, { time, from, to }: Tick): JournalEntry {
  const first = kind === 'segment' ? from : to;
  return {
    name: journalName(kind, time, TIMELINE, first, to),
    kind,
    time,
    timeline: TIMELINE,
    from: first,
    to,
    size: 0,
  };
}

export class JournalPeriod {
  readonly #codec: Codec;
  readonly #ticks: Tick[];
  readonly #checkpoints: ReadCheckpoint[];
  #segments?: Promise<Fetched[]>;

  constructor(codec: Codec, ticks: Tick[]) {
    this.#codec = codec;
    this.#ticks = ticks;
    this.#checkpoints = ticks.map((tick) => ({
      ...entryOf('checkpoint', tick),
      checkpoint: {
        formatVersion: codec.formatVersion,
        time: isoTime(tick.time),
        timeline: TIMELINE,
        clusterId: CLUSTER_ID,
        revision: String(tick.to),
        revisionDigest: tick.digests[codec.digestKind],
      },
    }));
  }

  /** A segment and a checkpoint for each tick. */
  async singles(): Promise<JournalObject[]> {
    const segments = (await this.#singleSegments()).map(({ entry, stored }) => ({ name: entry.name, stored }));
    const checkpoints = this.#checkpoints.map(({ name, checkpoint }) => ({ name, stored: encodeDocument(checkpoint) }));
    return [...segments, ...checkpoints];
  }

  /** Made straight from the ticks, which is many times cheaper than rolling the singles up. `checkAgainstRollUp` compares the two. */
  async rolledUp(): Promise<JournalObject[]> {
    const named = (members: JournalEntry[], stored: Buffer) => ({
      name: rollUpName(members, storedHashOf(stored)),
      stored,
    });
    const index = named(this.#checkpoints, await encodeIndex(this.#checkpoints));
    if (this.#codec.encrypts) {
      const members = await this.#singleSegments();
      const entries = members.map(({ entry }) => entry);
      return [index, named(entries, encodePack(members))];
    }
    const ends = [...this.#ticks.slice(0, 1), ...this.#ticks.slice(-1)].map((tick) => entryOf('segment', tick));
    return [index, named(ends, await this.#encode(this.#ticks))];
  }

  /** Has the product roll the singles up in a folder. A roll-up's name holds its hash, so equal names mean equal bytes. */
  async checkAgainstRollUp(context: Store['context']): Promise<void> {
    const folder = tempDir('roll-up');
    const store = Store.open(context, new Settings({ folder, cluster: 'check' }));
    await store.createIfFolder();
    const journal = join(folder, 'check', 'journal');
    mkdirSync(journal, { recursive: true });
    for (const { name, stored } of await this.singles()) writeFileSync(join(journal, name), stored);
    // A timeline's last run is never rolled up, so a later one must follow.
    const later = `${idPrefix(Date.now())}-0_${TIMELINE}_${this.#ticks.at(-1)?.to}.checkpoint.json`;
    writeFileSync(join(journal, later), '');

    await rollUp(store, { wait: 0 });
    const left = readdirSync(journal).filter((name) => name !== later && parseJournalName(name, 0));
    const expected = (await this.rolledUp()).map(({ name }) => name);
    deepStrictEqual(left.sort(), expected.sort(), 'The benchmark does not make what `lifeboat rollup` makes.');
  }

  #encode(ticks: Tick[]): Promise<Buffer> {
    const [first] = ticks;
    const header = {
      formatVersion: this.#codec.formatVersion,
      timeline: TIMELINE,
      clusterId: CLUSTER_ID,
      from: String(first?.from),
      to: String(ticks.at(-1)?.to),
      previousDigest: String(first?.previous.full),
      previousOutline: this.#codec.encrypts ? first?.previous.outline : undefined,
      leases: {},
    } as const;
    return this.#codec.encodeSegment(encodeSegment({ header, revisions: ticks.flatMap(({ revisions }) => revisions) }));
  }

  #singleSegments(): Promise<Fetched[]> {
    const { encrypts, recipients } = this.#codec;
    this.#segments ??= inParallel(this.#ticks, async (tick) => {
      const entry = entryOf('segment', tick);
      const stored = await this.#encode([tick]);
      if (!encrypts) return { entry, stored };
      const recipientSet = recipientSetOf(recipients);
      const sealed = { recipientSet, endDigest: tick.digests.outline, storedHash: storedHashOf(stored) };
      return { entry: { ...entry, name: sealedName(entry.name, sealed), sealed }, stored };
    });
    return this.#segments;
  }
}
