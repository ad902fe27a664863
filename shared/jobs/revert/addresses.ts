// A Service that is written straight to etcd bypasses the API server's allocators, so its addresses are checked here.
import type { Connection } from '../../etcd/connection.ts';
import { type Outcome, writeInBatches } from '../../etcd/guarded-writes.ts';
import { liveState } from '../../etcd/live-history.ts';
import { type Decoder, fieldOf, listAt } from '../../kubernetes/object.ts';
import { folderPrefix, objectKey } from '../../kubernetes/object-keys.ts';
import { commandName, type Objects, readObjects, SERVICES, type Stored } from './objects.ts';
import { type Origin, storedStateCommand } from './remedies.ts';

const ADDRESSES = 'ipaddresses';
/** How often in a row a change to some other Service may foil the write. */
const ATTEMPTS = 5;

export const CANNOT_CHECK =
  'Services are encrypted, so a duplicate address cannot be ruled out. Give --encryption-config';

export const holdsAddresses = ({ folder }: { folder: string }) => folder === SERVICES || folder === ADDRESSES;

export function nodePortsOf({ object }: Stored): unknown[] {
  const ports = listAt(object, 'spec', 'ports').map((port) => fieldOf(port, 'nodePort'));
  return [...ports, fieldOf(object, 'spec', 'healthCheckNodePort')].filter(Boolean);
}

/** Such as `cluster IP 10.0.0.7` and `node port 30080`. */
function addressesOf(stored: Stored): string[] {
  const { object, place } = stored;
  if (place.folder === ADDRESSES) return [`cluster IP ${place.name}`];
  const ips = [fieldOf(object, 'spec', 'clusterIP'), ...listAt(object, 'spec', 'clusterIPs')];
  return [
    ...ips.filter((ip) => ip && ip !== 'None').map((ip) => `cluster IP ${ip}`),
    ...nodePortsOf(stored).map((port) => `node port ${port}`),
  ];
}

/** The Service that an address belongs to. An IPAddress names it, even before that Service is stored. */
function holderOf(stored: Stored): Stored['place'] {
  if (stored.place.folder !== ADDRESSES) return stored.place;
  const parent = (field: string) => String(fieldOf(stored.object, 'spec', 'parentRef', field) ?? '');
  if (parent('resource') !== 'services') return stored.place;
  return { folder: SERVICES, group: '', plural: 'services', namespace: parent('namespace'), name: parent('name') };
}

/** Gives a test that says why a Service cannot be written among these objects, if it cannot. An origin adds the remedy. */
export function addressChecker(objects: Objects, origin?: Origin): (service: Stored) => string | undefined {
  const all = [...objects.values()].filter(({ place }) => holdsAddresses(place));
  const holders = new Map<string, Stored['place'][]>();
  for (const stored of all) {
    for (const address of addressesOf(stored))
      holders.set(address, [...(holders.get(address) ?? []), holderOf(stored)]);
  }
  const someAreEncrypted = all.some((stored) => stored.place.folder === SERVICES && isEncrypted(stored));

  return (service) => {
    const addresses = addressesOf(service);
    if (isEncrypted(service) || (addresses.length && someAreEncrypted)) return CANNOT_CHECK;
    for (const address of addresses) {
      const other = holders.get(address)?.find((place) => objectKey(service.prefix, place) !== service.key);
      if (!other) continue;
      const taken = `its ${address} now belongs to ${commandName(other)}`;
      if (!origin) return taken;
      const exported = storedStateCommand(`objects ${commandName(service.place)} --export`, origin);
      return `${taken}. Delete that and run this again, or apply the output of ${exported}, which has no address`;
    }
    return undefined;
  };
}

const isEncrypted = ({ object, kv }: Stored) => !object && kv.value.toString('latin1', 0, 8) === 'k8s:enc:';

export interface ServiceWrite {
  service: Stored;
  value: Buffer;
  seen: bigint;
}

export type ServiceOutcome = Outcome | 'address-taken';

/**
 * Checks the addresses again, since a backup has been taken since the plan. Each transaction holds only if no Service
 * has changed since that check.
 */
export async function writeServices(
  connection: Connection,
  decoder: Decoder,
  writes: ServiceWrite[],
): Promise<ServiceOutcome[]> {
  const outcomes = new Map<ServiceWrite, ServiceOutcome>();
  const root = writes[0]?.service.prefix ?? '';
  const prefix = folderPrefix(root, SERVICES);
  let pending = writes;
  let failures = 0;
  while (pending.length && failures < ATTEMPTS) {
    const live = await liveState(connection);
    const services = await readObjects(root, live, decoder, holdsAddresses, prefix);
    const addresses = await readObjects(root, live, decoder, holdsAddresses, folderPrefix(root, ADDRESSES));
    const whyTaken = addressChecker(new Map([...services, ...addresses]));
    for (const write of pending) outcomes.set(write, whyTaken(write.service) ? 'address-taken' : 'conflict');

    const isAsSeen = ({ service, seen }: ServiceWrite) => (services.get(service.key)?.kv.modRevision ?? 0n) === seen;
    const free = pending.filter((write) => outcomes.get(write) === 'conflict' && isAsSeen(write));
    if (!free.length) break;
    const guarded = free.map(({ service: { kv }, value, seen }) => ({ key: kv.key, lease: kv.lease, value, seen }));
    const fence = { range: { key: Buffer.from(prefix), prefix: true }, revision: live.revision };
    const results = await writeInBatches(connection, guarded, fence);
    for (const [index, write] of free.entries()) outcomes.set(write, results[index] ?? 'conflict');

    // A Service that was just written may have freed another's address.
    pending = pending.filter((write) => ['conflict', 'address-taken'].includes(outcomes.get(write) ?? ''));
    failures = results.includes('written') ? 0 : failures + 1;
  }
  return writes.map((write) => outcomes.get(write) ?? 'conflict');
}
