// What self-healing asks of the newest state before it lets etcd start on it, with nobody watching.
import { LifeboatError } from '../../core/errors.ts';
import { formatDuration, isoTime, SECOND } from '../../core/units.ts';
import type { Point } from '../../history/choose-point.ts';
import { clockTimeOf, isAhead } from '../../model/clocks.ts';
import { freshness } from '../../model/freshness.ts';

/** The limit is that of `status`, but the journal counts too. */
export function requireFresh({ base, asOf = 0, revision }: Point, maxAge: number | undefined): void {
  // After a fast clock, the journal is dated ahead for a while, and then tells nothing of its age.
  const journalTime = asOf > Date.parse(base.createdAt) && !isAhead(asOf, Date.now()) ? asOf : 0;
  const storedAt = isoTime(Math.max(journalTime, clockTimeOf(base)));
  const state = freshness({ ...base, clockTime: storedAt }, maxAge);
  if (state.fresh) return;
  if (state.aheadSeconds)
    throw new LifeboatError(
      'stale',
      `The newest stored state is dated ${storedAt}, ahead of this host's clock, so its age is unknown.`,
      'Correct whichever clock is wrong, or restore without --if-empty.',
      { details: { ...state } },
    );
  const limit = formatDuration(state.maxAgeSeconds * SECOND);
  throw new LifeboatError(
    'stale',
    `The newest stored state is revision ${revision}, from ${storedAt}, and the limit on its age is ${limit}. Whatever was written since would be lost.`,
    'Look for newer data, on a disk or in another store. To accept the loss, raise --max-age, or restore without --if-empty.',
    { details: { ...state } },
  );
}

/** kubeadm's first member lists only itself in --initial-cluster, however many have joined it since. */
export function requireAllVoters(id: string, voters: number, listed: number): void {
  if (voters <= listed) return;
  throw new LifeboatError(
    'conflict',
    `Snapshot ${id} is of a cluster with ${voters} members, and this command knows of ${listed}. The others may still be running.`,
    'Give every member in --initial-cluster. To make a smaller cluster on purpose, restore without --if-empty.',
  );
}
