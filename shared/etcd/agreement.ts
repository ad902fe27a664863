import { sleep } from '../core/async.ts';
import type { Context } from '../core/context.ts';
import { LifeboatError, toLifeboatError } from '../core/errors.ts';
import { compare, maxOf } from '../core/order.ts';
import { MINUTE } from '../core/units.ts';
import type { QuorumReport } from '../model/manifest.ts';
import { type Connection, saysCompacted } from './connection.ts';
import type { EtcdSettings } from './etcd-access.ts';
import { hexId } from './rpc.ts';
import { type Member, type Survey, withSurvey } from './survey.ts';

const POLL_MS = 500;
/** Members may differ for a moment, while a write or a compaction reaches them all. */
const MAX_UNSETTLED_CHECKS = 10;
/** To hash its keys, a member reads its whole database. */
const HASH_TIMEOUT = 5 * MINUTE;
const RESTORE_TOGETHER = 'Stop them all, and restore each from one `lifeboat plan`.';

async function askForHash(connection: Connection, revision: bigint) {
  try {
    const reply = await connection.call('Maintenance/HashKV', { revision: String(revision) }, HASH_TIMEOUT);
    return { ...reply, at: String(revision) };
  } catch (error) {
    if (!saysCompacted(error)) throw error;
  }
  // Straight after a restore with a bump, the only revision there is counts as compacted. 0 asks for the current one.
  const reply = await connection.call('Maintenance/HashKV', { revision: '0' }, HASH_TIMEOUT);
  return { ...reply, at: reply.header.revision };
}

async function hashAt({ connection, id }: Member, revision: bigint) {
  const reply = await askForHash(connection, revision).catch(connection.failure('hash its keys'));
  return {
    id,
    endpoint: connection.target.endpoint,
    revision: reply.at,
    compactRevision: reply.compact_revision,
    hash: Number(reply.hash),
  };
}

interface Expectation {
  /** How long to keep trying while members are down. */
  wait?: number;
  /** Where to compare. By default it is the latest revision that every member has. */
  revision?: bigint;
  /** By member id. A restored cluster does not know a member's name until that has started. */
  names?: Map<string, string>;
}

function whyAbsent({ probes }: Survey, member: QuorumReport['members'][number], names: Expectation['names']): string {
  const { id = '', endpoint, problem } = member;
  const name = member.name ?? names?.get(id);
  if (problem) return `${name ?? (id || endpoint)}: ${problem.message}`;
  const listed = probes.flatMap(({ members = [] }) => members).filter(({ ID }) => hexId(ID) === id);
  if (listed.some(({ clientURLs }) => clientURLs.length)) return `${name ?? id}: no endpoint leads to it.`;
  return `${name ?? id}, at ${listed[0]?.peerURLs.join()}, has never joined this cluster: it may not have been restored, or not started.`;
}

/** Returns undefined when the members' hashes cannot be compared yet. */
async function check(survey: Survey, { revision: asked, names }: Expectation) {
  const { clusterId } = survey.member(survey.source);
  const absent = survey.report.members.filter(({ state }) => state !== 'healthy' && state !== 'learner');
  if (absent.length) {
    const causes = absent.map((member) => whyAbsent(survey, member, names));
    throw new LifeboatError(
      'etcd-unreachable',
      `Not every member serves. ${causes.join(' ')}`,
      "Restore and start any member that was left out. Give every member's endpoint, and read the log of those that are down.",
    );
  }
  const members = survey.probes.filter(({ readRevision }) => readRevision).map(survey.member);
  const readRevisions = members.map(({ readRevision = 0n }) => readRevision);
  const revision = readRevisions.sort(compare)[0] ?? 0n;

  const hashes = await Promise.all(members.map((member) => hashAt(member, asked ?? revision)));
  // Hashes are comparable only at one revision and one compaction.
  const positions = new Set(hashes.map((each) => `${each.revision}/${each.compactRevision}`));
  if (positions.size > 1) return undefined;
  const distinctHashes = new Set(hashes.map(({ hash }) => hash));
  if (distinctHashes.size > 1) {
    const found = hashes.map(({ endpoint, hash }) => `${endpoint} has HashKV ${hash}`).join(', ');
    throw new LifeboatError('members-differ', `The members hold different data: ${found}.`, RESTORE_TOGETHER);
  }
  return { clusterId, revision: String(revision), members: hashes };
}

export type Agreement = Awaited<ReturnType<typeof verifyLive>>;

/** How far the members have compacted. */
export const compactedAt = ({ members }: Agreement) =>
  maxOf(0n, ...members.map(({ compactRevision }) => BigInt(compactRevision)));

/** Confirms that every member serves, with one cluster id and equal hashes. */
export async function verifyLive({ signal, report }: Context, settings: EtcdSettings, expected: Expectation) {
  const deadline = Date.now() + (expected.wait ?? 0);
  let unsettledChecks = 0;
  let lastReported = '';
  while (true) {
    try {
      const result = await withSurvey(settings, signal, (survey) => check(survey, expected));
      if (result) return result;
      unsettledChecks++;
    } catch (cause) {
      const error = toLifeboatError(cause);
      if (error.outage !== 'etcd' || Date.now() >= deadline) throw error;
      if (error.message !== lastReported) report.info(`Waiting. ${error.message}`);
      lastReported = error.message;
    }
    if (unsettledChecks >= MAX_UNSETTLED_CHECKS) {
      const message = 'The members do not agree on the revision or on the last compaction.';
      throw new LifeboatError('members-differ', message, RESTORE_TOGETHER);
    }
    await sleep(POLL_MS, signal);
  }
}
