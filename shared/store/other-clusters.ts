// For someone who forgot or mistyped --cluster. It is for the command line only: the HTTP endpoint serves one cluster.

import { withTimeout } from '../core/async.ts';
import { compare } from '../core/order.ts';
import { printable, shellWord } from '../core/text.ts';
import { SECOND } from '../core/units.ts';
import { clusterOf, storePrefixOf } from '../model/location.ts';
import { holdsOurFiles, searchObjects } from './all-clusters.ts';
import type { Store } from './store.ts';

const MAX_NAMED = 10;
const MAX_NAME_LENGTH = 120;
/** The search only adds to an answer that is already known, so it must not hold that up. */
const PATIENCE = 5 * SECOND;
const SEARCH = { traces: ['snapshots', 'kits'], maxFolders: 500 };

/** The prefix may be what is wrong, so the search starts at the top, if the role may list that. */
async function findOthers(store: Store): Promise<string[]> {
  if (await holdsOurFiles(store, `${store.root}/snapshots`)) return [];
  for (const prefix of new Set(['', storePrefixOf(store.root)])) {
    const search = await searchObjects(store, prefix, SEARCH).catch(() => undefined);
    const others = search?.roots.filter((root) => root !== store.root && root.length <= MAX_NAME_LENGTH);
    if (others?.length) return others;
  }
  return [];
}

function flagsFor(root: string, { root: asked }: Store): string {
  const cluster = `--cluster ${shellWord(clusterOf(root))}`;
  const prefix = storePrefixOf(root);
  if (prefix) return `--store-prefix ${shellWord(prefix)} ${cluster}`;
  return storePrefixOf(asked) ? `${cluster} and no store prefix` : cluster;
}

/** Names the store's other clusters, if this one has no snapshot. Undefined if it has, or if none can be seen. */
export async function otherClustersHint(store: Store): Promise<string | undefined> {
  const signal = withTimeout(store.signal, PATIENCE);
  // Whatever stops the search, the answer that it would add to still stands.
  const others = await findOthers(store.with({ signal })).catch((): string[] => []);

  // The same name under another prefix is most likely what was meant.
  const rank = (root: string) => (clusterOf(root) === store.cluster ? 0 : 1);
  const named = others.sort((a, b) => rank(a) - rank(b) || compare(a, b)).slice(0, MAX_NAMED);
  const [first] = named;
  if (!first) return undefined;
  const rest = others.length > named.length ? ' and more, which `lifeboat status --all` shows' : '';
  return printable(`This store holds ${named.join(', ')}${rest}. For ${first}, give ${flagsFor(first, store)}.`);
}
