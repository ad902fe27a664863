// A member that has run in a cluster must not be restored into it alone. Its peers remember how much of the log it had,
// and etcd panics when it turns out to have less. One that has never started there is only late.
import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { type EtcdSetup, knownPathOf } from '../../config/etcd-setup.ts';
import { LifeboatError } from '../../core/errors.ts';
import { clusterIdOf, toVoter, votersOf } from '../../datadir/cluster-ids.ts';
import type { Identity, Peer } from '../../datadir/members.ts';
import { type LivePeer, type PeerCertificate, probePeer } from '../../etcd/peer-port.ts';
import { entryOf, replacement } from './replace-member.ts';

export async function livePeers(member: Peer, members: Peer[], signal: AbortSignal, setups: EtcdSetup[]) {
  const certificate = await peerCertificate(setups);
  const urls = members.filter(({ name }) => name !== member.name).flatMap(({ peerUrls }) => peerUrls);
  const answers = await Promise.all(urls.map((url) => probePeer(url, signal, certificate)));
  signal.throwIfAborted();
  return answers.filter((answer) => answer !== undefined);
}

function isUsable(certificate: PeerCertificate): boolean {
  try {
    return Boolean(createSecureContext(certificate));
  } catch {
    return false;
  }
}

/** The member's own, with which its peers answer. A host that has lost it asks without. */
async function peerCertificate(setups: EtcdSetup[]): Promise<PeerCertificate | undefined> {
  for (const setup of setups) {
    const read = async (name: string) => {
      const path = knownPathOf(setup, `peer-client-${name}`) ?? knownPathOf(setup, `peer-${name}`);
      return path ? readFile(path).catch(() => undefined) : undefined;
    };
    const [cert, key] = [await read('cert-file'), await read('key-file')];
    if (cert && key && isUsable({ cert, key })) return { cert, key };
  }
}

function mustBeReplaced(member: Peer, peer: LivePeer, setups: EtcdSetup[]): LifeboatError {
  const { commands, advice } = replacement(member, peer, setups);
  return new LifeboatError(
    'etcd-running',
    `This restore's cluster already runs at ${peer.url}, and ${member.name} has been a member of it. Restored again, its etcd would panic.`,
    `Replace the member, with no restore. ${advice} Here, move member/ and any separate WAL away, and start etcd with --initial-cluster-state existing and the --initial-cluster that \`member add\` prints. Or stop every member, and restore them all.`,
    { details: { commands } },
  );
}

interface Question {
  identity: Identity;
  setups: EtcdSetup[];
  /** The id of the cluster that was backed up. With its token, a restore gets the same one. */
  oldClusterId: string;
  check?: boolean;
  /** The operator's word that this member has never started in the restored cluster. */
  late?: boolean;
}

/** Returns what a check leaves to do. It runs while the old cluster may still be up. */
export async function refuseRunningPeers(question: Question, signal: AbortSignal): Promise<string[]> {
  const { identity, setups, oldClusterId, check, late } = question;
  const { member, members, token } = identity;
  const clusterId = clusterIdOf(votersOf(members, token)).toString(16);
  const peers = await livePeers(member, members, signal, setups);
  const stop = ({ url }: LivePeer) => `Stop the etcd that is running at ${url}.`;

  const ours = peers.filter((peer) => peer.clusterId === clusterId && peer.members);
  const isLateFor = (peer: LivePeer) => {
    const entry = entryOf(member, peer);
    return entry?.id === toVoter(member, token).id.toString(16) && !entry.clientURLs?.length;
  };
  const witness = ours.find((peer) => !isLateFor(peer));
  if (witness && check && clusterId === oldClusterId) return ours.map(stop);
  if (witness) throw mustBeReplaced(member, witness, setups);

  const silent = ours.length || late ? [] : peers.filter((peer) => !peer.members);
  if (!silent[0] || check) return silent.map(stop);
  throw new LifeboatError(
    'etcd-running',
    `etcd is running at ${silent[0].url}, and does not tell whether ${member.name} has already been in its cluster. If it has, its etcd would panic after this restore.`,
    `Stop etcd on every member first. Or give --kubeadm or --etcd-config, whose peer certificate lets it ask. If ${member.name} has never started since this plan was made, add --late.`,
  );
}
