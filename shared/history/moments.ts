import { compare, countWhile } from '../core/order.ts';
import type { JournalEntry } from '../model/journal-entries.ts';
import type { Listed } from '../model/manifest.ts';

interface Moment {
  revision: bigint;
  time: number;
}

/** etcd records no times. They are known only for the revisions at which something was stored. */
export class Moments {
  /** By revision, and then by time. */
  readonly #known: Moment[];

  constructor(known: Moment[] = []) {
    this.#known = known.toSorted((a, b) => compare(a.revision, b.revision) || a.time - b.time);
  }

  with(moment: Moment): Moments {
    return new Moments([...this.#known, moment]);
  }

  /** The last time at which the cluster is known not to have passed a revision. */
  notPast(revision: bigint): number | undefined {
    return this.#known[this.#countBelow(revision + 1n) - 1]?.time;
  }

  /** The first time at which the cluster is known to have reached a revision. */
  reached(revision: bigint): number | undefined {
    return this.#known[this.#countBelow(revision)]?.time;
  }

  /** The last revision that the cluster is known to have reached by a time. */
  revisionAt(time: number): bigint | undefined {
    return this.#known.findLast((moment) => moment.time <= time)?.revision;
  }

  #countBelow(revision: bigint): number {
    return countWhile(this.#known, (moment) => moment.revision < revision);
  }
}

export function momentsOf(snapshots: Listed[], journal: JournalEntry[], timeline: string | undefined): Moments {
  const backups = snapshots.filter((snapshot) => snapshot.timeline === timeline);
  const checkpoints = journal.filter((entry) => entry.timeline === timeline && entry.kind === 'checkpoint');
  return new Moments([
    ...backups.map(({ revision, createdAt }) => ({ revision: BigInt(revision), time: Date.parse(createdAt) })),
    ...checkpoints.map(({ to, time }) => ({ revision: to, time })),
  ]);
}
