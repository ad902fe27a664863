// What must not be copied at all. Each is checked before the first write.

import { LifeboatError } from '../../core/errors.ts';
import { plural } from '../../core/text.ts';
import { isoTime } from '../../core/units.ts';
import { isAhead } from '../../model/clocks.ts';
import type { JournalEntry } from '../../model/journal-entries.ts';
import type { Manifest } from '../../model/manifest.ts';
import { mayUse } from '../../model/uses.ts';
import { byId, type Side } from './side.ts';

const isOwn = (manifest: Manifest) => mayUse(manifest, 'history');

/** A salvage from before the first backup has a timeline that every cluster shares. */
function timelinesOf({ manifests, journal }: Side): Set<string> {
  const ofSnapshots = manifests.flatMap(({ timeline, timelineParent }) => [timeline, timelineParent ?? timeline]);
  const all = new Set([...ofSnapshots, ...journal.map(({ timeline }) => timeline)]);
  all.delete('salvage');
  return all;
}

/** The snapshots that a store has, has had, or names as the last from before a reset. */
function idsKnownTo({ manifests, holdings, tombstones }: Side): Set<string> {
  const named = manifests.flatMap(({ resets = [] }) => resets.map(({ before }) => before));
  return new Set([...holdings.keys(), ...tombstones, ...named]);
}

const overlap = (a: Set<string>, b: Set<string>) => [...a].some((each) => b.has(each));

/** Cluster ids do not decide this: a restore changes them, and two clusters with the same flags share one. */
function areStrangers(from: Side, to: Side): boolean {
  if (overlap(timelinesOf(from), timelinesOf(to)) || overlap(idsKnownTo(from), idsKnownTo(to))) return false;
  if (from.manifests.some(isOwn) && to.manifests.some(isOwn)) return true;
  // Imports and salvages belong to no history, so only their cluster id is left to go by.
  const clusterIds = ({ manifests }: Side) => new Set(manifests.map(({ clusterId }) => clusterId).filter(Boolean));
  const ours = clusterIds(from);
  const theirs = clusterIds(to);
  return ours.size > 0 && theirs.size > 0 && !overlap(ours, theirs);
}

/** The timelines that go on after another has taken their place. One cluster's backups have none. */
function resumedTimelines(manifests: Manifest[]): string[] {
  const inOrder = manifests.filter(isOwn).sort(byId);
  const turns = inOrder.map(({ timeline }) => timeline).filter((name, index, all) => name !== all[index - 1]);
  return turns.filter((name, index) => turns.indexOf(name) < index);
}

function haveParted(from: Side, to: Side): boolean {
  const already = [...resumedTimelines(from.manifests), ...resumedTimelines(to.manifests)];
  return resumedTimelines([...from.manifests, ...to.manifests]).some((name) => !already.includes(name));
}

export function refuseOtherHistory(from: Side, to: Side): void {
  const refusal = (reason: string) =>
    new LifeboatError(
      'mixed-clusters',
      `${to.store.archive.address} holds another history than ${from.store.archive.address}: ${reason}. Nothing was copied.`,
      'Check --cluster and the destination. To keep both there, give this copy a place of its own with --to-store-prefix.',
    );
  if (areStrangers(from, to)) throw refusal('they share no snapshot and no timeline');
  if (haveParted(from, to)) throw refusal('they began as one, and then took backups of different clusters');
}

/**
 * Plain backups from before the source was encrypted may follow its encrypted ones into a store that has no other
 * recipients. Otherwise an interrupted first copy could not be resumed.
 */
function plainAllowedUntil(from: Side, to: Side): number {
  const isEncrypted = to.recipientSets.length > 0 || to.manifests.some(({ encryption }) => encryption);
  if (!isEncrypted) return Number.POSITIVE_INFINITY;
  const hasOwnRecipients = to.recipientSets.some((name) => !from.recipientSets.includes(name));
  if (hasOwnRecipients || !from.recipientSets.length) return 0;
  const [first] = [...from.manifests, ...to.manifests].filter(({ encryption }) => encryption).sort(byId);
  return first ? Date.parse(first.createdAt) : Number.POSITIVE_INFINITY;
}

/** `snapshots` and `journal` are what is about to be copied. */
export function refusePlain(from: Side, to: Side, snapshots: Manifest[], journal: JournalEntry[]): void {
  const until = plainAllowedUntil(from, to);
  const plainSnapshots = snapshots.filter(({ encryption, createdAt }) => !encryption && Date.parse(createdAt) >= until);
  const plainSegments = journal.filter(({ kind, sealed, time }) => kind === 'segment' && !sealed && time >= until);
  if (!plainSnapshots.length && !plainSegments.length) return;
  const what = `${plural(plainSnapshots.length, 'snapshot')} and ${plural(plainSegments.length, 'journal segment')}`;
  throw new LifeboatError(
    'encryption-required',
    `The backups in ${to.store.archive.address} are encrypted, and this would add ${what} without encryption. Nothing was copied.`,
    'A copy never encrypts. To store them there as they are, give --no-encryption.',
  );
}

/** A bucket lists nothing that is dated after it arrived, so such a copy would be lost there. */
export async function refuseDatedAhead({ manifests, journal }: Side, { store }: Side): Promise<void> {
  const newest = Math.max(...manifests.map(({ createdAt }) => Date.parse(createdAt)), journal.at(-1)?.time ?? 0);
  if (store.folder || !isAhead(newest, await store.now())) return;
  throw new LifeboatError(
    'clock-wrong',
    `Some backups are dated ${isoTime(newest)}, by a clock that was fast, and ${store.archive.address} would not list them. Nothing was copied.`,
    'Copy them to a folder, or to the bucket once that time has passed.',
  );
}
