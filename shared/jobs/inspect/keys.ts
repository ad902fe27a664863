import { eachName, hasChanged, type KeyRange, matcher, pairsIn } from '../../model/key-range.ts';
import { stateOfView, type View } from '../../points/view.ts';
import { eachRecord, keyBytes } from '../../snapshot/keyspace.ts';

/** The live keys in order, with one value in memory at a time. */
export const liveKeys = (view: View, range: KeyRange) => stateOfView(view, range).read(range);

/** The live keys in order. It reads no value. */
export async function* liveKeyNames(view: View, range: KeyRange): AsyncGenerator<Buffer> {
  const names: string[] = [];
  await eachName(stateOfView(view, range), range, (name) => names.push(name));
  for (const name of names) yield keyBytes(name);
}

/** What takes the space, by the first `depth` path segments after the range's own prefix. Largest first. */
export async function summarize(view: View, range: KeyRange, depth: number) {
  const wanted = matcher(range);
  /** The size of each key's live record, or 0 once it is deleted. */
  const live = new Map<string, number>();
  const pattern = new RegExp(`^[^]{${range.key.length}}/?([^/]*/){0,${depth}}`);
  const groups = new Map<string, { prefix: Buffer; keys: number; liveBytes: number; historyBytes: number }>();
  await eachRecord(view.bolt, (name, { modRevision, deleted }, { value }) => {
    if (!wanted(name) || modRevision > view.revision) return;
    const prefix = name.match(pattern)?.[0] ?? '';
    const group = groups.get(prefix) ?? { prefix: keyBytes(prefix), keys: 0, liveBytes: 0, historyBytes: 0 };
    groups.set(prefix, group);
    const replaced = live.get(name) ?? 0;
    const size = deleted ? 0 : value.length;
    live.set(name, size);
    group.keys += Math.sign(size) - Math.sign(replaced);
    group.liveBytes += size - replaced;
    group.historyBytes += replaced + value.length - size;
  });
  return [...groups.values()].sort((a, b) => b.liveBytes + b.historyBytes - a.liveBytes - a.historyBytes);
}

export async function* differences(before: View, after: View, range: KeyRange) {
  for await (const pair of pairsIn(range, stateOfView(before, range), stateOfView(after, range)))
    if (hasChanged(pair)) yield pair;
}
