// A host's files name only its own member. That member knows the others.
import { sleep } from '../core/async.ts';
import type { Context } from '../core/context.ts';
import type { EtcdSettings } from './etcd-access.ts';
import { withSurvey } from './survey.ts';

const POLL_MS = 500;

/** A URL on which a member listens to every address leads nowhere in particular. */
const isUsable = (url: string) => /^https?:\/\/(?!0\.0\.0\.0:|\[::\]:)/.test(url);

async function askForOthers(local: EtcdSettings, signal: AbortSignal) {
  const probes = await withSurvey(local, signal, (survey) => survey.probes);
  const informant = probes.find(({ members }) => members);
  if (!informant?.members) {
    const error = probes.find((probe) => probe.error)?.error;
    // Waiting does not cure a refused certificate.
    return { urls: [], awaited: error?.outage === 'etcd' ? error.message : undefined };
  }
  const others = informant.members.filter(({ ID }) => ID !== informant.status?.header.member_id);
  // Under k0s every member has the same loopback URL, which leads only to this one.
  const own = informant.members.find((member) => !others.includes(member))?.clientURLs ?? [];
  const urls = others.flatMap(({ clientURLs }) => clientURLs.filter((url) => isUsable(url) && !own.includes(url)));
  // After a restore, a member has no client URL until it has started.
  const unstarted = others.filter(({ clientURLs, isLearner }) => !clientURLs.length && !isLearner);
  const names = unstarted.map(({ name, peerURLs }) => name || peerURLs.join());
  return { urls, awaited: names.length ? `Not started yet: ${names.join(', ')}.` : undefined };
}

/**
 * The client URLs of the other members, as far as they are known by `deadline`. It is for the command to complain of a
 * member that is missing.
 */
export async function otherMembersUrls(context: Context, local: EtcdSettings, deadline: number): Promise<string[]> {
  let lastReported = '';
  while (true) {
    const { urls, awaited } = await askForOthers(local, context.signal);
    if (!awaited || Date.now() >= deadline) return urls;
    if (awaited !== lastReported) context.report.info(`Waiting. ${awaited}`);
    lastReported = awaited;
    await sleep(POLL_MS, context.signal);
  }
}
