// Plans of an undo, from objects that are written as plain data under their paths below the prefix.
import { expect } from 'vitest';
import { placeOf, toStored } from '../../shared/jobs/undo/objects.ts';
import { remediesFor } from '../../shared/jobs/undo/remedies.ts';
import { wishToUndelete } from '../../shared/jobs/undo/targets.ts';
import { planUndo } from '../../shared/jobs/undo/undo-plan.ts';
import { createEditor } from '../../shared/kubernetes/encode/editor.ts';
import { objectName } from '../../shared/kubernetes/object-keys.ts';

const editor = createEditor();

export const TERMINATING = { metadata: { deletionTimestamp: '2026-01-01T11:00:00Z' } };
export const REMADE = { metadata: { uid: 'new' } };
export const CRD = 'apiextensions.k8s.io/customresourcedefinitions/widgets.example.com';
export const SHOP = { 'namespaces/shop': {} };

/** An object's UID is its path, unless it says otherwise. */
function state(objects, modRevision) {
  const all = Object.entries(objects).map(([path, { encrypted, lease = 0n, createRevision = 1n, ...rest }]) => {
    const object = { apiVersion: 'example.com/v1', kind: 'Any', ...rest, metadata: { uid: path, ...rest.metadata } };
    const value = Buffer.from(encrypted ? `k8s:enc:aescbc:v1:${encrypted}:\0${modRevision}` : JSON.stringify(object));
    const key = Buffer.from(`/registry/${path}`);
    return toStored(placeOf('/registry/', key), { key, value, lease, createRevision, modRevision }, editor);
  });
  return new Map(all.map((stored) => [stored.id, stored]));
}

function factsOf(before, after, more) {
  const now = state(after, 9n);
  return {
    before: state(before, 2n),
    now,
    newest: new Map([...now.values()].map(({ place, kv }) => [place.folder, kv])),
    editor,
    remedies: remediesFor({ revision: '5' }, false),
    endedLeases: new Set([7n]),
    disks: new Map(),
    time: Date.parse('2026-01-01T12:00:00Z'),
    ...more,
  };
}

export function undeletePlan(target, before, after = {}, more = {}, manner = {}) {
  const facts = factsOf(before, after, more);
  return planUndo({ ...wishToUndelete([facts.before.get(target)], facts), ...manner }, facts);
}

/** Selects everything, unless `wish` has `ids`. */
export function revertPlan(before, after, wish = {}) {
  const ids = new Set(wish.ids ?? Object.keys({ ...before, ...after }));
  return planUndo({ overwrites: true, doubtful: new Map(), ...wish, named: [wish.named], ids }, factsOf(before, after));
}

export const nameOf = ({ stored }) => objectName(stored.place);
export const actions = (steps) => Object.fromEntries(steps.map((step) => [nameOf(step), step.action]));
export const stepFor = (steps, path) => steps.find(({ stored }) => stored.id === path);
export const blocked = (words) => ({ action: 'blocked', note: expect.stringContaining(words) });

export const ownedBy = (...uids) => ({
  metadata: {
    ownerReferences: uids.map((uid) => {
      const kind = uid.startsWith('pods/') ? 'Pod' : 'Owner';
      return { apiVersion: 'v1', kind, name: uid, uid, controller: true };
    }),
  },
});
