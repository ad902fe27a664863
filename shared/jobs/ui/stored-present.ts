// The end of an opened past, standing in for the running cluster while an undo is planned.
import type { Decoded, Editor, Value } from '../../kubernetes/object.ts';
import { isKubernetes } from '../../kubernetes/values.ts';
import type { Change, KeyValue } from '../../model/changes.ts';
import { NEWEST_READ } from '../undo/live-objects.ts';
import { readObjects } from '../undo/objects.ts';
import type { Present, PresentObjects } from '../undo/present.ts';
import type { OpenedPast } from './opened-past.ts';
import type { Reader } from './past-index.ts';

/** For one plan. Most objects are the same then and now, and are read and decoded only once. */
export function readingOnce({ index, editor }: OpenedPast): Reader & Editor {
  const versions = new Map<number, Change>();
  const objects = new Map<Value, Decoded>();
  return {
    ...editor,
    read(position) {
      const version = versions.get(position) ?? index.log.read(position);
      versions.set(position, version);
      return version;
    },
    decode(stored, needed) {
      const decoded = objects.get(stored) ?? editor.decode(stored, needed);
      // A failure is not kept, since a part of that value may still be readable.
      if (!needed && decoded.object) objects.set(stored, decoded);
      return decoded;
    },
  };
}

/** The value of each folder that the API server wrote last. */
function newestIn({ index, names }: OpenedPast, folders: Set<string>): Map<string, KeyValue> {
  const { log } = index;
  const writeOf = (key = -1) => log.lastWrites[key] ?? 0;
  const recent = new Map([...folders].map((folder): [string, number[]] => [folder, []]));
  const ofGroup = names.groups.map(({ place }) => place && recent.get(place.folder));
  for (const key of log.names.keys()) {
    const keys = ofGroup[names.groupNumbers[key] ?? 0];
    if (!keys || writeOf(key) <= writeOf(keys[NEWEST_READ - 1])) continue;
    keys.push(key);
    keys.sort((a, b) => writeOf(b) - writeOf(a)).splice(NEWEST_READ);
  }
  const newest = new Map<string, KeyValue>();
  for (const [folder, keys] of recent) {
    const values = keys.map((key) => log.read(index.versionAt(key, log.count) ?? 0));
    const found = values.find(({ value }) => isKubernetes(value));
    if (found) newest.set(folder, found);
  }
  return newest;
}

export const storedPresent = (past: OpenedPast, reader: Reader & Editor): Present<PresentObjects> => ({
  async read(prefix, isWanted, folders) {
    const { index, names } = past;
    const mayBeWanted = names.inGroups(({ place }) => !place || isWanted(place));
    const objects = await readObjects(prefix, index.stateAt(index.last, mayBeWanted, reader), reader, isWanted);
    return { objects, newest: newestIn(past, folders) };
  },
  // The journal does not record the end of a lease.
  endedLeases: async () => new Set(),
  async walkBack(_, search) {
    for (const piece of past.index.pasts().reverse()) if (await search.look(piece, piece.last)) return;
  },
});
