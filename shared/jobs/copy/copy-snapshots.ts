// Snapshots and their marks. Marks go first, so that no snapshot appears without its pin or hold.

import { inParallel } from '../../core/async.ts';
import { corrupt, hasCode } from '../../core/errors.ts';
import { encodeDocument } from '../../model/document.ts';
import type { Manifest } from '../../model/manifest.ts';
import { type Mark, markState, UNREADABLE } from '../../model/marks.ts';
import { mayUse } from '../../model/uses.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import { type CopyRecord, wasSwept } from './copy-record.ts';
import { DAMAGE, HOLDS, marksToCopy } from './marks-to-copy.ts';
import { manifestOf, type Side } from './side.ts';
import type { Transfer } from './transfer.ts';

export interface SnapshotPlan {
  /** In the order in which they are copied. */
  missing: Manifest[];
  present: Manifest[];
  pruned: string[];
}

async function marksIn({ store, holdings, tombstones }: Side, id: string): Promise<Mark[]> {
  return tombstones.has(id) ? store.marks(id) : (holdings.get(id)?.marks ?? []);
}

export async function planSnapshots(from: Side, to: Side, record: CopyRecord): Promise<SnapshotPlan> {
  const plan: SnapshotPlan = { missing: [], present: [], pruned: [] };
  const theirMarks = await inParallel(from.manifests, ({ id }) => marksIn(to, id));
  for (const [index, manifest] of from.manifests.entries()) {
    const there = to.holdings.get(manifest.id);
    const isSame = there?.manifest && encodeDocument(there.manifest).equals(encodeDocument(manifest));
    const isWhole = isSame && there.object?.size === manifest.object.size;
    if (record.hasPrunedSnapshot(manifest.id, theirMarks[index] ?? [])) plan.pruned.push(manifest.id);
    else if (isWhole) plan.present.push(manifest);
    else plan.missing.push(manifest);
  }

  // The source's `latest` goes first, so that no older snapshot or import is `latest` in the destination meanwhile.
  const mayBeLatest = (manifest: Manifest) =>
    mayUse({ manifest, marks: from.holdings.get(manifest.id)?.marks ?? [] }, 'history');
  plan.missing.reverse().sort((a, b) => Number(mayBeLatest(b)) - Number(mayBeLatest(a)));
  return plan;
}

/** Returns false if the source has pruned it meanwhile. */
export async function copySnapshot(transfer: Transfer, from: Side, manifest: Manifest): Promise<boolean> {
  const { id } = manifest;
  try {
    await transfer.copyObject(manifest);
  } catch (error) {
    if (!hasCode(error, 'object-missing') || !markState(await from.store.marks(id)).deleting) throw error;
    transfer.isOvertaken = true;
    return false;
  }
  // Its own bytes, since a later release may have added fields. Only the table may still have it, though.
  const path = `snapshots/${id}.json`;
  await transfer.write(path, (await transfer.read(path)) ?? encodeDocument(manifest));
  // This fails if the destination's clock is so far behind that its readers would refuse the snapshot.
  await transfer.to.archive.manifest(id);
  return true;
}

async function readBackUnlessPruned(transfer: Transfer, manifest: Manifest): Promise<void> {
  try {
    await transfer.readBack(manifest);
  } catch (error) {
    if (!markState(await transfer.to.marks(manifest.id)).deleting) throw error;
  }
}

/** Reads back what the destination already had. One that it has marked corrupt is read even with `sizeOnly`. */
export async function checkSnapshots(transfer: Transfer, from: Side, to: Side, present: Manifest[]): Promise<void> {
  const isMarked = ({ holdings }: Side, id: string) => markState(holdings.get(id)?.marks ?? []).corrupt;
  for (const manifest of from.manifests) {
    const { id } = manifest;
    const readBack = () => readBackUnlessPruned(transfer, manifest);
    if (!isMarked(to, id)) {
      if (present.includes(manifest)) await transfer.checkPresent(id, readBack);
      continue;
    }
    // The source has nothing better to give for one that both have marked.
    if (isMarked(from, id) || markState(to.holdings.get(id)?.marks ?? []).deleting) continue;
    if (present.includes(manifest)) await transfer.isolated(id, readBack);
    if (transfer.failures.some(({ name }) => name === id)) continue;
    to.store.report.warn(`${id} is still marked corrupt in the destination. Run \`lifeboat verify ${id}\` there.`);
  }
}

export function warnOfLostManifests({ store, holdings }: Side): void {
  for (const holding of holdings.values()) {
    if (!holding.object || manifestOf(holding) || markState(holding.marks).deleting) continue;
    store.report.warn(
      `${holding.object.key} has no manifest, and is not copied. Its backup has not finished, or the manifest is lost: \`lifeboat import\` reads it.`,
    );
  }
}

/** Copies marks in two rounds: an `accept` only after the snapshots, and all others before them. */
export class MarkCopier {
  readonly #transfer: Transfer;
  readonly #from: Side;
  readonly #to: Side;
  /** The snapshots that the destination has or gets. */
  readonly #kept: Set<string>;
  /** Those, and the ones that a reset names, whose `accept` counts even after they are pruned. */
  readonly #ids: string[];
  copied = 0;

  constructor(transfer: Transfer, from: Side, to: Side, missing: Manifest[]) {
    this.#transfer = transfer;
    this.#from = from;
    this.#to = to;
    const manifests = [...to.manifests, ...missing];
    const named = manifests.flatMap(({ resets = [] }) => resets.map(({ before }) => before));
    this.#kept = new Set(manifests.map(({ id }) => id));
    this.#ids = [...new Set([...this.#kept, ...named])].filter((id) => !to.unreadable.includes(id));
  }

  async copyAllButAccepts(): Promise<void> {
    await this.#forEach(async (id, ours) => {
      const damaged = ours.find(({ kind }) => kind === UNREADABLE);
      if (damaged) this.#transfer.fail(`marks/${id}`, corrupt(`Its mark number ${damaged.seq} is damaged.`));
      if (!this.#kept.has(id)) return this.#copy(id, ours, ({ kind }) => kind === 'hold');
      const isOnlyOurCopy = markState(ours).corrupt && !(await this.#sourceIsAsWritten(id));
      await this.#copy(id, ours, ({ kind }) => kind !== 'accept' && !(isOnlyOurCopy && DAMAGE.includes(kind)));
    });
  }

  /** Without the snapshot that followed it, an `accept` could make the wiped state `latest`. */
  async copyAccepts(): Promise<void> {
    const ours = (await lastOwnBackup(this.#from.store))?.id ?? '';
    const theirs = (await lastOwnBackup(this.#to.store))?.id ?? '';
    await this.#forEach(async (id, marks) => {
      const isAccept = ({ kind }: Mark) => kind === 'accept';
      if (!marks.some(isAccept)) return;
      if (theirs >= ours) return this.#copy(id, marks, ({ kind }) => HOLDS.includes(kind));
      if (!marksToCopy(marks, await this.#to.store.marks(id), isAccept).length) return;
      this.#to.store.report.warn(`The reset after ${id} stays open in the destination until ${ours} is there.`);
    });
  }

  /** Takes back the sweep's mark on what an interrupted copy left, so that the snapshot can still arrive. */
  async revive({ id }: Manifest): Promise<void> {
    if (!wasSwept(await marksIn(this.#to, id))) return;
    await this.#to.store.mark(id, 'undelete', (_, marks) => wasSwept(marks), 'copied again');
  }

  /** If so, a `corrupt` mark is about the content, and holds for every copy. Otherwise it is about the source's own. */
  async #sourceIsAsWritten(id: string): Promise<boolean> {
    const manifest = manifestOf(this.#from.holdings.get(id));
    return manifest !== undefined && (await this.#transfer.holds(this.#from.store, manifest));
  }

  async #forEach(work: (id: string, ours: Mark[]) => Promise<void>): Promise<void> {
    await inParallel(this.#ids, async (id) => {
      const ours = await marksIn(this.#from, id);
      if (ours.length) await this.#transfer.isolated(`marks/${id}`, () => work(id, ours));
    });
  }

  async #copy(id: string, ours: Mark[], isWanted: (mark: Mark) => boolean): Promise<void> {
    const { archive, root } = this.#to.store;
    const lost = this.#from.holdings.get(id)?.lostMarks ?? [];
    for (const mark of marksToCopy(ours, await this.#to.store.marks(id), isWanted)) {
      const path = archive.markKey(id, mark.seq).slice(root.length + 1);
      const isAsStored = ours.includes(mark) && !lost.includes(mark);
      const stored = isAsStored ? await this.#transfer.read(path) : undefined;
      await this.#transfer.write(path, stored ?? encodeDocument(mark));
      this.copied++;
    }
  }
}
