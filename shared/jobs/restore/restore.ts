import { initialClusterOf, takeIdentity } from '../../config/host-values.ts';
import { usage } from '../../core/errors.ts';
import type { Reporter } from '../../core/reporter.ts';
import {
  chooseMember,
  DEFAULT_NAME,
  DEFAULT_PEER_URL,
  type Identity,
  listOf,
  parseAdvertised,
  parseInitialCluster,
} from '../../datadir/members.ts';
import type { PointRequest } from '../../history/choose-point.ts';
import { pointToRestore } from '../../history/restore-point.ts';
import type { Source } from '../../history/source.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { adviceFor } from './advice.ts';
import { type BumpOptions, checkBumpOptions, chooseBump, startRevision } from './bump.ts';
import { type InstallOptions, install } from './install.ts';
import { clientPortWarnings, countVoters, readMembership } from './membership.ts';
import { openPlaces, type Places } from './places.ts';
import { pointSupply } from './supply.ts';

/** Mostly etcdutl's flags. */
export interface RestoreOptions extends InstallOptions, BumpOptions {
  name?: string;
  initialCluster?: string;
  initialClusterToken?: string;
  initialAdvertisePeerUrls?: string;
  /** For self-healing, which has checks of its own and may have agreed on a bump. It stands in for `chooseBump`. */
  settleBump?(bolt: Bolt): Promise<bigint | undefined>;
}

export interface RestoreResult {
  snapshotId: string;
  snapshotRevision: string;
  revision: string;
  bumpRevision: string | null;
  name: string;
  dataDir: string;
  movedAside: string[];
  warnings: string[];
  /** These two come only from a check. */
  checkedOnly?: boolean;
  toDo?: string[];
}

const bumpsWouldDiffer = () =>
  usage(
    "Kubernetes' data gets a revision bump, and members that each choose one would disagree on the revision.",
    '`lifeboat plan --initial-cluster …` fixes it once, and prints the command for each member. Or give every member the same --bump-revision with --mark-compacted, or --no-bump.',
  );

/** A unit or a manifest that has the directory says who the member is, as it would if a flag named it. */
function asItsOwnMember(given: RestoreOptions, { setups: [host] }: Places, report: Reporter): RestoreOptions {
  if (!host || given.host || given.initialCluster || given.isHealing) return given;
  const { values } = takeIdentity(host, given);
  if (values.name || values.initialAdvertisePeerUrls)
    report.info(`${host.file} has this data directory, and says who the member is.`);
  return { ...given, ...values, host };
}

/** Settles who this member is, and refuses whatever each member of a cluster could settle differently. */
function identityOf(request: PointRequest, options: RestoreOptions): Identity {
  const advertised = parseAdvertised(options.initialAdvertisePeerUrls);
  const alone = (advertised.length ? advertised : [DEFAULT_PEER_URL])
    .map((url) => `${options.name ?? DEFAULT_NAME}=${url}`)
    .join();
  const members = parseInitialCluster(options.initialCluster ?? alone);
  checkBumpOptions(options);
  if (members.length > 1) {
    const hint = '`lifeboat plan --initial-cluster …` fixes these once, and prints the command for each member.';
    if (request.time !== undefined || (request.id ?? 'latest') === 'latest') {
      throw usage(
        'Members that each choose the newest state, or a time, can restore different data into one cluster.',
        hint,
      );
    }
    if (options.kubernetes && !options.bumpRevision) throw bumpsWouldDiffer();
  }
  return {
    member: chooseMember(members, options.name, advertised),
    members,
    token: options.initialClusterToken,
  };
}

/** What is assumed or overruled about the member, and would keep etcd from starting as expected if it were wrong. */
function identityWarnings({ member }: Identity, options: RestoreOptions): string[] {
  const advertised = parseAdvertised(options.initialAdvertisePeerUrls);
  if (!advertised.length && !options.initialCluster) {
    return [
      `No peer URL was given, so the member's is ${DEFAULT_PEER_URL}. No other member could join it there; for that, restore again with --initial-advertise-peer-urls.`,
    ];
  }
  if (advertised.every((url) => member.peerUrls.includes(url))) return [];
  return [
    `--initial-advertise-peer-urls differs from ${member.name} in --initial-cluster, which is what counts: ${member.peerUrls.join()}.`,
  ];
}

/** The same command on each of three hosts would make three clusters, each of which looks healthy. */
function requireLoneMember(voters: number, snapshotId: string, { member }: Identity, options: RestoreOptions): void {
  if (options.initialCluster) return;
  const listed = options.host ? initialClusterOf(options.host).size : 0;
  if (voters <= 1 && listed <= 1) return;
  const reason =
    listed > 1
      ? `${options.host?.file} lists ${listed} members.`
      : `Snapshot ${snapshotId} is of a cluster of ${voters} members.`;
  throw usage(
    `${reason} Restored without a plan, each member would become a cluster of its own.`,
    `Run \`lifeboat plan -o plan.json\` once, and add --plan plan.json on every member. If this is to be the only member, add --initial-cluster ${listOf([member])}.`,
  );
}

/** Makes one member's data directory. */
export async function restore(source: Source, request: PointRequest, given: RestoreOptions): Promise<RestoreResult> {
  const places = await openPlaces(given);
  const options = asItsOwnMember(given, places, source.report);
  const identity = identityOf(request, options);
  const bumped = Boolean(options.kubernetes || options.bumpRevision);
  const { point, notes } = await pointToRestore(source, request);
  const { id, quorum } = point.base;
  requireLoneMember(quorum?.voters ?? 1, id, identity, options);
  const forPlan = identity.members.length > 1 ? ' For several members, give it to `lifeboat plan`.' : '';
  const warnings = [...notes.map((note) => note + forPlan), ...identityWarnings(identity, options)];

  let added = 0n;

  async function ownBump(bolt: Bolt) {
    const bump = await chooseBump(source, bolt, options);
    if (bump && !options.bumpRevision && identity.members.length > 1) throw bumpsWouldDiffer();
    return bump;
  }
  async function settle(bolt: Bolt) {
    // Only the file tells of an import's members.
    requireLoneMember(await countVoters(bolt, quorum), id, identity, options);
    identity.bump = await (options.settleBump ?? ownBump)(bolt);
    added = (await startRevision(bolt, identity.bump)) - point.revision;
    if (identity.bump) source.report.info(`The revision is raised to ${point.revision + added}, and marked compacted.`);
    warnings.push(...(await adviceFor(bolt, options)));
    warnings.push(...clientPortWarnings(await readMembership(bolt, point.base.quorum), identity.members));
    return identity;
  }
  const job = {
    supply: pointSupply(source, point),
    identity,
    oldClusterId: point.base.clusterId,
    bumped,
    settle,
    warnings,
  };
  const installed = await install(source, places, job, options);
  return {
    snapshotId: point.base.id,
    snapshotRevision: point.base.revision,
    revision: String(point.revision),
    bumpRevision: identity.bump ? String(added) : null,
    name: identity.member.name,
    ...installed,
  };
}
