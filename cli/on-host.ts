// Prepares a command that was given a distribution or --etcd-config. A host's files describe one member, never the cluster.

import type { Command } from 'commander';
import { activeManifest } from '../shared/config/distributions/kubeadm.ts';
import { type DistributionName, distributionOf, HOST_FINDERS } from '../shared/config/distributions/names.ts';
import { DISTRIBUTIONS } from '../shared/config/distributions/table.ts';
import type { EtcdSetup } from '../shared/config/etcd-setup.ts';
import { readEtcdConfig } from '../shared/config/host-files.ts';
import { initialClusterOf } from '../shared/config/host-values.ts';
import { resolveSetting } from '../shared/config/precedence.ts';
import type { SettingValues } from '../shared/config/variables.ts';
import { hasCode, usage } from '../shared/core/errors.ts';
import { shellWord } from '../shared/core/text.ts';
import { DEFAULT_NAME, DEFAULT_PEER_URL } from '../shared/datadir/members.ts';
import type { PointRequest } from '../shared/history/choose-point.ts';
import { Cli } from './cli.ts';
import { flagsFromHost, type HostFlags, needsCredentials } from './flags/host-flags.ts';
import { hasFlag, waitOf } from './flags/options.ts';
import { pointRequest } from './flags/requests.ts';
import { reporter } from './process/terminal.ts';

type Flags = HostFlags & PointRequest & { writeOut: string; wait?: boolean; timeout?: number; check?: boolean };

/** Adds the other members to the local endpoint. The time that this takes counts towards --timeout. */
async function withEveryMember<F extends Flags>(flags: F, signal: AbortSignal): Promise<F> {
  const { otherMembersUrls } = await import('../shared/etcd/other-members.ts');
  const local = new Cli({ ...flags, stack: false }, signal);
  const deadline = Date.now() + waitOf(flags);
  const urls = await otherMembersUrls(local.context, local.settings.etcd(), deadline);
  if (urls.length) reporter.info(`From that member's list, the others: ${urls.join()}`);
  const endpoints = [flags.endpoints, ...urls].join();
  if (!flags.wait) return { ...flags, endpoints };
  return { ...flags, endpoints, timeout: Math.max(0, deadline - Date.now()) };
}

/** The same command on each of three hosts would make three clusters, each of which looks healthy. */
async function requireLoneMember(cli: Cli, setup: EtcdSetup, flags: Flags, request: PointRequest): Promise<void> {
  const alone = `${flags.name ?? DEFAULT_NAME}=${flags.initialAdvertisePeerUrls?.split(',')[0] ?? DEFAULT_PEER_URL}`;
  const refuse = (reason: string) =>
    usage(
      `${reason} Restored without a plan, each member would become a cluster of its own.`,
      `Run \`lifeboat plan -o plan.json\` once, and add --plan plan.json on every member. If this is to be the only member, add --initial-cluster ${alone}.`,
    );
  const { size } = initialClusterOf(setup);
  if (size > 1) throw refuse(`${setup.file} lists ${size} members.`);

  // kubeadm's first host lists only itself, however many have joined since.
  const { pointToRestore } = await import('../shared/history/restore-point.ts');
  const { base } = (await cli.namingOtherClusters(async () => pointToRestore(await cli.source(), request))).point;
  const voters = base.quorum?.voters;
  if (!voters) throw refuse(`It is not recorded how many members the cluster of snapshot ${base.id} had.`);
  if (voters > 1) throw refuse(`Snapshot ${base.id} is of a cluster of ${voters} members.`);
}

/** Without its log, etcd would take the restored directory for a new one. */
async function refuseUnusedWal(setup: EtcdSetup, planPath: string): Promise<void> {
  const { readPlan } = await import('../shared/jobs/restore/plan-file.ts');
  const { walDir } = await readPlan(planPath);
  if (!walDir) return;
  throw usage(
    `The plan puts the write-ahead log in ${walDir}, but ${setup.file} does not send etcd there.`,
    `Remove "walDir" from ${planPath}: each host's own file says where its log is. If etcd gets --wal-dir in another way, give that here.`,
  );
}

/** Most objects are not encrypted, so a configuration that cannot be had stops nothing. */
function findEncryptionConfig(distribution: DistributionName): string | undefined {
  try {
    const path = DISTRIBUTIONS[distribution].encryptionConfig();
    if (path) reporter.info(`From the API server's settings: --encryption-config ${shellWord(path)}`);
    return path;
  } catch (error) {
    if (!hasCode(error, 'usage')) throw error;
    reporter.warn(`${error.message} To read encrypted values, give --encryption-config.`);
    return undefined;
  }
}

/** Its restore also settles its members and certificates, which a data directory alone would not. */
function restoresByItself(name: DistributionName) {
  return usage(
    `${name} restores etcd by itself, from a snapshot file, so no data directory is made for it.`,
    `Run \`lifeboat plan --${name}\`, which prints the steps. For another etcd, leave out --${name}, and any settings file that has "${name}".`,
  );
}

/** Returns the typed flags together with the host's, and a `Cli` that has them. */
export async function onHost<F extends Flags>(
  command: Command,
  typed: F,
  fromFile: SettingValues,
  signal: AbortSignal,
) {
  const name = distributionOf(typed);
  const distribution = name && DISTRIBUTIONS[name];
  if (name && typed.etcdConfig) {
    throw usage(`--${name} and --etcd-config each name etcd's settings.`, 'Give only one of them.');
  }
  if (name && distribution?.ownRestore && hasFlag(command, 'initialAdvertisePeerUrls')) throw restoresByItself(name);
  const lacksKeys = name && hasFlag(command, 'encryptionConfig') && !resolveSetting('encryptionConfig', typed);
  const known = lacksKeys ? { ...typed, encryptionConfig: findEncryptionConfig(name) } : typed;
  // A plan or a download must work when the host has lost everything.
  if (distribution?.ownRestore && !needsCredentials(command, typed))
    return { cli: new Cli(known, signal), flags: known };

  const setup =
    distribution && typed.etcdConfig === undefined ? distribution.etcd() : readEtcdConfig(typed.etcdConfig ?? '');
  // A flag beats the file, and so does what a flag finds.
  const isAskedByFile = HOST_FINDERS.some((finder) => fromFile[finder]);
  const added = flagsFromHost(command, setup, reporter, isAskedByFile ? fromFile : {});
  let flags: F = { ...known, ...added, host: setup, findsOthers: Boolean(added.endpoints) };
  if (added.endpoints) flags = await withEveryMember(flags, signal);
  const cli = new Cli(flags, signal);

  const restoresByHand = hasFlag(command, 'initialAdvertisePeerUrls') && !flags.ifEmpty;
  if (!restoresByHand) return { cli, flags };
  if (!flags.plan && !flags.initialCluster) {
    await requireLoneMember(cli, setup, flags, pointRequest(flags, command.processedArgs[0]));
  }
  // A plan on the standard input can be read only once.
  if (flags.plan && flags.plan !== '-' && !flags.walDir) await refuseUnusedWal(setup, flags.plan);
  if (setup.file === activeManifest() && !flags.check) {
    reporter.warn(`${setup.file} is in place, so the kubelet may start etcd at any moment. Move it out first.`);
  }
  return { cli, flags };
}
