// An undo's note in an encrypted store. Its name may tell no more than the length of what was selected, so selections
// of one length share a list, and each finds its own note by opening them.
import * as z from 'zod';
import { sha256 } from '../../core/bytes.ts';
import { DAY, isoTime } from '../../core/units.ts';
import { parseDocument } from '../../model/document.ts';
import type { Store } from '../../store/store.ts';

/** No command goes on from an older note. */
const LIFETIME = DAY;
/** Keeps the list under DynamoDB's limit for an item. The oldest notes go first. */
const MAX_LIST_SIZE = 300_000;

const listSchema = z.object({ notes: z.array(z.object({ startedAt: z.number(), sealed: z.string() })) });
const contentSchema = z.object({ subject: z.string(), note: z.unknown() });

const notesIn = (stored: unknown) => listSchema.safeParse(stored).data?.notes ?? [];

interface Dated {
  startedAt: number;
}

export function sealedNote(
  store: Store,
  topic: { command: string; subject: string; goesOnFrom(note: Dated): boolean },
) {
  const { codec } = store.archive;
  const name = `${topic.command}#length-${topic.subject.length}`;
  const subject = sha256(topic.subject);
  /** This selection's note as it is stored, so that a run with no identity can replace the one that it wrote. */
  let own: string | undefined;

  async function read(): Promise<unknown> {
    let unopened: Dated | undefined;
    for (const stored of notesIn(await store.readRunsIfAny((runs) => runs.readNote(name)))) {
      const text = await codec.openText(stored.sealed);
      const content = text && parseDocument(contentSchema, Buffer.from(text), `The note ${name}`);
      if (content && content.subject === subject) {
        own = stored.sealed;
        return content.note;
      }
      if (!content && topic.goesOnFrom(stored)) unopened ??= stored;
    }
    if (!unopened) return undefined;
    // It may be this command's, and starting afresh could then go to another state than the first run did.
    throw await codec.noIdentity(
      `The note of the ${topic.command} left unfinished at ${isoTime(unopened.startedAt)}`,
      [],
    );
  }

  async function write(note?: Dated): Promise<void> {
    const sealed = note && (await codec.sealText(JSON.stringify({ subject, note })));
    const notes = notesIn(await store.runs.readNote(name)).filter(
      (other) => other.sealed !== own && other.startedAt > Date.now() - LIFETIME,
    );
    if (note && sealed) notes.unshift({ startedAt: note.startedAt, sealed });
    while (JSON.stringify(notes).length > MAX_LIST_SIZE) notes.pop();
    await store.runs.writeNote(name, { notes });
    own = sealed;
  }

  return { read, write };
}
