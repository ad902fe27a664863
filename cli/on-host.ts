// Prepares a command that was given a distribution or --etcd-config. A host's files describe one member, never the cluster.

import type { Command } from 'commander';
import { type DistributionName, distributionOf, HOST_FINDERS } from '../shared/config/distributions/names.ts';
import { DISTRIBUTIONS } from '../shared/config/distributions/table.ts';
import type { EtcdSetup } from '../shared/config/etcd-setup.ts';
import { readEtcdConfig } from '../shared/config/host-files.ts';
import { resolveSetting } from '../shared/config/precedence.ts';
import type { SettingValues } from '../shared/config/variables.ts';
import { withTimeout } from '../shared/core/async.ts';
import { hasCode, usage } from '../shared/core/errors.ts';
import { shellWord } from '../shared/core/text.ts';
import { SECOND } from '../shared/core/units.ts';
import { Cli } from './cli.ts';
import { flagsFromHost, type HostFlags, needsCredentials } from './flags/host-flags.ts';
import { hasFlag, waitOf } from './flags/options.ts';
import { reporter } from './process/terminal.ts';

type Flags = HostFlags & { writeOut: string; wait?: boolean; timeout?: number };

/** An agent must start, and `health` must answer, while the store is out of reach. */
const STORE_PATIENCE = 5 * SECOND;

/** Adds the other members to the local endpoint. The time that this takes counts towards --timeout. */
async function withEveryMember<F extends Flags>(flags: F, setup: EtcdSetup, signal: AbortSignal): Promise<F> {
  const { otherMembersUrls } = await import('../shared/etcd/other-members.ts');
  const local = new Cli({ ...flags, stack: false }, signal);
  const deadline = Date.now() + waitOf(flags);
  const { memberLeads } = await import('../shared/jobs/agent/member-leads.ts');
  const etcd = local.settings.etcd();
  async function openStore() {
    // A recovery from a bundle needs no store, and may have no way to it.
    if (flags.plan) return undefined;
    const cli = new Cli(flags, withTimeout(signal, STORE_PATIENCE));
    return cli.namesStore && cli.way !== 'url' ? cli.wholeStore() : undefined;
  }
  let leads: Promise<string[]> | undefined;
  const askOnce = () => {
    leads ??= memberLeads(etcd, setup, openStore);
    return leads;
  };
  const urls = await otherMembersUrls(local.context, etcd, askOnce, deadline);
  if (urls.length) reporter.info(`From the cluster's list, the others: ${urls.join()}`);
  const endpoints = [flags.endpoints, ...urls].join();
  if (!flags.wait) return { ...flags, endpoints };
  return { ...flags, endpoints, timeout: Math.max(0, deadline - Date.now()) };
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
  if (added.endpoints) flags = await withEveryMember(flags, setup, signal);
  return { cli: new Cli(flags, signal), flags };
}
