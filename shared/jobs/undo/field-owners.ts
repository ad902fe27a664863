// Who manages which field, without one change. If its editor kept a field, the next server-side apply would conflict.
import { encodeMessage } from '../../core/protobuf.ts';
import { type Editor, fieldOf, isRecord, listAt } from '../../kubernetes/object.ts';
import type { Stored } from './objects.ts';

type Tree = { [branch: string]: Tree };

/** In a tree of owned fields, a branch that is owned itself is empty, or has this beside its children. */
const ITSELF = '.';

function pathsIn(tree: unknown, path: string[] = []): string[] {
  if (!isRecord(tree)) return [];
  const branches = Object.entries(tree);
  if (!branches.length) return path.length ? [JSON.stringify(path)] : [];
  return branches.flatMap(([name, branch]) => pathsIn(branch, name === ITSELF ? path : [...path, name]));
}

function treeOf(paths: string[][]): Tree {
  const names = new Set(paths.flatMap(([name]) => name ?? []));
  const below = (name: string) => paths.filter(([first]) => first === name).map((path) => path.slice(1));
  const branches = [...names].sort().map((name) => [name, treeOf(below(name))]);
  const isOwned = names.size > 0 && paths.some((path) => !path.length);
  return Object.fromEntries(isOwned ? [[ITSELF, {}], ...branches] : branches);
}

/** Each manager's entry as it is stored, and the fields that it owns. */
function managersOf({ kv, object }: Stored, editor: Editor) {
  const drafts = listAt(editor.draftOf(kv), 'metadata', 'managedFields');
  const entries = listAt(object, 'metadata', 'managedFields').map((entry, at) => {
    const identity = ['manager', 'operation', 'subresource'].map((field) => fieldOf(entry, field));
    // An update under another version has an entry of its own.
    if (fieldOf(entry, 'operation') === 'Update') identity.push(fieldOf(entry, 'apiVersion'));
    const paths = new Set(pathsIn(fieldOf(entry, 'fieldsV1')));
    return [JSON.stringify(identity), { draft: drafts[at] as object, paths }] as const;
  });
  return new Map(entries);
}

/** Protobuf holds the tree as a message whose one field is its JSON. */
function withTree(entry: object, tree: Tree): object {
  const isProtobuf = Buffer.isBuffer(fieldOf(entry, 'fieldsV1'));
  return { ...entry, fieldsV1: isProtobuf ? encodeMessage([[1, Buffer.from(JSON.stringify(tree))]]) : tree };
}

/** The live `managedFields`, for a draft: each manager loses what the change gave it, and regains what that took. */
export function ownersWithoutChange(before: Stored, after: Stored, live: Stored, editor: Editor): object[] {
  const [was, became, is] = [managersOf(before, editor), managersOf(after, editor), managersOf(live, editor)];
  return [...new Map([...was, ...is])].flatMap(([identity, { draft }]) => {
    const [had, got, has] = [was, became, is].map((managers) => managers.get(identity)?.paths);
    const kept = [...(has ?? [])].filter((path) => had?.has(path) || !got?.has(path));
    const regained = [...(had ?? [])].filter((path) => !got?.has(path));
    const paths = [...new Set([...kept, ...regained])];
    return paths.length ? [withTree(draft, treeOf(paths.map((path) => JSON.parse(path))))] : [];
  });
}
