// An undo's plan, from the planner of `revert` and `undelete`. Nothing here can write: it has no connection to etcd.
import { LifeboatError } from '../../core/errors.ts';
import { escaped } from '../../core/escapes.ts';
import { printable } from '../../core/text.ts';
import { hasFailed, isObjectStep, type Step, writes } from '../undo/plan-steps.ts';
import { makePlan, scopeOf } from '../undo/planning.ts';
import { remediesFor } from '../undo/remedies.ts';
import { type Row, rowName, rowsOf } from '../undo/step-rows.ts';
import type { OpenedPast } from './opened-past.ts';
import type { Undo, UndoCommand, UndoPlan, UndoStep } from './routes.ts';
import { readingOnce, storedPresent } from './stored-present.ts';
import { type Remedy, remedyFor } from './undo-choices.ts';

const MAX_ROWS = 500;
/** The planner holds all that may go with an object: its namespace, or for a cluster-wide one the whole cluster. */
const MAX_IN_SCOPE = 15_000;

const PREVIEW = 'Run the command without --apply. It prints the plan, and writes nothing.';

function requireRoom(count: number): void {
  if (count <= MAX_IN_SCOPE) return;
  const [needed, most] = [count, MAX_IN_SCOPE].map((each) => each.toLocaleString('en'));
  throw new LifeboatError(
    'too-large',
    `This plan depends on ${needed} objects, and the page plans only with up to ${most}.`,
    PREVIEW,
  );
}

/** Against an old state, a plan would show writes that the command does not make, and leave out some that it does. */
function requireNewest({ findings, request }: OpenedPast): void {
  if (!request.file && !findings.coverage.endsEarly) return;
  const reason = request.file
    ? 'A file does not show how the cluster is now'
    : 'The cluster has changed since the end of this period';
  throw new LifeboatError(
    'not-recoverable',
    `${reason}, so the page cannot tell what the command would write.`,
    PREVIEW,
  );
}

async function stepsOf(past: OpenedPast, { choose, isPointNamed, manner }: Remedy): Promise<Step[]> {
  const { index, names, request } = past;
  requireNewest(past);
  const { revision, choice, versionOf: given } = await choose();
  const end = index.endOf(revision);
  const versionOf = given ?? ((key: number) => index.versionAt(key, end));
  // The planner would come to the same, but only by parsing every key.
  const inScope = scopeOf(choice.objects?.places ?? []);
  const mayBeInScope = names.inGroups(({ place }) => !place || inScope(place));
  const isObjectInScope = (key: number) =>
    mayBeInScope(key) && names.groupOf(key).place && versionOf(key) !== undefined;
  if (choice.objects) requireRoom(index.sorted.filter(isObjectInScope).length);

  const editor = readingOnce(past);
  const earlier = index.stateOf(revision, (key) => (mayBeInScope(key) ? versionOf(key) : undefined), editor);
  const remedies = remediesFor({ revision: String(revision) }, isPointNamed, request.etcdPrefix);
  if (given) remedies.point = `--since revision:${revision + 1n}`;
  const { steps } = await makePlan(storedPresent(past, editor), choice, { earlier, editor, remedies, manner });
  return steps;
}

const show = ({ paste }: OpenedPast, { step, count }: Row): UndoStep => ({
  count,
  action: step.action,
  writes: writes(step),
  object: isObjectStep(step) ? printable(rowName(step, count)) : escaped(step.key),
  namespace: step.stored?.place.namespace ? printable(step.stored.place.namespace) : null,
  note: step.note ? printable(paste.text(step.note)) : null,
  fields: step.fields?.map(printable) ?? [],
});

/** It takes no planning, so the page shows it while a long plan is still being made. */
export function undoCommand(past: OpenedPast, undo: Undo): UndoCommand {
  const { command, warning = null } = remedyFor(past, undo);
  return { command: past.paste.command(command), warning };
}

export async function plan(past: OpenedPast, undo: Undo): Promise<UndoPlan> {
  const { axis, paste } = past;
  const remedy = remedyFor(past, undo);
  const { revision, asOf } = axis.momentAt().moment;
  const caveat = `This was planned against the last state that is open here: revision ${revision}${asOf ? `, as of ${asOf}` : ''}. The command plans again against the live cluster, which may differ.`;
  try {
    const steps = await stepsOf(past, remedy);
    const rank = (step: Step) => (hasFailed(step) ? 0 : 2 - Number(writes(step)));
    const first = rowsOf(steps.toSorted((a, b) => rank(a) - rank(b))).slice(0, MAX_ROWS);
    const counts = { total: steps.length, writes: steps.filter(writes).length };
    const applyCommand = counts.writes ? `${paste.command(remedy.command)} --apply` : null;
    return { caveat, ...counts, applyCommand, steps: first.map((row) => show(past, row)), refusal: null };
  } catch (error) {
    if (!(error instanceof LifeboatError)) throw error;
    const refusal = { code: error.code, message: paste.text(error.message), hint: paste.text(error.hint) };
    return { caveat, applyCommand: null, total: 0, writes: 0, steps: [], refusal };
  }
}
