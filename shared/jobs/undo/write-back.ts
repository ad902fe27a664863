// Carries out a plan's stages, and then watches what it wrote. Each step gets its outcome.
import { sleep } from '../../core/async.ts';
import { plural } from '../../core/text.ts';
import { formatDuration, SECOND } from '../../core/units.ts';
import { type GuardedWrite, type Outcome, writeInBatches, writeTogether } from '../../etcd/guarded-writes.ts';
import { folderPrefix } from '../../kubernetes/object-keys.ts';
import { keysUnder } from '../../kubernetes/prefix.ts';
import { applyGuards, sealed } from './guards.ts';
import type { LiveObjects } from './live-objects.ts';
import {
  comesWithNamespace,
  isAlive,
  isSameObject,
  namespaceId,
  Ownership,
  ownersOf,
  SERVICES,
  type Stored,
  uidOf,
} from './objects.ts';
import { relinked, staysUnlinked, withLivingOwners } from './owner-links.ts';
import { comesBack, type Facts, isPending, type ObjectStep } from './plan-steps.ts';
import { markAddresses } from './reservations.ts';
import { isUnedited, reversionOf } from './reverted.ts';
import { stagesOf } from './stages.ts';
import { volumeIdOf } from './volumes.ts';

/** How often in a row a write may be foiled. Controllers update an object's status while we write it. */
const ATTEMPTS = 10;
const NOTICEABLE_PAUSE = 10 * SECOND;

export interface ObjectPlan {
  steps: ObjectStep[];
  named?: string[];
  /** Its `now` and `newest` are those of `live`. */
  facts: Facts;
  live: LiveObjects;
}

/** Someone's change since the plan is a conflict. The cluster's own, as of a status, is taken into the write. */
function catchUp(step: ObjectStep, { steps, facts, named }: ObjectPlan): void {
  const { action, stored, live: seen } = step;
  const live = facts.now.get(stored.id);
  if (action === 'link' || seen?.kv.modRevision === live?.kv.modRevision) return;
  const isCancelled = (id: string) => steps.some((other) => other.action === 'cancel' && other.stored.id === id);
  if (action === 'delete' && !live) step.outcome = 'written';
  // A controller makes these anew as soon as their namespace is active again.
  else if (!seen && isAlive(live) && comesWithNamespace(stored) && isCancelled(namespaceId(stored)))
    Object.assign(step, { action: 'keep', note: 'a new one has its name' }, reversionOf(stored, live, false, facts));
  else if (action === 'cancel' && live && isSameObject(stored, live)) step.wanted = step.rewrite?.(live);
  else if (!seen || !isAlive(live) || !isUnedited(seen, live, facts.editor)) step.outcome = 'conflict';
  else if (action === 'update') {
    const isNamed = named?.includes(stored.id) ?? false;
    step.wanted = step.rewrite?.(live) ?? reversionOf(stored, live, isNamed, facts)?.wanted;
    if (!step.wanted) step.outcome = 'conflict';
  }
  step.live = live;
}

/** Reads the cluster again, and stops each step that is no longer safe. */
async function recheck(plan: ObjectPlan): Promise<void> {
  const { steps, named, facts, live } = plan;
  await live.refresh();
  for (const step of steps.filter(isPending)) catchUp(step, plan);
  applyGuards(
    new Map(steps.map((step) => [step.stored.id, step])),
    facts,
    named,
    (step, { note, outcome = 'stopped' }) => Object.assign(step, { note, outcome }),
  );
}

function toWrite(step: ObjectStep, wanted: Stored | undefined, facts: Facts): GuardedWrite {
  const value = wanted && sealed({ ...step, wanted }, facts);
  // The guards have just found that it can be sealed.
  if (typeof value === 'string') throw new Error(value);
  const seen = facts.now.get(step.stored.id)?.kv.modRevision ?? 0n;
  return { key: step.key, seen, value, lease: wanted?.kv.lease };
}

/** One attempt. A step that meets a conflict stays pending. */
async function writeOnce({ facts, live }: ObjectPlan, steps: ObjectStep[]): Promise<void> {
  const { cluster, prefix, revision } = live;
  const ownership = new Ownership(facts.now);
  const writeOf = (step: ObjectStep) => {
    const { wanted } = step;
    return toWrite(step, comesBack(step) && wanted ? withLivingOwners(wanted, ownership, facts) : wanted, facts);
  };
  const note = (group: ObjectStep[], outcomes: Outcome[]) => {
    for (const [index, step] of group.entries()) if (outcomes[index] !== 'conflict') step.outcome = outcomes[index];
  };

  // A volume without its claim is released, so the two share a transaction.
  const binding = new Map(
    steps.filter(({ action, rebinds }) => action === 'create' || rebinds).map((step) => [step.stored.id, step]),
  );
  const paired = new Set<ObjectStep>();
  for (const claim of binding.values()) {
    const volume = binding.get(volumeIdOf(claim.stored) ?? '');
    if (!volume) continue;
    const outcome = await writeTogether(cluster.connection, [claim, volume].map(writeOf));
    note([claim, volume], [outcome, outcome]);
    paired.add(claim).add(volume);
  }

  const services = steps.filter(({ stored, wanted }) => wanted && stored.place.folder === SERVICES);
  const others = steps.filter((step) => !paired.has(step) && !services.includes(step));
  note(others, await writeInBatches(cluster.connection, others.map(writeOf)));

  const taking = services.flatMap(({ wanted }) => wanted ?? []);
  if (!taking.length || !(await markAddresses(cluster, prefix, taking))) return;
  // These hold only if no Service has changed since the addresses were checked.
  const fence = { range: keysUnder(folderPrefix(prefix, SERVICES)), revision };
  note(services, await writeInBatches(cluster.connection, services.map(writeOf), fence));
}

async function write(plan: ObjectPlan, steps: ObjectStep[]): Promise<void> {
  for (let failures = 0; failures < ATTEMPTS && steps.some(isPending); ) {
    await recheck(plan);
    const pending = steps.filter(isPending);
    await writeOnce(plan, pending);
    failures = pending.every(isPending) ? failures + 1 : 0;
  }
  for (const step of steps.filter(isPending)) step.outcome = 'conflict';

  const changed = steps.filter(
    ({ stored, live, outcome }) => live && outcome === 'written' && stored.place.folder === SERVICES,
  );
  const [taking, leaving] = [changed.flatMap(({ wanted }) => wanted ?? []), changed.flatMap(({ live }) => live ?? [])];
  // If this meets a conflict, the API server's repair frees them later.
  if (changed.length) await markAddresses(plan.live.cluster, plan.live.prefix, taking, leaving);
}

async function link({ facts, live }: ObjectPlan, steps: ObjectStep[]): Promise<void> {
  let pending = steps.filter(({ action, outcome }) => action === 'link' || outcome === 'written');
  for (let attempt = 0; attempt < ATTEMPTS && pending.length; attempt++) {
    await live.refresh();
    const ownership = new Ownership(facts.now);
    const writes = pending.flatMap((step) => {
      const current = facts.now.get(step.stored.id);
      if (!current || !isSameObject(step.stored, current)) {
        step.outcome = 'removed';
        return [];
      }
      // Some controllers adopt their dependents by themselves.
      const uids = ownersOf(current).map(({ uid }) => uid);
      const lacksOwner = step.owners.some(({ stored }) => stored.object && !uids.includes(uidOf(stored) ?? ''));
      const isExempt = staysUnlinked(current, facts);
      const wanted = isExempt ? undefined : relinked(step.stored, current, ownership, facts);
      step.outcome = wanted || (lacksOwner && !isExempt) ? 'unlinked' : 'written';
      return wanted ? [{ step, write: toWrite(step, wanted, facts) }] : [];
    });
    await writeInBatches(
      live.cluster.connection,
      writes.map(({ write }) => write),
    );
    pending = writes.map(({ step }) => step);
  }
}

export async function writeBack(plan: ObjectPlan): Promise<void> {
  const { report, signal } = plan.live.cluster;
  for (const { pause, work, steps } of stagesOf(plan.steps)) {
    if (pause > NOTICEABLE_PAUSE)
      report.info(`Waiting ${formatDuration(pause)}, so that the garbage collector knows the CRD again.`);
    await sleep(pause, signal);
    await (work === 'write' ? write(plan, steps) : link(plan, steps));
  }
}

/** Marks what Kubernetes removes again. It returns once a whole period has passed in which nothing was removed. */
export async function watchSettle({ steps, live }: ObjectPlan, period: number): Promise<void> {
  const { report, signal } = live.cluster;
  let standing = steps.filter((step) => step.outcome === 'written' && (comesBack(step) || step.action === 'link'));
  if (!standing.length) return;
  if (period) report.info(`Watching ${plural(standing.length, 'object')} for ${formatDuration(period)}.`);
  await live.refresh();
  const writtenBy = live.revision;

  while (standing.length) {
    await sleep(period, signal);
    await live.refresh();
    const removed = standing.filter(({ stored }) => {
      const current = live.objects.get(stored.id);
      const volumeId = volumeIdOf(stored);
      if (!isAlive(current) || (volumeId && !isAlive(live.objects.get(volumeId)))) return true;
      return uidOf(current) !== uidOf(stored) || current.kv.createRevision > writtenBy;
    });
    if (!removed.length) return;
    for (const step of removed) step.outcome = 'removed';
    standing = standing.filter(({ outcome }) => outcome === 'written');
  }
}
