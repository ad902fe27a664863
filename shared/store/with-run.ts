import { ifAble } from '../archive/if-able.ts';
import { sleep } from '../core/async.ts';
import { hasCode, LifeboatError, messageOf, toLifeboatError } from '../core/errors.ts';
import { isoTime } from '../core/units.ts';
import { newId } from '../model/ids.ts';
import type { Lock } from '../model/lease.ts';
import { failedWith, type JobName, type Run } from '../model/run.ts';
import type { Store } from './store.ts';

const LOCK_POLL_MS = 500;
/** Bounds the size of a run's record. */
const MAX_WARNINGS = 20;

/** `lifeboat defrag` holds the backups' lock under a name that starts with this. */
export const DEFRAG_HOLDER = 'defrag-';

/** A backup that a defragmentation kept waiting has not failed: that ends with a backup of its own. */
export const isPutOffByDefrag = (error: unknown) =>
  hasCode(error, 'locked') && String(error.details.holder).startsWith(DEFRAG_HOLDER);

export interface RunOptions {
  runId?: string;
  scheduledAt?: string;
  /** How long to wait for another run's lock. */
  lockWait?: number;
  /** Record the run only if it fails or warns. */
  onlyIfNotable?: boolean;
}

/** A request that is cancelled may still take the lock, which would then stay until it lapses. */
export async function tryLock(
  store: Store,
  job: JobName | `agent-${string}`,
  holder: string,
): Promise<Lock | undefined> {
  try {
    return await store.runs.tryLock(job, holder);
  } catch (error) {
    if (!store.signal.aborted) throw error;
    const { runs } = store.forCleanup();
    await (await ifAble(runs.tryLock(job, holder)))?.release();
    throw error;
  }
}

const DEFRAG_AT_WORK = 'etcd is being defragmented, and backups wait for that.';

/** With no `wait` it gives up at once, unless a defragmentation has the lock: nothing would retry a backup from cron. */
export async function takeLock(store: Store, job: JobName, holder: string, wait?: number): Promise<Lock> {
  const { runs, signal } = store;
  const deadline = Date.now() + (wait ?? 0);
  for (let metDefrag = false; ; await sleep(LOCK_POLL_MS, signal)) {
    const lock = await tryLock(store, job, holder);
    if (lock) return lock;
    if (Date.now() < deadline) continue;

    const other = (await runs.lockHolder(job)) ?? 'just ended';
    const isDefrag = other.startsWith(DEFRAG_HOLDER);
    if (isDefrag && wait === undefined && !metDefrag) {
      store.report.info(DEFRAG_AT_WORK);
      metDefrag = true;
    }
    // Having met it, this also waits for its last backup.
    if (metDefrag) continue;
    throw new LifeboatError(
      'locked',
      isDefrag ? DEFRAG_AT_WORK : `Another ${job} (run ${other}) holds the lock.`,
      'Wait for it. If it has died, its lock ends within 30 seconds.',
      { details: { holder: other } },
    );
  }
}

/** The same store, whose warnings are also kept with the run. */
function notingWarnings(store: Store, run: Run): Store {
  function warn(message: string) {
    run.warnings ??= [];
    if (run.warnings.length < MAX_WARNINGS) run.warnings.push(message);
    store.report.warn(message);
  }
  return store.with({ report: { ...store.report, warn } });
}

/** The work is done, so a slow store gets its usual time, and a cancel comes too late. */
async function recordSuccess(store: Store, run: Run): Promise<void> {
  const ended: Run = { ...run, state: 'succeeded', finishedAt: isoTime() };
  try {
    await store.runs.recordEnd(ended);
  } catch (error) {
    if (!store.signal.aborted) throw error;
    const { runs, report } = store.forCleanup();
    await runs.recordEnd(ended).catch((cause) => {
      report.warn(`The ${run.job} is done, but \`lifeboat status\` may show it as interrupted. ${messageOf(cause)}`);
    });
  }
}

/** Runs `work` under the job's lock, and records the attempt with its final state and its warnings. */
export async function withRun<T>(
  store: Store,
  job: JobName,
  options: RunOptions,
  work: (store: Store, run: Run) => Promise<T>,
): Promise<T> {
  const { runId = newId(), scheduledAt, onlyIfNotable } = options;
  const run: Run = { id: runId, job, state: 'running', startedAt: isoTime(), scheduledAt };
  let lock: Lock | undefined;
  try {
    lock = await takeLock(store, job, run.id, options.lockWait);
    if (!onlyIfNotable) await store.runs.recordStart(run);
    const result = await work(notingWarnings(store, run), run);
    if (!onlyIfNotable || run.warnings) await recordSuccess(store, run);
    return result;
  } catch (cause) {
    const error = toLifeboatError(cause);
    error.details.runId = run.id;
    const onlyBusy = !lock && error.code === 'locked';
    const onlyStopped = !run.warnings && hasCode(store.signal.reason, 'interrupted');
    if ((onlyIfNotable && (onlyBusy || onlyStopped)) || isPutOffByDefrag(error)) throw error;
    try {
      await store.forCleanup().runs.recordEnd({ ...run, ...failedWith(error), finishedAt: isoTime() });
    } catch {
      // The run book is down too. The first failure is still the one to report.
    }
    throw error;
  } finally {
    await lock?.release();
  }
}
