// What `latest`, a revision and a time must be, and when the product may refuse instead.
import {
  highestStored,
  isReachable,
  isSameState,
  type Life,
  type Moment,
  makerOf,
  openAccidents,
  ownSnapshots,
  type Point,
  type Snapshot,
  type Story,
} from './story.ts';

/** Any of these points, or of these error codes, is right. With no code, the product must answer. */
export interface Allowed<T extends Point = Point> {
  points: T[];
  refusals: string[];
}

export type Answer = Point | { refusal: string };

export function allows({ points, refusals }: Allowed, answer: Answer): boolean {
  if ('refusal' in answer) return refusals.includes(answer.refusal);
  return points.some((point) => isSameState(point, answer));
}

const refuse = (...refusals: string[]) => ({ points: [], refusals });

/** Those that may be the last one up to `time`. There are several only where their true order is unknown. */
function lastUpTo<T extends Moment>(moments: T[], time: number): T[] {
  const isOvertaken = (moment: T) => moments.some((other) => moment.latest < other.earliest && other.latest <= time);
  return moments.filter((moment) => moment.earliest <= time && !isOvertaken(moment));
}

export function allowedLatest(story: Story): Allowed<Snapshot> {
  if (openAccidents(story).length) return refuse('reset-pending');
  if (!story.snapshots.length) return refuse('no-backup');
  const own = ownSnapshots(story);
  return { points: lastUpTo(own.length ? own : story.snapshots, Number.POSITIVE_INFINITY), refusals: [] };
}

/** Whether the journal recorded a gap between the last moment up to `time` and the next one. */
function liesInGap({ gaps }: Story, moments: Moment[], time: number): boolean {
  const start = Math.max(...moments.filter(({ latest }) => latest <= time).map(({ earliest }) => earliest));
  const end = Math.min(...moments.filter(({ earliest }) => earliest > time).map(({ latest }) => latest));
  return gaps.some((gap) => start <= gap && gap <= end);
}

/** `life` is the timeline, if the question names one. */
export function allowedAtTime(story: Story, time: number, life?: Life): Allowed {
  const own = ownSnapshots(story);
  const importsCount = !life && !own.some(({ earliest }) => earliest <= time);
  const recorded: Moment[] = [...(importsCount ? story.snapshots : own), ...story.checkpoints];
  const moments = recorded.filter((moment) => !life || moment.life === life);
  const restorable = moments.filter((moment) => 'id' in moment || isReachable(story, moment));

  const last = lastUpTo(moments, time);
  const allowed: Allowed = { points: [...last, ...lastUpTo(restorable, time)], refusals: [] };
  const isCertain = moments.some(({ latest }) => latest <= time) && last.every((each) => restorable.includes(each));
  if (!isCertain || liesInGap(story, moments, time)) allowed.refusals.push('not-recoverable');
  // A run of the journal that was killed leaves segments after its last checkpoint, and they count once nothing is later.
  for (const { life: own, revision } of moments.some(({ earliest }) => earliest > time) ? [] : last) {
    const end = { life: own, revision: highestStored(story, own) };
    if (end.revision <= revision) continue;
    if (time === Number.POSITIVE_INFINITY) allowed.points = [end];
    else allowed.points.push(end);
    if (!isReachable(story, end)) allowed.refusals.push('not-recoverable');
  }
  if (life) return allowed;
  if (!story.snapshots.length) allowed.refusals.push('no-backup');

  for (const { state, before, after } of story.accidents) {
    if (state === 'accepted' || time <= before.earliest) continue;
    // The accident itself lies somewhere between its two snapshots.
    allowed.refusals.push('reset-pending');
    if (state === 'open' && time >= after.latest) allowed.points = [];
  }
  return allowed;
}

/** Whether the first of our snapshots after a point still has that revision in its own history. */
function nextSnapshotHolds(story: Story, { life, revision }: Point): boolean {
  const later = ownSnapshots(story).filter((each) => each.life === life && each.revision > revision);
  const nearest = Math.min(...later.map((each) => each.revision));
  const next = later.filter((each) => each.revision === nearest);
  return next.length > 0 && next.every(({ holdsFrom }) => holdsFrom <= revision);
}

/** `readsBack` is true for the CLI, which can take a revision out of a later snapshot. */
export function allowedOnTimeline(story: Story, point: Point, readsBack = false): Allowed {
  const mustAnswer = isReachable(story, point) || (readsBack && nextSnapshotHolds(story, point));
  return { points: [point], refusals: mustAnswer ? [] : ['not-recoverable'] };
}

/** Whether the store cannot rule out that a life has a revision of its own with this number. */
function mayHave(story: Story, life: Life, revision: number, isCurrent: boolean): boolean {
  const isBelowBump = !life.parent && revision < life.first;
  if (isBelowBump) return false;
  if (!isCurrent) return revision <= highestStored(story, life);
  return revision > (life.proved ?? 0) || isReachable(story, { life, revision });
}

/** A revision with no timeline named. */
export function allowedAtRevision(story: Story, revision: number, readsBack = false): Allowed {
  const own = ownSnapshots(story);
  const current = own.at(-1)?.life;
  const everywhere = [...new Set(own.map(({ life }) => life))].map((life) => ({ life, revision }));
  const stored = everywhere.filter((point) => isReachable(story, point));
  const imports = story.snapshots.filter((each) => each.imported && each.revision === revision);

  // The operator means the current life's revision, unless a bump has skipped that number.
  const onCurrent = current && { life: current, revision };
  const meant = onCurrent && makerOf(onCurrent) ? [onCurrent] : stored;
  const [first] = meant;
  if (first && stored.some((point) => !isSameState(point, first))) return refuse('ambiguous-revision');

  const allowed: Allowed = { points: first ? meant : [...everywhere, ...imports], refusals: [] };
  const claims = everywhere.filter(({ life }) => mayHave(story, life, revision, life === current));
  const isAlone = everywhere.length === 1 && own.length === story.snapshots.length;
  if (claims.length + imports.length > 1 || (!stored.length && !isAlone)) allowed.refusals.push('ambiguous-revision');
  if (stored.length) return allowed;

  const mustReadBack = readsBack && isAlone && first && nextSnapshotHolds(story, first);
  if (!mustReadBack) allowed.refusals.push('not-recoverable');
  return allowed;
}
