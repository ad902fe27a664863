import { type DistributionName, distributionOf } from '../../shared/config/distributions/names.ts';
import { DISTRIBUTIONS } from '../../shared/config/distributions/table.ts';
import { absolutePaths } from '../../shared/config/paths.ts';
import { storeFolder } from '../../shared/config/store-place.ts';
import { flagOf, type SettingName, type SettingValues } from '../../shared/config/variables.ts';
import { usage } from '../../shared/core/errors.ts';
import { printable, shellWord } from '../../shared/core/text.ts';
import { HOUR } from '../../shared/core/units.ts';
import { DEFAULT_DATA_DIR } from '../../shared/datadir/members.ts';
import type { PointRequest } from '../../shared/history/choose-point.ts';
import { checkBumpOptions } from '../../shared/jobs/restore/bump.ts';
import { describeSteps, distributionPlan } from '../../shared/jobs/restore/distribution-plan.ts';
import { type PlanOptions, plan } from '../../shared/jobs/restore/plan.ts';
import type { Cli } from '../cli.ts';
import { define } from '../command.ts';
import { bumpOptions, duration, RESTORE_ID_ARGUMENT, recipientOptions, sourceOptions } from '../flags/options.ts';
import { compactOption, pointOptions } from '../flags/point-options.ts';
import { pointRequest } from '../flags/requests.ts';
import { executablePath } from '../process/executable.ts';
import { pasteableCommand } from '../process/pasteable.ts';
import { ago } from '../process/terminal.ts';

type Flags = Omit<PlanOptions, 'store' | 'kitStore' | 'expires' | 'executable'> & PointRequest & { expires?: number };
type Result = Awaited<ReturnType<typeof plan>>;

/** The members get the fewest dependencies: no stack and no table. */
async function storeOf(cli: Cli): Promise<PlanOptions['store']> {
  const settings = await cli.deployed();
  if (cli.way === 'url') return { url: settings.text('url') };
  const folder = storeFolder(settings);
  const place = folder ? { folder } : { bucket: settings.text('bucket') };
  const store = { ...place, cluster: settings.text('cluster'), storePrefix: settings.text('storePrefix') };
  return Object.fromEntries(Object.entries(store).filter(([, value]) => value));
}

/** The identity's path, if it is one that a member could have too. */
function identityPath(cli: Cli): string | undefined {
  const path = cli.settings.text('identity');
  return path && !/^(-$|\/dev\/|\/proc\/)/.test(path) ? path : undefined;
}

function describeMembers({ members, differences }: Result, { initialCluster }: Flags): string[] {
  const list = members.map(({ name, peerUrls }) => `#   ${name} at ${peerUrls.join()}`);
  if (!initialCluster)
    return ["# The members are the snapshot's own voters. If one has moved, give --initial-cluster.", ...list];
  if (!differences.length) return ["# --initial-cluster equals the snapshot's own voters.", ...list];
  return ["# --initial-cluster differs from the snapshot's own voters:", ...differences.map((line) => `#   ${line}`)];
}

function describeKits({ kits }: Pick<Result, 'kits'>): string[] {
  if (!kits)
    return [
      '# The recovery kits were not checked. That takes --stack, --bucket or --folder, and the right to read them.',
    ];
  if (!kits.length) return [];
  const list = kits.map(({ id, host, createdAt }) => `#   ${id} from ${printable(host)} (stored ${ago(createdAt)})`);
  return ['# A host that has lost its keys needs `lifeboat kit get ID` first, with its kit for this point:', ...list];
}

function describeConfirmation({ planFile, executable, snapshotId, revision, snapshotRevision }: Result): string {
  if (planFile)
    return `confirm: ${shellWord(executable ?? 'lifeboat')} verify --live --wait --plan ${shellWord(planFile)}`;
  const point = revision === snapshotRevision ? snapshotId : `${snapshotId} --revision ${revision}`;
  return `confirm, with the same store: ${pasteableCommand(`lifeboat verify --live --wait ${point}`)}`;
}

function describePlan(result: Result, flags: Flags, folder: string | undefined): string {
  const { revision, snapshotId, createdAt, linkExpiresAt, bundleDir, planFile } = result;
  const lines = [
    `# Revision ${revision}, from snapshot ${snapshotId} (taken ${ago(createdAt)}).`,
    "# The snapshot's checksums hold. No member was contacted, so their names and addresses are not tested.",
    ...describeMembers(result, flags),
  ];
  if (result.bumpRevision) lines.push(`# The revision is raised by ${result.bumpRevision}, and marked compacted.`);
  if (!flags.dataDir) lines.push(`# No --data-dir was given, so ${DEFAULT_DATA_DIR} is assumed.`);
  if (!flags.walDir) lines.push('# No --wal-dir was given, so the WAL is assumed to lie in the data directory.');
  for (const key of result.encryptionKeys) lines.push(`# The API servers need the encryption key ${printable(key)}.`);
  if (result.identity) {
    const whose = result.recipients ? ` of ${result.recipients.join(' or ')}` : '';
    lines.push(`# The backup is encrypted, so each member needs the identity${whose}. Remove it there afterwards.`);
  }
  lines.push(...describeKits(result));
  if (linkExpiresAt) lines.push(`# The scripts hold a link to the snapshot until ${linkExpiresAt}. Keep them private.`);
  if (flags.script && flags.script !== bundleDir)
    lines.push(`# Copy ${flags.script} to each member, and keep it private.`);
  if (bundleDir) lines.push(`# Copy ${bundleDir} to each member. It holds the snapshot, so keep it private.`);
  else if (planFile && !flags.script) lines.push(`# Copy ${planFile} to each member. It holds no secret.`);
  if (folder && !bundleDir && !flags.script)
    lines.push(`# Each member reads ${printable(folder)}. For hosts that do not have that folder, use --bundle.`);
  lines.push(
    '# Try each command with --check. Then stop etcd on every member, and add --force to move old data aside.',
  );
  const identity = result.identity ? `LIFEBOAT_IDENTITY=${shellWord(result.identity)} ` : '';
  for (const { name, command, script } of result.members)
    lines.push('', `# On ${name}:`, script ? `${identity}sh ${shellWord(script)}` : command);
  lines.push('', `# Start every member, then ${describeConfirmation(result)} --endpoints …`);
  return lines.join('\n');
}

/** A distribution chooses its own members and directories. */
const FOR_OUR_RESTORE = [
  'initialCluster',
  'initialClusterToken',
  'dataDir',
  'walDir',
  'output',
  'script',
  'expires',
] as const;

async function planForDistribution(cli: Cli, distribution: DistributionName, flags: Flags, id: string | undefined) {
  const stray = FOR_OUR_RESTORE.find((name) => flags[name] !== undefined);
  if (stray) {
    throw usage(
      `${flagOf(stray)} is for a restore by lifeboat, and ${distribution} restores etcd by itself.`,
      'Leave it out. --bundle DIR saves the snapshot and the steps.',
    );
  }
  checkBumpOptions(flags);
  // The steps run in another directory, and in a shell that may lack this one's variables.
  const identity = identityPath(cli);
  const store = Object.entries((await storeOf(cli)) ?? {});
  const storeWords = store.map(([name, value]) => `${flagOf(name as SettingName)} ${shellWord(value)}`).join(' ');
  const result = await distributionPlan(await cli.source(), pointRequest(flags, id), {
    distribution,
    bump: flags.bump,
    bundle: flags.bundle,
    identity: identity && absolutePaths('identity', identity),
    kitStore: cli.way === 'url' ? undefined : await cli.store(),
    withStore: (command) => pasteableCommand(`${command} ${storeWords}`),
  });
  const lines = [
    `# Revision ${result.revision}, from snapshot ${result.snapshotId} (taken ${ago(result.createdAt)}). Its checksums hold.`,
    `# ${distribution} restores one server, and the others join it. Run each step as root, and stop if one fails.`,
    ...result.encryptionKeys.map((key) => `# The API servers need the encryption key ${printable(key)}.`),
    ...describeKits(result),
  ];
  await cli.print(result, () => [...lines, '', describeSteps(result.steps)].join('\n'));
}

export default define<Flags & SettingValues>({
  description:
    "Choose one restore point for all members, and print the command that restores each of them. The members are the snapshot's own, unless you name others. They all get the same new cluster token and the same revision. With --k3s, --rke2 or --k0s it prints that distribution's own steps. This changes nothing in the cluster.",
  examples: [
    'plan --stack EtcdLifeboat -o plan.json',
    'plan --stack EtcdLifeboat --bundle restore/',
    'plan --bucket my-backups --k3s',
    'plan --stack EtcdLifeboat --initial-cluster cp-1=https://cp-1:2380,cp-2=https://cp-2:2380,cp-3=https://cp-3:2380 --script restore/',
  ],
  setup: (command) =>
    command
      .argument(...RESTORE_ID_ARGUMENT)
      .option('--initial-cluster <list>', "name=peer URL, for every member (default: the snapshot's own voters)")
      .option('--initial-cluster-token <token>', "the new cluster's token (default: a random one)")
      .option('--data-dir <dir>', `the data directory on each member (default: ${DEFAULT_DATA_DIR})`)
      .option('--wal-dir <dir>', "the directory of each member's write-ahead log, if etcd has a separate one")
      .option('-o, --output <file>', 'save the plan, for `restore --plan` and `verify --live --plan`')
      .option('--bundle <dir>', 'save the plan with the snapshot and the executable, for hosts with no network')
      .option('--script <dir>', 'save the executable and a script for each member, for hosts with no AWS credentials')
      .option('--expires <duration>', 'how long the download link in the scripts works (default: 1h)', duration),
  shared: [bumpOptions, compactOption, pointOptions, sourceOptions, recipientOptions],
  async run(cli, flags, id) {
    const distribution = distributionOf(flags);
    if (distribution && DISTRIBUTIONS[distribution].ownRestore)
      return planForDistribution(cli, distribution, flags, id);
    const { initialCluster, initialClusterToken, dataDir, walDir, bump, kubernetes } = flags;
    const { output, bundle, script } = flags;
    const options: PlanOptions = {
      initialCluster,
      initialClusterToken,
      dataDir,
      walDir,
      bump,
      kubernetes,
      output,
      bundle,
      script,
      expires: flags.expires || HOUR,
      identity: identityPath(cli),
      executable: () => executablePath(cli.context),
      kitStore: cli.way === 'url' ? undefined : await cli.store(),
      store: await storeOf(cli),
    };
    const result = await plan(await cli.source(), pointRequest(flags, id), options);
    await cli.print(result, () => describePlan(result, options, options.store?.folder));
  },
});
