import { RecoveryFolder } from '../../archive/recovery-folder.ts';
import type { Settings } from '../../config/settings.ts';
import { collect, inParallel } from '../../core/async.ts';
import { DAY } from '../../core/units.ts';
import { withoutJumps } from '../../model/clocks.ts';
import { planJournal } from '../../model/journal-retention.ts';
import { type Entry, markState, takenAt } from '../../model/marks.ts';
import { DEFAULT_POLICY, type Decision, type Policy, planRetention } from '../../model/retention.ts';
import { usableFor } from '../../model/uses.ts';
import { storeSource } from '../../points/store-source.ts';
import { type Inventory, takeInventory } from '../../store/inventory.ts';
import { lastOwnBackup } from '../../store/latest.ts';
import type { Store } from '../../store/store.ts';
import { type RunOptions, withRun } from '../../store/with-run.ts';
import { pruneKits } from '../kit/stored-kits.ts';
import { freeSpace } from './free-space.ts';
import { checkStoredSnapshot } from './stored-bytes.ts';
import { sweep } from './sweep.ts';
import { markingDamage } from './verify.ts';

export interface PruneOptions extends RunOptions {
  policy: Policy;
  /** Undefined leaves the freeing of space to the bucket's lifecycle rule. */
  undoPeriod?: number;
}

export function pruneOptions(settings: Settings): PruneOptions {
  const policy = { ...DEFAULT_POLICY };
  for (const rule of ['keepLast', 'keepHourly', 'keepDaily', 'keepWeekly', 'keepMonthly'] as const)
    policy[rule] = settings.count(rule) ?? policy[rule];
  for (const rule of ['keepWithin', 'keepJournal'] as const) policy[rule] = settings.duration(rule) ?? policy[rule];
  return {
    policy,
    undoPeriod: settings.text('undoPeriod') === 'lifecycle' ? undefined : (settings.duration('undoPeriod') ?? 7 * DAY),
  };
}

/** A snapshot whose object is not there must not take the place of one that is. Once it is marked corrupt, it can go. */
const candidates = ({ holdings }: Inventory): Entry[] =>
  holdings.flatMap(({ manifest, object, marks }) => {
    const { deleting, corrupt } = markState(marks);
    return manifest && !deleting && (corrupt || object?.size === manifest.object.size) ? [{ manifest, marks }] : [];
  });

/** S3 refuses a backup from a fast clock. A folder on the same host shares that clock, and has no undo period. */
function timeToJudgeBy(store: Store, entries: Entry[], { keepWithin, keepJournal }: Policy): number {
  const times = usableFor('history', entries)
    .map(takenAt)
    .sort((a, b) => a - b);
  if (!store.folder || !times.length) return Date.now();
  return Math.min(Date.now(), withoutJumps(times, Math.max(keepWithin, keepJournal)));
}

async function decide(store: Store, entries: Entry[], policy: Policy) {
  const now = timeToJudgeBy(store, entries, policy);
  const { expired, needed } = planJournal(entries, await collect(store.journal.oldestFirst()), policy.keepJournal, now);
  return { expired, decisions: planRetention(entries, policy, now, needed) };
}

/** What `prune` would do. */
export async function planPrune(store: Store, { policy }: PruneOptions) {
  const inventory = await takeInventory(store);
  const { decisions, expired } = await decide(store, candidates(inventory), policy);
  const kitsExpired = await pruneKits(store, inventory, decisions, { apply: false });
  return { applied: false, snapshots: decisions, journalExpired: expired.length, kitsExpired };
}

async function remove(store: Store, decision: Decision, entry: Entry | undefined): Promise<Decision> {
  // Any mark since the plan was made, such as a pin, may have changed the decision.
  const unchanged = (_: unknown, marks: unknown[]) => marks.length === entry?.marks.length;
  const marks = await store.mark(decision.id, 'deleting', unchanged, decision.reasons.join());
  if (!markState(marks).deleting) return { ...decision, keep: true, reasons: ['marked while this ran'] };
  await store.erase(decision.id, entry && store.archive.objectKey(entry.manifest));
  return decision;
}

/** A folder has no undo period, so nothing is deleted there on the strength of a snapshot that has not been read. */
async function requireSoundNewest(store: Store): Promise<void> {
  const newest = store.archive.objects.kind === 'folder' && (await lastOwnBackup(store));
  if (newest) await markingDamage(store, newest, () => checkStoredSnapshot(storeSource(store), newest));
}

/** Repairs, applies retention, and frees space. */
export const prune = (outer: Store, options: PruneOptions) =>
  withRun(outer, 'prune', options, async (store) => {
    const inventory = await takeInventory(store);
    const swept = await sweep(store, inventory);
    const entries = candidates(inventory);
    const byId = new Map(entries.map((entry) => [entry.manifest.id, entry]));
    const { decisions, expired } = await decide(store, entries, options.policy);
    if (expired.length || decisions.some(({ keep }) => !keep)) await requireSoundNewest(store);
    await store.journal.deleteAll(expired);
    await new RecoveryFolder(store.archive).prune();
    await store.runs.expire();
    const snapshots = await inParallel(decisions, async (decision) =>
      decision.keep ? decision : remove(store, decision, byId.get(decision.id)),
    );
    return {
      applied: true,
      snapshots,
      journalExpired: expired.length,
      kitsExpired: await pruneKits(store, inventory, snapshots, { apply: true }),
      swept,
      ...(await freeSpace(store, inventory, options.undoPeriod)),
    };
  });
