// Any moment of a recorded period, as the `State` and the `Past` that the other jobs read.
import { compare, countWhile } from '../../core/order.ts';
import type { Change } from '../../model/changes.ts';
import { type KeyRange, matcher, type State } from '../../model/key-range.ts';
import { keyName } from '../../snapshot/keyspace.ts';
import type { Past } from '../deleted/past.ts';
import { DELETED, type Recorder } from './recorder.ts';

export type KeyTest = (key: number) => boolean;

export type Reader = Pick<Recorder, 'read'>;

const everyKey: KeyTest = () => true;

export class PastIndex {
  readonly log: Recorder;
  readonly first: bigint;
  readonly last: bigint;
  /** The keys, in etcd's order. */
  readonly sorted: Uint32Array;
  /** The position of every version, key by key, and where each key's begin. */
  readonly #byKey: Uint32Array;
  readonly #starts: Uint32Array;

  constructor(log: Recorder) {
    const { names, count, pieces } = log;
    log.finish();
    this.log = log;
    this.first = pieces[0]?.first ?? 0n;
    this.last = pieces.at(-1)?.last ?? 0n;
    this.sorted = Uint32Array.from([...names.keys()].sort((a, b) => compare(names[a] ?? '', names[b] ?? '')));

    // A counting sort. Each entry begins as the end of its key's run, and is counted down to the start.
    const starts = new Uint32Array(names.length + 1);
    for (const key of log.keys.subarray(0, count)) starts[key] = (starts[key] ?? 0) + 1;
    for (let key = 1; key < starts.length; key++) starts[key] = (starts[key] ?? 0) + (starts[key - 1] ?? 0);
    this.#byKey = new Uint32Array(count);
    for (let position = count - 1; position >= 0; position--) {
      const key = log.keys[position] ?? 0;
      const at = (starts[key] ?? 0) - 1;
      starts[key] = at;
      this.#byKey[at] = position;
    }
    this.#starts = starts;
  }

  /** How many versions pass a test of their revision, which none passes after the first that fails. */
  countWhile(passes: (revision: bigint) => boolean): number {
    return countWhile(this.log.ages.subarray(0, this.log.count), (age) => passes(this.first + BigInt(age)));
  }

  /** The position after the last version that a revision has. */
  endOf(revision: bigint): number {
    return this.countWhile((each) => each <= revision);
  }

  /** The last revision before this one whose state is known. */
  before(revision: bigint): bigint | undefined {
    const { pieces } = this.log;
    const piece = pieces[countWhile(pieces, ({ first }) => first < revision) - 1];
    return piece && (piece.last < revision ? piece.last : revision - 1n);
  }

  /** The positions of a key's versions, oldest first. */
  versionsOf(key: number): Uint32Array {
    return this.#byKey.subarray(this.#starts[key], this.#starts[key + 1]);
  }

  /** A key's last version before the position `end`, unless that deleted it. It allocates nothing, as it runs for every key. */
  versionAt(key: number, end: number): number | undefined {
    const start = this.#starts[key] ?? 0;
    let low = start;
    let high = this.#starts[key + 1] ?? 0;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#byKey[middle] ?? 0) < end) low = middle + 1;
      else high = middle;
    }
    const position = low > start ? this.#byKey[low - 1] : undefined;
    return position === undefined || this.log.changes[position] === DELETED ? undefined : position;
  }

  /** A state in which each key has the version that `versionOf` gives it. */
  stateOf(revision: bigint, versionOf: (key: number) => number | undefined, reader: Reader = this.log): State {
    const { log, sorted } = this;
    const boundsOf = (range: KeyRange) => this.#boundsOf(range);
    return {
      revision,
      async *read(range, wanted, unwanted) {
        const [start, end] = boundsOf(range);
        const [holeStart, holeEnd] = unwanted ? boundsOf(unwanted) : [0, 0];
        for (let at = start; at < end; at++) {
          const key = sorted[at] ?? 0;
          const position = at >= holeStart && at < holeEnd ? undefined : versionOf(key);
          if (position === undefined || (wanted && !wanted(log.names[key] ?? ''))) continue;
          yield reader.read(position);
          if (log.isDueToPause()) await log.pause();
        }
      },
    };
  }

  stateAt(revision: bigint, isWanted = everyKey, reader?: Reader): State {
    const end = this.endOf(revision);
    return this.stateOf(revision, (key) => (isWanted(key) ? this.versionAt(key, end) : undefined), reader);
  }

  /** The unbroken pieces of the period, oldest first. */
  pasts(isWanted = everyKey): Past[] {
    return this.log.pieces.map(({ first, last }) => ({
      first,
      last,
      stateAt: async (revision) => this.stateAt(revision, isWanted),
      changes: (ranges, after, upTo) => this.#changes(ranges, after, upTo, isWanted),
    }));
  }

  async *#changes(ranges: KeyRange[], after: bigint, upTo: bigint, isWanted: KeyTest): AsyncGenerator<Change> {
    const { log } = this;
    const chosen = new Uint8Array(log.names.length);
    for (const range of ranges)
      for (const key of this.sorted.subarray(...this.#boundsOf(range))) chosen[key] = Number(isWanted(key));
    for (let position = this.endOf(after), end = this.endOf(upTo); position < end; position++) {
      if (!chosen[log.keys[position] ?? 0]) continue;
      yield log.read(position);
      if (log.isDueToPause()) await log.pause();
    }
  }

  /** Where a range begins and ends in `sorted`. */
  #boundsOf(range: KeyRange): [number, number] {
    const lowest = keyName(range.key);
    const isInRange = matcher(range);
    const nameOf = (key: number) => this.log.names[key] ?? '';
    const start = countWhile(this.sorted, (key) => nameOf(key) < lowest);
    return [start, start + countWhile(this.sorted.subarray(start), (key) => isInRange(nameOf(key)))];
  }
}
