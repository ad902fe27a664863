// Which failures the journal outlasts.
import { sleep } from '../../core/async.ts';
import { CODES, hasCode, type LifeboatError } from '../../core/errors.ts';
import { retryPause } from '../../core/retry-pause.ts';
import type { Store } from '../../store/store.ts';

/** Sessions in a row that may fail: enough for an election, or when following for a time, for a rolling restart. */
const PATIENCE = { once: 3, following: 20 };

/** A failure that only a person can put right. */
function isRefusal(error: LifeboatError): boolean {
  if (error.exitCode === CODES.usage.exit || error.exitCode === CODES['etcd-denied'].exit) return true;
  return hasCode(
    error,
    'bucket-missing',
    'folder-missing',
    'table-missing',
    'format-unsupported',
    'store-unsupported',
    'interrupted',
  );
}

function mayTryAgain(error: LifeboatError, failures: number, followUntil: number): boolean {
  if (followUntil === Number.POSITIVE_INFINITY) return !isRefusal(error);
  const patience = Date.now() < followUntil ? PATIENCE.following : PATIENCE.once;
  return error.outage !== undefined && failures < patience;
}

function awaited({ outage, code }: LifeboatError): string {
  if (outage === 'etcd') return 'Waiting for etcd.';
  if (outage === 'aws') return 'Waiting for the store.';
  return code === 'stale' ? 'Waiting to take a full backup.' : 'Waiting to try again.';
}

/** Waits until the next try is due, or throws the error if there is to be none. */
export async function waitToRetry(store: Store, error: LifeboatError, failures: number, followUntil: number) {
  if (!mayTryAgain(error, failures, followUntil)) throw error;
  store.report.info(`${awaited(error)} ${error.message}`);
  await sleep(retryPause(error, failures), store.signal);
}
