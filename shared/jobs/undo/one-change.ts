// The live object without one earlier change: a three-way merge of the versions before it, after it, and now.
import { isDeepStrictEqual as isSame } from 'node:util';
import { LifeboatError, usage } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import { type Edit, editsBetween, managersOfChange } from '../../kubernetes/field-changes.ts';
import { type Draft, type Editor, fieldOf, isRecord, LAST_APPLIED } from '../../kubernetes/object.ts';
import { ownersWithoutChange } from './field-owners.ts';
import { setField } from './kind-rules.ts';
import { commandName, isSameObject, type Stored } from './objects.ts';
import { GIVE_CONFIG } from './remedies.ts';
import { edited, withOldContent } from './reverted.ts';

type Versions<T = unknown> = [before: T, after: T, live: T];

/** Their entries stand alone, so a missing one is as good as an empty one. That is not so for a structure. */
const MAPS = /\.(labels|annotations|data|binaryData|nodeSelector|limits|requests)$/;

const isFields = (value: unknown): value is Draft => isRecord(value) && !Buffer.isBuffer(value);
const nameOf = (item: unknown) => fieldOf(item, 'name');

function isNamedList(list: unknown): list is unknown[] {
  const names = Array.isArray(list) ? list.map(nameOf) : [undefined];
  return names.every((name) => typeof name === 'string') && new Set(names).size === names.length;
}

/** Undefined if the change moved items, which cannot be undone item by item. */
function mergeLists(lists: unknown[][], path: string, clashes: string[]): unknown[] | undefined {
  const [before = [], after = [], names = []] = lists.map((list) => list.map(nameOf));
  const shared = (these: unknown[], those: unknown[]) => these.filter((name) => those.includes(name));
  if (!isSame(shared(before, after), shared(after, before))) return undefined;
  for (const [at, name] of before.entries())
    if (!names.includes(name)) names.splice(names.indexOf(before[at - 1]) + 1, 0, name);
  const items = (name: unknown) => lists.map((list) => list.find((item) => nameOf(item) === name)) as Versions;
  return names.map((name) => merge(items(name), `${path}[${name}]`, clashes)).filter(Boolean);
}

/** Adds to `clashes` each field that the change set, and that has had a third value since. */
function merge(versions: Versions, path: string, clashes: string[]): unknown {
  const [before, after, live] = versions;
  if (isSame(before, after) || isSame(before, live)) return live;
  if (isSame(after, live)) return before;
  // Each `kubectl apply` rewrites this, whichever fields it changes.
  if (path.endsWith(LAST_APPLIED)) return live;

  const records = versions.map((each) => each ?? (MAPS.test(path) ? {} : undefined));
  if (records.every(isFields)) {
    const fields = (name: string) => records.map((record) => fieldOf(record, name)) as Versions;
    const names = [...new Set(records.flatMap(Object.keys))];
    const entries = names.map((name) => [name, merge(fields(name), `${path}.${name}`, clashes)]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  const lists = versions.map((each) => each ?? []);
  const merged = lists.every(isNamedList) && mergeLists(lists, path, clashes);
  if (!merged) clashes.push(path.slice(1));
  return merged || live;
}

/** `after` is the version that the change wrote. */
export function withoutChange(before: Stored | undefined, after: Stored, live: Stored | undefined, editor: Editor) {
  const name = commandName(after.place);
  const revision = after.kv.modRevision;
  if (!before) throw usage(`Revision ${revision} created ${name}.`, 'To undo that, delete it with kubectl.');
  if (!live) throw usage(`${name} has been deleted since.`, `Run \`lifeboat undelete ${name}\` first.`);
  if (!before.object || !after.object || !live.object)
    throw new LifeboatError('unreadable', `${name} cannot be read, so its fields are unknown.`, `${GIVE_CONFIG}.`);
  const whole = `\`lifeboat revert ${name} --revision ${revision - 1n}\` shows what it takes to undo all changes since.`;
  const clash = (what: string) => new LifeboatError('conflict', `${what} Nothing was changed.`, whole);
  if (
    !isSameObject(after, live) ||
    [before, after].some(({ object }) => object?.apiVersion !== live.object?.apiVersion)
  )
    throw clash(`${name} has been made again since, or is stored in another version.`);

  // What the cluster decides is the same in all three, and so stays. Who manages which field is merged apart.
  const liveDraft = editor.draftOf(live.kv);
  const [was, became] = [before, after].map((each) => {
    const draft = editor.draftOf(withOldContent(each, live, editor).kv);
    const managedFields = fieldOf(liveDraft, 'metadata', 'managedFields');
    return { ...draft, metadata: { ...(draft.metadata as Draft), managedFields } };
  });
  const clashes: string[] = [];
  const merged = merge([was, became, liveDraft], '', clashes) as Draft;
  if (clashes.length) throw clash(`A change after revision ${revision} has also touched ${someOf(clashes)}.`);
  const owners = ownersWithoutChange(before, after, live, editor);
  return edited(live, editor, (draft) => {
    for (const field of Object.keys({ ...draft, ...merged })) draft[field] = fieldOf(merged, field);
    setField(draft, ['metadata', 'managedFields'], owners.length ? owners : undefined);
  });
}

/** Who made the change, as `history` says it. Later writes may have covered its traces in the live object. */
export function authorOf(before: Stored | undefined, after: Stored): Omit<Edit, 'fields'> {
  if (!before?.object || !after.object) return { manager: null, time: null };
  const manager = managersOfChange(before.object, after.object).join(', ') || null;
  const edit = editsBetween(before.object, after.object).find((each) => each.manager === manager);
  return { manager, time: edit?.time ?? null };
}
