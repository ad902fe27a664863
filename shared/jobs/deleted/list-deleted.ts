// Answers "what was deleted, and when?".

import { hasCode, LifeboatError } from '../../core/errors.ts';
import { groupBy, indexBy } from '../../core/order.ts';
import { plural, shellWord } from '../../core/text.ts';
import { isoTime } from '../../core/units.ts';
import { recordAt } from '../../kubernetes/helm.ts';
import type { Requirement } from '../../kubernetes/labels.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { objectName, resourceName } from '../../kubernetes/object-keys.ts';
import { OPENSHIFT_PREFIX, PrefixSearch } from '../../kubernetes/prefix.ts';
import { findResource, isResourceName, NODES } from '../../kubernetes/resources.ts';
import { matchesKey, namesOnlyBuiltIns, parseSelector, type SelectorFlags } from '../../kubernetes/selector.ts';
import type { ViewRequest } from '../../points/view.ts';
import { MIN_BURST, runsOf } from './bursts.ts';
import { Cascades, ROUTINE_FOLDERS } from './cascades.ts';
import { type Deletion, Ledger } from './ledger.ts';
import { namesPoint } from './period.ts';
import { holdersOf } from './sightings.ts';
import { type BlindSpot, type Coverage, type Sources, sweepHistory } from './sweep-history.ts';

export interface DeletedRequest extends ViewRequest, SelectorFlags {
  /** Such as `deployment/web`. Absent for every kind. */
  objects?: string;
  /** How far to look back, in milliseconds, or the first revision to look at. */
  since: number | bigint;
  /** Routine deletions too, and no bursts. */
  all?: boolean;
}

export interface DeletedRow {
  object: string;
  namespace: string | null;
  /** Null for a burst. */
  key: string | null;
  uid: string | null;
  status: 'gone' | 'terminating' | 'exists-again';
  /** The same name was deleted again later, so `command` brings back an older state than that deletion's. */
  superseded: boolean;
  /** From its `deletionTimestamp`. Without one, it was deleted after `after` and by `by`. */
  deletedAt: string | null;
  after: string | null;
  by: string | null;
  lastAliveRevision: string | null;
  /** The deletion began with the revision after `lastAliveRevision`. */
  exact: boolean;
  /** The namespace, CRD or owner that took it along, if that has no row. */
  deletedWith: string | null;
  /** How many of each kind went with it. */
  dependents: Record<string, number>;
  /** The finalizers that hold up the deletion. */
  waitsFor: string[];
  command: string;
  /** The rows that a burst stands for. */
  members?: DeletedRow[];
}

export interface DeletedReport {
  deletions: DeletedRow[];
  since: string | null;
  timeline: string | null;
  firstRevision: string;
  lastRevision: string;
  /** When the cluster was last known to be at `lastRevision`. */
  asOf: string | null;
  routineLeftOut: number;
  blindSpots: BlindSpot[];
}

/** A stored `deletionTimestamp` may be no time at all. */
const timeOrNull = (time?: number) => (time === undefined || Number.isNaN(time) ? null : isoTime(time));

function ignoredFolders({ objects = '', all }: DeletedRequest): string[] {
  if (all) return [];
  const [kinds = ''] = objects.split('/');
  const builtIn = kinds.split(',').filter((kind) => isResourceName(kind));
  const asked = builtIn.map((kind) => findResource(kind).folder);
  return ROUTINE_FOLDERS.filter((folder) => !asked.includes(folder));
}

/** One that may lie in the period counts. So does one that began earlier and was not over when the period started. */
function isInPeriod({ facts, goneBy }: Deletion, { since, moments }: Coverage): boolean {
  if (since === undefined || goneBy === undefined) return true;
  const beganEarlier = facts.deletedAt !== undefined && facts.deletedAt < since;
  const endedAt = beganEarlier ? (moments.notPast(goneBy - 1n) ?? 0) : moments.reached(goneBy);
  return endedAt === undefined || endedAt >= since;
}

export const isAboutNow = (request: ViewRequest) => !request.file && !request.timeline && !namesPoint(request);

const nameOf = (deletion: Deletion, cascades: Cascades) =>
  cascades.endsRelease(deletion) ? `release/${recordAt(deletion.place)?.name}` : objectName(deletion.place);

/** One row for several, whose command selects the same deletions by their revisions. */
function burstRow(members: DeletedRow[], heads: Deletion[], all: Deletion[], request: DeletedRequest): DeletedRow {
  const [first, last] = [members[0], members.at(-1)] as [DeletedRow, DeletedRow];
  const namespace = members.every((row) => row.namespace === first.namespace) ? first.namespace : null;
  const { objects, selector, etcdPrefix } = request;
  const where = request.namespace ?? namespace;
  const words = ['lifeboat', 'undelete', objects, ...(where ? ['-n', where] : ['-A'])];
  if (selector) words.push('-l', selector);
  if (etcdPrefix) words.push('--etcd-prefix', etcdPrefix);
  words.push('--since', `revision:${heads[0]?.begunBy}`, '--until', `revision:${heads.at(-1)?.begunBy}`);
  return {
    ...first,
    object: plural(members.length, 'object'),
    namespace,
    key: null,
    uid: null,
    status: members.some(({ status }) => status === 'gone') ? 'gone' : 'exists-again',
    superseded: members.every(({ superseded }) => superseded),
    deletedAt: null,
    by: last.by,
    dependents: countByKind(all),
    command: words.flatMap((word) => (word ? shellWord(word) : [])).join(' '),
    members,
  };
}

/** Without a point, `undelete` finds the most recent deletion in the cluster's own history. */
function commandFor(deletion: Deletion, cascades: Cascades, request: DeletedRequest, timeline?: string): string {
  const { place, aliveAt } = deletion;
  const words = ['lifeboat', 'undelete', nameOf(deletion, cascades)];
  if (place.namespace) words.push('-n', place.namespace);
  if (request.etcdPrefix) words.push('--etcd-prefix', request.etcdPrefix);
  const needsPoint = cascades.isRepeated(deletion) || !isAboutNow(request);
  if (needsPoint && aliveAt !== undefined) {
    if (request.file) words.push('--file', request.file);
    if (timeline && (request.timeline || request.id)) words.push('--timeline', timeline);
    words.push('--revision', String(aliveAt));
  }
  return words.map(shellWord).join(' ');
}

function countByKind(deletions: Deletion[]): Record<string, number> {
  const byKind = [...indexBy(deletions, ({ place }) => resourceName(place))];
  return Object.fromEntries(byKind.map(([kind, { length }]) => [kind, length] as const).sort(([, a], [, b]) => b - a));
}

/** Each selected deletion that followed from no other selected one, with all that followed from it. */
function groupDeletions(ledger: Ledger, cascades: Cascades, isSelected: (deletion: Deletion) => boolean) {
  const groups = new Map<Deletion, Deletion[]>();
  for (const deletion of ledger.deletions) {
    const head = [deletion, ...cascades.causesOf(deletion)].findLast(isSelected);
    if (!head) continue;
    const dependents = groups.get(head) ?? [];
    groups.set(head, dependents);
    if (head !== deletion) dependents.push(deletion);
  }
  return groups;
}

/** A wiped cluster has no prefix, and its objects are in the history that was not read. */
function choosePrefix(prefixes: PrefixSearch, { blindSpots }: Coverage): string {
  try {
    return prefixes.choose();
  } catch (error) {
    const reset = blindSpots.find(({ reason }) => reason === 'reset');
    if (!reset || !hasCode(error, 'not-found')) throw error;
    throw new LifeboatError(error.code, error.message, reset.message);
  }
}

/** A history that starts before Kubernetes did shows its prefix only on the way, and may have to be read again. */
async function readLedger(sources: Sources, decoder: Decoder, labels: Requirement[], request: DeletedRequest) {
  const prefixes = new PrefixSearch(request.etcdPrefix);
  while (true) {
    const ledger = new Ledger(prefixes, decoder, labels, ignoredFolders(request));
    const { since } = request;
    const coverage = await sweepHistory(ledger, sources, request, typeof since === 'bigint' ? since - 1n : since);
    // The sweep began at that very revision, so no time has to narrow it.
    if (typeof since === 'bigint') coverage.since = undefined;
    if (ledger.prefix === choosePrefix(prefixes, coverage)) return { ledger, coverage };
  }
}

export async function listDeleted(sources: Sources, decoder: Decoder, request: DeletedRequest): Promise<DeletedReport> {
  const words = request.objects === undefined ? [] : [request.objects];
  const flags = { ...request, allNamespaces: request.allNamespaces ?? request.namespace === undefined };
  // Mistakes show before anything is downloaded. A custom kind is known only once its CRD has been seen.
  const { labels } = parseSelector(namesOnlyBuiltIns(words) ? words : [], flags);
  const { ledger, coverage } = await readLedger(sources, decoder, labels, request);
  const selector = parseSelector(words, flags, ledger.resources.all);
  const cascades = new Cascades(ledger);
  const { moments, blindSpots, timeline } = coverage;

  function statusOf({ key, goneBy, facts }: Deletion): DeletedRow['status'] {
    // With --keep-history, Helm leaves the record.
    if (goneBy === undefined && !facts.isUninstalled) return 'terminating';
    return ledger.isAlive(key) ? 'exists-again' : 'gone';
  }

  const underWay = new Map(ledger.deletions.flatMap((each) => (each.goneBy === undefined ? [[each.key, each]] : [])));

  function toRow(deletion: Deletion, dependents: Deletion[]): DeletedRow {
    const { key, place, facts, aliveAt, begunBy } = deletion;
    const causes = cascades.causesOf(deletion);
    const origin = causes.at(-1);
    // It cannot come back alone while its namespace, CRD or owner is missing.
    const first = causes.findLast((cause) => !ledger.isAlive(cause.key)) ?? deletion;
    // Nor can its deletion be stopped while one of its namespace or CRD goes on, even if that began later.
    const holders = first.goneBy === undefined ? holdersOf(ledger.prefix, first.place) : [];
    const target = holders.map((holder) => underWay.get(holder)).find(Boolean) ?? first;
    const waiting = [deletion, ...dependents].filter(({ goneBy }) => goneBy === undefined);
    const waitsFor = [...new Set(waiting.flatMap((each) => ledger.objects.get(each.key)?.finalizers ?? []))];
    const cancel = waitsFor.length && target.place.folder !== 'pods' ? ' --cancel-deletion' : '';
    return {
      object: nameOf(deletion, cascades),
      namespace: place.namespace ?? null,
      key,
      uid: facts.uid ?? null,
      status: statusOf(deletion),
      superseded: cascades.isSuperseded(deletion),
      deletedAt: timeOrNull(facts.deletedAt),
      after: timeOrNull(aliveAt === undefined ? undefined : moments.notPast(aliveAt)),
      by: timeOrNull(moments.reached(begunBy)),
      lastAliveRevision: aliveAt?.toString() ?? null,
      exact: aliveAt === begunBy - 1n,
      deletedWith: origin ? nameOf(origin, cascades) : null,
      dependents: countByKind(dependents),
      waitsFor,
      command: commandFor(target, cascades, request, timeline) + cancel,
    };
  }

  const isSelected = ({ place, facts }: Deletion) => facts.hasLabels && matchesKey(selector, place);
  const wantsRoutine = request.all || words.length > 0;
  const groups = groupDeletions(ledger, cascades, isSelected);
  const heads: Deletion[] = [];
  let routineLeftOut = 0;
  let unreadable = 0;
  for (const [head, dependents] of groups) {
    if (!isInPeriod(head, coverage)) continue;
    const origin = cascades.originOf(head);
    if (!wantsRoutine && cascades.isRoutine(origin)) {
      routineLeftOut += 1 + dependents.length;
      continue;
    }
    if (!head.facts.readable) unreadable++;
    heads.push(head);
  }

  const groupsBursts = isAboutNow(request) && !request.all && selector.name === undefined;
  const mayJoin = (head: Deletion) =>
    head.aliveAt === head.begunBy - 1n &&
    head.goneBy !== undefined &&
    // A burst's command would not bring a Node back.
    head.place.folder !== NODES &&
    cascades.originOf(head) === head &&
    !cascades.isRoutine(head) &&
    !cascades.endsRelease(head);
  // A burst's command leaves out what was deleted again later, so its row does too.
  const split = (run: Deletion[]) =>
    groupsBursts && run.length >= MIN_BURST ? groupBy(run, (head) => String(cascades.isSuperseded(head))) : [run];
  const runs = runsOf(heads, moments, mayJoin).flatMap(split);
  const deletions = runs.flatMap((run) => {
    const rows = run.map((head) => toRow(head, groups.get(head) ?? []));
    if (!groupsBursts || run.length < MIN_BURST) return rows;
    const all = run.flatMap((head) => [head, ...(groups.get(head) ?? [])]);
    return burstRow(rows, run, all, request);
  });
  if (unreadable) {
    const message = `${plural(unreadable, 'object')} here could not be read, so owners and labels are unknown. For encrypted ones, give --encryption-config.`;
    blindSpots.push({ reason: 'unreadable', message });
  }
  if (ledger.prefix === OPENSHIFT_PREFIX) {
    const message =
      "OpenShift's own kinds, such as Routes, were not read. For those, give --etcd-prefix /openshift.io.";
    blindSpots.push({ reason: 'openshift', message });
  }

  return {
    deletions,
    since: timeOrNull(coverage.since),
    timeline: timeline ?? null,
    firstRevision: String(coverage.first),
    lastRevision: String(coverage.last),
    asOf: timeOrNull(moments.notPast(coverage.last)),
    routineLeftOut,
    blindSpots,
  };
}
