// Where the stored journal ends. A mistake here makes the next run skip revisions, or join two histories.
import { unlessDamaged } from '../core/errors.ts';
import { gapSchema, type JournalEntry } from '../model/journal-entries.ts';
import type { Manifest } from '../model/manifest.ts';
import { digestOf } from '../snapshot/records.ts';
import { readCheckpoint } from './checkpoints.ts';
import type { Head } from './segment-writer.ts';
import { readSegment } from './segments.ts';
import type { Store } from './store.ts';

/** Of two entries from one run, whether `entry` is the better one to go on from. */
function goesFurther(entry: JournalEntry, other: JournalEntry): boolean {
  if (entry.to !== other.to) return entry.to > other.to;
  // At the same revision, a checkpoint is far cheaper to read than a segment.
  return entry.kind === 'checkpoint';
}

/** The last segment or checkpoint on the snapshot's timeline. There is none if the snapshot is what followed a gap. */
async function lastEntry({ journal }: Store, snapshot: Manifest): Promise<JournalEntry | undefined> {
  let last: JournalEntry | undefined;
  for await (const entry of journal.newestFirst()) {
    // All that one run stores has the same time, and lists in no particular order. An earlier time is an earlier run.
    if (last && entry.time < last.time) break;
    if (entry.timeline !== snapshot.timeline) continue;

    if (entry.kind === 'gap') {
      const snapshotFollowsGap = entry.time <= Date.parse(snapshot.createdAt);
      if (!last && snapshotFollowsGap) return undefined;
      // Otherwise no backup has followed this gap yet, and the next run must meet it again.
      continue;
    }
    // A killed run leaves segments and no checkpoint, so both kinds count.
    if (!last || goesFurther(entry, last)) last = entry;
  }
  return last;
}

async function headAt({ journal, archive }: Store, entry: JournalEntry, { clusterId }: Manifest): Promise<Head> {
  if (entry.kind === 'checkpoint') return readCheckpoint(journal, entry);
  // A writer has no key to it, so the name says where it ends. One timeline has one cluster id.
  const { sealed, timeline, to } = entry;
  if (sealed) return { timeline, clusterId, revision: String(to), revisionDigest: sealed.endDigest };

  const { header, revisions } = await readSegment(archive.codec, journal.open(entry));
  return {
    timeline,
    clusterId: header.clusterId,
    revision: header.to,
    revisionDigest: digestOf(revisions.at(-1)?.records ?? []),
  };
}

/** Where the journal goes on from, given the newest good snapshot: its own end on that timeline, or else that snapshot. */
export async function journalHead(store: Store, newest: Manifest): Promise<Head> {
  const last = await lastEntry(store, newest);
  const warn = ({ message }: Error) => store.report.warn(`${message} The journal goes on from snapshot ${newest.id}.`);
  return (last && (await unlessDamaged(headAt(store, last, newest), warn))) ?? newest;
}

/** The reason for a break in the history that the journal has proved since the newest snapshot. */
export async function provedBreak({ journal, report }: Store, newest: Manifest): Promise<string | undefined> {
  for await (const entry of journal.newestFirst()) {
    if (entry.time < Date.parse(newest.createdAt)) break;
    if (entry.kind !== 'gap' || entry.timeline !== newest.timeline) continue;
    // Damage would be met again by every backup, until one succeeds.
    const warn = ({ message }: Error) => report.warn(`${message} The backup goes on without it.`);
    const gap = await unlessDamaged(journal.document(entry, gapSchema), warn);
    if (gap?.reset) return gap.reason;
  }
  return undefined;
}
