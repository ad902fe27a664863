import { type Identity, newIdentity } from '../../shared/age/key-pairs.ts';
import { hasCode, usage } from '../../shared/core/errors.ts';
import { publishFile, withFile } from '../../shared/core/files.ts';
import { isoTime } from '../../shared/core/units.ts';
import { define } from '../command.ts';

const STDOUT = '-';

/** The three lines that `age-keygen` writes. */
function identityFile({ secret, recipient }: Identity): string {
  const created = isoTime().replace(/\.\d+Z$/, 'Z');
  return `# created: ${created}\n# public key: ${recipient}\n${secret}\n`;
}

async function writeIdentity(path: string, identity: Identity): Promise<void> {
  try {
    await publishFile(path, false, (draft) => withFile(draft, 'wx', (file) => file.writeFile(identityFile(identity))));
  } catch (cause) {
    if (!hasCode(cause, 'exists')) throw cause;
    // That error's hint offers --force, which this command does not have.
    const hint = 'Choose another name. keygen never replaces a file, because backups may need the key in it.';
    throw cause.reworded({ hint });
  }
}

export default define<{ output: string }>({
  description:
    'Make a key for encrypted backups, in the format of age-keygen. The file gets the secret key, for --identity. The public key is printed, for --recipient. If every secret key is lost, so is every backup.',
  examples: ['keygen -o lifeboat.key'],
  setup: (command) =>
    command.requiredOption('-o, --output <file>', 'the file to create, or "-" to print the secret key instead'),
  shared: [],
  async run(cli, { output }) {
    if (output === STDOUT && cli.json)
      throw usage('-o - and -w json both need stdout.', 'Name a file, or leave out -w json.');
    const { report } = cli.context;
    const identity = await newIdentity();
    const { recipient } = identity;

    if (output === STDOUT) {
      await cli.write(identityFile(identity));
      report.info(`The public key, for --recipient, is ${recipient}`);
    } else {
      await writeIdentity(output, identity);
      report.info(`Wrote the secret key to ${output}. Its public key, for --recipient, is:`);
      await cli.print({ recipient, path: output }, () => recipient);
    }
    report.warn(
      'If this key is lost, so is every backup that is encrypted to it alone. Nobody can recover them. Keep it away from the cluster and the bucket. Make a second key, keep that somewhere else, and give both as recipients.',
    );
  },
});
