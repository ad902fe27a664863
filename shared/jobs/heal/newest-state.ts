// The state that self-healing restores. Nobody is there to read a warning, so whatever casts doubt on it is an error.
import { collect } from '../../core/async.ts';
import { hasCode, LifeboatError } from '../../core/errors.ts';
import type { Point } from '../../history/choose-point.ts';
import { History } from '../../history/history.ts';
import { isBeyond, pointToRestore } from '../../history/restore-point.ts';
import type { Source } from '../../history/source.ts';
import { timeOfId } from '../../model/ids.ts';
import type { PassedOver, Store } from '../../store/store.ts';

const BY_HAND = 'See `lifeboat status`, and choose a point yourself with `lifeboat restore` or `lifeboat plan`.';

/** What shows that the cluster went on after `point`. */
function signOfLaterState(point: Point, { snapshots, journal }: History, passedOver: PassedOver[]): string | undefined {
  const { revision, asOf = 0 } = point;
  const later = snapshots.find((snapshot) => !snapshot.imported && isBeyond(snapshot, point));
  if (later) return `snapshot ${later.id} is later, and cannot be used`;
  const unlisted = passedOver.find(
    ({ id }) => timeOfId(id) > asOf && !snapshots.some((snapshot) => snapshot.id === id),
  );
  if (unlisted) return `snapshot ${unlisted.id} is later, and cannot be read`;
  const since = journal.filter(({ time }) => time > asOf);
  if (since.some(({ kind, to }) => kind === 'gap' && to >= revision)) return 'the journal ends in a gap';
  const foreign = since.find(({ kind, timeline }) => kind !== 'gap' && timeline !== point.base.timeline);
  return foreign && `the journal goes on, on timeline ${foreign.timeline}`;
}

/** The newest stored state, journal included. */
export async function newestState(source: Source): Promise<Point> {
  // These are read first, so that a backup which lands meanwhile is not taken for a state that cannot be reached.
  const { passedOver } = await source.resolve('latest');
  const history = await History.read(source);
  const { point } = await pointToRestore(source, {});
  const sign = signOfLaterState(point, history, passedOver);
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
    const [entry] = await collect(store.entries(), 1);
    if (!entry && !(await store.archive.hasTraces())) return undefined;
    const message = `${store.root} has no good backup, but it has had data, so --allow-new does not apply.`;
    throw new LifeboatError('not-recoverable', message, BY_HAND, { cause });
  }
}
