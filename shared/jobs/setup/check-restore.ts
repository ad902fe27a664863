// Whether a restore of this etcd's snapshots will need a program that the hosts may lack.
import { toolNotice } from '../../datadir/own-restore.ts';
import type { QuorumReport } from '../../model/manifest.ts';
import { type Check, skipped } from './checks.ts';

export function checkRestore({ members }: QuorumReport): Check {
  const versions = [...new Set(members.flatMap(({ version }) => version ?? []))];
  if (!versions.length) return skipped('restore');
  const warning = versions.map(toolNotice).find(Boolean);
  const detail = `A restore of etcd ${versions.join(' and ')} needs ${warning ? "etcd's own" : 'no other'} tool.`;
  return { name: 'restore', state: 'ok', detail, ...(warning && { warning }) };
}
