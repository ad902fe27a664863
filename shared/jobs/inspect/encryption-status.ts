// Which keys the retained backups need, and how much of them the drill can check.
import { isoTime } from '../../core/units.ts';
import type { Source } from '../../history/source.ts';
import type { JournalEntry } from '../../model/journal-entries.ts';
import type { Kit } from '../../model/kit-document.ts';
import type { Listed } from '../../model/manifest.ts';
import { recipientSetOf } from '../../model/recipients.ts';
import type { Run } from '../../model/run.ts';

/** What one set of recipients protects. The identity of any one of them opens all of it. */
export interface KeyNeed {
  /** Empty if the store has lost its record of them. */
  recipients: string[];
  snapshots: number;
  segments: number;
  kits: number;
  oldest: string;
  newest: string;
}

/** Null if nothing is encrypted. */
export async function encryptionStatus(
  source: Source,
  snapshots: Listed[],
  journal: JournalEntry[],
  runs: Run[],
  kits: Kit[] = [],
) {
  const needs = new Map<string, KeyNeed>();
  function count(kind: 'snapshots' | 'segments' | 'kits', set: string, recipients: string[], time: string): void {
    const need = needs.get(set) ?? { recipients, snapshots: 0, segments: 0, kits: 0, oldest: time, newest: time };
    need[kind]++;
    if (time < need.oldest) need.oldest = time;
    if (time > need.newest) need.newest = time;
    needs.set(set, need);
  }

  for (const { encryption, createdAt } of snapshots) {
    if (encryption) count('snapshots', recipientSetOf(encryption.recipients), encryption.recipients, createdAt);
  }
  const sets = journal.some(({ sealed }) => sealed) ? await source.recipientSets() : {};
  for (const { sealed, time } of journal) {
    if (sealed) count('segments', sealed.recipientSet, sets[sealed.recipientSet] ?? [], isoTime(time));
  }
  for (const { encryption, createdAt } of kits)
    count('kits', recipientSetOf(encryption.recipients), encryption.recipients, createdAt);
  if (!needs.size) return null;

  const lastCheck = runs.find(({ job, state, checked }) => job === 'verify' && state === 'succeeded' && checked);
  return {
    needs: [...needs.values()].sort((a, b) => b.newest.localeCompare(a.newest)),
    unencrypted: {
      snapshots: snapshots.filter(({ encryption }) => !encryption).length,
      segments: journal.filter(({ kind, sealed }) => kind === 'segment' && !sealed).length,
    },
    lastDrill: lastCheck?.checked ?? null,
  };
}
