// Whether two archives are one, by whatever host names, links or mounts they are reached. An id that a store keeps would
// not tell, since replicas and plain copies carry it along.
import { collect } from '../core/async.ts';
import { hasCode } from '../core/errors.ts';
import { newId } from '../model/ids.ts';
import { scratchPathOf } from '../model/location.ts';
import type { Archive } from './archive.ts';

const SAMPLE_KEYS = 100;

/** When the first objects of a folder were stored, by their names. */
async function timesIn({ objects, root }: Archive, folder: string): Promise<Map<string, number>> {
  const listed = await collect(objects.list(`${root}/${folder}/`), SAMPLE_KEYS);
  return new Map(listed.map(({ key, modified }) => [key.slice(root.length), modified]));
}

/** It only reads. What `copy` has stored is younger than its original, so this tells nearly all archives apart. */
async function lookAlike(a: Archive, b: Archive): Promise<boolean> {
  for (const folder of ['snapshots', 'kits']) {
    const [ours, theirs] = await Promise.all([timesIn(a, folder), timesIn(b, folder)]);
    // A backup or a prune may come between the two listings.
    const shared = [...ours.keys()].filter((name) => theirs.has(name));
    if (ours.size) return shared.length > 0 && shared.every((name) => ours.get(name) === theirs.get(name));
  }
  return false;
}

/** A replica keeps the times too. Then a scratch object is put into `destination`, looked for in `source`, and removed. */
export async function isSamePlace(source: Archive, destination: Archive): Promise<boolean> {
  if (!(await lookAlike(source, destination))) return false;
  const path = `${scratchPathOf(newId())}copy`;
  const key = `${destination.root}/${path}`;
  try {
    await destination.objects.create(key, Buffer.from(path), 'text/plain');
  } catch (error) {
    if (!hasCode(error, 'aws-denied', 'file-failed')) throw error;
    const message = `${destination.address} looks like the source itself, and cannot be written to. ${error.message}`;
    throw error.reworded({ message });
  }
  try {
    return (await source.objects.head(`${source.root}/${path}`)) !== undefined;
  } finally {
    await destination.objects.discard(key);
  }
}
