import { accept } from '../../shared/jobs/maintain/pin-and-accept.ts';
import { define } from '../command.ts';
import { REASON_OPTION, storeOptions } from '../flags/options.ts';

export default define<{ reason?: string }>({
  description:
    'Confirm that a wiped or restored cluster is now as you want it. Such a change is called a reset, and until you accept it, "latest" is refused. Afterwards "latest" means the newest snapshot again, and the last snapshot from before the reset is kept for 30 days. The same goes for a large delete that was intended.',
  examples: ['accept --stack EtcdLifeboat --reason "restored after the outage"'],
  setup: (command) => command.option(...REASON_OPTION),
  shared: [storeOptions],
  async run(cli, { reason }) {
    const store = await cli.store();
    const accepted = await accept(store, reason);
    if (!accepted.length) await cli.warnIfOnlyOthers(store, `There are no snapshots of ${store.root}.`);
    const lines = accepted.map(
      (id) => `Accepted the reset. The last snapshot from before it, ${id}, is kept for 30 days.`,
    );
    await cli.print({ accepted }, () => lines.join('\n') || 'There is no reset to accept.');
  },
});
