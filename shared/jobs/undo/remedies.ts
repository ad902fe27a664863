// Commands for a note to print. Each names its point, since "latest" is another state after the next backup.
import { shellWord } from '../../core/text.ts';
import { commandName, type Stored } from './objects.ts';

/** Where a state was read. With neither a snapshot nor a file, that is the cluster's own history. */
export interface Origin {
  revision: string;
  snapshotId?: string;
  file?: string;
}

function pointWords({ revision, snapshotId, file }: Origin): string {
  if (file) return `--file ${shellWord(file)} --revision ${revision}`;
  return snapshotId ? `${snapshotId} --revision ${revision}` : `--revision ${revision}`;
}

export const GIVE_CONFIG = 'Give --encryption-config a file with the keys of then and now';

export type Remedies = ReturnType<typeof remediesFor>;

/** `isChosen` is false if the point was found from a deletion. What was deleted apart from that has a last state of its own. */
export function remediesFor(origin: Origin, isChosen: boolean, etcdPrefix?: string) {
  const point = pointWords(origin);
  const line = (verb: string, { place }: Stored, ...rest: (string | false)[]) => {
    const prefix = etcdPrefix && `--etcd-prefix ${shellWord(etcdPrefix)}`;
    return ['lifeboat', verb, commandName(place), ...rest, prefix].filter(Boolean).join(' ');
  };
  const isStored = origin.snapshotId !== undefined || origin.file !== undefined;
  return {
    point,
    undelete: (stored: Stored) => `\`${line('undelete', stored, isChosen && point)}\``,
    /** As it was at this very point. */
    undeleteHere: (stored: Stored) => `\`${line('undelete', stored, point)}\``,
    /** As it was at its own end. A file may be of a cluster whose past this one does not know. */
    undeleteLast: (stored: Stored) => `\`${line('undelete', stored, origin.file !== undefined && point)}\``,
    cancel: (stored: Stored) => `\`${line('undelete', stored, '--cancel-deletion', isChosen && point)}\``,
    revert: (stored: Stored) => `\`${line('revert', stored, point)}\``,
    /** `objects` does not read the cluster's own history, but a backup stores that. */
    applyCopy: (stored: Stored) =>
      `${isStored ? '' : 'run `lifeboat backup`, and then '}apply the output of \`${line('objects', stored, '--export', point)}\``,
  };
}
