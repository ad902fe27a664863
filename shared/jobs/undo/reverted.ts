// A live object with its old content: what a person could have edited goes back, and everything else stays.

import { isDeepStrictEqual } from 'node:util';
import { someOf } from '../../core/text.ts';
import { changedFields, editsBetween } from '../../kubernetes/field-changes.ts';
import { type Draft, type Editor, fieldOf, listAt } from '../../kubernetes/object.ts';
import { NODES } from '../../kubernetes/resources.ts';
import { canConvert, findVersion, noteStorageVersion, versionOf } from './definitions.ts';
import { immutableAmong, keepDecided, ONLY_DATA, setField } from './kind-rules.ts';
import { CLAIMS, definitionId, isSameObject, type Stored, toStored, VOLUMES } from './objects.ts';
import { blocked, type Facts, type ObjectStep, type Verdict } from './plan-steps.ts';
import { GIVE_CONFIG } from './remedies.ts';

const TEMPLATE_GENERATION = ['metadata', 'annotations', 'deprecated.daemonset.template.generation'];

export const edited = (stored: Stored, editor: Editor, change: (draft: Draft) => void): Stored =>
  toStored(stored.place, { ...stored.kv, value: editor.edit(stored.kv, change) }, editor);

export type FieldChange = [path: string[], value: unknown];

/** As `edited`, but it reads only the parts that change. A plan may set the status of thousands of Pods. */
export function withFields(stored: Stored, editor: Editor, changes: FieldChange[]): Stored {
  const parts = changes.flatMap(([path]) => path.slice(0, 1));
  function change(draft: Draft): void {
    for (const [path, value] of changes) setField(draft, path, value);
  }
  const kv = { ...stored.kv, value: editor.edit(stored.kv, change, parts) };
  const changed = editor.decode(kv, Object.fromEntries(parts.map((part) => [part, true]))).object;
  const entries = parts.map((part) => [part, changed?.[part]]);
  const object = changed && stored.object && { ...stored.object, ...Object.fromEntries(entries) };
  return { ...stored, kv, object, lineage: object?.metadata };
}

/** Does what the API server does on an edit, so that controllers see that there is work. */
function noteEdit(draft: Draft, live: Draft, old: Stored): void {
  const generation = fieldOf(live, 'metadata', 'generation');
  if (generation) setField(draft, ['metadata', 'generation'], Number(generation) + 1);

  const isOfStatus = (entry: unknown) => fieldOf(entry, 'subresource') === 'status';
  const managers = [
    ...listAt(draft, 'metadata', 'managedFields').filter((entry) => !isOfStatus(entry)),
    ...listAt(live, 'metadata', 'managedFields').filter(isOfStatus),
  ];
  setField(draft, ['metadata', 'managedFields'], managers.length ? managers : undefined);

  // A DaemonSet's Pod counts as up to date for as long as this number stays.
  const templateGeneration = old.place.folder === 'daemonsets' && fieldOf(live, ...TEMPLATE_GENERATION);
  if (templateGeneration && !isDeepStrictEqual(fieldOf(draft, 'spec', 'template'), fieldOf(live, 'spec', 'template')))
    setField(draft, TEMPLATE_GENERATION, String(Number(templateGeneration) + 1));
  noteStorageVersion(draft, old);
}

export function withOldContent(old: Stored, live: Stored, editor: Editor, after = (_draft: Draft, _live: Draft) => {}) {
  const liveDraft = editor.draftOf(live.kv);
  const { kv } = edited(old, editor, (draft) => {
    keepDecided(old.place.folder, draft, liveDraft);
    after(draft, liveDraft);
  });
  return toStored(old.place, { ...kv, lease: live.kv.lease }, editor);
}

/** The editable fields in which two readable objects differ. */
function differences(old: Stored, live: Stored, editor: Editor): string[] {
  const { object, kv } = withOldContent(old, live, editor);
  const fields = object && live.object ? changedFields(object, live.object) : [];
  if (fields.length) return fields;
  // Fields that this release does not know can only be compared as they are stored.
  const unknown = [kv, live.kv]
    .map((value) => editor.decode(value))
    .flatMap((each) => (each.object ? each.unknown : []));
  const [was, is] = [kv, live.kv].map((value) => ({ ...editor.draftOf(value), metadata: undefined }));
  return isDeepStrictEqual(was, is) ? [] : [...new Set(unknown)];
}

/** Whether nothing has happened to an object but what the cluster does to it. */
export function isUnedited(seen: Stored, live: Stored, editor: Editor): boolean {
  if (seen.kv.modRevision === live.kv.modRevision) return true;
  const areAlike = seen.object && seen.object.apiVersion === live.object?.apiVersion && isSameObject(seen, live);
  return Boolean(areAlike) && !differences(seen, live, editor).length;
}

export type Reversion = Verdict & Pick<ObjectStep, 'wanted' | 'fields' | 'edits' | 'rewrite' | 'rebinds'>;

/** Old bytes would bring old owners and finalizers too, so only someone who names the object gets them. */
function revertUnreadable(old: Stored, live: Stored, isNamed: boolean, { remedies }: Facts): Reversion {
  if (!isSameObject(old, live))
    return blocked(`it was made again since, and cannot be read, so it would get its old UID back. ${GIVE_CONFIG}`);
  const risk = `it cannot be read, so its status, owners and finalizers could not be kept. ${GIVE_CONFIG}`;
  if (old.object || live.object || !ONLY_DATA.includes(old.place.folder)) return blocked(risk);
  if (!isNamed) return blocked(`${risk}, or put its whole value back with ${remedies.revert(old)}`);
  return { action: 'update', wanted: old, note: 'it cannot be read, so its whole value goes back, metadata and all' };
}

/** Deleting one of these, to get past an immutable field, would cost more than the object. */
const isCostlyToDelete = ({ place: { folder } }: Stored) =>
  [CLAIMS, VOLUMES, NODES, 'statefulsets', 'jobs', 'pods'].includes(folder) || folder.includes('.');

/** Undefined if the content is the same. `isNamed` says that the command names this very object. */
export function reversionOf(old: Stored, live: Stored, isNamed: boolean, facts: Facts): Reversion | undefined {
  const { editor, now, remedies } = facts;
  if (old.kv.value.equals(live.kv.value)) return undefined;
  if (!old.object || !live.object) return revertUnreadable(old, live, isNamed, facts);

  const definition = now.get(definitionId(old));
  if (old.object.apiVersion !== live.object.apiVersion && !canConvert(old, definition))
    return blocked(
      `it is now stored as ${live.object.apiVersion}. To have the API server convert it, ${remedies.applyCopy(old)}`,
    );
  const { object = live.object } = withOldContent(old, live, editor);
  const kept = changedFields(old.object, object).filter((field) => field.startsWith('spec.'));
  const note = kept.length ? `it keeps what the cluster has given it: ${someOf(kept)}` : undefined;
  const fields = differences(old, live, editor);
  if (!fields.length) return note ? { action: 'keep', note } : undefined;

  const immutable = immutableAmong(fields, live, findVersion(definition, versionOf(live)));
  if (immutable.length) {
    const remedy = isCostlyToDelete(live)
      ? 'Change any other field with kubectl'
      : 'For the old object, delete this one and run this again';
    return { ...blocked(`Kubernetes does not let ${someOf(immutable)} change. ${remedy}`), fields };
  }
  const wanted = withOldContent(old, live, editor, (draft, liveDraft) => noteEdit(draft, liveDraft, old));
  return { action: 'update', note, wanted, fields, edits: editsBetween(object, live.object) };
}
