// Keeps two writers of one key apart, as firmly as each kind of object needs.
import { createByBallot } from './ballots.ts';
import type { Bucket } from './bucket.ts';
import type { Conditions } from './dialect.ts';
import { createIfAbsent, holdsBody, probeConditions, putIfFree, type SmallObject } from './put-object.ts';
import { selfHealingUnsupported } from './write-errors.ts';

/**
 * What a write needs from a store that has no conditional writes. Where there are such writes, all three are the same.
 * - `best-effort`: what is there is kept, but two writers at the same moment may both win. For unique names, and locks.
 * - `agreed`: exactly one wins, by ballot. For marks.
 * - `enforced`: the write is refused. For self-healing, where a wrong winner would split a cluster.
 */
export type Exclusion = 'best-effort' | 'agreed' | 'enforced';

/** One name for each cluster, so that the next probe removes what a killed one left. Every writer has rights in `marks`. */
const probeKeyBeside = (key: string) => `${key.replace(/\/marks\/.*/, '/marks/')}probe`;

async function conditionsOf(bucket: Bucket, key: string): Promise<Conditions> {
  const { dialect } = bucket;
  if (dialect.conditions) return dialect.conditions;
  dialect.probing ??= probeConditions(bucket, probeKeyBeside(key));
  try {
    return await dialect.probing;
  } finally {
    dialect.probing = undefined;
  }
}

async function createOrRefuse(bucket: Bucket, object: SmallObject): Promise<boolean> {
  // A member may not delete, so the record is its own probe: a store that enforces the condition refuses a second write.
  for (let writes = 0; writes < 2; writes++) {
    const outcome = await putIfFree(bucket, object);
    if (outcome === 'taken') return holdsBody(bucket, object);
    if ('refusal' in outcome) throw selfHealingUnsupported(bucket, outcome.refusal);
  }
  throw selfHealingUnsupported(bucket);
}

/** False means that the key already holds other content. */
export async function createObject(bucket: Bucket, object: SmallObject, exclusion: Exclusion): Promise<boolean> {
  if (exclusion === 'best-effort' || bucket.dialect.conditions === 'enforced') return createIfAbsent(bucket, object);
  if (exclusion === 'enforced') return createOrRefuse(bucket, object);
  // A probe that meets another can take conditions for ignored. That is safe, since a ballot's last write has one too.
  const isEnforced = (await conditionsOf(bucket, object.key)) === 'enforced';
  return isEnforced ? createIfAbsent(bucket, object) : createByBallot(bucket, object);
}
