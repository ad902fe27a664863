import { journalInterval } from '../../shared/config/journal-interval.ts';
import { plural } from '../../shared/core/text.ts';
import { journal, journalOptions } from '../../shared/jobs/journal/journal.ts';
import { define } from '../command.ts';
import { addSettings, etcdOptions, recipientOptions, storeOptions } from '../flags/options.ts';
import { limitYoungHeap } from '../process/young-heap.ts';

export default define({
  description:
    'Store every change since the last snapshot or journal run, so that you can restore to a point between snapshots. If etcd no longer has those changes, record the gap and take a full backup.',
  examples: ['journal --endpoints etcd-1,etcd-2,etcd-3', 'journal --follow', 'journal --follow --interval 1s'],
  setup: (command) => addSettings(command, ['follow', 'interval', 'maxBacklog']),
  shared: [storeOptions, recipientOptions, etcdOptions],
  async run(cli) {
    limitYoungHeap();
    const settings = await cli.deployed();
    const followUntil = settings.isOn('follow') ? Number.POSITIVE_INFINITY : undefined;
    const interval = journalInterval(settings, 'interval');
    const result = await journal(await cli.storeToFill(), { ...journalOptions(settings), followUntil, interval });
    await cli.print(
      result,
      () =>
        `Stored up to revision ${result.revision}, in ${plural(result.segments, 'segment')} and ${plural(result.snapshots.length, 'snapshot')}.`,
    );
  },
});
