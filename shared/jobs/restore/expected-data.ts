// What a plan records of its data, so that a running cluster can be compared with it without the store.
import { createHash } from 'node:crypto';
import { sha256 } from '../../core/bytes.ts';
import { compare } from '../../core/order.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { readKeyspace, readKeyValue } from '../../snapshot/keyspace.ts';
import { startRevision } from './bump.ts';
import { type Fingerprints, fingerprintOf } from './live-keys.ts';
import type { Sample } from './plan-file.ts';

/** This many of the newest keys tell the point from an earlier one, and as many older ones outlast later writes. */
const SAMPLES_OF_EACH_KIND = 16;
const NAME_HASH_LENGTH = 16;

export const nameHashOf = (name: string) => sha256(name).slice(0, NAME_HASH_LENGTH);

export async function fingerprintsIn(bolt: Bolt): Promise<Fingerprints> {
  const keys: Fingerprints = new Map();
  for (const [name, place] of await readKeyspace(bolt)) {
    const kv = await readKeyValue(bolt, place);
    if (kv) keys.set(name, fingerprintOf(kv));
  }
  return keys;
}

/** Unlike etcd's HashKV, this stays the same through a bump and a compaction. */
export function hashOfKeys(keys: Fingerprints): string {
  const hash = createHash('sha256');
  for (const name of [...keys.keys()].sort()) hash.update(`${name.length} ${name} ${keys.get(name)?.digest}\n`);
  return hash.digest('hex');
}

/** Newest first. A sample holds nothing of its key's value, which could otherwise be guessed from the plan. */
function samplesOf(keys: Fingerprints): Sample[] {
  const lasting = [...keys].filter(([, { leased }]) => !leased);
  const newestFirst = lasting.sort(([, a], [, b]) => compare(b.modRevision, a.modRevision));
  const step = Math.ceil(newestFirst.length / SAMPLES_OF_EACH_KIND);
  const chosen = newestFirst.filter((_, index) => index < SAMPLES_OF_EACH_KIND || index % step === 0);
  return chosen.map(([name, { createRevision, modRevision }]) => ({
    nameHash: nameHashOf(name),
    createRevision: String(createRevision),
    modRevision: String(modRevision),
  }));
}

export async function expectedData(bolt: Bolt, bump: bigint | undefined) {
  const keys = await fingerprintsIn(bolt);
  return {
    revision: String(await startRevision(bolt, bump)),
    keys: keys.size,
    keysSha256: hashOfKeys(keys),
    samples: samplesOf(keys),
  };
}
