// What the round's own command has no excuse not to restore.
import type { Json } from '../../local/template.ts';
import type { Evidence } from './evidence.ts';
import {
  CLAIM,
  CRD,
  claimsOf,
  definitionKey,
  holdingsOf,
  isFinished,
  keyOf,
  ownersOf,
  partnerOf,
  uidOf,
  VOLUME,
} from './objects.ts';
import { AUTHORED } from './scene.ts';
import { namedBy, withDependents } from './selection.ts';

export interface Debt {
  /** The keys that must hold their old content. */
  restored: string[];
  /** The keys that --delete-extra must remove. */
  removed: string[];
  /** Nothing stands in the way of anything selected. */
  isClear: boolean;
}

export function owed({ backedUp, before, cluster, keyFate, steps }: Evidence): Debt {
  const words = steps[0]?.words ?? [];
  const isRevert = words[1] === 'revert';
  const replaces = words.includes('--replace');
  const hasKeys = words.includes('--encryption-config');
  // Without a point, undelete takes the state before the deletion, which came after the rotation.
  const hasPoint = words.includes('--revision');
  const old = [...backedUp.values()];
  const named = namedBy(words, [...old, ...before.values()]);
  const selected = withDependents(named, old);

  const isRemade = (object: Json) => before.has(keyOf(object)) && uidOf(before.get(keyOf(object))) !== uidOf(object);
  const isMissing = (key: string) => !before.has(key) && (!selected.has(key) || isHindered(backedUp.get(key)));
  const isTaken = (object: Json) =>
    [...cluster.before].some(
      ([key, other]) => key !== keyOf(object) && holdingsOf(other).some((each) => holdingsOf(object).includes(each)),
    );

  function isPairHindered(claim: Json): boolean {
    const volume = backedUp.get(partnerOf(claim) ?? '');
    const wasReclaimed = volume.spec.persistentVolumeReclaimPolicy === 'Delete';
    const isRebound = replaces && before.get(keyOf(claim))?.status.phase === 'Pending';
    return (
      (isRemade(claim) && !isRebound) || isTaken(claim) || (!before.has(keyOf(volume)) && (wasReclaimed || !hasPoint))
    );
  }

  function isHindered(object: Json): boolean {
    const { kind, metadata } = object;
    const isGone = !before.has(keyOf(object));
    const definition = definitionKey(object);
    if (metadata.namespace && isMissing(`/registry/namespaces/${metadata.namespace}`)) return true;
    if (isRemade(object) && (!(isRevert || replaces) || ownersOf(object).length)) return true;
    if (definition) return isMissing(definition) || (before.has(definition) && isHindered(backedUp.get(definition)));
    if (kind === CRD) return !isGone && before.get(keyOf(object)).spec.versions[0].name !== 'v1';
    if (kind === CLAIM) return isPairHindered(object);
    if (kind === VOLUME) return !!partnerOf(object) && isPairHindered(backedUp.get(partnerOf(object) ?? ''));
    if (kind === 'Job') return isRemade(object) || (isGone && !isFinished(object));
    if (kind === 'Secret' && hasPoint && keyFate !== 'current' && (keyFate === 'dropped' || !hasKeys)) return true;
    if (kind === 'Secret' && !hasKeys && (!isGone || ownersOf(object).length)) return true;
    const owners = old.filter((each) => ownersOf(object).some(({ uid }) => uid === uidOf(each)));
    if (owners.some((owner) => isRemade(owner) || isMissing(keyOf(owner)))) return true;
    return isGone && (isTaken(object) || claimsOf(object).some((key) => isHindered(backedUp.get(key))));
  }

  const authored = old.filter((each) => selected.has(keyOf(each)) && each.metadata.labels?.author === AUTHORED.author);
  // revert may leave a dependent to its owner's controller, and undelete overwrites only if it is told to.
  function isDue(object: Json): boolean {
    const live = before.get(keyOf(object));
    if (isRevert) return named.has(keyOf(object)) && !ownersOf(object).length;
    if (live?.metadata.deletionTimestamp) return words.includes('--cancel-deletion');
    return !live || (replaces && isRemade(object));
  }
  const deletesExtra = words.includes('--delete-extra');
  return {
    restored: authored.filter((object) => isDue(object) && !isHindered(object)).map(keyOf),
    removed: deletesExtra ? [...named].filter((key) => !backedUp.has(key) && before.get(key).kind === 'ConfigMap') : [],
    isClear:
      hasKeys &&
      !deletesExtra &&
      !authored.some(isHindered) &&
      !old.some((each) => selected.has(keyOf(each)) && isRemade(each) && each.kind === 'Namespace'),
  };
}
