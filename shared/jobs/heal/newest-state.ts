// The state that self-healing restores. Nobody is there to read a warning, so whatever casts doubt on it is an error.
import { collect } from '../../core/async.ts';
import { hasCode, LifeboatError } from '../../core/errors.ts';
import { timeOfId } from '../../model/ids.ts';
import type { JournalEntry } from '../../model/journal-entries.ts';
import { NOW } from '../../model/locate.ts';
import type { Listed } from '../../model/manifest.ts';
import { chainFrom, segmentsOf } from '../../model/windows.ts';
import { choosePoint, type Point } from '../../points/point.ts';
import type { Source } from '../../points/source.ts';
import type { PassedOver, Store } from '../../store/store.ts';

const BY_HAND = 'See `lifeboat status`, and choose a point yourself with `lifeboat restore` or `lifeboat plan`.';

interface Stored {
  snapshots: Listed[];
  journal: JournalEntry[];
  passedOver: PassedOver[];
}

/** What shows that the cluster went on after `point`, at which it was at the time `asOf`. */
function signOfLaterState({ base, revision }: Point, asOf: number, stored: Stored): string | undefined {
  const isBeyond = (timeline: string, reached: bigint, time: number) =>
    timeline === base.timeline ? reached > revision : time > asOf;

  for (const { id, timeline, revision: reached, createdAt, imported } of stored.snapshots) {
    if (!imported && isBeyond(timeline, BigInt(reached), Date.parse(createdAt)))
      return `snapshot ${id} is later, and is salvaged or corrupt`;
  }
  for (const { id } of stored.passedOver) {
    const isListed = stored.snapshots.some((snapshot) => snapshot.id === id);
    if (!isListed && timeOfId(id) > asOf) return `snapshot ${id} is later, and cannot be read`;
  }
  for (const { kind, timeline, to, time } of stored.journal) {
    if (kind === 'gap' && time > asOf && to >= revision) return 'the journal ends in a gap';
    if (kind !== 'gap' && isBeyond(timeline, to, time)) return `after a hole, the journal goes on to revision ${to}`;
  }
  return undefined;
}

/** The newest stored state, journal included. */
export async function newestState(source: Source): Promise<Point> {
  const { passedOver } = await source.resolve('latest');
  const [held] = await source.awaitingAccept();
  if (held)
    throw new LifeboatError('reset-pending', `A reset or a large delete after ${held} is not accepted.`, BY_HAND);

  // These are read first, so that a backup which lands meanwhile is not taken for a state that cannot be reached.
  const snapshots = await collect(source.list());
  const journal = await source.journal();
  let point = await choosePoint(source, { time: NOW });
  const { base, asOf = Date.parse(base.createdAt) } = point;

  // A run of the journal that died with the cluster leaves segments after its last checkpoint.
  const last = chainFrom(base, segmentsOf(journal, base.timeline)).at(-1);
  if (last && last.to > point.revision)
    point = await choosePoint(source, { id: base.id, timeline: base.timeline, revision: last.to });

  const sign = signOfLaterState(point, asOf, { snapshots, journal, passedOver });
  if (sign) {
    const message = `Revision ${point.revision} is the newest that can be restored, but the cluster went further: ${sign}.`;
    throw new LifeboatError('not-recoverable', message, BY_HAND);
  }
  return point;
}

/** As `newestState`, but undefined if the store holds no trace of any backup. */
export async function newestStateIfAny(source: Source, store: Store): Promise<Point | undefined> {
  try {
    return await newestState(source);
  } catch (cause) {
    if (!hasCode(cause, 'no-backup')) throw cause;
    const traces = await Promise.all([
      collect(store.entries(), 1),
      collect(store.archive.objects.list(`${store.root}/snapshots/`), 1),
      collect(store.archive.objects.list(`${store.root}/journal/`), 1),
      store.archive.markedIds().then((marked) => [...marked]),
    ]);
    if (traces.every((found) => !found.length)) return undefined;
    const message = `${store.root} has no good backup, but it has had data, so --allow-new does not apply.`;
    throw new LifeboatError('not-recoverable', message, BY_HAND, { cause });
  }
}
