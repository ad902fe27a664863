// What `undelete` does where another object has the name now, as after GitOps has made it again.
import { someOf } from '../../core/text.ts';
import { LAST_APPLIED } from '../../kubernetes/object.ts';
import { CLAIMS, comesWithNamespace, controllerOf, isContainer, type Stored, VOLUMES } from './objects.ts';
import { blocked, type Facts, type Wish } from './plan-steps.ts';
import { hasOldVolume, reboundClaim, whyNotRebound } from './rebinding.ts';
import { type Reversion, reversionOf } from './reverted.ts';

const TAKEN = 'another object has its name now';

/** A workload's record of its own rollouts. One that was made again keeps its own. */
export const isRolloutHistory = (stored: Stored) =>
  ['replicasets', 'controllerrevisions'].includes(stored.place.folder) && controllerOf(stored) !== undefined;

function judgeClaim(old: Stored, live: Stored, { replaces }: Wish, facts: Facts): Reversion {
  if (hasOldVolume(old, live, facts)) return { action: 'keep', note: 'a new one has its name, and its old volume' };
  const why = whyNotRebound(old, live, facts);
  if (why) return blocked(`${TAKEN}, and may hold newer data. Neither was touched: ${why}`);
  return replaces ? reboundClaim(old, live, facts) : blocked(`${TAKEN}. --replace binds that one to the old volume`);
}

export function judgeMadeAgain(old: Stored, live: Stored, wish: Wish, facts: Facts): Reversion {
  const isGiven = isContainer(old) || comesWithNamespace(old);
  if ((isGiven && !wish.replaces) || isRolloutHistory(live)) return { action: 'keep', note: 'a new one has its name' };
  if (old.place.folder === CLAIMS) return judgeClaim(old, live, wish, facts);
  if (old.place.folder === VOLUMES) return blocked(`${TAKEN}, and may hold newer data. Neither was touched`);

  const reversion = reversionOf(old, live, false, facts);
  const fields = reversion?.fields?.filter((field) => !field.includes(LAST_APPLIED));
  if (!reversion || reversion.action === 'keep' || fields?.length === 0)
    return { action: 'keep', note: 'a new one has its name, and the same content' };
  if (!fields) return blocked(`${TAKEN}: ${reversion.note}`);
  const differs = `${TAKEN}, and differs in ${someOf(fields)}`;
  if (reversion.action === 'blocked') return { ...blocked(`${differs}. ${reversion.note}`), fields };
  // Its controller may undo the write, so it takes a command of its own.
  if (controllerOf(live) && !wish.named?.includes(old.id))
    return { ...blocked(`${differs}. ${facts.remedies.revert(old)} gives that one the old content`), fields };
  if (wish.replaces) return { ...reversion, note: `the new one gets the old ${someOf(fields)}` };
  const remedy = `--replace gives it the old content, as does ${facts.remedies.revert(old)}`;
  return { ...blocked(`${differs}. ${remedy}`), fields };
}
