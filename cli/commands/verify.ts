import { usage } from '../../shared/core/errors.ts';
import { plural } from '../../shared/core/text.ts';
import { toVoter } from '../../shared/datadir/cluster-ids.ts';
import { type Agreement, compactedAt, verifyLive } from '../../shared/etcd/agreement.ts';
import { hexId } from '../../shared/etcd/rpc.ts';
import { choosePoint } from '../../shared/history/choose-point.ts';
import { choose } from '../../shared/history/source.ts';
import { readBack, verify } from '../../shared/jobs/maintain/verify.ts';
import { compareWithStore, type Lineage } from '../../shared/jobs/restore/lineage.ts';
import { readPlan } from '../../shared/jobs/restore/plan-file.ts';
import { compareWithPlan, type PlanProof } from '../../shared/jobs/restore/verify-planned.ts';
import type { Cli } from '../cli.ts';
import { define } from '../command.ts';
import { duration, etcdOptions, ID_ARGUMENT, sourceOptions, waitOf, wholeNumber } from '../flags/options.ts';
import { table } from '../process/terminal.ts';

interface Flags {
  boot?: boolean;
  live?: boolean;
  wait?: boolean;
  timeout?: number;
  plan?: string;
  revision?: bigint;
}

const NOT_COMPARED =
  'No store is set, so the data was not compared with any backup: a cluster that started empty passes this too. Add --plan, --stack, --bucket, --folder or --url.';

function describeLineage(lineage: Lineage | undefined): string {
  if (!lineage) return 'Only that was checked, and not whether it is the data that you restored.';
  const { snapshotId, revision, exact, keys } = lineage;
  const origin = `It descends from snapshot ${snapshotId}`;
  if (exact) return `${origin}: it had exactly the ${plural(keys.same, 'key')} of revision ${revision}.`;
  return `${origin}. Of the keys of revision ${revision}, ${keys.same} are as stored, ${keys.changed} have changed since and ${keys.missing} are gone.`;
}

function describeProof({ snapshotId, revision, exact, sameKeys }: PlanProof): string {
  const origin = `revision ${revision}, from snapshot ${snapshotId}`;
  if (exact) return `It is the plan's restore: it started with exactly the ${plural(sameKeys, 'key')} of ${origin}.`;
  return `It has the plan's id and members, and ${plural(sameKeys, 'sample key')} of ${origin}, unchanged.`;
}

function describeAgreement({ clusterId, members }: Agreement): string {
  const rows = members.map(({ id, endpoint, revision, hash }) => [id, endpoint, revision, hash]);
  const hashes = table([['MEMBER', 'ENDPOINT', 'REVISION', 'HASHKV'], ...rows]);
  return `${hashes}\n\nEvery member of cluster ${clusterId} serves the same data.`;
}

async function liveByPlan(cli: Cli, flags: Flags, path: string) {
  const plan = await readPlan(path);
  const settings = await cli.etcd();
  const names = new Map(plan.members.map((member) => [hexId(String(toVoter(member, plan.token).id)), member.name]));
  const agreement = await verifyLive(cli.context, settings, { wait: waitOf(flags), names });
  const proof = await compareWithPlan(cli.context, settings, plan, agreement);

  const { warnings, ...planned } = proof;
  for (const warning of warnings) cli.context.report.warn(warning);
  const result = { ...agreement, comparedWithStore: false, origin: null, plan: planned, warnings };
  await cli.print(result, () => `${describeAgreement(agreement)}\n${describeProof(proof)}`);
}

async function live(cli: Cli, flags: Flags, id: string | undefined) {
  const { revision } = flags;
  const source = cli.namesStore || id || revision !== undefined ? await cli.source() : undefined;
  const point = source && revision !== undefined ? await choosePoint(source, { id, revision }) : undefined;
  const snapshot = point?.base ?? (source && id ? await choose(source, id) : undefined);
  const settings = await cli.etcd();
  const agreement = await verifyLive(cli.context, settings, { wait: waitOf(flags) });
  const compactRevision = compactedAt(agreement);
  const lineage = source && (await compareWithStore(source, settings, { snapshot, point, compactRevision }));

  const { warnings, ...origin } = lineage ?? { warnings: [NOT_COMPARED] };
  for (const warning of warnings) cli.context.report.warn(warning);
  const result = { ...agreement, comparedWithStore: Boolean(lineage), origin: lineage ? origin : null, warnings };
  await cli.print(result, () => `${describeAgreement(agreement)}\n${describeLineage(lineage)}`);
}

async function stored(cli: Cli, { boot = false }: Flags, id: string | undefined) {
  const source = await cli.source();
  const result =
    cli.way === 'url'
      ? await readBack(source, await choose(source, id), boot)
      : await verify(await cli.store(), id, boot);
  const { snapshotId, revision, records, hashKV } = result;
  await cli.print(
    result,
    () =>
      `${snapshotId} is sound: revision ${revision}, ${records} records, HashKV ${hashKV}.${boot ? ' etcd started on it, and agrees.' : ''}`,
  );
}

export default define<Flags>({
  description:
    'Download a snapshot, and check its checksums and every page and record in it. A snapshot that fails is marked as corrupt, and "latest" skips it from then on. With --live, check instead that a restored cluster is running, that its members agree, and that its data comes from a stored snapshot.',
  examples: [
    'verify --stack EtcdLifeboat --boot',
    'verify --live --wait --plan plan.json --endpoints etcd-1,etcd-2,etcd-3',
    'verify --live --wait --stack EtcdLifeboat --endpoints etcd-1,etcd-2,etcd-3',
  ],
  setup: (command) =>
    command
      .argument(...ID_ARGUMENT)
      .option(
        '--boot',
        "also start a private etcd (from PATH) on the snapshot, and compare etcd's hash of the keys with ours",
      )
      .option(
        '--live',
        'check that all members are up, in one cluster, with the same data, and that it comes from the snapshot that you name, or else from any in the store',
      )
      .option('--plan <file>', "with --live, check that the cluster is this plan's restore; it needs no store")
      .option('--revision <number>', 'with --live, the revision that you restored', wholeNumber)
      .option('--wait', 'with --live, wait for the members to come up')
      .option('--timeout <duration>', 'how long to wait (default: 5m)', duration),
  shared: [sourceOptions, etcdOptions],
  run(cli, flags, id) {
    if (flags.live && flags.boot)
      throw usage('--boot checks a stored snapshot, and --live a running cluster.', 'Give only one of them.');
    for (const name of ['wait', 'plan', 'revision'] as const) {
      if (flags.live || flags[name] === undefined) continue;
      throw usage(`--${name} works only with --live.`, `Add --live, or leave out --${name}.`);
    }
    if (flags.plan !== undefined && (id || flags.revision !== undefined))
      throw usage('The plan says what was restored.', 'Leave out the snapshot id and --revision, or leave out --plan.');
    if (flags.plan !== undefined) return liveByPlan(cli, flags, flags.plan);
    return flags.live ? live(cli, flags, id) : stored(cli, flags, id);
  },
});
