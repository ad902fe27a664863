// Names the kits that fit a plan's point, and says what they lack. It reads only their plain documents.
import { KitFolder } from '../../archive/kit-folder.ts';
import { LifeboatError } from '../../core/errors.ts';
import type { Point } from '../../history/choose-point.ts';
import { holdsKubernetes, PrefixSearch } from '../../kubernetes/prefix.ts';
import { fittingKits, type KitFit, memberNames } from '../../model/kit-choice.ts';
import type { Kit } from '../../model/kit-document.ts';
import type { Bolt } from '../../snapshot/bolt.ts';
import { type Keyspace, keyName, readKeyspace, readKeyValue } from '../../snapshot/keyspace.ts';
import type { Store } from '../../store/store.ts';
import { authoritiesOf, CA_PLACES } from './kit-needs.ts';
import { listKits } from './stored-kits.ts';

const NO_KIT =
  'No recovery kit is stored. A new control-plane host needs the old CAs, service-account key and encryption configuration, which no snapshot holds. If a host still has them, run `lifeboat kit put` there.';

export interface KitAdvice {
  /** Null if the kits could not be looked at. */
  kits: Pick<Kit, 'id' | 'host' | 'createdAt' | 'sources'>[] | null;
  warnings: string[];
}

async function authoritiesUnder(prefix: string, bolt: Bolt, keyspace: Keyspace): Promise<string[]> {
  for (const path of CA_PLACES) {
    const stored = await readKeyValue(bolt, keyspace.get(keyName(Buffer.from(prefix + path))));
    const authorities = stored ? authoritiesOf(stored.value) : [];
    if (authorities.length) return authorities;
  }
  return [];
}

/** Where several clusters share the etcd, a kit may be of any of them. */
async function clusterAuthorities(bolt: Bolt): Promise<string[]> {
  const prefixes = new PrefixSearch();
  const wanted = (name: string) => {
    prefixes.note(name);
    return CA_PLACES.some((path) => name.endsWith(path));
  };
  const keyspace = await readKeyspace(bolt, { wanted });
  const authorities: string[] = [];
  for (const prefix of prefixes.found) authorities.push(...(await authoritiesUnder(prefix, bolt, keyspace)));
  return authorities;
}

function describeGaps({ host, kits, lacksAuthority, missingKeys }: KitFit): string[] {
  const name = `The kit from ${host} (${kits.map(({ id }) => id).join(', ')})`;
  const warnings = missingKeys.map((key) => `${name} lacks the encryption key ${key}, which stored values need.`);
  if (lacksAuthority) {
    warnings.push(
      `${name} does not hold this snapshot's CA. With another CA, nodes and pods cannot reach the API server.`,
    );
  }
  return warnings;
}

async function describeLosses({ archive }: Store, kits: Kit[]): Promise<string[]> {
  const warnings: string[] = [];
  for (const kit of kits) {
    const isThere = await new KitFolder(archive).hasArchive(kit);
    if (!isThere) warnings.push(`The archive of the kit ${kit.id} is missing or has the wrong size.`);
  }
  return warnings;
}

async function advise(store: Store, bolt: Bolt, { base, asOf }: Point, encryptionKeys: string[]): Promise<KitAdvice> {
  const all = await listKits(store);
  if (!all.length) return { kits: [], warnings: (await holdsKubernetes(bolt)) ? [NO_KIT] : [] };

  const authorities = await clusterAuthorities(bolt);
  const members = memberNames(base);
  const fits = fittingKits(all, { time: asOf ?? Date.parse(base.createdAt), authorities, encryptionKeys, members });
  const kits = fits.flatMap((fit) => fit.kits);
  if (!authorities.length) store.report.info("The snapshot does not show its CA, so the kits' CAs are not checked.");
  return {
    kits: kits.map(({ id, host, createdAt, sources }) => ({ id, host, createdAt, sources })),
    warnings: [...fits.flatMap(describeGaps), ...(await describeLosses(store, kits))],
  };
}

/** Trouble with the kits never stops a plan: the hosts may well have their files still. */
export async function kitsForPlan(
  store: Store,
  bolt: Bolt,
  point: Point,
  encryptionKeys: string[],
): Promise<KitAdvice> {
  try {
    return await advise(store, bolt, point, encryptionKeys);
  } catch (error) {
    store.signal.throwIfAborted();
    if (!(error instanceof LifeboatError)) throw error;
    return { kits: null, warnings: [`The recovery kits could not be checked. ${error.message}`] };
  }
}
