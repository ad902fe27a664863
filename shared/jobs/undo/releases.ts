// A Helm release as the subject of an undelete.
import { LifeboatError } from '../../core/errors.ts';
import { recordAt } from '../../kubernetes/helm.ts';
import { isSameObject, type Stored } from './objects.ts';
import type { Known } from './planning.ts';

export const releaseIn = (word: string, namespace = 'default') => {
  const [, name] = word.match(/^releases?\/(.+)$/i) ?? [];
  return name && `${namespace}/${name}`;
};

/** Two histories of one name must not be mixed. `last` is the last revision before the uninstall. */
export function isReinstalled(release: string, last: bigint, { before, now }: Known): boolean {
  const records = [...now.values()].filter(({ place }) => recordAt(place)?.release === release);
  const isOld = (live: Stored) => {
    const old = before.get(live.id);
    return old !== undefined && old.kv.createRevision <= last && isSameObject(old, live);
  };
  return records.length > 0 && !records.some(isOld);
}

export function refuseReinstalled(release: string, last: bigint, known: Known): void {
  if (isReinstalled(release, last, known))
    throw new LifeboatError(
      'conflict',
      `The release ${release} has been installed again, and its old history would mix with the new. Nothing was changed.`,
      'Undelete its objects by name, with --replace. For their names, give `lifeboat deleted` a kind.',
    );
}
