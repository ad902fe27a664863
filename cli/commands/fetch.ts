import { DISTRIBUTION_NAMES } from '../../shared/config/distributions/names.ts';
import type { SettingValues } from '../../shared/config/variables.ts';
import type { PointRequest } from '../../shared/history/choose-point.ts';
import { type FetchOptions, fetchSnapshot } from '../../shared/jobs/restore/fetch.ts';
import { describePoint } from '../../shared/points/point.ts';
import { define } from '../command.ts';
import { RESTORE_ID_ARGUMENT, sourceOptions } from '../flags/options.ts';
import { compactOption, pointOptions } from '../flags/point-options.ts';
import { pointRequest } from '../flags/requests.ts';
import { limitYoungHeap } from '../process/young-heap.ts';

/** Their restores never bump, and start from one file. kubeadm's members may each fetch their own. */
const NEED_BUMP = DISTRIBUTION_NAMES.filter((name) => name !== 'kubeadm');

export default define<PointRequest & FetchOptions & SettingValues>({
  description:
    "Download a snapshot as a plain file, which etcd's own etcdutl can restore. The file appears only once every checksum has matched.",
  examples: [
    'fetch --stack EtcdLifeboat -o snapshot.db',
    'fetch --time "10m ago" --compact -o snapshot.db',
    'fetch --kubernetes -o snapshot.db',
  ],
  setup: (command) =>
    command
      .argument(...RESTORE_ID_ARGUMENT)
      .requiredOption('-o, --output <file>', 'the file to write')
      .option('--force', 'replace the file if it exists')
      .option(
        '--kubernetes',
        'raise the revision in the file and mark it compacted, so that clients drop their caches',
      ),
  shared: [compactOption, pointOptions, sourceOptions],
  hasOwnKubeadm: true,
  settingsFile: (read) => read({ used: NEED_BUMP }),
  async run(cli, flags, id) {
    limitYoungHeap();
    const { output, force } = flags;
    const kubernetes = flags.kubernetes || NEED_BUMP.some((name) => flags[name]);
    const options = { output, force, kubernetes };
    const { point, file } = await fetchSnapshot(await cli.source(), pointRequest(flags, id), options);

    const lines = [`Wrote ${output}: ${describePoint(point)}.`];
    if (file.bumpRevision) {
      lines.push(
        `Its revision is raised by ${file.bumpRevision}, and marked compacted.`,
        'Restore every member from this one file: another fetch would choose another revision.',
      );
    }
    const written = { path: output, revision: String(point.revision), ...file };
    await cli.print({ ...point.base, file: written }, () => lines.join('\n'));
  },
});
