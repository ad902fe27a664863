// What `undelete` selects: one deleted object with all that went with it, as it was before the deletion began.

import { collect } from '../../core/async.ts';
import { hasCode, LifeboatError, usage } from '../../core/errors.ts';
import { DAY, HOUR } from '../../core/units.ts';
import { liveState } from '../../etcd/live-history.ts';
import type { Editor } from '../../kubernetes/object.ts';
import { type ObjectKey, objectKey } from '../../kubernetes/object-keys.ts';
import { PrefixSearch } from '../../kubernetes/prefix.ts';
import {
  DEFINITIONS,
  isResourceName,
  knownResources,
  type NamedResource,
  resourceOfKey,
} from '../../kubernetes/resources.ts';
import { namesOnlyBuiltIns, parseSelector } from '../../kubernetes/selector.ts';
import { describeValue } from '../../kubernetes/values.ts';
import { exactly } from '../../model/key-range.ts';
import type { Viewer } from '../../points/view.ts';
import { withLastAlive } from '../deleted/last-alive.ts';
import { resourcesKnowing } from '../deleted/past-resources.ts';
import { whyMadeAnew } from './comeback.ts';
import { namesPoint, type Places, withPoint } from './earlier-state.ts';
import {
  commandName,
  definitionId,
  idOf,
  isAlive,
  isSameObject,
  isTerminating,
  namespaceId,
  type Objects,
  Ownership,
  SERVICES,
  type Stored,
  toStored,
} from './objects.ts';
import type { Verdict, Wish } from './plan-steps.ts';
import type { Known } from './planning.ts';
import { GIVE_CONFIG } from './remedies.ts';
import { type Selection, type UndoOptions, type UndoRequest, undo } from './undo.ts';
import { notedAs } from './unfinished.ts';

export interface UndeleteRequest extends UndoRequest {
  /** Such as `deployment/web`. */
  object: string;
  namespace?: string;
}

/** The resources that the object's kind may be one of. A kind whose CRD is gone is looked up in the past. */
async function resourcesFor(
  places: Places,
  prefix: string,
  request: UndeleteRequest,
): Promise<NamedResource[] | undefined> {
  const { object, namespace } = request;
  if (namesOnlyBuiltIns([object])) return undefined;
  const known = namesPoint(request)
    ? await withPoint(places, request, ({ state }) => knownResources(prefix, state))
    : await knownResources(prefix, await liveState(places.connection));
  const [kind = '', name = ''] = object.split('/');
  if (isResourceName(kind, known)) return known;

  // PLURAL.GROUP tells the key by itself.
  const [plural = '', ...groupParts] = kind.split('.');
  if (groupParts.length > 1) {
    const group = groupParts.join('.');
    return [...known, resourceOfKey({ folder: `${group}/${plural}`, group, plural, namespace, name })];
  }
  return namesPoint(request) ? known : resourcesKnowing({ ...places, prefix }, kind);
}

async function findPlace(places: Places, prefix: string, request: UndeleteRequest): Promise<ObjectKey> {
  const { object, namespace } = request;
  const selector = parseSelector([object], { namespace }, await resourcesFor(places, prefix, request));
  const [resource, another] = selector.resources ?? [];
  if (!resource || another || !selector.name)
    throw usage(`"${object}" is not one object.`, 'Write KIND/NAME, such as namespace/shop or deployment/web.');
  return { ...resource, name: selector.name, namespace: resource.namespaced ? selector.namespace : undefined };
}

/** Whether Kubernetes deletes `stored` with `target`, although no reference says so. */
function isInside(stored: Stored, target: Stored): boolean {
  if (target.place.folder === 'namespaces') return stored.place.namespace === target.place.name;
  if (target.place.folder === DEFINITIONS) return definitionId(stored) === target.id;
  return stored.place.folder === 'services/endpoints' && idOf({ ...stored.place, folder: SERVICES }) === target.id;
}

/** Encrypted values that are gone too. They may have belonged to the target, or have been deleted on purpose. */
function unreadableNeighbours(target: Stored, { before, now, remedies }: Known): Map<string, Verdict> {
  if (target.place.folder === 'namespaces') return new Map();
  const gone = [...before.values()].filter(
    ({ id, object, kv }) => !now.has(id) && !object && describeValue(kv.value).encryptedWith,
  );
  // Whoever brings Secrets back one by one, as the note says, has not failed because the next is still missing.
  const action = target.place.folder === 'secrets' ? 'skip' : 'blocked';
  const doubt = `it is gone too, and may have gone with ${commandName(target.place)}, but its owners cannot be read`;
  const needed = gone.filter((stored) => !whyMadeAnew(stored, before));
  return new Map(
    needed.map((stored) => [
      stored.id,
      { action, note: `${doubt}. ${GIVE_CONFIG}, or run ${remedies.undeleteHere(stored)}` },
    ]),
  );
}

/** The target, what it contains, and all that those own. */
export function wishToUndelete(target: Stored, known: Known): Wish {
  const { before } = known;
  const contents = [...before.values()].filter((stored) => isInside(stored, target));
  const ids = new Set(new Ownership(before).withDependents([target, ...contents]).map(({ id }) => id));
  return { ids, named: target.id, overwrites: false, doubtful: unreadableNeighbours(target, known) };
}

function findTarget(place: ObjectKey, before: Objects, revision: bigint): Stored {
  const target = before.get(idOf(place));
  if (!target)
    throw new LifeboatError(
      'not-found',
      `There was no ${commandName(place)} at revision ${revision}. Nothing was changed.`,
      '`lifeboat deleted` lists what was deleted, and when. `lifeboat objects` shows what a backup holds.',
    );
  const doomed = [target, before.get(namespaceId(target))].find(isTerminating);
  if (!doomed) return target;
  throw usage(
    `At revision ${revision}, ${commandName(doomed.place)} was already being deleted, so that state is incomplete and would be deleted again.`,
    'Choose an earlier point, or give none: then the last state before the deletion began is found for you.',
  );
}

async function select(places: Places, request: UndeleteRequest, editor: Editor, prefix: string): Promise<Selection> {
  const { viewer, connection } = places;
  const place = await findPlace(places, prefix, request);
  const key = objectKey(prefix, place);
  const [kv] = await collect((await liveState(connection)).read(exactly(key)));
  const live = kv && toStored(place, kv, editor);
  return {
    command: 'undelete',
    subject: key,
    // If the object was deleted once more, an old note must not choose the state.
    goesOnFrom({ startedAt, left }) {
      const wasNeverWritten = left?.includes(notedAs(key)) ?? true;
      return isAlive(live) ? startedAt > Date.now() - DAY : wasNeverWritten && startedAt > Date.now() - HOUR;
    },
    withOwnPoint: (use) =>
      withLastAlive({ viewer, connection, prefix, key, decoder: editor }, ({ exact, asOf, ...earlier }) => {
        if (!exact)
          viewer.report.warn(
            `The newest state from before the deletion is as of ${asOf ?? `revision ${earlier.state.revision}`}. What changed after that is not in it.`,
          );
        return use(earlier);
      }),
    choose: async ({ revision }) => ({
      objects: {
        prefix,
        places: [place],
        pick(known) {
          const target = findTarget(place, known.before, revision);
          const wish = wishToUndelete(target, known);
          // What is missing from an object that has come back may have been deleted on purpose since.
          const isBack = isAlive(live) && isSameObject(target, live) && !namesPoint(request);
          return isBack ? { ...wish, isLeftOver: () => false } : wish;
        },
      },
    }),
  };
}

export async function undelete(viewer: Viewer, request: UndeleteRequest, options: UndoOptions) {
  const search = new PrefixSearch(request.etcdPrefix);
  let isGuess = false;
  try {
    return await undo(viewer, request, options, async (places) => {
      await search.look(await liveState(places.connection));
      // The deletion may have taken the last of Kubernetes' keys.
      isGuess = !search.hasAny;
      return select(places, request, options.editor, isGuess ? search.likeliest : search.choose());
    });
  } catch (error) {
    // This throws the error that says that there is no Kubernetes data.
    if (isGuess && hasCode(error, 'not-found', 'no-backup')) search.choose();
    throw error;
  }
}
