// Which steps share a row when a plan is shown, so that a thousand Pods that are left out do not hide what matters.
import { groupBy } from '../../core/order.ts';
import { objectName, resourceName } from '../../kubernetes/object-keys.ts';
import { hasFailed, type ObjectStep, type Step, writes } from './plan-steps.ts';

/** More objects than this of one kind share a row once they are written. A plan names each. */
const MAX_ROWS_WRITTEN = 100;

/** `step` stands for `count` that are alike. */
export interface Row<Kind extends Step = Step> {
  step: Kind;
  count: number;
}

function maxRowsLike(step: Step): number {
  if (!writes(step)) return 1;
  return step.outcome ? MAX_ROWS_WRITTEN : Infinity;
}

/** A problem and a plain key are like nothing else. */
function likenessOf(step: Step): string {
  const { stored, action, outcome, note } = step;
  if (!stored || hasFailed(step)) return step.key.toString('hex');
  return JSON.stringify([stored.place.folder, stored.place.namespace, action, outcome, note]);
}

export const rowsOf = <Kind extends Step>(steps: Kind[]): Row<Kind>[] =>
  groupBy(steps, likenessOf).flatMap((group) => {
    const [first] = group;
    if (first && group.length > maxRowsLike(first)) return [{ step: first, count: group.length }];
    return group.map((step) => ({ step, count: 1 }));
  });

/** Such as `pod/web`, or `pod (75)`. */
export const rowName = ({ stored: { place } }: ObjectStep, count: number) =>
  count > 1 ? `${resourceName(place)} (${count})` : objectName(place);
