// Finds the last state of the cluster before the most recent deletion of an object began.
import { LifeboatError } from '../../core/errors.ts';
import { shellWord } from '../../core/text.ts';
import { isoTime } from '../../core/units.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { objectName, parseObjectKey } from '../../kubernetes/object-keys.ts';
import { DEFINITIONS } from '../../kubernetes/resources.ts';
import type { State } from '../../model/key-range.ts';
import type { Listed } from '../../model/manifest.ts';
import type { Viewer } from '../../points/view.ts';
import type { Past } from './past.ts';
import { NAMESPACES, type Sighting, Subject } from './sightings.ts';
import { type Clues, type Lookup, type Provenance, type Search, walkBack } from './walk-back.ts';

export interface LastAliveRequest extends Lookup {
  decoder: Decoder;
  key: Buffer | string;
}

/** A state from the past, and where it was read. */
export interface Earlier {
  /** From the cluster, a read fails with `not-recoverable` once etcd has compacted the revision away. */
  state: State;
  /** With `history`, each object is from its own revision, and the state's is the earliest of those. */
  from: 'cluster' | 'journal' | 'snapshot' | 'file' | 'history';
  base?: Listed;
  /** The times between which deletions were looked for. */
  period?: { since?: number; until?: number };
}

export interface LastAlive extends Earlier {
  /** The deletion began with the very next revision. Otherwise, changes after `asOf` are missing. */
  exact: boolean;
  asOf?: string;
}

interface Found {
  sighting: Sighting;
  exact: boolean;
}

/** Going backwards, it stops at the first living object that did not live on. */
class DeletionSearch implements Search<Found> {
  /** How things stand in the running cluster. */
  now?: Sighting;
  readonly clues: Clues;
  readonly #subject: Subject;
  /** The oldest sighting so far. `from` is absent if it is of another history than the one being searched. */
  #later?: { aliveSince?: bigint; from?: bigint };

  constructor(subject: Subject) {
    this.#subject = subject;
    this.clues = { ranges: subject.ranges, isClue: (change) => subject.isPartOfDeletion(change) };
  }

  async look(past: Past, upTo: bigint): Promise<Found | undefined> {
    const sightings = await this.#subject.sightingsIn(past, upTo);
    this.now ??= sightings.at(-1);
    for (const sighting of sightings.toReversed()) {
      const aliveSince = this.#subject.aliveSince(sighting);
      const later = this.#later;
      if (later && aliveSince !== undefined && aliveSince !== later.aliveSince) {
        return { sighting, exact: sighting.to + 1n === later.from };
      }
      this.#later = { aliveSince, from: sighting.from };
    }
    return undefined;
  }

  /** An object that is alive has not been deleted since it was made. */
  settledFrom(): bigint | undefined {
    return this.#later?.aliveSince;
  }

  skipTo(from?: bigint): void {
    this.#later = { ...this.#later, from };
  }
}

function describeKey(prefix: string, key: string): string {
  const place = parseObjectKey(prefix, key);
  if (!place) return key;
  return place.namespace ? `${objectName(place)} in namespace ${place.namespace}` : objectName(place);
}

/**
 * An unreadable value may be terminating. Most objects go in one step, so a warning will do. A namespace or a CRD never
 * does: just before its key goes, it is empty.
 */
function checkDoubts({ viewer, prefix }: Lookup, then: Sighting, now: Sighting | undefined): void {
  for (const [key, standing] of then.standings) {
    if (!standing?.doubt) continue;
    const livesOn = now?.standings.get(key)?.createRevision === standing.createRevision;
    const folder = parseObjectKey(prefix, key)?.folder;
    if (!livesOn && (folder === NAMESPACES || folder === DEFINITIONS)) {
      throw new LifeboatError(
        'not-recoverable',
        `It cannot be told when the deletion of ${describeKey(prefix, key)} began. ${standing.doubt}`,
        'Give --encryption-config, or choose a point from before the deletion with --time or --revision.',
      );
    }
    viewer.report.warn(
      `${describeKey(prefix, key)} cannot be read, so its deletion may have begun before revision ${then.to}. ${standing.doubt}`,
    );
  }
}

function warnOfForeign(viewer: Viewer, { id, imported, timeline }: Listed): void {
  if (imported) viewer.report.warn(`This state is from ${id}, which was imported from ${imported.source}.`);
  else viewer.report.warn(`This state is from timeline ${timeline}, from before the cluster was wiped or restored.`);
}

function notFound(subject: Subject, now: Sighting | undefined): LifeboatError {
  const name = describeKey(subject.prefix, subject.key);
  if (now && subject.aliveSince(now) !== undefined) {
    const hint = 'To undo a change to it, use `lifeboat revert`. `lifeboat deleted` lists what was deleted.';
    return new LifeboatError('not-found', `${name} exists, and no deletion of it is recorded.`, hint);
  }
  const message = now?.standings.get(subject.key)
    ? `${name} is being deleted, and neither the cluster nor the backups hold it from before that began.`
    : `Neither the cluster nor the backups hold ${name} from before a deletion.`;
  const place = parseObjectKey(subject.prefix, subject.key);
  const check = place?.namespace
    ? `Check the name and -n: \`lifeboat deleted ${shellWord(objectName(place))}\` looks in every namespace.`
    : 'Check the name: `lifeboat deleted` lists what was deleted.';
  const blindSpot =
    'Without the journal, an object that no backup saw is lost once etcd compacts its history, which Kubernetes does after 5 to 10 minutes.';
  return new LifeboatError('not-found', message, `${check} ${blindSpot}`);
}

/** Tries the cluster's own history, and then the journal and the snapshots, newest first. `state` lasts while `use` runs. */
export async function withLastAlive<T>(
  { key, decoder, ...lookup }: LastAliveRequest,
  use: (lastAlive: LastAlive) => Promise<T>,
): Promise<T> {
  const subject = new Subject(lookup.prefix, key.toString(), decoder);
  const search = new DeletionSearch(subject);

  async function useFound({ sighting, exact }: Found, past: Past, { stretch, isForeign }: Provenance): Promise<T> {
    checkDoubts(lookup, sighting, search.now);
    const state = await past.stateAt(sighting.to);
    if (!stretch) return use({ state, from: 'cluster', exact });
    const { base, lastTime } = stretch;
    if (isForeign) warnOfForeign(lookup.viewer, base);
    const from = sighting.to > BigInt(base.revision) ? 'journal' : 'snapshot';
    return use({ state, from, base, exact, asOf: exact ? undefined : isoTime(lastTime) });
  }

  const outcome = await walkBack(lookup, search, useFound);
  if (!outcome) throw notFound(subject, search.now);
  return outcome.result;
}
