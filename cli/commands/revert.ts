import { LifeboatError, usage } from '../../shared/core/errors.ts';
import { plural, printable } from '../../shared/core/text.ts';
import { backupOptions } from '../../shared/jobs/backup/backup.ts';
import type { RevertRequest } from '../../shared/jobs/revert/aim.ts';
import { commandName } from '../../shared/jobs/revert/objects.ts';
import { pointWords } from '../../shared/jobs/revert/remedies.ts';
import { revert } from '../../shared/jobs/revert/revert.ts';
import { TAKE_A_BACKUP } from '../../shared/jobs/revert/safety.ts';
import type { Step } from '../../shared/jobs/revert/steps.ts';
import { parseObjectKey } from '../../shared/kubernetes/object-keys.ts';
import { define } from '../command.ts';
import { type KeyFlags, toRange, viewerOf, viewOptions } from '../key-options.ts';
import { bytesJson, escaped } from '../key-views.ts';
import { decoderFor, encryptionOption, type ObjectFlags, selectorOptions, selectsObjects } from '../object-options.ts';
import { etcdOptions, ID_ARGUMENT, recipientOptions } from '../options.ts';

const NOTES: Record<string, string> = {
  keep: 'it did not exist then; --delete-extra removes it',
  skip: 'its lease has ended',
  conflict: 'NOT WRITTEN: someone changed it meanwhile',
  'address-taken': 'NOT WRITTEN: another Service took its address meanwhile',
  'too-large': "NOT WRITTEN: above etcd's request limit",
  'lease-ended': 'not written: its lease has ended',
};

function toLine(step: Step, prefix?: string): string {
  const note = step.note ?? NOTES[step.outcome ?? step.action];
  const place = prefix && parseObjectKey(prefix, step.key);
  const name = place ? printable(commandName(place)) : escaped(step.key);
  return `${step.action.padEnd(6)} ${name}${note ? `  (${printable(note)})` : ''}`;
}

const isRefused = ({ action, outcome = 'written' }: Step) =>
  action === 'blocked' || (outcome !== 'written' && outcome !== 'lease-ended');

/** No kind starts with a digit, and every id does. */
const isId = (word: string) => word === 'latest' || /^\d/.test(word);

/** Takes `[ID] --prefix P`, `[ID] --key K`, `KIND[/NAME] [ID]` and `[ID] -n NAMESPACE`. */
function readArguments(flags: Flags, first?: string, second?: string): Pick<RevertRequest, 'scope' | 'id'> {
  const { prefix, onlyKey, namespace, allNamespaces, selector, etcdPrefix } = flags;
  const rawChoices = [prefix, onlyKey].filter(Boolean).length;
  if (rawChoices === 1 && !selectsObjects(flags) && second === undefined)
    return { scope: toRange(prefix || onlyKey || '', Boolean(prefix), flags.hex), id: first };

  const words = first === undefined || isId(first) ? [] : [first];
  const saysWhich = words.length ? second === undefined || isId(second) : selectsObjects(flags) && second === undefined;
  if (prefix !== undefined || onlyKey !== undefined || !saysWhich)
    throw usage(
      'Say which keys to put back.',
      'Give one of KIND/NAME, -n NAMESPACE, --prefix PREFIX and --key KEY. If you also give --cert, write --only-key KEY.',
    );
  return {
    scope: { words, flags: { namespace, allNamespaces, selector, etcdPrefix } },
    id: words.length ? second : first,
  };
}

interface Flags extends KeyFlags, ObjectFlags {
  prefix?: string;
  onlyKey?: string;
  timeText?: string;
  deleteExtra?: boolean;
  apply?: boolean;
}

export default define<Flags>({
  description:
    'Show the writes that would put keys or Kubernetes objects in the live cluster back as they were. With --apply, take a safety backup and then make those writes. The safety backup still contains the mistake, so a later revert goes to it only if you give its id. A key that someone changes meanwhile is reported, and is not overwritten.',
  examples: [
    'revert deployment/web -n shop --time "10m ago"',
    'revert --prefix /registry/configmaps/shop/ --revision 81233',
    'revert --key /app/settings --time "10m ago" --apply',
  ],
  setup: (command) =>
    command
      .argument('[objects]', 'KIND or KIND/NAME; leave it out with --prefix or --key, or for all of a namespace')
      .argument(...ID_ARGUMENT)
      .option('--prefix <prefix>', 'put back every key that starts with this')
      .option(
        '--only-key <key>',
        "put back this one key. You can also write --key, unless you give --cert: then --key is the certificate's private key",
      )
      .option('--delete-extra', 'also remove keys that did not exist then')
      .option('--apply', 'write to the cluster; without this, nothing is changed')
      .option('--skip-hash-check', 'with --file, accept a copy of the file member/snap/db, which has no checksum')
      .on('option:time', (text) => command.setOptionValue('timeText', text)),
  shared: [selectorOptions, encryptionOption, viewOptions, recipientOptions, etcdOptions],
  prepare(flags) {
    // --key is also etcdctl's private key, which comes only with a certificate.
    if (flags.key && !flags.cert && !flags.prefix && !flags.onlyKey)
      return { ...flags, onlyKey: String(flags.key), key: undefined };
    return flags;
  },
  async run(cli, flags, first, second) {
    const { deleteExtra, apply, skipHashCheck = false } = flags;
    const { scope, id } = readArguments(flags, first, second);
    const decoder = await decoderFor(flags);
    const needsStore = apply || (!flags.file && cli.way !== 'url');
    const store = needsStore ? await cli.store() : undefined;
    const { steps, prefix, ...result } = await revert(
      viewerOf(cli, { apply }),
      { ...flags, id, scope, skipHashCheck },
      { decoder, deleteExtra, backup: backupOptions(await cli.deployed()), apply, store },
    );

    const changes = steps.map(({ key, action, outcome = null, note }) => ({
      ...bytesJson('key', key),
      action,
      outcome,
      note,
    }));
    const lines = steps.map((step) => toLine(step, prefix));
    const written = plural(steps.filter(({ outcome }) => outcome === 'written').length, 'key');
    const safetyNote = result.backupId
      ? ` The state before is in snapshot ${result.backupId}, which is the newest until the next backup.`
      : '';
    const summary = apply
      ? `Wrote ${written} as of revision ${result.revision}.${safetyNote}`
      : `Nothing was changed. Add --apply to put these back as of revision ${result.revision}.`;
    await cli.print({ ...result, changes }, () =>
      [...lines, steps.length ? summary : `Nothing differs from revision ${result.revision}.`].join('\n'),
    );

    const { report } = cli.context;
    if (result.backupId) report.info(TAKE_A_BACKUP);
    if (!steps.length && flags.revision !== undefined && flags.revision > 1n)
      report.info(
        `That state includes the change made at revision ${flags.revision}. To undo that change, give --revision ${flags.revision - 1n}.`,
      );
    if (!apply) return;

    const samePoint = pointWords({
      revision: result.revision,
      snapshotId: result.snapshotId ?? undefined,
      file: flags.file,
    });
    const unreadable = steps.filter(({ labelsUnknown }) => labelsUnknown).length;
    const refused = steps.filter(isRefused).length;
    if (refused)
      throw new LifeboatError(
        'conflict',
        `${plural(refused, 'key')} could not be written.`,
        `Look at those keys. To overwrite what they hold now, run this again with ${samePoint}.`,
      );
    if (unreadable)
      throw new LifeboatError(
        'unreadable',
        `The labels of ${plural(unreadable, 'object')} could not be read, so the revert may be incomplete.`,
        `Run this again with --encryption-config and ${samePoint}, or revert each skipped object by its name.`,
      );
  },
});
