import { LifeboatError, usage } from '../../shared/core/errors.ts';
import { plural, someOf } from '../../shared/core/text.ts';
import { SECOND } from '../../shared/core/units.ts';
import { backupOptions } from '../../shared/jobs/backup/backup.ts';
import { commandName, uidOf } from '../../shared/jobs/revert/objects.ts';
import { TAKE_A_BACKUP } from '../../shared/jobs/revert/safety.ts';
import { isNotBack, undelete } from '../../shared/jobs/undelete/undelete.ts';
import type { Item } from '../../shared/jobs/undelete/undelete-plan.ts';
import { objectName, resourceName } from '../../shared/kubernetes/object-keys.ts';
import type { ViewRequest } from '../../shared/points/view.ts';
import { define } from '../command.ts';
import { cacheOptions, viewerOf } from '../key-options.ts';
import {
  decoderFor,
  encryptionOption,
  etcdPrefixOption,
  type ObjectFlags,
  objectArguments,
} from '../object-options.ts';
import { duration, etcdOptions, recipientOptions, sourceOptions } from '../options.ts';
import { pointOptions } from '../point-options.ts';
import { table } from '../terminal.ts';

const DEFAULT_SETTLE = 10 * SECOND;
/** More objects than this of one kind, with the same fate, share a row. */
const MAX_ROWS_ALIKE = 5;
const MAX_NAMES_IN_ERROR = 10;

const OUTCOMES: Record<string, string> = {
  conflict: 'something else took its name meanwhile. Delete that, and run this again',
  'address-taken': 'another Service took its address meanwhile. Run this again to see which',
  'too-large': "it is above etcd's request limit",
  'lease-ended': 'its etcd lease has ended',
  unlinked: 'it is there, but without its ownerReferences. Run this again',
  removed: 'it was removed again. Look at its owners, and at the controllers that manage it',
};

const SOURCES = {
  cluster: "etcd's own history",
  journal: 'the journal',
  snapshot: 'a snapshot',
  file: 'the file',
};

const noteOf = ({ outcome, note }: Item) => OUTCOMES[outcome ?? ''] ?? note;

function fateOf(item: Item): string {
  if (!item.outcome) return item.action;
  if (item.outcome === 'written') return 'restored';
  return isNotBack(item) ? 'FAILED' : 'skip';
}

function toRows(items: Item[]): string[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const { place } = item.stored;
    // Every problem gets a row of its own.
    const likeness = isNotBack(item)
      ? item.stored.key
      : [place.folder, place.namespace, fateOf(item), noteOf(item)].join();
    const group = groups.get(likeness) ?? [];
    groups.set(likeness, group);
    group.push(item);
  }
  const row = (item: Item, name: string) => [fateOf(item), item.stored.place.namespace ?? '', name, noteOf(item) ?? ''];
  return [...groups.values()].flatMap((group) => {
    const [first] = group;
    const maxRows = first?.action === 'skip' ? 1 : MAX_ROWS_ALIKE;
    if (!first || group.length <= maxRows) return group.map((item) => row(item, objectName(item.stored.place)));
    return [row(first, `${resourceName(first.stored.place)} (${group.length})`)];
  });
}

/** Problems come last, where the eye rests. */
function inReadingOrder(items: Item[]): Item[] {
  const rank = (item: Item) => (isNotBack(item) ? 2 : Number(item.action === 'skip' || item.action === 'keep'));
  return items.toSorted((a, b) => rank(a) - rank(b));
}

function summaryOf({ items, applied, revision, from, backupId }: Awaited<ReturnType<typeof undelete>>): string {
  const state = `as of revision ${revision}, from ${SOURCES[from]}`;
  const planned = items.filter(({ action }) => action === 'create' || action === 'link');
  const blocked = items.filter(isNotBack);
  if (!planned.length && blocked.length)
    return `Nothing was changed: ${plural(blocked.length, 'object')} cannot come back ${state}. The notes say why.`;
  if (!planned.length) return `Nothing was changed: there is nothing to write ${state}.`;
  if (!applied) return `Nothing was changed. Add --apply to bring back ${plural(planned.length, 'object')} ${state}.`;
  const written = planned.filter(({ outcome }) => outcome === 'written');
  return `Brought back ${plural(written.length, 'object')} ${state}.\nThe state before is in snapshot ${backupId}.`;
}

const toJson = (item: Item) => ({
  key: item.stored.key,
  object: objectName(item.stored.place),
  namespace: item.stored.place.namespace ?? null,
  uid: uidOf(item.stored) ?? null,
  action: item.action,
  outcome: item.outcome ?? null,
  note: noteOf(item) ?? null,
});

function incomplete(missing: Item[]): LifeboatError {
  const names = missing.map(({ stored }) => commandName(stored.place));
  return new LifeboatError(
    'conflict',
    `${plural(missing.length, 'object')} did not come back: ${someOf(names, MAX_NAMES_IN_ERROR)}.`,
    'The note beside each says what to do. The same command then writes what is left.',
  );
}

/** Takes `KIND/NAME [ID]` and `KIND NAME [ID]`. */
function readArguments(args: (string | undefined)[]): { object: string; id?: string } {
  const [first = '', second, third] = args;
  if (first.includes('/') && third === undefined) return { object: first, id: second };
  const { words, id } = objectArguments(args);
  if (words.length !== 2)
    throw usage(
      `"${words.join(' ')}" is not one object.`,
      'Write KIND/NAME, such as namespace/shop or deployment/web.',
    );
  return { object: words.join('/'), id };
}

interface Flags extends ViewRequest, ObjectFlags {
  timeText?: string;
  apply?: boolean;
  settle?: number;
}

export default define<Flags>({
  description:
    'Show how a deleted Kubernetes object would come back, with everything that was deleted with it, as it was before the deletion began. With --apply, take a safety backup, write the objects with their UIDs, and watch that they stay. What exists now is never overwritten.',
  examples: [
    'undelete namespace/shop --apply',
    'undelete deployment/web -n shop --time "10m ago"',
    'undelete crd/widgets.example.com',
  ],
  setup: (command) =>
    command
      .usage('[options] <kind/name> [id]')
      .argument(
        '<what...>',
        'KIND/NAME or KIND NAME; then the snapshot to take the objects from (default: the last state before the deletion)',
      )
      .option('-n, --namespace <name>', 'the namespace of the object (default: "default")')
      .option('--apply', 'write to the cluster; without this, nothing is changed')
      .option(
        '--settle <duration>',
        'afterwards, watch until nothing has been removed for this long (default: 10s)',
        duration,
      )
      .option('--file <path>', 'read this local snapshot file, plain or compressed, instead of the store')
      .option('--skip-hash-check', 'with --file, accept a copy of the file member/snap/db, which has no checksum')
      .on('option:time', (text) => command.setOptionValue('timeText', text)),
  shared: [
    etcdPrefixOption,
    encryptionOption,
    pointOptions,
    sourceOptions,
    cacheOptions,
    recipientOptions,
    etcdOptions,
  ],
  async run(cli, flags, ...args) {
    const { apply, settle = DEFAULT_SETTLE, skipHashCheck = false } = flags;
    const { object, id } = readArguments(args.flat());
    const decoder = await decoderFor(flags);
    const needsStore = apply || (!flags.file && cli.way !== 'url');
    const store = needsStore ? await cli.store() : undefined;
    const result = await undelete(
      viewerOf(cli, { apply }),
      { ...flags, object, id, skipHashCheck },
      { decoder, apply, store, settle, backup: backupOptions(await cli.deployed()) },
    );

    const { items, ...facts } = result;
    const rows = [['ACTION', 'NAMESPACE', 'OBJECT', 'NOTE'], ...toRows(inReadingOrder(items))];
    await cli.print({ ...facts, objects: items.map(toJson) }, () => `${table(rows)}\n${summaryOf(result)}`);
    if (result.backupId) cli.context.report.info(TAKE_A_BACKUP);
    const missing = items.filter(isNotBack);
    if (apply && missing.length) throw incomplete(missing);
  },
});
