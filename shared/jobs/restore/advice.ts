// What an operator should know about a snapshot before starting etcd on it.

import { maxOf } from '../../core/order.ts';
import { formatBytes, GiB } from '../../core/units.ts';
import { holdsKubernetes } from '../../kubernetes/prefix.ts';
import { safeRevision } from '../../kubernetes/values.ts';
import type { Source } from '../../points/source.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { readExtent } from '../../snapshot/extent.ts';
import { decodeAlarm } from '../../snapshot/records.ts';

const DEFAULT_QUOTA = 2 * GiB;

export async function adviceFor(bolt: Bolt, bumped: boolean): Promise<string[]> {
  const advice: string[] = [];
  if (!bumped && (await holdsKubernetes(bolt))) {
    advice.push(
      'This snapshot holds Kubernetes data. Without --kubernetes the revision goes back, and kubelets and controllers can keep stale caches unawares.',
    );
  }
  for (const alarm of new Set((await bolt.items('alarm')).map(({ key }) => decodeAlarm(key)))) {
    const first = alarm === 'NOSPACE' ? 'compact and defragment (or raise --quota-backend-bytes), then ' : '';
    advice.push(
      `The snapshot holds a ${alarm} alarm, so the restored cluster will refuse writes. Once it is up, ${first}run \`etcdctl alarm disarm\`.`,
    );
  }
  if (bolt.source.size > DEFAULT_QUOTA) {
    advice.push(
      `The database has ${formatBytes(bolt.source.size)}, above etcd's default quota of 2 GiB. Start etcd with a larger --quota-backend-bytes.`,
    );
  }
  return advice;
}

/** The `--bump-revision` that takes this database past every revision that a client may have seen. */
export async function kubernetesBump(source: Source, bolt: Bolt): Promise<bigint> {
  const { revision, lastRecordRevision } = await readExtent(bolt);
  let highest = revision;
  for await (const manifest of source.list()) highest = maxOf(highest, BigInt(manifest.revision));
  for (const { to } of await source.journal()) highest = maxOf(highest, to);
  return safeRevision(highest) - lastRecordRevision;
}
