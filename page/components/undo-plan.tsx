import { queryText } from '../api/client.ts';
import type { UndoPlan as Plan, Undo, UndoStep } from '../api/types.ts';
import { useAnswer } from '../api/use-answer.ts';
import { number, plural } from '../state/words.ts';
import { Command } from './command.tsx';
import { Empty, Failure, Loaded, Prose } from './states.tsx';

const Step = ({ step }: { step: UndoStep }) => (
  <tr class={step.writes || step.action === 'blocked' ? '' : 'quiet'}>
    <td>
      <span class={`tag ${step.action}`}>{step.action}</span>
    </td>
    <td class="wraps">{step.object}</td>
    <td class="quiet">{step.namespace}</td>
    <td class="wraps quiet">
      {step.fields.length > 0 && <code>{step.fields.join(', ')} </code>}
      <Prose text={step.note ?? ''} />
    </td>
  </tr>
);

const unlistedIn = ({ steps, total }: Plan) => steps.reduce((left, { count }) => left - count, total);

const Steps = ({ plan }: { plan: Plan }) => (
  <table aria-label="Steps">
    <thead>
      <tr>
        <th>Action</th>
        <th>Object ({plural(plan.writes, 'write')})</th>
        <th>{plan.steps.some(({ namespace }) => namespace) && 'Namespace'}</th>
        <th>Note</th>
      </tr>
    </thead>
    <tbody>
      {plan.steps.map((step, index) => (
        <Step key={index} step={step} />
      ))}
      {unlistedIn(plan) > 0 && (
        <tr>
          <td colSpan={4} class="quiet">
            The command lists {number(unlistedIn(plan))} more.
          </td>
        </tr>
      )}
    </tbody>
  </table>
);

const Planned = ({ plan }: { plan: Plan }) => (
  <>
    {plan.refusal && <Failure problem={plan.refusal} isWarning />}
    {plan.total > 0 && <Steps plan={plan} />}
    {!plan.refusal && !plan.total && <Empty title="The plan has nothing to write" />}
  </>
);

function PlanOf({ undo }: { undo: Undo }) {
  const chosen = useAnswer('command', undo);
  // The server answers nothing else while it plans, so the command is asked for first.
  const planned = useAnswer('plan', chosen.answer ? undo : null);
  const plan = planned.answer;
  return (
    <Loaded asked={chosen} class="plan">
      {({ command, warning }) => (
        <>
          {warning && <Failure problem={{ message: warning, hint: 'Look at its versions before you apply it.' }} />}
          <div class="commands">
            <Command label="Preview" text={command} />
            {plan?.applyCommand && <Command label="Apply" text={plan.applyCommand} />}
            {plan && !plan.refusal && (
              <p class="quiet small">
                <Prose text={plan.caveat} />
              </p>
            )}
          </div>
          <Loaded asked={planned}>{(answer) => <Planned plan={answer} />}</Loaded>
        </>
      )}
    </Loaded>
  );
}

/** The key drops the last plan at once, so that nobody copies the command of another row. */
export const UndoPlan = ({ undo }: { undo: Undo }) => <PlanOf key={queryText(undo)} undo={undo} />;
