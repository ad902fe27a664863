// A deletion that waits for a finalizer: what it waits for, and the object as it is with that deletion stopped.
import { someOf } from '../../core/text.ts';
import { fieldOf, listAt } from '../../kubernetes/object.ts';
import { hasFinished, wouldRunAgain } from './finished-work.ts';
import { setField } from './kind-rules.ts';
import {
  commandName,
  definitionId,
  isContainer,
  isInside,
  isTerminating,
  namespaceId,
  type Stored,
} from './objects.ts';
import { blocked, type Facts } from './plan-steps.ts';
import { edited, type Reversion } from './reverted.ts';

/** The API server adds these when a deletion is asked for. */
const OF_THE_DELETION = ['foregroundDeletion', 'orphan', 'customresourcecleanup.apiextensions.k8s.io'];

const finalizersOf = ({ object }: Stored) => listAt(object, 'metadata', 'finalizers').map(String);

/** Each object in a namespace asks about that namespace. */
const waits = new WeakMap<Stored, string[]>();

function waitsFor(stored: Stored, { now }: Facts): string[] {
  const inside = isContainer(stored) ? [...now.values()].filter((each) => isInside(each, stored)) : [];
  const theirs = inside
    .filter(isTerminating)
    .flatMap((each) => finalizersOf(each).map((name) => `${name} on ${commandName(each.place)}`));
  return [...theirs, ...finalizersOf(stored)];
}

export function stillTerminating(stored: Stored, facts: Facts) {
  const names = waits.get(stored) ?? waitsFor(stored, facts);
  waits.set(stored, names);
  const reason = names.length ? `, and waits for the finalizer ${someOf(names, 3)}` : '';
  // Nothing can stay while its namespace or its CRD goes.
  const container = [namespaceId(stored), definitionId(stored)].map((id) => facts.now.get(id)).find(isTerminating);
  const stop =
    stored.place.folder === 'pods' ? '' : `, or stop that with ${facts.remedies.cancel(container ?? stored)}`;
  return blocked(`${commandName(stored.place)} is still terminating${reason}. Run this again once it is gone${stop}`);
}

/** `old` is the same object, from before its deletion began. */
export function cancellationOf(old: Stored, live: Stored, facts: Facts): Reversion {
  const { editor } = facts;
  // No kubelet takes back the end of a Pod.
  if (live.place.folder === 'pods') return stillTerminating(live, facts);
  if (wouldRunAgain(live) || (hasFinished(old) && !hasFinished(live)))
    return blocked('its Pods may be gone, so it would run again. Run this again once it is gone');

  const rewrite = (current: Stored) =>
    edited(current, editor, (draft) => {
      // A controller that has cleaned up and let go must look after the object again.
      const all = new Set([...finalizersOf(old), ...finalizersOf(current)]);
      const finalizers = [...all].filter((name) => finalizersOf(old).includes(name) || !OF_THE_DELETION.includes(name));
      const generation = fieldOf(draft, 'metadata', 'generation');
      setField(draft, ['metadata', 'finalizers'], finalizers.length ? finalizers : undefined);
      if (generation) setField(draft, ['metadata', 'generation'], Number(generation) + 1);
      for (const field of ['deletionTimestamp', 'deletionGracePeriodSeconds'])
        setField(draft, ['metadata', field], undefined);
      // The API server refuses new contents for as long as the status says "Terminating".
      if (isContainer(old)) draft.status = editor.draftOf(old.kv).status;
      if (old.place.folder === 'namespaces') draft.spec = editor.draftOf(old.kv).spec;
    });
  return { action: 'cancel', note: 'its deletion is stopped', wanted: rewrite(live), rewrite };
}
