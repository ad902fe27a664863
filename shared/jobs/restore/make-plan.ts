// Fixes one restore point, member list, cluster token and revision bump for all members.

import { isoTime } from '../../core/units.ts';
import { newClusterToken } from '../../datadir/cluster-ids.ts';
import type { Peer } from '../../datadir/members.ts';
import type { Point, PointRequest } from '../../history/choose-point.ts';
import { pointToRestore } from '../../history/restore-point.ts';
import type { Source } from '../../history/source.ts';
import { encryptionKeys } from '../../kubernetes/values.ts';
import { FORMAT_VERSION } from '../../model/document.ts';
import { withPointFile } from '../../points/point.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import { adviceFor } from './advice.ts';
import { type BumpOptions, chooseBump } from './bump.ts';
import { expectedData } from './expected-data.ts';
import { clientPortWarnings, differencesFrom, readMembership, usableVoters } from './membership.ts';
import { expectedClusterId, type SavedPlan } from './plan-file.ts';

export interface PlanChoices extends BumpOptions {
  /** By default, the snapshot's own voters. */
  members?: Peer[];
  token?: string;
}

/** What only the planner is told. No member could act on it, so the plan does not hold it. */
interface Asides {
  notes: string[];
  /** Where the members serve clients, if they are the snapshot's own and it knows that of each. */
  endpoints?: string[];
}

/** What the plan says of the new cluster and its data. */
async function describeCluster(source: Source, { base }: Point, bolt: Bolt, choices: PlanChoices) {
  const membership = await readMembership(bolt, base.quorum);
  const members = choices.members ?? usableVoters(membership);
  const token = choices.token || newClusterToken();
  const clusterId = expectedClusterId(members, token);
  const bump = await chooseBump(source, bolt, choices);

  const warnings = await adviceFor(bolt, choices);
  warnings.push(...(choices.members ? clientPortWarnings(membership, members) : membership.notes));
  if (clusterId === base.clusterId) {
    warnings.push("With this token the new cluster has the old one's id, so a surviving old member could join it.");
  }
  const differences = differencesFrom(membership, members);
  const knowsEach = !differences.length && new Set(membership.endpoints).size === members.length;
  return {
    endpoints: knowsEach ? membership.endpoints : undefined,
    token,
    bumpRevision: bump ? String(bump) : null,
    members,
    expect: { clusterId, ...(await expectedData(bolt, bump)) },
    encryptionKeys: await encryptionKeys(bolt),
    differences,
    warnings,
  };
}

/** Makes a plan, and runs `use` while the point's verified snapshot lies at `path`. */
export async function withPlan<T>(
  source: Source,
  request: PointRequest,
  choices: PlanChoices,
  use: (plan: SavedPlan, point: Point, path: string, asides: Asides) => Promise<T>,
): Promise<T> {
  const { point, notes } = await pointToRestore(source, request);
  const { id, createdAt, revision, etcdVersion, clusterId } = point.base;
  return withPointFile(source, point, async (path, { size, sha256 }) => {
    const { endpoints, ...cluster } = await withDatabase(path, source.signal, (bolt) =>
      describeCluster(source, point, bolt, choices),
    );
    const plan: SavedPlan = {
      formatVersion: FORMAT_VERSION,
      createdAt: isoTime(Date.now()),
      snapshot: { id, createdAt, revision, etcdVersion, storedSize: point.base.object.size, clusterId },
      revision: String(point.revision),
      compact: Boolean(point.compact),
      size,
      sha256,
      ...cluster,
    };
    return use(plan, point, path, { notes, endpoints });
  });
}
