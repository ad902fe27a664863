import { type LifeboatError, toLifeboatError, usage } from '../../shared/core/errors.ts';
import type { PointRequest } from '../../shared/history/choose-point.ts';
import { type RestoreOptions, type RestoreResult, restore } from '../../shared/jobs/restore/restore.ts';
import type { Cli } from '../cli.ts';
import { define } from '../command.ts';
import { bumpOptions, RESTORE_ID_ARGUMENT, sourceOptions, wholeNumber } from '../flags/options.ts';
import { restoreFromPlan } from '../flags/plan-options.ts';
import { compactOption, pointOptions } from '../flags/point-options.ts';
import { pointRequest, restoreOptions } from '../flags/requests.ts';
import { limitYoungHeap } from '../process/young-heap.ts';
import { type HealFlags, heal, healOptions, wantsHealing } from '../self-healing.ts';
import { describeRestore } from '../views/restore-views.ts';

type Flags = Partial<RestoreOptions> & PointRequest & HealFlags & { plan?: string };

async function restoreAsAsked(cli: Cli, flags: Flags, id: string | undefined): Promise<RestoreResult> {
  const { plan, dataDir } = flags;
  if (plan !== undefined) return restoreFromPlan(cli, plan, pointRequest(flags, id), flags);
  if (!dataDir) throw usage('No data directory is named.', 'Give --data-dir, --plan, --kubeadm or --etcd-config.');
  return restore(await cli.source(), pointRequest(flags, id), restoreOptions(flags, dataDir));
}

let fileError: LifeboatError | undefined;

export default define<Flags>({
  description:
    "Make one member's data directory from a backup. This downloads and checks the snapshot, turns it into a data directory, and moves that into place. It needs no program of etcd's for a snapshot of etcd 3.4 to 3.7. For several members, start with `lifeboat plan`.",
  examples: [
    'restore --plan plan.json --name cp-1 --check',
    'restore --stack EtcdLifeboat --data-dir /var/lib/etcd --name cp-1 --initial-advertise-peer-urls https://cp-1:2380',
  ],
  setup: (command) =>
    command
      .argument(...RESTORE_ID_ARGUMENT)
      .option('--data-dir <dir>', 'the data directory to make')
      .option('--plan <file>', 'restore one member of this plan, from `lifeboat plan -o` or `--bundle`')
      .option('--check', 'try everything short of changing anything; etcd may still be running')
      .option('--force', 'move existing data aside, unless etcd is running on it; it is never deleted')
      .option('--owner <user[:group]>', 'who etcd runs as (default: as its unit, its pod or its old data shows)')
      .option(
        '--late',
        'vouch that this member has never started in the restored cluster, where its peers cannot be asked',
      )
      .option('--tool <etcdutl|path>', "have etcd's own tool write the data directory: the one on PATH, or this one")
      .option('--termination-log <file>', 'write the reason for a failure here, for an init container')
      .optionsGroup('As in etcdutl:')
      .option('--name <name>', "this member's name")
      .option('--initial-cluster <list>', 'name=peer URL, for every member')
      .option('--initial-cluster-token <token>', "the new cluster's token")
      .option('--initial-advertise-peer-urls <list>', "this member's peer URLs (default: those in --initial-cluster)")
      .option('--wal-dir <dir>', 'a separate directory for the write-ahead log')
      .option('--bump-revision <count>', 'add this to the restored revision', wholeNumber)
      .option('--mark-compacted', 'mark the bumped revision compacted')
      .option(
        '--initial-memory-map-size <bytes>',
        "the size of the database's first memory map, with --tool",
        wholeNumber,
      )
      .option('--skip-hash-check', 'accepted and ignored: the hash is always checked')
      .optionsGroup('Options:'),
  shared: [bumpOptions, healOptions, compactOption, pointOptions, sourceOptions],
  settingsFile(read, { ifEmpty }) {
    try {
      // In the file it is the age at which a backup is late, and here the age at which one is refused.
      return read({ ignored: ['maxAge'] });
    } catch (error) {
      // A slip in the agent's file must not keep a healthy etcd from starting.
      if (!ifEmpty) throw error;
      fileError = toLifeboatError(error);
    }
  },
  async run(cli, flags, id) {
    limitYoungHeap();
    if (wantsHealing(flags)) return heal(cli, pointRequest(flags, id), flags, fileError);
    const result = await restoreAsAsked(cli, flags, id);
    await cli.print(result, () => describeRestore(result, flags.plan));
  },
});
