// From a command's flags to the requests that the jobs take. A job gets what its type names, and nothing else.
import type { PointRequest } from '../../shared/history/choose-point.ts';
import type { RestoreOptions } from '../../shared/jobs/restore/restore.ts';
import type { SelectorFlags } from '../../shared/kubernetes/selector.ts';
import type { ViewRequest } from '../../shared/points/view.ts';

export function pointRequest({ revision, time, timeline, compact }: PointRequest, id?: string): PointRequest {
  return { id, revision, time, timeline, compact };
}

export function viewRequest({ revision, time, timeline, file }: ViewRequest, id?: string): ViewRequest {
  return { id, revision, time, timeline, file };
}

export function selectorRequest({ namespace, allNamespaces, selector, etcdPrefix }: SelectorFlags): SelectorFlags {
  return { namespace, allNamespaces, selector, etcdPrefix };
}

export function restoreOptions(flags: Partial<RestoreOptions>, dataDir: string): RestoreOptions {
  const { name, initialCluster, initialClusterToken, initialAdvertisePeerUrls } = flags;
  const { walDir, owner, host, force, late, check, tool, initialMemoryMapSize } = flags;
  const { bump, kubernetes, bumpRevision, markCompacted } = flags;
  const member = { name, initialCluster, initialClusterToken, initialAdvertisePeerUrls };
  const install = { dataDir, walDir, owner, host, force, late, check, tool, initialMemoryMapSize };
  return { ...member, ...install, bump, kubernetes, bumpRevision, markCompacted };
}
