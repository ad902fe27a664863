import { setTimeout } from 'node:timers/promises';
import pMap from 'p-map';
import { LONGEST_TIMER } from './units.ts';

/** Waits, and throws the signal's own reason if it fires first. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  try {
    await setTimeout(Math.min(ms, LONGEST_TIMER), undefined, { signal });
  } catch {
    signal?.throwIfAborted();
  }
}

/** A signal that fires with `signal`, or after `ms`. */
export function withTimeout(signal: AbortSignal, ms: number): AbortSignal {
  const timeout = AbortSignal.timeout(Math.min(Math.ceil(ms), LONGEST_TIMER));
  // Node 20 collects a timeout that has no listener, and the combined signal then never fires.
  timeout.addEventListener('abort', () => {});
  return AbortSignal.any([signal, timeout]);
}

/**
 * Throws `stalled()` when the source takes over `ms` to give an item. Time spent in the consumer does not count.
 * The caller closes the source: a stalled iterator cannot be asked to return.
 */
export async function* withIdleTimeout<T>(
  source: AsyncIterable<T>,
  ms: number,
  stalled: () => Error,
): AsyncGenerator<T> {
  const iterator = source[Symbol.asyncIterator]();
  let fail: ((error: Error) => void) | undefined;
  const timer = globalThis.setTimeout(() => fail?.(stalled()), ms).unref();
  try {
    for (;;) {
      timer.refresh();
      const next = await new Promise<IteratorResult<T>>((resolve, reject) => {
        fail = reject;
        iterator.next().then(resolve, reject);
      });
      if (next.done) return;
      yield next.value;
    }
  } finally {
    clearTimeout(timer);
  }
}

export async function collect<T>(source: AsyncIterable<T>, limit = Number.POSITIVE_INFINITY): Promise<T[]> {
  const items: T[] = [];
  for await (const item of source) {
    items.push(item);
    if (items.length >= limit) break;
  }
  return items;
}

/** For work that is started now and awaited later: its failure is thrown then, and does not end the process before. */
export function unwatched<T>(work: Promise<T>): Promise<T> {
  work.catch(() => {});
  return work;
}

/** How many small requests a job makes at once. */
export const PARALLEL_REQUESTS = 16;

export const inParallel = <T, R>(items: Iterable<T>, work: (item: T) => Promise<R>) =>
  pMap(items, work, { concurrency: PARALLEL_REQUESTS });
