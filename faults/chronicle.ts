// Keeps the model's story up to date. The bucket and the table say what is stored, by docs/internals/storage.md.
// Which life a snapshot is of, what it holds and when it was really taken, the campaign knows for itself.
import assert from 'node:assert/strict';
import type { Json } from '../local/template.ts';
import { KEEP_JOURNAL_SECONDS, RETENTION } from './arena.ts';
import { JournalLog } from './journal-log.ts';
import { Ledger } from './ledger.ts';
import { mustKeep } from './model/keeping.ts';
import { addSnapshot, emptyStory, type Life, type Point, type Snapshot } from './model/story.ts';
import { idOf, manifestKey, marksFolder, objectKey, type Row, type Shelves } from './shelves.ts';

const MANIFEST_KEY = /^default\/snapshots\/(.+)\.json$/;

interface Span {
  earliest: number;
  latest: number;
}

/** What the campaign knows about the objects that have appeared since it last looked. */
interface Origin {
  /** When a host with a wrong clock made them. */
  during?: Span;
  /** The life that an imported file came from. */
  importOf?: Life;
  /** The campaign itself has removed a part of the journal. */
  journalLost?: boolean;
}

export class Chronicle {
  readonly story = emptyStory();
  /** The cluster's life now. Its first snapshot gives it its name. */
  life: Life = { timeline: '', first: 1 };
  ledger = new Ledger();
  /** The bucket and the table at the last look. */
  objects = new Map<string, string>();
  rows: Row[] = [];
  readonly journal: JournalLog;
  /** Every snapshot that was ever seen. */
  readonly seen = new Map<string, Snapshot>();
  /** The snapshots of which the campaign itself has removed an object. */
  readonly damaged = new Set<string>();
  /** The snapshots whose manifests say that they are encrypted. */
  readonly #encrypted = new Set<string>();
  readonly #shelves: Shelves;
  readonly #branches = [{ life: this.life, from: 0, ledger: this.ledger }];
  readonly #spans = new Map<string, Span>();
  readonly #markKinds = new Map<string, string>();
  readonly #count: (what: string) => void;
  #wasPruned = false;
  /** No prune so far may have removed a journal entry of this time or later. */
  #journalKeptFrom = 0;

  constructor(shelves: Shelves, count: (what: string) => void) {
    this.#shelves = shelves;
    this.#count = count;
    this.journal = new JournalLog(shelves);
  }

  /** A prune has run since the last look, so old journal entries may be gone. */
  notePrune(): void {
    this.#wasPruned = true;
  }

  lifeOf(timeline: string): Life {
    const life = this.#branches.find((each) => each.life.timeline === timeline)?.life;
    assert(life, `The journal has entries on ${timeline}, a timeline that no snapshot has`);
    return life;
  }

  /** From revision `from` on, `life` is as `ledger` says. A restore that contradicts nothing stored keeps its life. */
  branch(life: Life, from: number, ledger: Ledger): void {
    this.life = life;
    this.ledger = ledger;
    this.#branches.push({ life, from, ledger });
  }

  ledgerOf({ life, revision }: Point): Ledger {
    const branch = this.#branches.findLast((each) => each.life === life && each.from <= revision);
    assert(branch, `No ledger has revision ${revision} of ${life.timeline}`);
    return branch.ledger;
  }

  objectKey(id: string): string {
    return objectKey(id, this.#encrypted.has(id));
  }

  /** The kinds of a snapshot's marks in the bucket, in order. */
  marksOf(id: string): string[] {
    const keys = [...this.objects.keys()].filter((key) => key.startsWith(marksFolder(id)));
    return keys.map((key) => this.#markKinds.get(key) ?? '');
  }

  isPruned(id: string): boolean {
    return this.marksOf(id).findLast((kind) => kind === 'deleting' || kind === 'undelete') === 'deleting';
  }

  /** Looks at the store while nothing is running. Returns whether the bucket has changed. */
  async look(origin: Origin = {}): Promise<boolean> {
    const before = this.objects;
    [this.objects, this.rows] = await Promise.all([this.#shelves.objects(), this.#shelves.rows()]);
    const added = [...this.objects.keys()].filter((key) => !before.has(key));
    for (const [key, etag] of this.objects)
      assert.equal(before.get(key) ?? etag, etag, `"Listed means restorable" is broken: ${key} was overwritten`);

    for (const key of added) {
      if (origin.during) this.#spans.set(key, origin.during);
      if (key.startsWith('default/marks/')) this.#markKinds.set(key, (await this.#readJson(key)).kind);
      const [, id] = key.match(MANIFEST_KEY) ?? [];
      if (id && !this.seen.has(id)) this.#addSnapshot(await this.#readJson(key), origin);
    }
    this.#dropRemoved();
    await this.#readJournal(origin);
    for (const { key, rollUp } of this.journal.files) {
      if (rollUp && !before.has(key)) this.#count(`roll-ups made: ${rollUp}`);
    }
    return added.length > 0 || before.size !== this.objects.size;
  }

  async #readJson(key: string): Promise<Json> {
    return JSON.parse(String(await this.#shelves.read(key)));
  }

  /** A right clock is believed. A wrong one may be corrected to a little after the truth, but never to before it. */
  #spanOf(key: string, stated: number): Span {
    const during = this.#spans.get(key);
    if (!during) return { earliest: stated, latest: stated };
    return { earliest: during.earliest, latest: Math.max(during.latest, stated) };
  }

  #addSnapshot({ id, createdAt, timeline, imported, revisionDigest, ...manifest }: Json, { importOf }: Origin): void {
    const life = (imported && importOf) || this.life;
    if (!imported) {
      life.timeline ||= timeline;
      assert.equal(timeline, life.timeline, `${id} starts a new timeline, though the cluster's history is unbroken`);
    }
    const revision = Number(manifest.revision);
    const ledger = this.ledgerOf({ life, revision });
    const snapshot: Snapshot = {
      id,
      life,
      revision,
      ...this.#spanOf(manifestKey(id), Date.parse(createdAt)),
      keys: ledger.keysAt(revision),
      holdsFrom: ledger.compacted + 1,
      joinable: Boolean(revisionDigest),
      imported: Boolean(imported),
    };
    if (manifest.encryption) this.#encrypted.add(id);
    this.seen.set(id, snapshot);
    addSnapshot(this.story, snapshot);
  }

  #dropRemoved(): void {
    const { story, objects } = this;
    const inTable = new Set(this.rows.map(idOf));
    const isStored = ({ id }: Snapshot) =>
      objects.has(this.objectKey(id)) && (objects.has(manifestKey(id)) || inTable.has(id)) && !this.isPruned(id);
    const kept = mustKeep(story, RETENTION);
    for (const snapshot of story.snapshots.filter((each) => !isStored(each))) {
      const reason = kept.get(snapshot);
      assert(!reason, `"Nothing good is lost" is broken: ${snapshot.id} is gone, though it is ${reason}`);
    }
    story.snapshots = story.snapshots.filter(isStored);
  }

  async #readJournal({ journalLost }: Origin): Promise<void> {
    const { story, journal } = this;
    if (this.#wasPruned) {
      // Ages count from the newest snapshot.
      const newest = Math.max(...[...this.seen.values()].map(({ latest }) => latest));
      this.#journalKeptFrom = newest - KEEP_JOURNAL_SECONDS * 1000;
      this.#wasPruned = false;
    }
    await journal.read(this.objects.keys(), journalLost ? Number.POSITIVE_INFINITY : this.#journalKeptFrom);

    story.segments = [];
    story.checkpoints = [];
    story.gaps = [];
    for (const { key, kind, time, timeline, from, to } of journal.entries) {
      const life = this.lifeOf(timeline);
      const span = this.#spanOf(key, time);
      if (kind === 'segment') story.segments.push({ life, from, to });
      else if (kind === 'checkpoint') story.checkpoints.push({ life, revision: to, ...span });
      else story.gaps.push(span.earliest, span.latest);
    }
  }
}
