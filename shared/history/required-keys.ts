// Finds out whether the identities open some backups, before any of them is downloaded.
import type { JournalEntry } from '../model/journal-entries.ts';
import type { Manifest } from '../model/manifest.ts';
import type { RecipientSets } from '../model/recipients.ts';
import type { Source } from './source.ts';

interface Need {
  what: string;
  recipients: string[];
}

/** A set is named by its hash, so one that has been read never changes. */
const knownSets = new WeakMap<Source, RecipientSets>();

async function setsNamed(source: Source, names: string[]): Promise<RecipientSets> {
  const known = knownSets.get(source) ?? {};
  if (names.every((name) => known[name])) return known;
  const sets = await source.recipientSets();
  knownSets.set(source, sets);
  return sets;
}

/** A segment whose recipients are not on record is left out, and is simply tried. */
async function needsOf(source: Source, snapshots: Manifest[], journal: JournalEntry[]): Promise<Need[]> {
  const needs = snapshots.flatMap(({ id, encryption }) =>
    encryption ? { what: `Snapshot ${id}`, ...encryption } : [],
  );
  const firstOfEachSet = new Map<string, bigint>();
  for (const { sealed, from } of journal) {
    if (sealed && !firstOfEachSet.has(sealed.recipientSet)) firstOfEachSet.set(sealed.recipientSet, from);
  }
  const sets = await setsNamed(source, [...firstOfEachSet.keys()]);
  for (const [name, from] of firstOfEachSet) {
    const recipients = sets[name];
    if (recipients) needs.push({ what: `The journal from revision ${from}`, recipients });
  }
  return needs;
}

export async function requireKeys(source: Source, snapshots: Manifest[], journal: JournalEntry[] = []): Promise<void> {
  for (const { what, recipients } of await needsOf(source, snapshots, journal))
    await source.codec.requireIdentity(what, recipients);
}

export async function hasKeys(source: Source, snapshots: Manifest[], journal: JournalEntry[] = []): Promise<boolean> {
  for (const { recipients } of await needsOf(source, snapshots, journal)) {
    if (!(await source.codec.canOpen(recipients))) return false;
  }
  return true;
}
