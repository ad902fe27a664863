// Self-repair: finishes what a killed run left.

import { isBallot } from '../../archive/ballots.ts';
import { collect, inParallel } from '../../core/async.ts';
import { hasCode } from '../../core/errors.ts';
import { DAY } from '../../core/units.ts';
import type { Manifest } from '../../model/manifest.ts';
import { markState } from '../../model/marks.ts';
import { mayUse } from '../../model/uses.ts';
import type { Holding, Inventory } from '../../store/inventory.ts';
import type { Store } from '../../store/store.ts';
import { adopt } from './reindex.ts';

/** Far longer than a backup can take between its object and its manifest, or a writer over a ballot. */
const ORPHAN_GRACE = DAY;

/** The reason in the `deleting` mark of such an object. `copy` knows it by this. */
export const NEVER_COMMITTED = 'no manifest was ever committed';

type Repair = 'finished' | 'adopted' | 'orphans' | 'lost';

/** Any role that can write a hold can write a `deleting` mark, so one is not obeyed where no prune would have made it. */
function mustStay({ id, manifest, object, marks }: Holding, newestId: string | undefined): boolean {
  if (!manifest || !object) return false;
  const { pinned, awaitsAccept } = markState(marks);
  return pinned || awaitsAccept || id === newestId;
}

/** With no table, a lost manifest looks like one that was never written. What may be of value then stays. */
function mayHaveLostManifest(store: Store, { id, marks }: Holding, newestId = ''): boolean {
  const { pinned, awaitsAccept } = markState(marks);
  return !store.hasTable && (pinned || awaitsAccept || id > newestId);
}

/** Removes an object of ours that never got a manifest. Returns whether it did. */
async function removeIfOrphan(store: Store, holding: Holding, newestId: string | undefined): Promise<boolean> {
  const { id, object } = holding;
  if (!object || (await store.now()) - object.modified < ORPHAN_GRACE) return false;
  if (mayHaveLostManifest(store, holding, newestId)) {
    store.report.warn(
      `${object.key} has no manifest, and is kept in case that was lost. \`lifeboat import\` reads it.`,
    );
    return false;
  }
  const head = await store.archive.objects.head(object.key);
  if (!head?.uploadedByUs || (await store.archive.manifest(id))) return false;
  await store.mark(id, 'deleting', () => true, NEVER_COMMITTED);
  await store.erase(id, object.key);
  return true;
}

/** Marks a listed snapshot whose object is missing or of the wrong size. Returns whether it was. */
async function markIfLost(store: Store, holding: Holding, manifest: Manifest): Promise<boolean> {
  try {
    // Absence from a listing proves nothing, so this asks by key.
    await store.archive.requireObject(manifest);
    return false;
  } catch (error) {
    if (!hasCode(error, 'object-missing', 'corrupt')) throw error;
    store.report.warn(`${holding.id} is now marked corrupt. ${error.message}`);
    holding.marks = await store.mark(holding.id, 'corrupt', ({ corrupt }) => !corrupt, error.message);
    return true;
  }
}

/** The bucket alone must be enough, so it gets back the marks that only the table still knows. */
async function writeLostMarks({ archive, report }: Store, { id, lostMarks }: Holding): Promise<void> {
  for (const mark of lostMarks) {
    const written = await archive.putMark(id, mark);
    const outcome = written ? 'It is written again from the table.' : 'Its place is taken, so only the table has it.';
    report.warn(`The "${mark.kind}" mark of ${id} was missing from the bucket. ${outcome}`);
  }
}

/** It updates `holding`, so that retention then decides on the repaired state. */
async function repair(store: Store, holding: Holding, newestId: string | undefined): Promise<Repair | undefined> {
  const { id, object, row } = holding;
  if (markState(holding.marks).deleting) {
    if (!mustStay(holding, newestId)) {
      await store.erase(id, object?.key);
      return 'finished';
    }
    store.report.warn(`${id} was marked for deletion, though it must stay. The mark is revoked.`);
    holding.marks = await store.mark(id, 'undelete', ({ deleting }) => deleting, 'no prune removes this snapshot');
  }

  await writeLostMarks(store, holding);
  if (row && !holding.manifest) {
    store.report.warn(`The manifest of ${id} was missing from the bucket. It is written again from the table.`);
    await store.archive.putManifest(row.manifest);
    holding.manifest = row.manifest;
  }
  if (!holding.manifest) return (await removeIfOrphan(store, holding, newestId)) ? 'orphans' : undefined;

  const { size } = holding.manifest.object;
  // With a table, a snapshot that never had a row may be a replica's, whose object is on its way.
  const wasListed = row || !store.hasTable;
  if (wasListed && object?.size !== size && !markState(holding.marks).corrupt)
    return (await markIfLost(store, holding, holding.manifest)) ? 'lost' : undefined;

  if (!store.hasTable) return undefined;
  const outcome = await adopt(store, holding);
  return outcome === 'indexed' && !row ? 'adopted' : undefined;
}

/** A killed writer's vote would otherwise be completed by whoever next marks that snapshot, however much later. */
async function removeStrayBallots({ archive: { objects, root } }: Store): Promise<void> {
  const all = await collect(objects.list(`${root}/marks/`));
  const stray = all.filter(({ key, modified }) => isBallot(key) && Date.now() - modified >= ORPHAN_GRACE);
  await inParallel(stray, ({ key }) => objects.discard(key));
}

export async function sweep(store: Store, { holdings }: Inventory): Promise<Record<Repair, string[]>> {
  await removeStrayBallots(store);
  const good = holdings.filter(
    ({ manifest, object, marks }) => manifest && object && mayUse({ manifest, marks }, 'history'),
  );
  const newestId = good
    .map(({ id }) => id)
    .sort()
    .at(-1);
  const repairs = await inParallel(holdings, (holding) => repair(store, holding, newestId));
  const idsWith = (kind: Repair) => holdings.filter((_, index) => repairs[index] === kind).map(({ id }) => id);
  return {
    finished: idsWith('finished'),
    adopted: idsWith('adopted'),
    orphans: idsWith('orphans'),
    lost: idsWith('lost'),
  };
}
