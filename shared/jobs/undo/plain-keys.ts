// Keys that are no Kubernetes objects go back byte for byte.
import type { Connection } from '../../etcd/connection.ts';
import { type GuardedWrite, writeInBatches } from '../../etcd/guarded-writes.ts';
import { hasChanged, type KeyRange, type Pair, type State } from '../../model/key-range.ts';
import { keyName } from '../../snapshot/keyspace.ts';
import { IS_NEWER, isPending, type Step } from './plan-steps.ts';

const BYTES_AT_ONCE = 16 * 1024 * 1024;

export interface KeyStep extends Step {
  /** The key's revision in the cluster when the plan was made; 0 if it was absent. */
  seen: bigint;
  /** The one that it had then. */
  lease: bigint;
}

/** The values are read again for writing, so that a large range never has to fit into memory. */
export interface KeyPlan {
  steps: KeyStep[];
  range: KeyRange;
  before: State;
}

/** Undefined if the key is as it was. */
export function keyStepOf(pair: Pair, deleteExtra = false): KeyStep | undefined {
  if (!hasChanged(pair)) return undefined;
  const { key, before, after } = pair;
  // A copy, since the key is a view of a whole page.
  const step = { key: Buffer.from(key), seen: after?.modRevision ?? 0n, lease: before?.lease ?? 0n };
  if (before) return { ...step, action: after ? 'update' : 'create' };
  return deleteExtra ? { ...step, action: 'delete' } : { ...step, action: 'keep', note: IS_NEWER };
}

export async function writeKeys(connection: Connection, { steps, range, before }: KeyPlan): Promise<void> {
  let batch = new Map<KeyStep, GuardedWrite>();
  async function flush(): Promise<void> {
    const outcomes = await writeInBatches(connection, [...batch.values()]);
    for (const [index, step] of [...batch.keys()].entries()) step.outcome = outcomes[index];
    batch = new Map();
  }

  for (const step of steps) if (step.action === 'delete') batch.set(step, step);
  await flush();
  const puts = new Map(steps.filter(isPending).map((step) => [keyName(step.key), step]));
  if (!puts.size) return;
  let bytes = 0;
  for await (const { key, value } of before.read(range, (name) => puts.has(name))) {
    const step = puts.get(keyName(key));
    if (step) batch.set(step, { ...step, value });
    bytes += value.length;
    if (bytes < BYTES_AT_ONCE) continue;
    await flush();
    bytes = 0;
  }
  await flush();
}
