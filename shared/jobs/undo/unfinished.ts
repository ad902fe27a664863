// The note by which the same command finishes an undo that was interrupted, or that could not write everything.
import * as z from 'zod';
import { sha256 } from '../../core/bytes.ts';
import { decimal } from '../../model/document.ts';
import type { Store } from '../../store/store.ts';

/** Keeps a note well under DynamoDB's limit for an item. Any further key is written only once the point is named. */
const MAX_KEYS_NOTED = 500;

const unfinishedSchema = z.object({
  /** The digest of the command. */
  request: z.string(),
  /** A snapshot that leads to the revision. Absent for a local file. */
  snapshotId: z.string().optional(),
  revision: decimal,
  backupId: z.string().optional(),
  startedAt: z.number(),
  /** The keys that a run which came to its end could not write, each by `notedAs`. */
  left: z.array(z.string()).optional(),
});

export type Unfinished = z.infer<typeof unfinishedSchema>;

/** A note names no key, since it is not encrypted. */
export const notedAs = (text: string | Buffer) => sha256(text);

/** The note of one selection. Finishing empties it, so a lost note resumes nothing. */
export function noteFor(store: Store, command: string, subject: string) {
  const name = `${command}#${notedAs(subject)}`;
  return {
    read: async () => unfinishedSchema.safeParse(await store.readRunsIfAny((runs) => runs.readNote(name))).data,
    begin: (note: Unfinished) => store.runs.writeNote(name, note),
    /** Without `left`, nothing has failed. */
    async end(note: Unfinished, left?: Buffer[]): Promise<void> {
      await store.runs.writeNote(name, left ? { ...note, left: left.slice(0, MAX_KEYS_NOTED).map(notedAs) } : {});
    },
  };
}
