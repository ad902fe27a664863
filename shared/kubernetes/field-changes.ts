// Which fields differ between two versions of an object, and who changed them.
import { isDeepStrictEqual } from 'node:util';
import { compare } from '../core/order.ts';
import { fieldOf, isRecord, type KubeObject, listAt } from './object.ts';

type Fields = Record<string, unknown>;

/** A field's name, or an item of a list with the label that people know it by. */
type Step = string | { label: string; item: unknown };

interface FieldChange {
  path: Step[];
  before: unknown;
  after: unknown;
}

/** The fields that tell a list's items apart: `name` for containers and most others, `type` for conditions. */
const ITEM_NAMES = ['name', 'type'];

function namesEachItem(list: unknown[], field: string): boolean {
  const names = list.map((item) => fieldOf(item, field));
  return names.every((name) => typeof name === 'string') && new Set(names).size === list.length;
}

function changesInList(path: Step[], before: unknown[], after: unknown[]): FieldChange[] {
  const field = ITEM_NAMES.find((each) => namesEachItem(before, each) && namesEachItem(after, each));
  const pairsByPosition = before.length === after.length && after.every(isRecord);
  if (!field && !pairsByPosition) return [{ path, before, after }];

  const byLabel = (list: unknown[]) =>
    new Map(list.map((item, at) => [String(field ? fieldOf(item, field) : at), item]));
  const old = byLabel(before);
  const current = byLabel(after);
  const changes = [...new Set([...old.keys(), ...current.keys()])].flatMap((label) =>
    changesIn([...path, { label, item: current.get(label) }], old.get(label), current.get(label)),
  );
  // Only the order is left to differ.
  return changes.length ? changes : [{ path, before, after }];
}

function changesIn(path: Step[], before: unknown, after: unknown): FieldChange[] {
  if (isDeepStrictEqual(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after)) return changesInList(path, before, after);
  // A first label reads better as `metadata.labels.app` than as `metadata.labels`, but a new item is one change.
  const missing = typeof path.at(-1) === 'string' ? {} : undefined;
  const old = before ?? missing;
  const current = after ?? missing;
  if (!isRecord(old) || !isRecord(current)) return [{ path, before, after }];
  const names = [...new Set([...Object.keys(old), ...Object.keys(current)])].sort();
  const changes = names.flatMap((name) => changesIn([...path, name], fieldOf(old, name), fieldOf(current, name)));
  return changes.length ? changes : [{ path, before, after }];
}

/** A copy without the metadata that the server rewrites along with other changes. */
export function withoutBookkeeping(object: KubeObject): KubeObject {
  const { resourceVersion, generation, managedFields, ...metadata } = object.metadata;
  return { ...object, metadata };
}

const changesBetween = (before: KubeObject, after: KubeObject) =>
  changesIn([], withoutBookkeeping(before), withoutBookkeeping(after));

function stepText(step: Step): string {
  if (typeof step !== 'string') return `[${step.label}]`;
  return /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
}

const pathText = (path: Step[]) => path.map(stepText).join('').replace(/^\./, '');

/** Paths such as `spec.template.spec.containers[web].image`. */
export const changedFields = (before: KubeObject, after: KubeObject) =>
  changesBetween(before, after).map(({ path }) => pathText(path));

export const isStatusField = (path: string) => /^status($|[.[])/.test(path);

const managedFieldsOf = ({ metadata }: KubeObject) => listAt(metadata, 'managedFields').filter(isRecord);

/** Whether a tree of owned fields has a branch that an earlier tree lacked. */
function hasGained(before: unknown, after: unknown): boolean {
  if (!isRecord(after)) return false;
  if (!isRecord(before)) return true;
  return Object.entries(after).some(([name, branch]) => hasGained(fieldOf(before, name), branch));
}

function hasWritten(entry: Fields, earlierEntries: Fields[]): boolean {
  const identity = ['manager', 'operation', 'subresource'];
  const earlier = earlierEntries.find((each) => identity.every((field) => each[field] === entry[field]));
  return !earlier || earlier.time !== entry.time || hasGained(earlier.fieldsV1, entry.fieldsV1);
}

/** A tree of owned fields names an item by some of its fields, as in `k:{"name":"web"}`. */
function namesItem(branchName: string, item: unknown): boolean {
  if (!branchName.startsWith('k:')) return false;
  try {
    const named = Object.entries(JSON.parse(branchName.slice('k:'.length)));
    return named.every(([field, value]) => fieldOf(item, field) === value);
  } catch {
    return false;
  }
}

function owns(tree: unknown, [step, ...rest]: Step[]): boolean {
  if (!isRecord(tree)) return false;
  // A branch that ends here is owned as a whole.
  if (step === undefined || !Object.keys(tree).length) return true;
  if (typeof step === 'string') return owns(fieldOf(tree, `f:${step}`), rest);
  return Object.entries(tree).some(([name, branch]) => namesItem(name, step.item) && owns(branch, rest));
}

/** The field managers behind a change. Empty if it left no trace, as when an update only removes fields. */
export function managersOfChange(before: KubeObject | undefined, after: KubeObject): string[] {
  const entries = managedFieldsOf(after);
  const earlierEntries = before ? managedFieldsOf(before) : [];
  let writers = entries.filter((entry) => hasWritten(entry, earlierEntries));
  if (before && !writers.length) {
    // Times are in whole seconds, so a quick second write shows only in who owns the values that were replaced.
    const isValue = (value: unknown) => value !== undefined && typeof value !== 'object';
    const replaced = changesBetween(before, after).filter((change) => isValue(change.before) && isValue(change.after));
    writers = entries.filter(({ fieldsV1 }) => replaced.some(({ path }) => owns(fieldsV1, path)));
  }
  const names = writers.map(({ manager }) => manager).filter((name) => typeof name === 'string');
  return [...new Set(names)];
}

export interface Edit {
  /** Null where Kubernetes keeps no trace, as for a field that was removed. */
  manager: string | null;
  /** When that manager last wrote the object. */
  time: string | null;
  fields: string[];
}

/** The changed fields, by who holds each of them now, oldest first. */
export function editsBetween(before: KubeObject, after: KubeObject): Edit[] {
  const writers = managedFieldsOf(after).filter((entry) => hasWritten(entry, managedFieldsOf(before)));
  const entries = writers.toSorted((a, b) => compare(String(b.time), String(a.time)));
  const edits = new Map<Fields | undefined, Edit>();
  for (const { path } of changesBetween(before, after)) {
    const entry = entries.find(({ fieldsV1 }) => owns(fieldsV1, path));
    const text = (field: string) => (typeof entry?.[field] === 'string' ? entry[field] : null);
    const edit = edits.get(entry) ?? { manager: text('manager'), time: text('time'), fields: [] };
    edit.fields.push(pathText(path));
    edits.set(entry, edit);
  }
  return [...edits.values()].sort((a, b) => compare(a.time ?? '', b.time ?? ''));
}
