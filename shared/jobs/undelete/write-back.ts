// Carries out an undelete's stages, and then watches what it wrote.
import { sleep } from '../../core/async.ts';
import type { Context } from '../../core/context.ts';
import { plural } from '../../core/text.ts';
import { formatDuration, SECOND } from '../../core/units.ts';
import type { Connection } from '../../etcd/connection.ts';
import { writeInBatches } from '../../etcd/guarded-writes.ts';
import { liveState } from '../../etcd/live-history.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { objectKey } from '../../kubernetes/object-keys.ts';
import { writeServices } from '../revert/addresses.ts';
import {
  hasController,
  isTerminating,
  type Objects,
  ownersOf,
  readObjects,
  SERVICES,
  type Stored,
  uidOf,
} from '../revert/objects.ts';
import { canRelink, relinked, unlinked } from './owner-links.ts';
import { isWrittenUnlinked, stagesOf } from './stages.ts';
import { type Item, isSameObject } from './undelete-plan.ts';

/** Controllers update an object's status while we link it. */
const LINK_ATTEMPTS = 10;
const NOTICEABLE_PAUSE = 10 * SECOND;

export interface Live extends Context {
  connection: Connection;
  decoder: Decoder;
}

async function readAgain({ connection, decoder }: Live, items: Item[]): Promise<Objects> {
  const keys = new Set(items.map(({ stored }) => stored.key));
  const prefix = items[0]?.stored.prefix ?? '';
  return readObjects(prefix, await liveState(connection), decoder, (place) => keys.has(objectKey(prefix, place)));
}

async function create({ connection, decoder }: Live, items: Item[]): Promise<void> {
  const firstValue = (item: Item) => (isWrittenUnlinked(item) ? unlinked(item.stored.kv.value) : item.stored.kv.value);
  const others = items.filter(({ stored }) => stored.place.folder !== SERVICES);
  const writes = others.map((item) => ({ ...item.stored.kv, value: firstValue(item), seen: 0n }));
  const outcomes = await writeInBatches(connection, writes);
  for (const [index, item] of others.entries()) item.outcome = outcomes[index];

  const services = items.filter(({ stored }) => stored.place.folder === SERVICES);
  const serviceWrites = services.map((item) => ({ service: item.stored, value: firstValue(item), seen: 0n }));
  const serviceOutcomes = await writeServices(connection, decoder, serviceWrites);
  for (const [index, item] of services.entries()) item.outcome = serviceOutcomes[index];
}

/** The object with its owners again; `current` itself if it has them, and undefined if it cannot get them. */
function withOwners({ stored, owners }: Item, current: Stored): Buffer | undefined {
  const present = ownersOf(current).map(({ uid }) => uid);
  const missing = ownersOf(stored).filter(({ uid }) => !present.includes(uid));
  if (!missing.length) return current.kv.value;
  // A reference to an owner that did not come back would get the object deleted.
  if (owners.some(({ outcome }) => outcome && outcome !== 'written' && outcome !== 'unlinked')) return undefined;
  const wasAdoptedByAnother = hasController(current) && missing.some(({ controller }) => controller);
  if (wasAdoptedByAnother || !canRelink(current.kv.value, stored.kv.value)) return undefined;
  const uids = missing.map(({ uid }) => uid);
  return relinked(current.kv.value, stored.kv.value, uids);
}

async function link(live: Live, items: Item[]): Promise<void> {
  let pending = items.filter(({ action, outcome }) => action === 'link' || outcome === 'written');
  for (const item of pending) item.outcome = 'unlinked';
  for (let attempt = 0; attempt < LINK_ATTEMPTS && pending.length; attempt++) {
    const objects = await readAgain(live, pending);
    const writes = [];
    for (const item of pending) {
      const current = objects.get(item.stored.key);
      if (!current || !isSameObject(item.stored, current)) {
        item.outcome = 'removed';
        continue;
      }
      const value = withOwners(item, current);
      // Some controllers adopt their dependents by themselves.
      if (value === current.kv.value) item.outcome = 'written';
      else if (value) writes.push({ ...current.kv, value, seen: current.kv.modRevision, item });
    }
    const outcomes = await writeInBatches(live.connection, writes);
    for (const [index, { item }] of writes.entries()) if (outcomes[index] === 'written') item.outcome = 'written';
    pending = writes.map(({ item }) => item).filter(({ outcome }) => outcome === 'unlinked');
  }
}

/** Notes each item's outcome in it. */
export async function writeBack(live: Live, items: Item[]): Promise<void> {
  for (const { pause, work, items: group } of stagesOf(items)) {
    if (pause > NOTICEABLE_PAUSE)
      live.report.info(`Waiting ${formatDuration(pause)}, so that the garbage collector knows the CRD again.`);
    await sleep(pause, live.signal);
    await (work === 'create' ? create(live, group) : link(live, group));
  }
}

/** Marks what Kubernetes removes again. It returns once a whole period has passed in which nothing was removed. */
export async function watchSettle(live: Live, items: Item[], period: number): Promise<void> {
  const { revision: writtenBy } = await liveState(live.connection);
  let standing = items.filter(({ outcome }) => outcome === 'written');
  if (standing.length && period)
    live.report.info(`Watching ${plural(standing.length, 'object')} for ${formatDuration(period)}.`);

  while (standing.length) {
    await sleep(period, live.signal);
    const objects = await readAgain(live, standing);
    const removed = standing.filter(({ stored }) => {
      const current = objects.get(stored.key);
      if (!current || isTerminating(current)) return true;
      return uidOf(current) !== uidOf(stored) || current.kv.createRevision > writtenBy;
    });
    if (!removed.length) return;
    for (const item of removed) item.outcome = 'removed';
    standing = standing.filter(({ outcome }) => outcome === 'written');
  }
}
