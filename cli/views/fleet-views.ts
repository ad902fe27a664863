// `status --all`: one row for each cluster.
import { formatDuration, SECOND } from '../../shared/core/units.ts';
import { describeHole } from '../../shared/history/journal-health.ts';
import type { ClusterStatus } from '../../shared/jobs/inspect/fleet-status.ts';
import type { Status } from '../../shared/jobs/inspect/status.ts';
import { table } from '../process/terminal.ts';

/** Worst first. Those up to HOLE fail the command, in this order. */
const VERDICTS = [
  'UNREADABLE',
  'NO BACKUP',
  'STALE',
  'RESET',
  'HOLE',
  'JOURNAL STOPPED',
  'FAILING',
  'NO KIT',
  'FRESH',
] as const;
const MAX_NOTE_LENGTH = 100;

interface Judgement {
  verdict: (typeof VERDICTS)[number];
  note?: string;
}

const duration = (seconds: number) => formatDuration(seconds * SECOND);

/** The newest failure of a scheduled job that has not succeeded since. */
function standingFailure({ runs }: Status): string | undefined {
  for (const name of ['backup', 'verify', 'prune']) {
    const last = runs.find(({ job, state }) => job === name && state !== 'running');
    if (last?.state === 'failed') return `${last.job} [${last.code}] ${last.reason}`;
  }
  return undefined;
}

function judge({ state, error }: ClusterStatus): Judgement {
  if (error) return { verdict: 'UNREADABLE', note: `[${error.code}] ${error.message}` };
  const failure = standingFailure(state);
  if (state.ageSeconds === null) return { verdict: 'NO BACKUP', note: failure };
  if (!state.fresh) return { verdict: 'STALE', note: state.reset?.message ?? failure };
  if (state.reset) return { verdict: 'RESET', note: state.reset.message };
  const hole = state.journal?.holes.find(({ open }) => open);
  if (hole) return { verdict: 'HOLE', note: describeHole(hole) };
  if (state.journal?.stopped) return { verdict: 'JOURNAL STOPPED', note: failure };
  if (failure) return { verdict: 'FAILING', note: failure };
  return state.kit?.problem ? { verdict: 'NO KIT', note: state.kit.problem.message } : { verdict: 'FRESH' };
}

/** Among equals, the one with the oldest backup comes first. */
export function worstFirst(clusters: ClusterStatus[]): ClusterStatus[] {
  const rank = (cluster: ClusterStatus) => VERDICTS.indexOf(judge(cluster).verdict);
  const age = ({ state }: ClusterStatus) => state.ageSeconds ?? 0;
  return clusters.toSorted((a, b) => rank(a) - rank(b) || age(b) - age(a));
}

function rowOf(cluster: ClusterStatus) {
  const { verdict, note = '' } = judge(cluster);
  const { cluster: name, ageSeconds, maxAgeSeconds, snapshots, journal } = cluster.state;
  const lag = journal?.lagSeconds ?? null;
  return [
    name,
    verdict,
    ageSeconds === null ? undefined : `${duration(ageSeconds)} ago`,
    ageSeconds === null ? undefined : duration(maxAgeSeconds),
    lag === null ? undefined : `${duration(lag)} ago`,
    cluster.error ? undefined : snapshots.length,
    note.length > MAX_NOTE_LENGTH ? `${note.slice(0, MAX_NOTE_LENGTH)}…` : note,
  ];
}

export const describeFleet = (clusters: ClusterStatus[]) =>
  table([['CLUSTER', 'STATE', 'LAST GOOD', 'LIMIT', 'JOURNAL', 'SNAPSHOTS', 'NOTE'], ...clusters.map(rowOf)]);
