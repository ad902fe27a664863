// In a versioned bucket a delete only hides an object. This is where its space is given back.

import { ListObjectVersionsCommand } from '@aws-sdk/client-s3';
import { isNotImplemented } from '../../core/aws/clients.ts';
import { ignoring } from '../../core/errors.ts';
import { deleteUnlocked, type Target } from './batch-delete.ts';
import type { Bucket } from './bucket.ts';
import { listingCutShort } from './s3-errors.ts';

/** An object that is hidden behind a delete marker. */
export interface Hidden {
  key: string;
  hiddenAt: number;
  /** Its versions, and last the marker: removing that first would bring the object back. */
  versionIds: string[];
}

async function* versionPages(bucket: Bucket, Prefix: string) {
  let from = {};
  for (;;) {
    const command = new ListObjectVersionsCommand({ Bucket: bucket.name, Prefix, ...from });
    const page = await bucket
      .send(command)
      .catch((error) =>
        isNotImplemented(error) ? undefined : bucket.failure(`list the versions in ${Prefix}`)(error),
      );
    // A store that lacks this call has no page to give, and hides nothing that could be freed.
    if (!page) return;
    yield page;
    if (!page.IsTruncated) return;
    if (!page.NextKeyMarker) throw listingCutShort(Prefix);
    from = { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker };
  }
}

/** Whether the store has the call that lists versions. A role that may not make it is told nothing to the contrary. */
export async function listsVersions(bucket: Bucket, prefix: string): Promise<boolean> {
  const first = await versionPages(bucket, prefix).next().catch(ignoring('aws-denied'));
  return !first?.done;
}

export async function listHidden(bucket: Bucket, Prefix: string): Promise<Hidden[]> {
  const olderVersions = new Map<string, string[]>();
  const hidden: Hidden[] = [];
  for await (const { Versions = [], DeleteMarkers = [] } of versionPages(bucket, Prefix)) {
    for (const { Key = '', VersionId = '', IsLatest } of [...Versions, ...DeleteMarkers]) {
      if (IsLatest) continue;
      const known = olderVersions.get(Key) ?? [];
      olderVersions.set(Key, [...known, VersionId]);
    }
    for (const { Key = '', VersionId = '', IsLatest, LastModified } of DeleteMarkers) {
      if (IsLatest) hidden.push({ key: Key, hiddenAt: Number(LastModified), versionIds: [VersionId] });
    }
  }
  for (const object of hidden) {
    const older = olderVersions.get(object.key) ?? [];
    object.versionIds = [...older, ...object.versionIds];
  }
  return hidden;
}

/** Deletes for good, and returns those that Object Lock still protects. */
export async function destroy(bucket: Bucket, hidden: Hidden[]): Promise<Hidden[]> {
  const locked = new Set<string>();
  async function deleteVersions(targets: Target[]): Promise<void> {
    for (const { key } of await deleteUnlocked(bucket, targets)) locked.add(key);
  }

  // A batch has no order, so the markers go in later ones, and only those that hide nothing any more.
  const older = hidden.flatMap(({ key, versionIds }) =>
    versionIds.slice(0, -1).map((versionId) => ({ key, versionId })),
  );
  await deleteVersions(older);
  const emptied = hidden.filter(({ key }) => !locked.has(key));
  await deleteVersions(emptied.map(({ key, versionIds }) => ({ key, versionId: versionIds.at(-1) })));
  return hidden.filter(({ key }) => locked.has(key));
}
