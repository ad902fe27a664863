import { plural } from '../../shared/core/text.ts';
import { reindex } from '../../shared/jobs/maintain/reindex.ts';
import { define } from '../command.ts';
import { storeOptions } from '../flags/options.ts';

export default define({
  description:
    "Rebuild a cluster's rows in the table from the bucket, including which snapshots are pinned, held or corrupt. This deletes nothing.",
  examples: ['reindex --stack EtcdLifeboat', 'reindex --bucket my-backups --table new-table --cluster prod'],
  shared: [storeOptions],
  async run(cli) {
    const result = await reindex(await cli.store());
    await cli.print(
      result,
      () =>
        `Indexed ${plural(result.indexed, 'snapshot')}. The table already listed ${result.current}, and ${result.skipped.length} had to be left out.`,
    );
  },
});
