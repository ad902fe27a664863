// The API server hands out node ports, and before 1.33 cluster IPs too, by a bitmap in etcd. It would notice a Service
// that we wrote only in its next repair pass, up to 3 minutes later, and could give the same address away meanwhile.
import { BlockList, isIPv4 } from 'node:net';
import { collect } from '../../core/async.ts';
import { writeTogether } from '../../etcd/guarded-writes.ts';
import { liveState } from '../../etcd/live-history.ts';
import { keysUnder } from '../../kubernetes/prefix.ts';
import { clusterIpsOf, nodePortsOf } from './addresses.ts';
import type { LiveCluster } from './live-objects.ts';
import type { Stored } from './objects.ts';

/** An IPv6 range hands out no more addresses than its last group can count. */
const lowBits = (ip: string) =>
  isIPv4(ip) ? ip.split('.').reduce((sum, part) => sum * 256 + Number(part), 0) : Number(`0x0${ip.split(':').at(-1)}`);

/** The bits of a Service in a range such as `30000-32767` or `10.96.0.0/12`. */
function bitsOf(service: Stored, range: string): number[] {
  const [network = '', length] = range.split('/');
  if (length === undefined) {
    const [first = 0, last = 0] = range.split('-').map(Number);
    return nodePortsOf(service).flatMap((port) => (port >= first && port <= last ? [port - first] : []));
  }
  const family = isIPv4(network) ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, Number(length), family);
  const inside = clusterIpsOf(service).filter((ip) => subnet.check(ip, family));
  // The network's own address is never handed out.
  return inside.map((ip) => lowBits(ip) - lowBits(network) - 1).filter((bit) => bit >= 0);
}

/** Frees the bits of `leaving`, and sets those of `taking`. False if the API server changed a bitmap meanwhile. */
export async function markAddresses(
  { connection, editor }: LiveCluster,
  prefix: string,
  taking: Stored[],
  leaving: Stored[] = [],
): Promise<boolean> {
  const state = await liveState(connection);
  for (const kv of await collect(state.read(keysUnder(`${prefix}ranges/`)))) {
    const { object } = editor.decode(kv);
    if (typeof object?.range !== 'string' || !object.range) continue;
    const range = object.range;
    const taken = BigInt(`0x0${Buffer.from(String(object.data ?? ''), 'base64').toString('hex')}`);
    const maskOf = (services: Stored[]) =>
      services.flatMap((service) => bitsOf(service, range)).reduce((bits, bit) => bits | (1n << BigInt(bit)), 0n);
    const wanted = (taken & ~maskOf(leaving)) | maskOf(taking);
    if (wanted === taken) continue;

    const hex = wanted.toString(16);
    const data = Buffer.from(hex.length % 2 ? `0${hex}` : hex, 'hex');
    const plain = editor.edit(kv, (draft) => {
      // Only a draft of JSON has its kind in it.
      draft.data = draft.kind ? data.toString('base64') : data;
    });
    const value = editor.seal(kv, { resource: { group: '', plural: 'ranges' }, newest: kv }, plain);
    if (typeof value === 'string') return false;
    if ((await writeTogether(connection, [{ key: kv.key, value, seen: kv.modRevision }])) !== 'written') return false;
  }
  return true;
}
