// When each file was taken: first by its name or modification time, and then by its revision.
import { dirname } from 'node:path';
import { compare, indexBy } from '../core/order.ts';
import { DAY, SECOND } from '../core/units.ts';
import { dateFromPath, type NamedDate } from './name-dates.ts';
import { gardenerName } from './names.ts';

export interface Dating {
  time: number;
  /** Absent where only the modification time is left. */
  named?: NamedDate;
  /** Whether only the revisions can say if it comes before or after the files beside it. */
  isContested: boolean;
}

function timeOf(named: NamedDate | undefined, modified: number): number {
  if (!named) return modified;
  const wasWrittenThatDay = named.precision === 'day' && modified >= named.time && modified < named.time + DAY;
  return wasWrittenThatDay ? modified : named.time;
}

/** Dates files, and puts them oldest first. A gardener delta comes before a full snapshot of its own last revision. */
export function inOrder<T extends { name: string; modified: number }>(files: T[]): (T & { date: Dating })[] {
  const dated = files.map((file) => {
    const { kind, last = 0n } = gardenerName(file.name) ?? {};
    const named = dateFromPath(file.name);
    return { file, kind, last, named, folder: dirname(file.name), time: timeOf(named, file.modified) };
  });
  // gardener's compactor makes a full snapshot out of old deltas while newer ones arrive. It is as old as the last of those.
  for (const full of dated.filter(({ kind }) => kind === 'Full')) {
    const earlier = dated.filter(
      ({ kind, folder, time }) => kind === 'Incr' && folder === full.folder && time <= full.time,
    );
    const source = earlier.find(({ last }) => last === full.last);
    if (!source) continue;
    const newerArrived = earlier.some(({ last, time }) => last > full.last && time >= source.time);
    if (newerArrived) full.time = source.time;
  }

  const sharers = indexBy(dated, ({ named }) => named?.time);
  return dated
    .sort((a, b) => a.time - b.time || compare(a.last, b.last) || compare(b.file.name, a.file.name))
    .map(({ file, time, named }) => {
      const rivals = named ? (sharers.get(named.time)?.length ?? 0) : files.length;
      return { ...file, date: { time, named, isContested: rivals > 1 } };
    });
}

/** A snapshot whose date is settled. */
export interface Landmark {
  name: string;
  time: number;
  revision: bigint;
  /** Whether its date is from a name. */
  isNamed: boolean;
}

export interface Unsettled {
  name: string;
  date: Dating;
  revision: bigint;
}

export interface Settled extends Landmark {
  /** The snapshot whose revision moved the date, if one did. */
  movedBy?: Landmark;
}

/** The landmarks that may move a date. */
function withinReach({ date: { named }, revision }: Unsettled, landmarks: Landmark[]): Landmark[] {
  // Copying makes a modification time later, never earlier. So a file that was written before a named date is older.
  if (!named) return landmarks.filter((other) => other.revision > revision || !other.isNamed);
  // A name is believed, since a restore takes revisions back. Only its own day or second is open.
  const end = named.time + (named.precision === 'day' ? DAY : SECOND);
  return landmarks.filter(({ time, isNamed }) => isNamed && time > named.time - SECOND && time < end);
}

/** Keeps a file's date if that agrees with the revisions, and otherwise moves it just far enough. */
export function settle(file: Unsettled, landmarks: Landmark[]): Settled {
  const { name, revision, date } = file;
  const near = withinReach(file, landmarks).sort((a, b) => a.time - b.time);
  const before = near.findLast((other) => other.revision < revision);
  const after = near.find((other) => other.revision > revision);
  // The larger step leaves room for what a later import brings.
  const step = date.named ? 1 : SECOND;

  let settled: Settled = { name, revision, time: date.time, isNamed: Boolean(date.named) };
  if (before && settled.time <= before.time) settled = { ...settled, time: before.time + step, movedBy: before };
  if (after && settled.time >= after.time) {
    const hasRoom = !before || after.time - step > before.time;
    settled = { ...settled, time: after.time - (hasRoom ? step : 1), movedBy: after };
  }
  return settled;
}

/** The order in which to settle files: named ones move up within their day, and then the others move back. */
export function inSettlingOrder<T extends Unsettled>(files: T[]): T[] {
  const named = files.filter(({ date }) => date.named).sort((a, b) => compare(a.revision, b.revision));
  const others = files.filter(({ date }) => !date.named).sort((a, b) => compare(b.revision, a.revision));
  return [...named, ...others];
}
