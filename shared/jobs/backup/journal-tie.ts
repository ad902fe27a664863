// Lets the journal go on from a snapshot whose last revision has no events to show: it is compacted, or too large.

import { toLifeboatError } from '../../core/errors.ts';
import type { Connection } from '../../etcd/connection.ts';
import { liveKeysDigestsAt, matchingSurvivors } from '../../etcd/same-history.ts';
import { type DigestKind, type Digests, digestsIn, matches, toStored } from '../../model/digests.ts';
import { OUTLINE_FORMAT } from '../../model/document.ts';
import type { Manifest } from '../../model/manifest.ts';
import type { Position } from '../../model/reset.ts';

/** Given for the backup that follows a gap. */
export interface AfterGap {
  /** The watch failed at a revision, which may be the one that this snapshot ends with. */
  watchFailed: boolean;
}

interface Tie extends Partial<Pick<Manifest, 'formatVersion' | 'revisionDigest' | 'liveKeysDigest'>> {
  /** Both kinds, to compare with what is stored. No manifest has this field. */
  liveKeysDigests?: Digests;
}

/** `known` is where the stored history ends. */
async function findTie(
  connection: Connection,
  snapshot: Position,
  kind: DigestKind,
  known?: Position,
  gap?: AfterGap,
): Promise<Tie> {
  if (snapshot.revisionDigest && !gap?.watchFailed) return {};
  const liveKeysDigests = await liveKeysDigestsAt(connection, snapshot.revision);
  if (!liveKeysDigests) return {};
  const byKeys = { liveKeysDigests, liveKeysDigest: liveKeysDigests[kind] };
  if (snapshot.revisionDigest) return byKeys;

  const startsAfresh = { ...byKeys, revisionDigest: byKeys.liveKeysDigest };
  const isSamePoint = known?.revision === snapshot.revision && known.clusterId === snapshot.clusterId;
  if (!isSamePoint || !known.revisionDigest) return startsAfresh;

  // The journal's next segment will name the digest that it knows, so the snapshot must have that one or none.
  const inherit = (digests: Digests): Tie => ({
    ...byKeys,
    revisionDigest: toStored(digests, kind),
    ...(!digests[kind] && { formatVersion: OUTLINE_FORMAT }),
  });
  if (known.liveKeysDigest)
    return matches(known.liveKeysDigest, liveKeysDigests) ? inherit(digestsIn(known.revisionDigest)) : startsAfresh;
  const survivors = await matchingSurvivors(connection, known);
  if (survivors) return inherit(survivors);
  return gap ? startsAfresh : byKeys;
}

/** The digests to add to a new snapshot's manifest. The snapshot is sound without them. The journal then takes another. */
export const tieToJournal = (...args: Parameters<typeof findTie>): Promise<Tie> =>
  findTie(...args).catch((error) => {
    if (toLifeboatError(error).outage === 'etcd') return {};
    throw error;
  });
