import { init, type Prepared } from '../../shared/jobs/setup/init.ts';
import { define } from '../command.ts';
import { storeOptions } from '../flags/options.ts';

function describe(kind: string, { name, created, turnedOn, off }: Prepared): string {
  const sentences = [`The ${kind} ${name} ${created ? 'was created' : 'already exists'}.`];
  if (turnedOn) sentences.push(`Turned on: ${turnedOn.join(', ')}.`);
  if (off) sentences.push(`Not turned on: ${off.join(', ')}.`);
  return sentences.join(' ');
}

export default define({
  description:
    'Create the bucket or the folder, for use without CDK, and the table if you name one. After an interruption, run it again: it turns on the settings that are missing. A bucket or a table that someone else has set up is left as it is.',
  examples: ['init --bucket my-backups', 'init --bucket my-backups --table my-backups'],
  shared: [storeOptions],
  async run(cli) {
    const result = await init(await cli.store());
    const lines = Object.entries(result).map(([kind, prepared]) => describe(kind, prepared));
    await cli.print(result, () => lines.join('\n'));
  },
});
