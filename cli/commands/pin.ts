import { setPinned } from '../../shared/jobs/maintain/pin-and-accept.ts';
import { define } from '../command.ts';
import { REASON_OPTION, storeOptions } from '../flags/options.ts';

export const pinCommand = (pin: boolean) =>
  define<{ reason?: string }>({
    description: pin
      ? 'Keep a snapshot until it is unpinned, whatever the retention rules say.'
      : 'Let the retention rules remove a pinned snapshot again.',
    examples: [pin ? 'pin latest --reason "before the upgrade"' : 'unpin 20261225T030000412Z-9f3a61c2'],
    setup: (command) => command.argument('<id>', 'a snapshot id, or "latest"').option(...REASON_OPTION),
    shared: [storeOptions],
    async run(cli, { reason }, id = '') {
      const manifest = await setPinned(await cli.store(), id, pin, reason);
      await cli.print(manifest, () => `${manifest.id} is ${pin ? 'pinned' : 'not pinned'}.`);
    },
  });

export default pinCommand(true);
