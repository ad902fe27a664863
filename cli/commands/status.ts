import { CERTIFICATE_WARNING_DAYS } from '../../shared/config/schedules.ts';
import type { Settings } from '../../shared/config/settings.ts';
import { LifeboatError, usage } from '../../shared/core/errors.ts';
import { plural, printable } from '../../shared/core/text.ts';
import { formatDuration, HOUR, SECOND } from '../../shared/core/units.ts';
import { describeHole } from '../../shared/history/journal-health.ts';
import { fleetStatus } from '../../shared/jobs/inspect/fleet-status.ts';
import { type Expected, type Status, status } from '../../shared/jobs/inspect/status.ts';
import { staleError } from '../../shared/model/freshness.ts';
import type { Cli } from '../cli.ts';
import { define } from '../command.ts';
import { addSettings, duration, sourceOptions } from '../flags/options.ts';
import { pasteable } from '../process/pasteable.ts';
import { ago, paint } from '../process/terminal.ts';
import { describeEncryption } from '../views/encryption-views.ts';
import { describeFleet, worstFirst } from '../views/fleet-views.ts';
import { drawTimeline } from '../views/timeline.ts';

const DEFAULT_SPAN = 48 * HOUR;
/** Only the newest few recoverable windows and failures are listed. JSON has the rest. */
const MAX_LISTED = 5;

interface Flags {
  all?: boolean;
  span?: number;
  journal?: boolean;
}

function headline({ cluster, fresh, ageSeconds, maxAgeSeconds, snapshotId, snapshots, aheadSeconds }: Status): string {
  const verdict = fresh ? paint('green', 'FRESH') : paint('red', 'STALE');
  const when = aheadSeconds
    ? `dated ${formatDuration(aheadSeconds * SECOND)} ahead`
    : `${formatDuration((ageSeconds ?? 0) * SECOND)} ago`;
  const age = ageSeconds === null ? 'no good backup' : `last good backup ${when}, ${snapshotId}`;
  const limit = formatDuration(maxAgeSeconds * SECOND);
  return `${paint('bold', printable(cluster))}  ${verdict}  ${age} (limit ${limit}); ${plural(snapshots.length, 'snapshot')}`;
}

function describeJournal({ journal }: Status): string[] {
  if (!journal) return [];
  const { lagSeconds, stopped, holes } = journal;
  const lines: string[] = [];
  if (lagSeconds === null && stopped) lines.push(`${paint('red', 'journal:')} STOPPED, it has stored nothing`);
  if (lagSeconds !== null) {
    const lastStored = `it last stored ${formatDuration(lagSeconds * SECOND)} ago`;
    lines.push(
      stopped
        ? `${paint('red', 'journal:')} STOPPED, ${lastStored}; later changes are only in snapshots`
        : `journal: ${lastStored}`,
    );
  }
  for (const hole of holes.slice(-MAX_LISTED)) {
    const outlook = hole.open ? '' : ' It has gone on from a later snapshot, so there is nothing to do.';
    lines.push(`${paint(hole.open ? 'red' : 'yellow', 'hole:')} ${describeHole(hole)}.${outlook}`);
  }
  return lines;
}

/** Only a hole that no snapshot has closed fails the command, since only that one can be mended. */
function requireWholeJournal({ journal }: Status): void {
  const hole = journal?.holes.find(({ open }) => open);
  if (!hole) return;
  throw new LifeboatError(
    'object-missing',
    `${describeHole(hole)}, so nothing later can be restored.`,
    'Run `lifeboat backup`: the journal then goes on from that snapshot.',
  );
}

/** It does not fail the command, whose exit code says whether the backups are fresh. */
function describeKit({ kit }: Status): string[] {
  if (!kit) return [];
  if (kit.problem) return [`${paint('red', 'kit:')} ${printable(`${kit.problem.message} ${kit.problem.hint}`)}`];
  return [printable(`kit: fits the newest backup, from ${kit.hosts.join(', ')}`)];
}

function describe(state: Status, span: number): string {
  const { windows, reset, runs, certificates } = state;
  const lines = [headline(state), ...drawTimeline(state, span)];
  for (const { from, to, fromTime, toTime, timeline } of windows.slice(-MAX_LISTED))
    lines.push(`recoverable: revisions ${from} to ${to}, ${fromTime} to ${toTime}, timeline ${timeline}`);
  if (state.end) lines.push(`newest state: revision ${state.end.revision}, as of ${state.end.asOf}`);
  if (windows.length) lines.push('recoverable: also each snapshot in `lifeboat list`');
  lines.push(...describeJournal(state), ...describeEncryption(state), ...describeKit(state));
  if (reset) lines.push(`${paint('red', 'reset:')} ${printable(`${reset.message} ${reset.hint}`)}`);

  const failures = runs.filter((run) => run.state === 'failed');
  for (const { job, startedAt, code, reason } of failures.slice(0, MAX_LISTED))
    lines.push(`${paint('red', 'failed:')} ${printable(`${job}, ${ago(startedAt)} [${code}] ${reason}`)}`);

  const lastBackup = runs.find((run) => run.job === 'backup' && run.state === 'succeeded');
  // A reset has its own line above for as long as it is open, and is no news once it is accepted.
  const warnings = (lastBackup?.warnings ?? []).filter((warning) => !warning.includes('`lifeboat accept`'));
  for (const warning of warnings) lines.push(`${paint('yellow', 'warning:')} ${printable(warning)}`);

  for (const { role, subject, daysLeft } of certificates) {
    const colour = daysLeft <= CERTIFICATE_WARNING_DAYS ? 'red' : 'dim';
    lines.push(paint(colour, printable(`${role} certificate (${subject}): ${plural(daysLeft, 'day')} left`)));
  }
  return lines.join('\n');
}

function requireHealthy(state: Status): void {
  const { cluster, fresh, snapshotId, createdAt, ageSeconds, maxAgeSeconds, aheadSeconds, reset } = state;
  if (!fresh) throw staleError(cluster, { fresh, snapshotId, createdAt, ageSeconds, maxAgeSeconds, aheadSeconds });
  if (reset) throw LifeboatError.from(reset);
  requireWholeJournal(state);
  if (state.journal?.stopped)
    throw new LifeboatError(
      'stale',
      `The journal of ${cluster} has stopped, so changes after ${state.end?.asOf} are not stored.`,
      'Start it again. If you have turned it off, give --no-journal.',
    );
}

function expectedBy(settings: Settings, flags: Flags): Expected {
  const isSet = settings.text('journal') !== undefined;
  const bySettings = isSet ? settings.isOn('journal') : undefined;
  return {
    maxAge: settings.duration('maxAge'),
    journal: flags.journal ?? bySettings,
    keysElsewhere: settings.isOn('keysElsewhere'),
  };
}

/** The worst cluster decides the exit code. */
async function showAll(cli: Cli, flags: Flags): Promise<void> {
  if (cli.way === 'url')
    throw usage('The endpoint serves one cluster.', 'For --all, give --stack, --bucket or --folder.');
  if (cli.settings.text('cluster')) cli.context.report.info('--all shows every cluster, whichever one is named.');
  await cli.takeAnyClusterOfFleet();
  const clusters = await fleetStatus(await cli.wholeStore(), expectedBy(cli.settings, flags));
  const ranked = worstFirst(clusters);
  const states = clusters.map(({ state, error }) => ({ ...state, error: error?.problem }));
  await cli.print(states, () => describeFleet(ranked));

  const [worst] = ranked;
  if (!worst) return;
  try {
    if (worst.error) throw worst.error;
    requireHealthy(worst.state);
  } catch (cause) {
    if (!(cause instanceof LifeboatError) || cause.code === 'stale') throw cause;
    const { code, message, hint, details } = cause;
    throw new LifeboatError(code, `${worst.state.cluster}: ${message}`, hint, { cause, details });
  }
}

export default define<Flags>({
  description:
    'Show how fresh the backups are, what has failed, and what can be restored. The exit code is 1 if the last good backup is too old or the journal has stopped, 5 if the journal has lost segments since then, and 8 if the cluster was wiped, was restored or lost most of its keys, and nobody has run `lifeboat accept`.',
  examples: ['status --stack EtcdLifeboat', 'status --bucket my-backups --all'],
  setup(command) {
    command
      .option('--all', 'show one row for each cluster in the store, worst first')
      .option('--journal', 'expect a journal (default: if the stack or the store has one) [LIFEBOAT_JOURNAL]')
      .option('--no-journal', 'expect none, though the store still holds an old one')
      .option('--span <duration>', 'how far back to draw (default: 48h)', duration);
    addSettings(command, ['maxAge', 'keysElsewhere']);
  },
  shared: [sourceOptions],
  async run(cli, flags) {
    const { all, span } = flags;
    if (all) return showAll(cli, flags);
    const expected = expectedBy(await cli.deployed(), flags);
    const state = await status(await cli.source(), expected);
    await cli.print(state, () => pasteable(describe(state, span || DEFAULT_SPAN)));
    if (cli.way === 'url' && state.encryption)
      cli.context.report.info('The endpoint does not serve kits, so the keys that they need are not counted here.');
    requireHealthy(state);
  },
});
