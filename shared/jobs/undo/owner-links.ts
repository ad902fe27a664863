// Takes from an object the references to owners that are not there yet, and gives them back later.
import { fieldOf, listAt } from '../../kubernetes/object.ts';
import { setField } from './kind-rules.ts';
import { controllerOf, isAlive, type Ownership, ownersOf, type Stored } from './objects.ts';
import type { Facts } from './plan-steps.ts';
import { edited } from './reverted.ts';
import { erasesDisk, volumeIdOf } from './volumes.ts';

const REFERENCES = ['metadata', 'ownerReferences'];

const among = (draft: unknown, uids: string[]) =>
  listAt(draft, ...REFERENCES).filter((reference) => uids.includes(String(fieldOf(reference, 'uid'))));

const livingOwners = (stored: Stored, live: Ownership) =>
  ownersOf(stored).filter((owner) => isAlive(live.find(owner, stored)));

/** `live` is the ownership in the cluster now. */
export function withLivingOwners(wanted: Stored, live: Ownership, { editor }: Facts): Stored {
  const uids = livingOwners(wanted, live).map(({ uid }) => uid);
  if (uids.length === ownersOf(wanted).length || !wanted.object) return wanted;
  return edited(wanted, editor, (draft) => setField(draft, REFERENCES, uids.length ? among(draft, uids) : undefined));
}

/** The garbage collector may still remember the owner as deleted. That must never cost a disk. */
export const staysUnlinked = (stored: Stored, { now }: Facts) =>
  erasesDisk(stored) || erasesDisk(now.get(volumeIdOf(stored) ?? ''));

/** `current` with the references of `old` whose owners live. Undefined if it lacks none of those, or has found another controller. */
export function relinked(old: Stored, current: Stored, live: Ownership, { editor }: Facts): Stored | undefined {
  // Only a value that can be read as a whole can be edited.
  if (!old.object || !current.object) return undefined;
  const present = ownersOf(current).map(({ uid }) => uid);
  const missing = livingOwners(old, live).filter(
    ({ uid, controller }) => !present.includes(uid) && !(controller && controllerOf(current)),
  );
  if (!missing.length) return undefined;
  const added = among(
    editor.draftOf(old.kv),
    missing.map(({ uid }) => uid),
  );
  return edited(current, editor, (draft) => setField(draft, REFERENCES, [...listAt(draft, ...REFERENCES), ...added]));
}
