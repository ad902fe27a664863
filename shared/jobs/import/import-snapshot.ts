import { createReadStream } from 'node:fs';
import { sha256 } from '../../core/bytes.ts';
import { releasing } from '../../core/memory.ts';
import { isoTime, MiB } from '../../core/units.ts';
import type { Unpacked } from '../../import/unpack.ts';
import { differ, OUTLINE_LENGTH, toStored } from '../../model/digests.ts';
import type { Listed, Manifest } from '../../model/manifest.ts';
import { toListed } from '../../model/marks.ts';
import { checkStructure } from '../../snapshot/check.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import { digestsAt } from '../../snapshot/extent.ts';
import { readKeyspace } from '../../snapshot/keyspace.ts';
import { inspectObject, storeObject } from '../../store/new-snapshot.ts';
import { digestsOfHead, type Head } from '../../store/segment-writer.ts';
import type { Store } from '../../store/store.ts';

export interface ImportOptions {
  pin: boolean;
  skipHashCheck?: boolean;
}

/** A snapshot that is unpacked and dated. */
export interface Arrival extends Unpacked {
  name: string;
  time: number;
  path: string;
  stamp: string;
}

/** For a file whose content is in the store already. */
export async function importAgain(store: Store, existing: Listed, options: ImportOptions): Promise<Listed> {
  if (!options.pin || !existing.imported || existing.flags?.includes('pinned')) return existing;
  // An unpin was somebody's decision, and stands.
  const marks = await store.mark(existing.id, 'pin', (_, all) => !all.some(({ kind }) => kind === 'unpin'), 'imported');
  return toListed({ manifest: existing, marks });
}

/** Checks one snapshot's structure, and stores it. `head` is the end of the gardener chain that it may continue. */
export async function importSnapshot(
  store: Store,
  file: Arrival,
  head: Head | undefined,
  options: ImportOptions,
): Promise<Listed> {
  const { name, time, path } = file;
  if (name.includes('__POSSIBLY_DIRTY__'))
    store.report.warn(`OpenShift forced ${name} while the cluster was not healthy.`);

  const content = await withDatabase(path, store.signal, async (bolt) => {
    await checkStructure(bolt);
    return {
      liveKeys: (await readKeyspace(bolt)).size,
      etcdVersion: (await bolt.get('cluster', 'clusterVersion'))?.toString() ?? 'unknown',
    };
  });
  const { facts, bolt, extent } = await inspectObject(
    store,
    await storeObject(store, time, file.size, releasing(createReadStream(path, { highWaterMark: MiB }))),
  );
  const own = (await digestsAt(bolt, extent, extent.revision)) ?? {};
  const continued = head?.revision === facts.revision && !differ(own, digestsOfHead(head)) ? head : undefined;
  const inherited = continued && toStored(digestsOfHead(continued), store.archive.codec.digestKind);
  // An encrypted snapshot must not show the hash of its content. That of its id is as much its own.
  const token = facts.sha256 ?? sha256(facts.id).slice(0, OUTLINE_LENGTH);
  const manifest: Manifest = {
    ...facts,
    ...content,
    grade: 'good',
    clusterId: '',
    memberId: '',
    imported: { source: name, at: isoTime(), stamp: facts.encryption && file.stamp },
    timeline: continued?.timeline ?? `import-${token.slice(0, 8)}`,
    // gardener compacts a snapshot at its own revision. Its deltas are then tied to this very file.
    revisionDigest: facts.revisionDigest ?? inherited ?? token,
  };
  // Pinned before it exists, so that no prune can come between.
  const marks = options.pin ? await store.mark(manifest.id, 'pin', () => true, 'imported') : [];
  await store.commit(manifest, marks);
  return toListed({ manifest, marks });
}
