import { usage } from '../../shared/core/errors.ts';
import { plural } from '../../shared/core/text.ts';
import { uidOf } from '../../shared/jobs/undo/objects.ts';
import { hasFailed, isObjectStep, type ObjectStep, writes } from '../../shared/jobs/undo/plan-steps.ts';
import { rowName, rowsOf } from '../../shared/jobs/undo/step-rows.ts';
import { undelete } from '../../shared/jobs/undo/undelete.ts';
import type { UndoResult } from '../../shared/jobs/undo/undo.ts';
import { objectName } from '../../shared/kubernetes/object-keys.ts';
import { define } from '../command.ts';
import { viewOptions } from '../flags/key-options.ts';
import { encryptionOption, objectArguments, selectorOptionsWith } from '../flags/object-options.ts';
import { etcdOptions, recipientOptions } from '../flags/options.ts';
import { selectorRequest } from '../flags/requests.ts';
import { type PeriodFlags, periodOf, periodOptions } from '../flags/times.ts';
import { table } from '../process/terminal.ts';
import { backupsText, noteOf, runUndo, stepJson, type UndoFlags, undoOptions } from '../undo-command.ts';

const SOURCES = {
  cluster: "etcd's own history",
  journal: 'the journal',
  snapshot: 'a snapshot',
  file: 'the file',
};

function fateOf(step: ObjectStep): string {
  if (!step.outcome) return step.action;
  if (step.outcome === 'written') return 'restored';
  return hasFailed(step) ? 'FAILED' : 'skip';
}

/** Problems come last, where the eye rests. */
function toRows(steps: ObjectStep[]): string[][] {
  const rank = (step: ObjectStep) => (hasFailed(step) ? 2 : Number(!writes(step)));
  return rowsOf(steps.toSorted((a, b) => rank(a) - rank(b))).map(({ step, count }) => [
    fateOf(step),
    step.stored.place.namespace ?? '',
    rowName(step, count),
    noteOf(step) ?? '',
  ]);
}

function summaryOf({ steps, applied, revision, from }: UndoResult): string {
  const state = from === 'history' ? 'from before each deletion' : `as of revision ${revision}, from ${SOURCES[from]}`;
  const planned = steps.filter(writes);
  const blocked = steps.filter(hasFailed);
  if (!planned.length && blocked.length)
    return `Nothing was changed: ${plural(blocked.length, 'object')} cannot come back ${state}. The notes say why.`;
  if (!planned.length) return `Nothing was changed: there is nothing to write ${state}.`;
  if (!applied) return `Nothing was changed. Add --apply to bring back ${plural(planned.length, 'object')} ${state}.`;
  const written = planned.filter(({ outcome }) => outcome === 'written');
  return `Brought back ${plural(written.length, 'object')} ${state}.`;
}

function toText(result: UndoResult): string {
  const rows = [['ACTION', 'NAMESPACE', 'OBJECT', 'NOTE'], ...toRows(result.steps.filter(isObjectStep))];
  return [table(rows), summaryOf(result), ...backupsText(result)].join('\n');
}

const toJson = (step: ObjectStep) => ({
  key: step.key.toString(),
  object: objectName(step.stored.place),
  namespace: step.stored.place.namespace ?? null,
  uid: uidOf(step.stored) ?? null,
  ...stepJson(step),
  fields: step.fields,
});

/** Takes `KIND/NAME...`, `KIND NAME...`, `KIND,KIND` and nothing, each perhaps with an id. */
function readArguments(args: (string | undefined)[]): { objects: string[]; id?: string } {
  const { words, id } = objectArguments(args);
  const [first = '', ...rest] = words;
  const names = words.filter((word) => word.includes('/'));
  if (names.length === words.length || !rest.length) return { objects: words, id };
  if (!names.length) return { objects: rest.map((name) => `${first}/${name}`), id };
  throw usage(
    `"${words.join(' ')}" mixes two ways to name objects.`,
    "Write KIND/NAME for each, such as deployment/web service/web. A snapshot's id comes last.",
  );
}

type Flags = UndoFlags & PeriodFlags & { replace?: boolean; cancelDeletion?: boolean };

export default define<Flags>({
  description:
    'Show how deleted Kubernetes objects or a Helm release would come back, with everything that was deleted with them, each as it was before its deletion began. With --apply, take a safety backup, write the objects with their UIDs, watch that they stay, and store the repaired state. What exists now is overwritten only with --replace.',
  examples: [
    'undelete namespace/shop --apply',
    'undelete deployment/web service/web -n shop',
    'undelete release/shop -n shop',
    'undelete configmaps -A --since 10m',
    'undelete --since 14:00 --until 14:10',
  ],
  setup(command) {
    command
      .usage('[options] [kind/name... | kind] [id]')
      .argument(
        '[what...]',
        'objects or release/NAME, or kinds with --since; then the snapshot to take the objects from (default: the last state before each deletion)',
      )
      .option('--replace', 'give objects that were made again their old content, and an unbound claim its old volume')
      .option('--cancel-deletion', 'stop a deletion that is under way, such as one that waits for a finalizer');
    periodOptions('what was deleted')(command);
  },
  shared: [
    undoOptions,
    selectorOptionsWith('"default"; with no kind or name, every namespace'),
    encryptionOption,
    ...viewOptions,
    recipientOptions,
    etcdOptions,
  ],
  async run(cli, flags, ...args) {
    const { replace, cancelDeletion, since, until } = flags;
    const period = periodOf(flags);
    const timeText = period ? `${since} to ${until}` : flags.timeText;
    const asked = {
      ...readArguments(args.flat()),
      ...selectorRequest(flags),
      period,
      timeText,
      replace,
      cancelDeletion,
    };
    await runUndo(cli, flags, (viewer, request, options) => undelete(viewer, { ...request, ...asked }, options), {
      json: (steps) => ({ objects: steps.filter(isObjectStep).map(toJson) }),
      text: toText,
    });
  },
});
