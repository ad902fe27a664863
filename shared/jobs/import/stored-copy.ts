// Whether a file is in the store already. An encrypted snapshot's manifest has no hash of its content to tell by.
import { sha256 } from '../../core/bytes.ts';
import { unlessDamaged } from '../../core/errors.ts';
import { pointOf } from '../../history/choose-point.ts';
import { storeSource } from '../../history/store-source.ts';
import type { Unpacked } from '../../import/unpack.ts';
import type { Unwrapped } from '../../import/unwrap.ts';
import type { Listed } from '../../model/manifest.ts';
import { withPointFile } from '../../points/point.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import { digestsAt, readExtent } from '../../snapshot/extent.ts';
import type { Store } from '../../store/store.ts';

/** Tells a file from others without any key's name or value. `path` has its database. */
export const stampOf = ({ name, date }: Unwrapped, { size, revision }: Unpacked, path: string, signal: AbortSignal) =>
  withDatabase(path, signal, async (bolt) => {
    const digests = await digestsAt(bolt, await readExtent(bolt), revision);
    return sha256([name, date.time, size, revision, bolt.meta.txid, digests?.outline].join('\n'));
  });

/** The store's snapshots, and the SHA-256 of each as far as this run knows it. */
export class StoredCopies {
  readonly #store: Store;
  readonly #snapshots = new Map<string, { snapshot: Listed; hash?: string }>();

  constructor(store: Store) {
    this.#store = store;
  }

  get all(): Listed[] {
    return [...this.#snapshots.values()].map(({ snapshot }) => snapshot);
  }

  add(snapshot: Listed, hash = snapshot.sha256): void {
    this.#snapshots.set(snapshot.id, { snapshot, hash });
  }

  withHash(wanted: string): Listed | undefined {
    return [...this.#snapshots.values()].findLast(({ hash }) => hash === wanted)?.snapshot;
  }

  /** With an identity the content decides, and without one the stamp. In doubt, a file is stored once more. */
  async find(file: Unpacked, stamp: string): Promise<Listed | undefined> {
    const known = this.withHash(file.sha256);
    if (known) return known;
    for (const stored of this.#snapshots.values()) {
      const { size, revision, encryption, imported } = stored.snapshot;
      if (stored.hash || size !== file.size || BigInt(revision) !== file.revision) continue;
      if (await this.#store.archive.codec.canOpen(encryption?.recipients ?? []))
        stored.hash = await this.#hashOf(stored.snapshot);
      else if (imported?.stamp === stamp) stored.hash = file.sha256;
      if (stored.hash === file.sha256) return stored.snapshot;
    }
    return undefined;
  }

  #hashOf(snapshot: Listed): Promise<string | undefined> {
    return unlessDamaged(withPointFile(storeSource(this.#store), pointOf(snapshot), async (_, file) => file.sha256));
  }
}
