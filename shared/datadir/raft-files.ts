// The write-ahead log and the raft snapshot of a new cluster, in whose history nothing has happened but the adding of
// its members: one entry each, all in term 1 and all committed.
import crc32c from 'crc-32/crc32c.js';
import { encodeMessage, type WireField } from '../core/protobuf.ts';
import { clusterIdOf, memberJson, type Voter } from './cluster-ids.ts';

export const FIRST_TERM = 1n;

/** etcd makes each log file this long at once, and takes the first zeros for the log's end. */
export const WAL_SIZE = 64_000_000;

const RECORD = { metadata: 1n, entry: 2n, state: 3n, checksum: 4n, snapshot: 5n };
const CONF_CHANGE_ENTRY = 1n;
const ADD_NODE = 0n;

/** A protobuf message. Raft's are proto2, in which zeros are written too. */
const message = (...fields: WireField[]) => encodeMessage(fields);

const lastIndex = (voters: Voter[]) => BigInt(voters.length);
const hex16 = (value: bigint) => value.toString(16).padStart(16, '0');
const checksumOf = (data: Buffer, previous = 0) => crc32c.buf(data, previous) >>> 0;

/** Field 1 lists the voters, and field 5 says that no change of members is under way. */
const confState = (voters: Voter[]) => message(...voters.map(({ id }): WireField => [1, id]), [5, 0n]);

function addNodeEntry(voter: Voter, index: bigint): Buffer {
  const requestId = 0n;
  const change = message([1, requestId], [2, ADD_NODE], [3, voter.id], [4, memberJson(voter)]);
  return message([1, CONF_CHANGE_ENTRY], [2, FIRST_TERM], [3, index], [4, change]);
}

/** A record is its length, itself, and zeros up to a multiple of eight. The length's top byte counts those zeros. */
function frame(record: Buffer): Buffer {
  const padding = (8 - (record.length % 8)) % 8;
  const length = Buffer.alloc(8);
  length.writeUInt32LE(record.length);
  if (padding) length.writeUInt8(0x80 | padding, 7);
  return Buffer.concat([length, record, Buffer.alloc(padding)]);
}

/** The first log file of the member `own`. */
export function writeAheadLog(own: Voter, voters: Voter[]): { name: string; content: Buffer } {
  const commit = lastIndex(voters);
  const records: [type: bigint, data?: Buffer][] = [
    [RECORD.checksum],
    [RECORD.metadata, message([1, own.id], [2, clusterIdOf(voters)])],
    // Every log starts from the empty snapshot: index 0, term 0.
    [RECORD.snapshot, message([1, 0n], [2, 0n])],
    ...voters.map((voter, at): [bigint, Buffer] => [RECORD.entry, addNodeEntry(voter, BigInt(at + 1))]),
    // Every member has voted for the same one in the first term.
    [RECORD.state, message([1, FIRST_TERM], [2, voters[0]?.id], [3, commit])],
    [RECORD.snapshot, message([1, commit], [2, FIRST_TERM], [3, confState(voters)])],
  ];

  // Each record's checksum covers its data and that of all records before it.
  let checksum = 0;
  const frames: Buffer[] = [];
  for (const [type, data] of records) {
    if (data) checksum = checksumOf(data, checksum);
    frames.push(frame(message([1, type], [2, BigInt(checksum)], [3, data])));
  }
  return { name: `${hex16(0n)}-${hex16(0n)}.wal`, content: Buffer.concat(frames) };
}

/** The JSON of etcd's old v2 store, from which releases before 3.6 read the members. A node without children is a value. */
function memberStore(voters: Voter[]): Buffer {
  const members = voters.map(({ id, peerUrls }) => {
    const Path = `/0/members/${id.toString(16)}`;
    const raftAttributes = { Path: `${Path}/raftAttributes`, Value: JSON.stringify({ peerURLs: peerUrls }) };
    return [id.toString(16), { Path, Children: { raftAttributes } }];
  });
  const Children = {
    0: { Path: '/0', Children: { members: { Path: '/0/members', Children: Object.fromEntries(members) } } },
    1: { Path: '/1', Children: {} },
  };
  return Buffer.from(JSON.stringify({ Root: { Path: '/', Children }, CurrentIndex: voters.length, CurrentVersion: 2 }));
}

/** The raft snapshot at the log's last entry. It is the same for every member. */
export function raftSnapshot(voters: Voter[]): { name: string; content: Buffer } {
  const metadata = message([1, confState(voters)], [2, lastIndex(voters)], [3, FIRST_TERM]);
  const snapshot = message([1, memberStore(voters)], [2, metadata]);
  return {
    name: `${hex16(FIRST_TERM)}-${hex16(lastIndex(voters))}.snap`,
    content: message([1, BigInt(checksumOf(snapshot))], [2, snapshot]),
  };
}
