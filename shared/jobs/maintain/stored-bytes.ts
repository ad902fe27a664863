// All that can be checked of an encrypted backup with no identity: that it is still the bytes that its writer stored.

import { inParallel } from '../../core/async.ts';
import { sha256OfStream } from '../../core/bytes.ts';
import { corrupt } from '../../core/errors.ts';
import type { Source } from '../../history/source.ts';
import type { Manifest } from '../../model/manifest.ts';
import { fetchSegment, type StoredSegment } from '../../store/segments.ts';

export async function checkStoredSnapshot(source: Source, manifest: Manifest): Promise<void> {
  const found = await sha256OfStream(source.open(manifest).stream());
  if (found !== manifest.object.sha256)
    throw corrupt(`Snapshot ${manifest.id} is corrupt. The object does not match the manifest's SHA-256.`);
}

export async function checkStoredSegments(segments: StoredSegment[]): Promise<void> {
  const encrypted = segments.filter(({ sealed }) => sealed);
  await inParallel(encrypted, async (segment) => {
    await fetchSegment(segment);
  });
}
