// Removes scratch objects for good, as far as the role may. Left behind, one only takes a little space.
import { LifeboatError } from '../../core/errors.ts';
import type { Bucket } from './bucket.ts';

/** Undefined if the store refuses the step, or is down. */
export async function ifAble<T>(step: Promise<T>): Promise<T | undefined> {
  try {
    return await step;
  } catch (error) {
    if (error instanceof LifeboatError) return undefined;
    throw error;
  }
}

/** A plain delete would leave a version and a marker. `versionId` saves the request that finds it. */
export async function discard(bucket: Bucket, key: string, versionId?: string): Promise<void> {
  async function destroyVersion(): Promise<boolean> {
    const version = versionId ?? (await bucket.head(key))?.versionId;
    if (version) await bucket.delete(key, version);
    return Boolean(version);
  }
  if (!(await ifAble(destroyVersion()))) await ifAble(bucket.delete(key));
}
