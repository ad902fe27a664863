// The note by which the same command finishes an undo that was interrupted, or that could not write everything.

import * as z from 'zod';
import { sha256 } from '../../core/bytes.ts';
import { HOUR } from '../../core/units.ts';
import { decimal } from '../../model/document.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import { sealedNote } from './sealed-note.ts';

/** Keeps a note well under DynamoDB's limit for an item. Any further key is written only once the point is named. */
const MAX_KEYS_NOTED = 500;

const unfinishedSchema = z.object({
  /** The digest of the command. */
  request: z.string(),
  /** A snapshot that leads to the revision. Absent for a local file. */
  snapshotId: z.string().optional(),
  revision: decimal,
  /** Where each object is from its own revision: the times that the command's period meant. */
  period: z.object({ since: z.number().optional(), until: z.number().optional() }).optional(),
  backupId: z.string().optional(),
  startedAt: z.number(),
  /** The keys that a run which came to its end could not write, each by `notedAs`. */
  left: z.array(z.string()).optional(),
});

export type Unfinished = z.infer<typeof unfinishedSchema>;

/** What a note belongs to. */
export interface Topic {
  command: 'revert' | 'undelete';
  /** What is selected, as the same text at each run. */
  subject: string;
  /** Whether the note of an earlier run still belongs to this accident. */
  goesOnFrom(note: Pick<Unfinished, 'startedAt' | 'left'>): boolean;
}

/** A guess can be tested against this, so an encrypted store has it only inside the encryption. */
export const notedAs = (text: string | Buffer) => sha256(text);

function plainNote(store: Store, { command, subject }: Topic) {
  const name = `${command}#${notedAs(subject)}`;
  return {
    read: () => store.readRunsIfAny((runs) => runs.readNote(name)),
    write: (note?: Unfinished) => store.runs.writeNote(name, note ?? {}),
  };
}

/** A plan needs no recipients, so the newest backup must say where the note is. */
async function isEncrypted(store: Store): Promise<boolean> {
  const { codec } = store.archive;
  return codec.isPlainByDefault ? Boolean((await lastOwnBackup(store))?.encryption) : codec.encrypts;
}

/** The note of one selection. Finishing empties it, so a lost note resumes nothing. */
export async function noteFor(store: Store, topic: Topic) {
  const { read, write } = (await isEncrypted(store)) ? sealedNote(store, topic) : plainNote(store, topic);
  return {
    read: async () => unfinishedSchema.safeParse(await read()).data,
    begin: (note: Unfinished) => write(note),
    /** Without `left`, nothing has failed. */
    end: (note: Unfinished, left?: Buffer[]) =>
      write(left && { ...note, left: left.slice(0, MAX_KEYS_NOTED).map(notedAs) }),
  };
}

/** Later than this, the same command is more likely to be about another accident. */
export const isRecent = ({ startedAt }: Pick<Unfinished, 'startedAt'>) => startedAt > Date.now() - HOUR;
