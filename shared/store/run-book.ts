import type { Lock } from '../model/lease.ts';
import type { JobName, Run } from '../model/run.ts';

/** Where jobs take turns, record their runs, and leave notes for their next run. No restore depends on it. */
export interface RunBook {
  /** Undefined if another run holds the lock. */
  tryLock(job: JobName | `agent-${string}`, holder: string): Promise<Lock | undefined>;
  lockHolder(job: JobName): Promise<string | undefined>;

  recordStart(run: Run): Promise<void>;
  recordEnd(run: Run): Promise<void>;
  get(id: string): Promise<Run | undefined>;
  /** `expected` is how many the caller will read, if it knows. */
  newestFirst(before?: string, expected?: number): AsyncIterable<Run>;

  /** Only the runs that began after this id, of a run or a snapshot, was made. Newest first. */
  since(id: string): AsyncIterable<Run>;

  readNote(name: string): Promise<Record<string, unknown> | undefined>;
  /** The table drops it after `lifetime`. In a bucket, `expire` knows such a note by its name. */
  writeNote(name: string, note: Record<string, unknown>, lifetime?: number): Promise<void>;

  /** Removes the records that are too old to matter, or without `apply` only counts them. */
  expire(options: { apply: boolean }): Promise<number>;
}
