// The two kinds of digest, and how they are compared. docs/internals/storage.md says what each covers.
import * as z from 'zod';

export interface Digests {
  /** Covers names and values, so it lets anyone test a guess at them. It never lies outside the encryption. */
  full?: string;
  /** Covers only revisions, versions, leases and lengths. */
  outline?: string;
}

export type DigestKind = keyof Digests;

/** In hexadecimal digits. A stored digest shows its kind by its length. */
export const OUTLINE_LENGTH = 32;
const FULL_LENGTH = 64;

/** Stands for a digest that was proved in one kind, and that compaction left no way to work out in the other. */
export const CARRIED_OVER = 'carried-over';

export const storedDigest = z.string().regex(/^([0-9a-f]{32}|[0-9a-f]{64}|carried-over)$/);

export function digestsIn(stored: string | null | undefined): Digests {
  if (stored?.length === FULL_LENGTH) return { full: stored };
  return stored?.length === OUTLINE_LENGTH ? { outline: stored } : {};
}

/** What a writer of that kind may record. */
export const toStored = (digests: Digests, kind: DigestKind) => digests[kind] ?? CARRIED_OVER;

/** Whether they are proved to be of the same thing. */
export const matches = (stored: string | null | undefined, { full, outline }: Digests) =>
  Boolean(stored) && (stored === full || stored === outline);

/** Whether they are proved to be of different things, which takes a kind that both have. */
export const differ = (one: Digests, other: Digests) =>
  (['full', 'outline'] as const).some((kind) => one[kind] && other[kind] && one[kind] !== other[kind]);
