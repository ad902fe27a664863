import type { IMember, IStatusResponse } from 'etcd3';
import { sleep } from '../core/async.ts';
import { hasCode, LifeboatError } from '../core/errors.ts';
import { type Connection, grpcText } from './connection.ts';
import type { Credentials } from './credentials.ts';
import { checkTcp, checkTls } from './diagnose.ts';
import { hexId, type Method, type Request } from './rpc.ts';

/**
 * What one address told us. `readRevision` is the proof of quorum; the rest is only what the member believes.
 * Without quorum, gRPC's health service still says SERVING, and a snapshot still streams.
 */
export interface Probe {
  endpoint: string;
  address?: string;
  connected?: boolean;
  status?: IStatusResponse;
  learner?: boolean;
  members?: IMember[];
  alarms?: { memberId: string; alarm: string }[];
  readRevision?: bigint;
  error?: LifeboatError;
}

const NO_QUORUM = /no leader|leader changed|request timed out|deadline exceeded/i;

const RETRY_PAUSE_MS = 50;

/** The revision of a linearizable read: it is at least that of every write acknowledged before the call. */
export async function linearizableRead(connection: Connection, timeout?: number): Promise<bigint> {
  const { header } = await connection.call('KV/Range', { key: Buffer.from('health'), count_only: true }, timeout);
  return BigInt(header.revision);
}

/** An election loses reads that are under way, so a short one is tried again until the command timeout is spent. */
async function proveQuorum(connection: Connection, provedElsewhere: () => boolean): Promise<bigint> {
  const { commandTimeout } = connection.settings;
  const deadline = Date.now() + commandTimeout;
  await connection.login();
  const shortestAttempt = commandTimeout / 5;
  let timeout = shortestAttempt;
  while (true) {
    try {
      return await linearizableRead(connection, timeout);
    } catch (error) {
      if (!NO_QUORUM.test(grpcText(error))) throw error;
      const timeLeft = deadline - Date.now();
      if (timeLeft <= 0) throw error;
      // Once another member has proved quorum, this one may hold up the survey for only half of the time.
      if (provedElsewhere() && timeLeft < commandTimeout / 2) throw error;
    }
    await sleep(RETRY_PAUSE_MS, connection.signal);
    timeout = Math.max(shortestAttempt, (deadline - Date.now()) / 2);
  }
}

/** Why a connection did not open. What TCP or TLS shows says more than gRPC's own error. */
async function whyNotOpen(
  connection: Connection,
  credentials: Credentials,
  grpcError: unknown,
): Promise<LifeboatError> {
  const { target, settings } = connection;
  connection.signal.throwIfAborted();
  try {
    await checkTcp(target, settings.dialTimeout, connection.signal);
    await checkTls(target, credentials, settings, connection.signal);
  } catch (error) {
    return connection.explain(error, 'connect');
  }
  return connection.explain(grpcError, 'connect');
}

/** Records what a failed linearizable read says about the member. */
function recordFailedRead(result: Probe, connection: Connection, cause: unknown): void {
  const text = grpcText(cause);
  if (/learner/.test(text)) {
    result.learner = true;
  } else if (/corrupt cluster/.test(text)) {
    result.alarms = [{ memberId: '', alarm: 'CORRUPT' }];
  } else if (NO_QUORUM.test(text)) {
    const message = `${result.endpoint} answers, but cannot complete a linearizable read: it is cut off from a majority.`;
    const hint = 'Bring back the members that are down, or the network between them.';
    result.error = new LifeboatError('no-quorum', message, hint, { cause });
  } else {
    result.error = connection.explain(cause, 'read');
  }
}

/** Records the member's status, member list and alarms. Of several failures, the first is kept. */
async function recordDetails(result: Probe, connection: Connection): Promise<void> {
  const ask = async <M extends Method>(method: M, request: Request<M>, action: string) => {
    try {
      return await connection.call(method, request);
    } catch (error) {
      // A learner refuses most calls, which is no fault.
      if (result.learner) return undefined;
      const explained = connection.explain(error, action);
      result.error ??= explained;
      return undefined;
    }
  };
  const [status, list, alarms] = await Promise.all([
    ask('Maintenance/Status', {}, 'read its status'),
    result.learner ? undefined : ask('Cluster/MemberList', {}, 'list the members'),
    // Listing alarms needs quorum.
    result.readRevision ? ask('Maintenance/Alarm', {}, 'list the alarms') : undefined,
  ]);
  result.status = status;
  result.learner ||= status?.isLearner;
  result.members = list?.members;
  if (alarms) {
    result.alarms = alarms.alarms.map(({ memberID, alarm }) => ({
      memberId: hexId(memberID),
      alarm: String(alarm).toUpperCase(),
    }));
  }
}

export async function probe(
  connection: Connection,
  credentials: Credentials,
  provedElsewhere: () => boolean,
): Promise<Probe> {
  const { target } = connection;
  const result: Probe = { endpoint: target.endpoint, address: target.address };

  let opened: { serving: boolean };
  try {
    opened = await connection.open();
  } catch (error) {
    result.error = await whyNotOpen(connection, credentials, error);
    return result;
  }
  result.connected = true;
  if (!opened.serving) {
    const message = `${target.endpoint} says that it is not serving, as it does while it defragments.`;
    result.error = new LifeboatError('etcd-unreachable', message, 'Wait for it to finish.');
    return result;
  }

  try {
    result.readRevision = await proveQuorum(connection, provedElsewhere);
  } catch (error) {
    recordFailedRead(result, connection, error);
  }
  if (hasCode(result.error, 'wrong-password')) return result;

  await recordDetails(result, connection);
  return result;
}
