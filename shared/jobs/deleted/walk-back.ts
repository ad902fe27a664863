// Goes through the cluster's past from now backwards, and downloads a snapshot only when the search gets that far.

import { isDamage } from '../../core/errors.ts';
import { minOf } from '../../core/order.ts';
import type { Connection } from '../../etcd/connection.ts';
import { wasCompactedAway, whereClusterIs } from '../../etcd/live-history.ts';
import { History } from '../../history/history.ts';
import { END_OF_HISTORY, leadsTo, type Stretch, stretchBefore } from '../../history/stretches.ts';
import type { Change } from '../../model/changes.ts';
import type { KeyRange } from '../../model/key-range.ts';
import type { Viewer } from '../../points/view.ts';
import { journalChanges, livePast, type Past, withStretch } from './past.ts';

/** The API server compacts every five minutes, so a second reading is hardly ever cut short too. */
const LIVE_ATTEMPTS = 3;

export interface Lookup {
  viewer: Viewer;
  connection: Connection;
  /** Where Kubernetes' keys begin, such as `/registry/`. */
  prefix: string;
}

/** Where a piece of the past comes from. */
export interface Provenance {
  /** Absent for the running cluster. */
  stretch?: Stretch;
  /** It is from an import or from before a reset, so it is not known to be the running cluster's own past. */
  isForeign: boolean;
}

/** The changes that are worth a closer look. */
export interface Clues {
  ranges: KeyRange[];
  isClue(change: Change): boolean;
}

export interface Search<Found> {
  /** Looks through a piece of the past. Later revisions than `upTo` have been seen already. */
  look(past: Past, upTo: bigint): Promise<Found | undefined>;
  /** The revision from which on nothing more can be found, if that is lower than what `look` has seen. */
  settledFrom?(): bigint | undefined;
  /** Lets a stretch of the journal show by itself that there is nothing to find, so that its snapshot is spared. */
  clues?: Clues;
  /** The search goes on below `revision` with no `look`. It is absent if what comes next is of another history. */
  skipTo?(revision?: bigint): void;
}

/** Runs `read` on the running cluster's history, and again if etcd compacts that meanwhile. */
export async function readLive<T>(connection: Connection, read: (past: Past) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await read(await livePast(connection));
    } catch (error) {
      if (!wasCompactedAway(error) || attempt === LIVE_ATTEMPTS) throw error;
    }
  }
}

async function hasClue({ ranges, isClue }: Clues, history: History, stretch: Stretch, upTo: bigint): Promise<boolean> {
  for await (const change of journalChanges(history, stretch, ranges, upTo)) if (isClue(change)) return true;
  return false;
}

/** Calls `use` with the first thing found, while its past is still open. Undefined if nothing is found. */
export async function walkBack<Found, T>(
  { viewer, connection }: Lookup,
  search: Search<Found>,
  use: (found: Found, past: Past, provenance: Provenance) => Promise<T>,
): Promise<{ result: T } | undefined> {
  const { live, found: recent } = await readLive(connection, async (past) => ({
    live: past,
    found: await search.look(past, past.last),
  }));
  if (recent !== undefined) return { result: await use(recent, live, { isForeign: false }) };

  const history = await History.read(await viewer.source());
  // The cluster has moved on since it was read, and the journal with it.
  const now = await whereClusterIs(connection);
  const unsettled = (seenFrom: bigint) => minOf(seenFrom, search.settledFrom?.() ?? seenFrom);

  for (const [index, timeline] of history.timelines.entries()) {
    let stretches = history.stretches(timeline);
    const isForeign = index > 0 || stretches.some(({ base }) => base.imported) || !leadsTo(stretches, now);
    if (isForeign) search.skipTo?.();
    let seenFrom = isForeign ? END_OF_HISTORY : unsettled(live.first);

    while (true) {
      const stretch = stretchBefore(stretches, seenFrom);
      if (!stretch) break;
      stretches = stretches.filter((other) => other !== stretch);
      const upTo = minOf(stretch.last, seenFrom);
      let isFound = false;
      try {
        const adjoins = stretch.kind === 'journal' && upTo === seenFrom;
        if (adjoins && search.clues && !(await hasClue(search.clues, history, stretch, upTo))) {
          search.skipTo?.(stretch.first);
          seenFrom = stretch.first;
          continue;
        }
        viewer.report.info(`Looking in snapshot ${stretch.base.id}.`);
        const outcome = await withStretch(viewer, stretch, async (past) => {
          const found = await search.look(past, upTo);
          seenFrom = unsettled(past.first);
          if (found === undefined) return undefined;
          isFound = true;
          return { result: await use(found, past, { stretch, isForeign }) };
        });
        if (outcome) return outcome;
      } catch (error) {
        if (isFound || !isDamage(error)) throw error;
        viewer.report.warn(
          `Revisions ${stretch.first} to ${upTo} cannot be read, and were passed over. ${error.message}`,
        );
      }
    }
  }
  return undefined;
}
