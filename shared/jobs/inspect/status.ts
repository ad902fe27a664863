import { unwatched } from '../../core/async.ts';
import { hasCode, type Problem } from '../../core/errors.ts';
import { DAY, isoTime, SECOND } from '../../core/units.ts';
import { History } from '../../history/history.ts';
import { lagOf, MAX_JOURNAL_LAG } from '../../history/journal-health.ts';
import type { Source } from '../../history/source.ts';
import { currentTimeline } from '../../history/timelines.ts';
import { freshness } from '../../model/freshness.ts';
import type { Listed } from '../../model/manifest.ts';
import { resetPending, unexplainedHold } from '../../model/reset.ts';
import { kitState } from '../kit/kit-state.ts';
import { encryptionStatus } from './encryption-status.ts';

const RECENT_RUNS = 200;

/** The ids of the snapshots that `latest` cannot use, such as one whose object is gone. */
async function passedOverIn({ source, snapshots }: History): Promise<string[]> {
  try {
    return (await source.resolve('latest')).passedOver.map(({ id }) => id);
  } catch (error) {
    if (hasCode(error, 'no-backup', 'corrupt')) return snapshots.map(({ id }) => id);
    if (hasCode(error, 'reset-pending')) return [];
    throw error;
  }
}

async function firstOpenReset({ source, snapshots }: History, newest?: Listed): Promise<Problem | null> {
  // Most stores show no sign of one, and are spared a second listing.
  if (!newest?.resets && !snapshots.some(({ flags }) => flags?.includes('held'))) return null;
  const [open] = await source.openResets();
  if (!open) return null;
  return (open.recorded && newest ? resetPending(open.recorded, newest) : unexplainedHold(open.before)).problem;
}

export interface Expected {
  maxAge?: number;
  /** Whether the journal should run. By default, it should if the store has one of its own. */
  journal?: boolean;
  keysElsewhere?: boolean;
}

/** Null if there is no journal, and none is expected. Imported deltas are not one that should go on. */
function journalHealth({ journal, snapshots, holes }: History, isExpected?: boolean) {
  if (!journal.length && !isExpected) return null;
  const own = snapshots.filter(({ imported }) => !imported);
  const ownTimelines = new Set(own.map(({ timeline }) => timeline));
  const lag = lagOf(journal.filter(({ timeline }) => ownTimelines.has(timeline)));
  const sinceFirstBackup = Date.now() - Date.parse(own.at(-1)?.createdAt ?? '');
  const silence = lag === undefined ? (isExpected ? sinceFirstBackup : 0) : lag * SECOND;
  const current = currentTimeline(snapshots);
  return {
    lagSeconds: lag === undefined ? null : Math.floor(lag),
    stopped: isExpected !== false && silence > MAX_JOURNAL_LAG,
    holes: holes.map(({ timeline, from, to, open }) => ({
      timeline,
      from: String(from),
      to: String(to),
      open: open && timeline === current,
    })),
  };
}

/** All that `lifeboat status` shows of one cluster. */
export async function status(source: Source, { maxAge, journal: expectsJournal, keysElsewhere }: Expected = {}) {
  const readingRuns = unwatched(source.runs(RECENT_RUNS));
  const history = await History.read(source);
  const { snapshots, journal, windows } = history;
  const runs = await readingRuns;
  // After the listing, so that its answer covers every snapshot there.
  const end = history.end(await passedOverIn(history));
  const newest = end?.base.imported ? undefined : end?.base;
  const reset = await firstOpenReset(history, newest);
  const certificates = (newest?.quorum?.certificates ?? []).map((each) => ({
    ...each,
    daysLeft: Math.floor((Date.parse(each.notAfter) - Date.now()) / DAY),
  }));
  const kits = await source.kits();
  return {
    cluster: source.name,
    ...freshness(newest, maxAge),
    end: end
      ? {
          snapshotId: end.base.id,
          timeline: end.base.timeline,
          revision: String(end.revision),
          asOf: isoTime(end.asOf),
        }
      : null,
    reset,
    certificates,
    encryption: await encryptionStatus(source, snapshots, journal, runs, kits),
    kit: await kitState(newest, async () => kits, { keysElsewhere }),
    snapshots: snapshots.map(({ id, createdAt, revision, grade, timeline, flags = [] }) => ({
      id,
      createdAt,
      revision,
      grade,
      timeline,
      flags,
    })),
    journal: journalHealth(history, expectsJournal),
    windows: windows
      .filter(({ from, to }) => to > from)
      .map(({ timeline, from, to, fromTime, toTime }) => ({
        timeline,
        from: String(from),
        to: String(to),
        fromTime: isoTime(fromTime),
        toTime: isoTime(toTime),
      })),
    gaps: journal
      .filter(({ kind }) => kind === 'gap')
      .map(({ timeline, to, time }) => ({ timeline, after: String(to), foundAt: isoTime(time) })),
    runs,
  };
}

export type Status = Awaited<ReturnType<typeof status>>;
