// The result of one of `doctor`'s checks.
import * as z from 'zod';
import type { Finding } from '../../archive/s3/features.ts';
import { type LifeboatError, toLifeboatError } from '../../core/errors.ts';
import { problemSchema } from '../../model/manifest.ts';

export const checksSchema = z.array(
  z.object({
    name: z.string(),
    state: z.enum(['ok', 'failed', 'skipped']),
    detail: z.string(),
    /** On a check that passed. */
    warning: z.string().optional(),
    problem: problemSchema.optional(),
  }),
);

export type Check = z.infer<typeof checksSchema>[number];

export const failed = (name: string, error: LifeboatError): Check => ({
  name,
  state: 'failed',
  detail: error.message,
  problem: error.problem,
});

export const skipped = (name: string, detail = 'An earlier check failed.'): Check => ({
  name,
  state: 'skipped',
  detail,
});

/** Runs one check. What `run` returns says what it found. */
export async function check(name: string, run: () => Promise<string | Finding>): Promise<Check> {
  try {
    const found = await run();
    return { name, state: 'ok', ...(typeof found === 'string' ? { detail: found } : found) };
  } catch (error) {
    return failed(name, toLifeboatError(error));
  }
}
