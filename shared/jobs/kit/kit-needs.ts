// What Kubernetes' data needs of a kit. A backup records it, so that a reader with no identity can tell whether a kit fits.
import { collect } from '../../core/async.ts';
import type { Connection } from '../../etcd/connection.ts';
import { liveNames, liveState, liveValues } from '../../etcd/live-history.ts';
import { ANY_PREFIX, keysUnder, PrefixSearch, USUAL_MARKERS } from '../../kubernetes/prefix.ts';
import { encryptionOf } from '../../kubernetes/values.ts';
import type { Manifest } from '../../model/manifest.ts';
import { keyName } from '../../snapshot/keyspace.ts';
import { authoritiesIn } from './authorities.ts';
import type { KeySightings } from './key-sightings.ts';

/** Where a cluster publishes its CA: the controller manager writes the first, and the API server the second. */
export const CA_PLACES = [
  'configmaps/kube-system/kube-root-ca.crt',
  'configmaps/kube-system/extension-apiserver-authentication',
];

/** Above this many keys only the usual prefixes are tried, since a search for others lists every key. */
const MAX_KEYS_SEARCHED = 50_000;

/** The hashes of the CAs in one of those ConfigMaps. PEM is plain text in each of Kubernetes' encodings. */
export const authoritiesOf = (value: Buffer) =>
  authoritiesIn(value.toString('latin1').replaceAll('\\n', '\n')).map(({ publicKeySha256 }) => publicKeySha256);

/** None if etcd holds no Kubernetes data. */
export async function prefixesIn(connection: Connection, revision: bigint, liveKeys: number): Promise<string[]> {
  const search = new PrefixSearch();
  if (liveKeys <= MAX_KEYS_SEARCHED) await search.look(await liveState(connection, revision));
  else for await (const { key } of liveValues(connection, USUAL_MARKERS, revision)) search.note(keyName(key));
  return search.found;
}

async function authoritiesUnder(prefix: string, connection: Connection, revision: bigint): Promise<string[]> {
  const keys = CA_PLACES.map((path) => Buffer.from(prefix + path));
  const found = await collect(liveValues(connection, keys, revision));
  return found.map(({ value }) => authoritiesOf(value)).find((hashes) => hashes.length) ?? [];
}

/**
 * Which of the keys that the snapshot shows a live value still needs. It lists names until each key has such a value, and
 * reads only that one. So the Secrets usually settle it, and a key that is no longer used costs one listing of all names.
 */
async function keysInUse(sightings: KeySightings, prefixes: string[], connection: Connection, revision: bigint) {
  const unproved = new Map(sightings.revisions);
  if (!unproved.size) return [];
  const ranges = [...prefixes.map((prefix) => keysUnder(`${prefix}secrets/`)), ANY_PREFIX];
  for await (const { key, modRevision } of liveNames(connection, ranges, revision)) {
    if (![...unproved.values()].some((revisions) => revisions.has(Number(modRevision)))) continue;
    // One revision may have written several values.
    for await (const { value } of liveValues(connection, [key], revision)) unproved.delete(encryptionOf(value) ?? '');
    if (!unproved.size) break;
  }
  return [...sightings.revisions.keys()].filter((key) => !unproved.has(key));
}

/** Undefined if etcd holds no Kubernetes data. */
export async function readKitNeeds(
  connection: Connection,
  revision: bigint,
  liveKeys: number,
  sightings: KeySightings,
): Promise<Manifest['kitNeeds']> {
  const prefixes = await prefixesIn(connection, revision, liveKeys);
  if (!prefixes.length) return undefined;
  const authorities: string[] = [];
  for (const prefix of prefixes) authorities.push(...(await authoritiesUnder(prefix, connection, revision)));
  const encryptionKeys = await keysInUse(sightings, prefixes, connection, revision);
  return { authorities: [...new Set(authorities)].sort(), encryptionKeys: encryptionKeys.sort() };
}

/** For when etcd cannot be asked. The CAs seldom change, and any key that the snapshot shows may be needed. */
export function assumeKitNeeds(last: Manifest['kitNeeds'], sightings: KeySightings): Manifest['kitNeeds'] {
  const encryptionKeys = [...sightings.revisions.keys()].sort();
  return last || encryptionKeys.length ? { authorities: last?.authorities ?? [], encryptionKeys } : undefined;
}
