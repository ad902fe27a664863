import type { PointRequest } from '../../shared/history/choose-point.ts';
import { fetchSnapshot } from '../../shared/jobs/restore/fetch.ts';
import { describePoint } from '../../shared/points/point.ts';
import { define } from '../command.ts';
import { RESTORE_ID_ARGUMENT, sourceOptions } from '../flags/options.ts';
import { compactOption, pointOptions } from '../flags/point-options.ts';
import { pointRequest } from '../flags/requests.ts';

export default define<PointRequest & { output: string; force?: boolean }>({
  description:
    "Download a snapshot as a plain file, which etcd's own etcdutl can restore. The file appears only once every checksum has matched.",
  examples: ['fetch --stack EtcdLifeboat -o snapshot.db', 'fetch --time "10m ago" --compact -o snapshot.db'],
  setup: (command) =>
    command
      .argument(...RESTORE_ID_ARGUMENT)
      .requiredOption('-o, --output <file>', 'the file to write')
      .option('--force', 'replace the file if it exists'),
  shared: [compactOption, pointOptions, sourceOptions],
  async run(cli, flags, id) {
    const { output, force = false } = flags;
    const { point, file } = await fetchSnapshot(await cli.source(), pointRequest(flags, id), output, force);
    const written = { path: output, revision: String(point.revision), ...file };
    await cli.print({ ...point.base, file: written }, () => `Wrote ${output}: ${describePoint(point)}.`);
  },
});
