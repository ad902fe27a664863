// The members that a snapshot records, and how the members of a restore differ from them.
import * as z from 'zod';
import { usage } from '../../core/errors.ts';
import { plural, printable } from '../../core/text.ts';
import { isMemberName, isPeerUrl, type Peer, repeatedIn } from '../../datadir/members.ts';
import { CLIENT_PORT } from '../../etcd/endpoints.ts';
import type { QuorumReport } from '../../model/manifest.ts';
import type { Bolt } from '../../snapshot/bolt.ts';

const recordSchema = z.object({
  name: z.string().default(''),
  peerURLs: z.array(z.string()),
  clientURLs: z.array(z.string()).nullish(),
  isLearner: z.boolean().optional(),
});

export interface Membership {
  /** The started voters, by name. */
  voters: Peer[];
  clientUrls: string[];
  /** One client URL of each voter, where its record or the backup gives one. */
  endpoints: string[];
  /** What someone who takes `voters` for the new cluster should know. */
  notes: string[];
}

/** Ids are written both with and without leading zeros. */
const plainId = (id: string) => id.replace(/^0+/, '');
const urlsOf = ({ peerUrls }: Peer) => printable(peerUrls.toSorted().join());
const addressOf = (url: string) => url.replace(/^\w+:\/\//, '');

function decodeRecord(value: Buffer) {
  try {
    return recordSchema.parse(JSON.parse(value.toString()));
  } catch {
    return undefined;
  }
}

/** The members that the cluster itself listed during the backup, if the report has them all. */
function listedIds(quorum: QuorumReport | undefined): Set<string> | undefined {
  const ids = new Set(quorum?.members.flatMap(({ id }) => (id ? [plainId(id)] : [])));
  return quorum?.voters && ids.size >= quorum.voters ? ids : undefined;
}

export async function readMembership(bolt: Bolt, quorum: QuorumReport | undefined): Promise<Membership> {
  const listed = listedIds(quorum);
  const voters: Peer[] = [];
  const clientUrls: string[] = [];
  const endpoints: string[] = [];
  const notes: string[] = [];
  for (const { key, value } of await bolt.items('members')) {
    // etcd 3.4's restore tool leaves the records of the cluster before.
    if (listed && !listed.has(plainId(key.toString()))) continue;
    const record = decodeRecord(value);
    if (!record) {
      notes.push(`The snapshot's record of member ${printable(key.toString())} cannot be read, so it is left out.`);
      continue;
    }
    // etcd 3.5 can leave a record as it was when the member was added: with no name, and as a learner.
    const reported = quorum?.members.find(({ id }) => id && plainId(id) === plainId(key.toString()));
    const isLearner = reported ? reported.state === 'learner' : record.isLearner;
    const peer = { name: reported?.name || record.name, peerUrls: record.peerURLs };
    clientUrls.push(...(record.clientURLs ?? []));
    if (isLearner) notes.push(`The learner at ${urlsOf(peer)} is left out. Add it again after the restore.`);
    else if (!peer.name) notes.push(`The member at ${urlsOf(peer)} had never started, so it is left out.`);
    else {
      voters.push(peer);
      const endpoint = record.clientURLs?.[0] ?? reported?.endpoint;
      if (endpoint) endpoints.push(endpoint);
    }
  }
  if (!listed) {
    notes.push(
      "The backup does not say who was in the cluster, and etcd 3.4's tool leaves old members: check the list.",
    );
  } else if (quorum && quorum.voters !== voters.length) {
    notes.push(`The cluster had ${plural(quorum.voters, 'voter')}, and the plan has ${voters.length}: check the list.`);
  }
  return { voters: voters.sort((a, b) => a.name.localeCompare(b.name, 'en')), clientUrls, endpoints, notes };
}

/** The voters as raft knew them, which etcd 3.5 and later record. JSON.parse cannot read 64-bit numbers. */
async function raftVoters(bolt: Bolt): Promise<string[]> {
  const state = await bolt.get('meta', 'confState');
  const ids = state?.toString().match(/"voters":\[([\d,]*)\]/)?.[1];
  return (ids?.match(/\d+/g) ?? []).map((id) => BigInt(id).toString(16));
}

/** How many members had a vote, whether or not they had started. Where the sources differ, the highest counts. */
export async function countVoters(bolt: Bolt, quorum: QuorumReport | undefined): Promise<number> {
  const listed = listedIds(quorum);
  const inRaft = await raftVoters(bolt);
  const records = await bolt.items('members');
  const voters = records.flatMap(({ key, value }) => {
    const id = plainId(key.toString());
    const isCurrent = !listed || listed.has(id);
    return inRaft.includes(id) || (isCurrent && !decodeRecord(value)?.isLearner) ? [id] : [];
  });
  // etcd 3.5 may lack the records of members that joined later. A restore may leave raft's list of the cluster before.
  const raftCounts = !listed && (!voters.length || voters.some((id) => inRaft.includes(id)));
  return Math.max(voters.length, quorum?.voters ?? 0, raftCounts ? inRaft.length : 0);
}

/** The snapshot's voters, if a new cluster can be made of them. */
export function usableVoters({ voters }: Membership): Peer[] {
  const refusal = (reason: string) =>
    usage(
      `The members cannot be taken from the snapshot: ${printable(reason)}.`,
      'Give --initial-cluster, with name=peer URL for every member.',
    );
  if (!voters.length) throw refusal('it records no voter that had started');
  const repeated = repeatedIn(voters);
  if (repeated) throw refusal(`it records ${repeated} twice`);
  const odd = voters.find(
    ({ name, peerUrls }) => !isMemberName(name) || !peerUrls.length || !peerUrls.every(isPeerUrl),
  );
  if (odd) throw refusal(`"${odd.name}=${odd.peerUrls.join()}" is not a plain name and a peer URL with its port`);
  return voters;
}

export function differencesFrom({ voters }: Membership, members: Peer[]): string[] {
  const differences: string[] = [];
  const unmatched = new Set(voters.filter((voter) => !members.some(({ name }) => name === voter.name)));
  for (const member of members) {
    const urls = urlsOf(member);
    const namesake = voters.find(({ name }) => name === member.name);
    if (namesake) {
      if (urlsOf(namesake) !== urls) differences.push(`${member.name} is at ${urls}, and was at ${urlsOf(namesake)}.`);
      continue;
    }
    const renamed = [...unmatched].find((voter) => urlsOf(voter) === urls);
    if (renamed) {
      unmatched.delete(renamed);
      differences.push(`${member.name}, at ${urls}, was named ${printable(renamed.name)}.`);
      continue;
    }
    differences.push(`${member.name}, at ${urls}, is new.`);
  }
  for (const voter of unmatched) differences.push(`${printable(voter.name)}, at ${urlsOf(voter)}, is left out.`);
  return differences;
}

/** Members that look for each other on a client port never form a cluster. */
export function clientPortWarnings({ voters, clientUrls }: Membership, members: Peer[]): string[] {
  const knownPeerUrls = voters.flatMap(({ peerUrls }) => peerUrls);
  const clientAddresses = clientUrls.map(addressOf);
  const isForClients = (url: string) => url.endsWith(`:${CLIENT_PORT}`) || clientAddresses.includes(addressOf(url));
  return members.flatMap(({ name, peerUrls }) =>
    peerUrls
      .filter((url) => isForClients(url) && !knownPeerUrls.includes(url))
      .map((url) => `The peer URL of ${name}, ${url}, has a client port. Members talk on the peer port, usually 2380.`),
  );
}
