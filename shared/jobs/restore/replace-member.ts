// The etcdctl commands after which a running cluster waits for a new, empty member in the place of an old one.
import type { EtcdSetup } from '../../config/etcd-setup.ts';
import { takeAuthority, takeClient, takeEndpoints } from '../../config/host-values.ts';
import { hasCode } from '../../core/errors.ts';
import { shellWord } from '../../core/text.ts';
import type { Peer } from '../../datadir/members.ts';
import type { LivePeer } from '../../etcd/peer-port.ts';

/** How a peer's cluster lists this member, if it tells. */
export const entryOf = (member: Peer, { members }: LivePeer) =>
  members?.find(({ peerURLs }) => peerURLs.some((url) => member.peerUrls.includes(url)));

/** A peer that does not tell is taken to serve clients as this member does. */
function clientUrlsOf(peer: LivePeer, setup: EtcdSetup): string {
  const told = peer.members?.find(({ peerURLs }) => peerURLs.includes(peer.url))?.clientURLs;
  if (told?.length) return told.join();
  const [, scheme = 'http', port = '2379'] = takeEndpoints(setup).values.endpoints?.match(/^(\w+):[^,]*:(\d+)/) ?? [];
  return `${scheme}://${new URL(peer.url).hostname}:${port}`;
}

/** The flags with which etcdctl reaches the peer from this host. Empty if the host's settings do not give them. */
function flagsToReach(peer: LivePeer, [setup]: EtcdSetup[]): string {
  if (!setup) return '';
  try {
    const endpoints = clientUrlsOf(peer, setup);
    const tls = endpoints.includes('https:')
      ? { ...takeAuthority(setup).values, ...takeClient(setup, true).values }
      : {};
    const flags = Object.entries({ endpoints, ...tls });
    return flags.map(([name, value]) => (value ? ` --${name} ${shellWord(value)}` : '')).join('');
  } catch (error) {
    if (hasCode(error, 'usage')) return '';
    throw error;
  }
}

function stepsLeft(member: Peer, peer: LivePeer): string[] {
  const add = `add ${member.name} --peer-urls ${shellWord(member.peerUrls.join())}`;
  if (!peer.members) return ['list', 'remove ID', add];
  const entry = entryOf(member, peer);
  if (!entry) return [add];
  return entry.name ? [`remove ${entry.id}`, add] : [];
}

/** What is left to run, and a sentence that says so. */
export function replacement(member: Peer, peer: LivePeer, setups: EtcdSetup[]) {
  const flags = flagsToReach(peer, setups);
  const commands = stepsLeft(member, peer).map((step) => `etcdctl member ${step}${flags}`);
  if (!commands.length) return { commands, advice: 'The cluster has added it anew, and waits for it.' };
  const inOrder = commands.map((command) => `\`${command}\``).join(', then ');
  return { commands, advice: `On ${flags ? 'this host' : 'a live member'}, run ${inOrder}.` };
}
