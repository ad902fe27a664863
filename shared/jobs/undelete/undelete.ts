// Brings a deleted Kubernetes object back into the live cluster, with all that went with it.
import { sha256 } from '../../core/bytes.ts';
import { LifeboatError, toLifeboatError, usage } from '../../core/errors.ts';
import { liveState } from '../../etcd/live-history.ts';
import { withSurvey } from '../../etcd/survey.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { type ObjectKey, objectKey } from '../../kubernetes/object-keys.ts';
import { PrefixSearch } from '../../kubernetes/prefix.ts';
import { isResourceName, knownResources, type NamedResource, resourceOfKey } from '../../kubernetes/resources.ts';
import { namesOnlyBuiltIns, parseSelector } from '../../kubernetes/selector.ts';
import type { Viewer, ViewRequest } from '../../points/view.ts';
import type { Store } from '../../store/store.ts';
import type { BackupOptions } from '../backup/backup.ts';
import { resourcesKnowing } from '../deleted/past-resources.ts';
import type { Lookup } from '../deleted/walk-back.ts';
import { holdsAddresses } from '../revert/addresses.ts';
import { commandName, isTerminating, namespaceKey, notThereThen, readObjects } from '../revert/objects.ts';
import { endedLeases, requireOwnCluster, safetyBackup, warnOfOtherCluster } from '../revert/safety.ts';
import {
  type Earlier,
  namesPoint,
  warnOfOlderSnapshot,
  withNamedPoint,
  withStateBeforeDeletion,
  withUnfinishedPoint,
} from './earlier-state.ts';
import { type Item, isSameObject, planUndelete } from './undelete-plan.ts';
import { noteBegun, notedAs, noteEnded, readUnfinished, type Unfinished } from './unfinished.ts';
import { type Live, watchSettle, writeBack } from './write-back.ts';

export interface UndeleteRequest extends ViewRequest {
  /** Such as `deployment/web`. */
  object: string;
  namespace?: string;
  etcdPrefix?: string;
  /** `time` as it was written, since "10m ago" is another time at each run. */
  timeText?: string;
}

export interface UndeleteOptions {
  decoder: Decoder;
  /** Take a safety backup, and write. Without this, the result is only a plan. */
  apply?: boolean;
  /** For that backup, and for the note of an unfinished run. A plan can do without. */
  store?: Store;
  backup: BackupOptions;
  /** For how long nothing may be removed again. */
  settle: number;
}

/** Whether the object should be back, and is not. */
export const isNotBack = ({ action, outcome }: Item) =>
  action === 'blocked' || (outcome !== undefined && outcome !== 'written' && outcome !== 'lease-ended');

const pointDigest = ({ id, file, revision, timeText, timeline }: UndeleteRequest) =>
  sha256(JSON.stringify([id, file, revision?.toString(), timeText, timeline]));

/** The resources that the object's kind may be one of. A kind whose CRD is gone is looked up in the past. */
async function resourcesFor(lookup: Lookup, request: UndeleteRequest): Promise<NamedResource[] | undefined> {
  const { viewer, connection, prefix } = lookup;
  const { object, namespace } = request;
  if (namesOnlyBuiltIns([object])) return undefined;
  const known = namesPoint(request)
    ? await withNamedPoint(viewer, connection, request, ({ state }) => knownResources(prefix, state))
    : await knownResources(prefix, await liveState(connection));
  const [kind = '', name = ''] = object.split('/');
  if (isResourceName(kind, known)) return known;

  // PLURAL.GROUP tells the key by itself.
  const [plural = '', ...groupParts] = kind.split('.');
  if (groupParts.length > 1) {
    const group = groupParts.join('.');
    return [...known, resourceOfKey({ folder: `${group}/${plural}`, group, plural, namespace, name })];
  }
  return namesPoint(request) ? known : resourcesKnowing(lookup, kind);
}

async function findPlace(lookup: Lookup, request: UndeleteRequest): Promise<ObjectKey> {
  const { object, namespace } = request;
  const known = await resourcesFor(lookup, request);
  const selector = parseSelector([object], { namespace }, known);
  const [resource, another] = selector.resources ?? [];
  if (!resource || another || !selector.name)
    throw usage(`"${object}" is not one object.`, 'Write KIND/NAME, such as namespace/shop or deployment/web.');
  return { ...resource, name: selector.name, namespace: resource.namespaced ? selector.namespace : undefined };
}

/** What may have gone with the object, and what decides whether that can come back. */
function isRelevant(target: ObjectKey, place: ObjectKey): boolean {
  if (place.namespace === undefined) return true;
  const namespace = target.folder === 'namespaces' ? target.name : target.namespace;
  if (namespace !== undefined) return place.namespace === namespace;
  return place.folder !== 'events';
}

/** Reads every value at once, since etcd may compact the state away during the backup. */
async function readEarlier(prefix: string, { state, ...origin }: Earlier, place: ObjectKey, decoder: Decoder) {
  const then = await readObjects(prefix, state, decoder, (other) => isRelevant(place, other));
  const target = then.get(objectKey(prefix, place));
  if (!target) throw notThereThen(commandName(place), state.revision);
  const doomed = [target, then.get(namespaceKey(prefix, place.namespace ?? ''))].find(isTerminating);
  if (doomed)
    throw usage(
      `At revision ${state.revision}, ${commandName(doomed.place)} was already being deleted, so that state is incomplete and would be deleted again.`,
      'Choose an earlier point, or give none: then the last state before the deletion began is found for you.',
    );
  return { ...origin, revision: String(state.revision), then, target };
}

async function makePlan(viewer: Viewer, live: Live, request: UndeleteRequest, store?: Store) {
  const { connection, decoder } = live;
  const prefixes = new PrefixSearch(request.etcdPrefix);
  await prefixes.look(await liveState(connection));
  const prefix = prefixes.found.length ? prefixes.choose() : prefixes.likeliest;
  const place = await findPlace({ viewer, connection, prefix }, request);
  const key = objectKey(prefix, place);
  const readNow = async (wanted: (other: ObjectKey) => boolean) =>
    readObjects(prefix, await liveState(connection), decoder, wanted);

  const existing = (await readNow((other) => objectKey(prefix, other) === key)).get(key);
  const unfinished = store && (await readUnfinished(store, key, existing));
  const read = (earlier: Earlier) => readEarlier(prefix, earlier, place, decoder);
  const isSameCommand = unfinished?.snapshotId && unfinished.request === pointDigest(request);
  let earlier = isSameCommand ? await withUnfinishedPoint(viewer, connection, unfinished, read) : undefined;
  earlier ??= namesPoint(request)
    ? await withNamedPoint(viewer, connection, request, read)
    : await withStateBeforeDeletion({ viewer, connection, decoder, key, prefix }, read);

  warnOfOlderSnapshot(viewer, request, earlier);

  const { then, target } = earlier;
  const origin = { revision: earlier.revision, snapshotId: earlier.base?.id, file: request.file };
  const now = await readNow((other) => isRelevant(place, other) || holdsAddresses(other));
  const leases = [...then.values()].filter(({ place }) => place.folder !== 'events').map(({ kv }) => kv.lease);
  const isBack = existing && !isTerminating(existing) && isSameObject(target, existing);
  // What is missing from an object that has come back may have been deleted on purpose since.
  const stillWanted = unfinished ? unfinished.left : [];
  const wanted = isBack && !namesPoint(request) && stillWanted ? new Set(stillWanted) : undefined;
  const onlyKeys = wanted && new Set([...then.keys()].filter((each) => wanted.has(notedAs(each))));
  const items = planUndelete({
    target,
    then,
    now,
    origin,
    chosen: namesPoint(request) ? origin : undefined,
    endedLeases: await endedLeases(connection, [target.kv.lease, ...leases]),
    time: Date.now(),
    resuming: Boolean(unfinished),
    onlyKeys,
  });
  return { ...earlier, items, unfinished };
}

async function writeOrExplain(live: Live, items: Item[]): Promise<void> {
  try {
    await writeBack(live, items);
  } catch (cause) {
    const { code, message } = toLifeboatError(cause);
    const hint = 'Run the same command again. It goes on where this one stopped.';
    throw new LifeboatError(code, `${message} Some objects may be written.`, hint, { cause });
  }
}

export function undelete(viewer: Viewer, request: UndeleteRequest, options: UndeleteOptions) {
  return withSurvey(options.backup.etcd, viewer.signal, async (survey) => {
    const { connection, clusterId } = survey.member(survey.source);
    const live = { ...viewer, connection, decoder: options.decoder };
    const store = options.apply ? options.store : undefined;
    if (store) await requireOwnCluster(store, clusterId);
    const { items, target, base, from, revision, unfinished } = await makePlan(viewer, live, request, options.store);
    warnOfOtherCluster(viewer.report, base, clusterId);

    const result = {
      from,
      snapshotId: base?.id ?? null,
      revision,
      applied: Boolean(store),
      backupId: null as string | null,
      items,
    };
    if (!store) return result;
    const keysLeft = () => items.filter(isNotBack).map(({ stored }) => stored.key);
    if (!items.some(({ action }) => action === 'create' || action === 'link')) {
      if (unfinished && !keysLeft().length) await noteEnded(store, target.key, unfinished, []);
      return result;
    }

    const digest = pointDigest(request);
    const aim = from === 'file' ? undefined : { snapshotId: base?.id, revision, request: digest };
    const backup = await safetyBackup(store, options.backup, aim);
    result.backupId = backup.id;
    const note: Unfinished = {
      request: digest,
      // A snapshot holds the history that the cluster had when it was taken.
      ...(from !== 'file' && { snapshotId: base?.id ?? backup.id }),
      ...(target.object?.metadata.uid && { uid: target.object.metadata.uid }),
      revision,
      startedAt: Date.now(),
    };
    await noteBegun(store, target.key, note);
    await writeOrExplain(live, items);
    await watchSettle(live, items, options.settle);
    await noteEnded(store, target.key, note, keysLeft());
    if (backup.resets?.some(({ kind }) => kind === 'delete'))
      viewer.report.warn(
        'The safety backup saw a large delete, so "latest" refuses until a backup finds the keys back.',
      );
    return result;
  });
}
