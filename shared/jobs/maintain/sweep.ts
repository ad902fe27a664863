// Self-repair: finds what killed runs left. It changes nothing itself, so that a trial run can show each step.

import { Leftovers } from '../../archive/leftovers.ts';
import { inParallel } from '../../core/async.ts';
import { isDamage, type LifeboatError } from '../../core/errors.ts';
import { DAY } from '../../core/units.ts';
import type { Manifest } from '../../model/manifest.ts';
import { type Mark, markState } from '../../model/marks.ts';
import type { Decision } from '../../model/retention.ts';
import { mayUse } from '../../model/uses.ts';
import type { Holding, Inventory } from '../../store/inventory.ts';
import type { Store } from '../../store/store.ts';
import { adopt, needsRow } from './reindex.ts';
import { markAndErase } from './remove.ts';

/** Far longer than a backup can take between its object and its manifest, or a writer over a ballot. */
export const ORPHAN_GRACE = DAY;

/** The reason in the `deleting` mark of such an object. `copy` knows it by this. */
export const NEVER_COMMITTED = 'no manifest was ever committed';

export interface Step {
  id: string;
  action: 'repair' | 'remove';
  why: string;
  /** The list in which the result names the snapshot. */
  counts?: 'finished' | 'adopted' | 'orphans' | 'lost';
  run(): Promise<unknown>;
}

/** With no table, a lost manifest looks like one that was never written. What may be of value then stays. */
function mayHaveLostManifest(store: Store, { id, marks }: Holding, newestId: string): boolean {
  const { pinned, awaitsAccept } = markState(marks);
  return !store.hasTable && (pinned || awaitsAccept || id > newestId);
}

/** Removes an object of ours that never got a manifest. */
async function removeIfOrphan(store: Store, holding: Holding, newestId: string): Promise<Step[]> {
  const { id, object } = holding;
  if (!object || (await store.now()) - object.modified < ORPHAN_GRACE) return [];
  if (mayHaveLostManifest(store, holding, newestId)) {
    store.report.warn(
      `${object.key} has no manifest, and is kept in case that was lost. \`lifeboat import\` reads it.`,
    );
    return [];
  }
  if (!(await new Leftovers(store.archive).isOwnUpload(object))) return [];
  async function run(): Promise<void> {
    // A copy that is resumed may have brought the manifest since.
    if (!(await store.archive.manifest(id))) await markAndErase(store, holding, NEVER_COMMITTED);
  }
  return [{ id, action: 'remove', why: NEVER_COMMITTED, counts: 'orphans', run }];
}

function markLost(store: Store, holding: Holding, { message }: LifeboatError): Step {
  const { id } = holding;
  async function run(): Promise<void> {
    holding.marks = await store.mark(id, 'corrupt', ({ corrupt }) => !corrupt, message);
    store.report.warn(`${id} is now marked corrupt. ${message}`);
  }
  return { id, action: 'repair', why: 'it has lost its object, and gets a corrupt mark', counts: 'lost', run };
}

async function markIfLost(store: Store, holding: Holding, manifest: Manifest): Promise<Step[]> {
  try {
    // Absence from a listing proves nothing, so this asks by key.
    await store.archive.requireObject(manifest);
    return [];
  } catch (error) {
    if (!isDamage(error)) throw error;
    return [markLost(store, holding, error)];
  }
}

/** The bucket alone must be enough, so it gets back the marks that only the table still knows. */
function writeLostMark({ archive, report }: Store, id: string, mark: Mark): Step {
  async function run(): Promise<void> {
    const written = await archive.putMark(id, mark);
    const outcome = written ? 'It is written again from the table.' : 'Its place is taken, so only the table has it.';
    report.warn(`The "${mark.kind}" mark of ${id} was missing from the bucket. ${outcome}`);
  }
  return { id, action: 'repair', why: `only the table has its "${mark.kind}" mark`, run };
}

function writeLostManifest({ archive, report }: Store, manifest: Manifest): Step {
  async function run(): Promise<void> {
    report.warn(`The manifest of ${manifest.id} was missing from the bucket. It is written again from the table.`);
    await archive.putManifest(manifest);
  }
  return { id: manifest.id, action: 'repair', why: 'only the table has its manifest', run };
}

function revokeDeletion(store: Store, holding: Holding): Step {
  const { id } = holding;
  async function run(): Promise<void> {
    holding.marks = await store.mark(id, 'undelete', ({ deleting }) => deleting, 'the rules keep this snapshot');
    store.report.warn(`${id} was marked for deletion, though it must stay. The mark is revoked.`);
  }
  return { id, action: 'repair', why: 'it must stay, so its deleting mark is revoked', run };
}

async function stepsFor(store: Store, holding: Holding, isKept: boolean, newestId: string): Promise<Step[]> {
  const { id, object, row, lostMarks } = holding;
  const { deleting, corrupt } = markState(holding.marks);
  // The mark may come from another store's prune, by way of a mirror, or from any role that can write a hold.
  if (deleting && !isKept) {
    const run = () => store.erase(id, object?.key);
    return [{ id, action: 'remove', why: 'an earlier prune began to delete it', counts: 'finished', run }];
  }

  const steps = lostMarks.map((mark) => writeLostMark(store, id, mark));
  if (deleting) steps.push(revokeDeletion(store, holding));
  const manifest = holding.manifest ?? row?.manifest;
  if (!manifest) return [...steps, ...(await removeIfOrphan(store, holding, newestId))];
  if (!holding.manifest) steps.push(writeLostManifest(store, manifest));

  // With a table, a snapshot that never had a row may be a replica's, whose object is on its way.
  const wasListed = row || !store.hasTable;
  if (wasListed && object?.size !== manifest.object.size && !corrupt)
    return [...steps, ...(await markIfLost(store, holding, manifest))];

  if (!store.hasTable || !needsRow(store, { ...holding, manifest })) return steps;
  const why = row ? 'its row in the table is out of date' : 'the table lacks it';
  const run = () => adopt(store, { ...holding, manifest });
  return [...steps, { id, action: 'repair', why, counts: row ? undefined : 'adopted', run }];
}

/** For each snapshot that needs any, its steps in order. */
export async function planSweep(store: Store, { holdings }: Inventory, decisions: Decision[]): Promise<Step[][]> {
  const kept = new Set(decisions.filter(({ keep }) => keep).map(({ id }) => id));
  const good = holdings.filter(
    ({ manifest, object, marks }) => manifest && object && mayUse({ manifest, marks }, 'history'),
  );
  const ids = good.map(({ id }) => id);
  const newestId = ids.sort().at(-1) ?? '';
  const steps = await inParallel(holdings, (holding) => stepsFor(store, holding, kept.has(holding.id), newestId));
  return steps.filter(({ length }) => length);
}

export function summarize(steps: Step[]) {
  const idsWith = (kind: Step['counts']) => steps.filter(({ counts }) => counts === kind).map(({ id }) => id);
  return {
    swept: {
      finished: idsWith('finished'),
      adopted: idsWith('adopted'),
      orphans: idsWith('orphans'),
      lost: idsWith('lost'),
    },
    steps: steps.map(({ id, action, why }) => ({ id, action, why })),
  };
}
