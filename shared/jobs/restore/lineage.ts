// Which stored snapshot a running cluster descends from. A revision proves nothing, so the content is compared.
import { collect } from '../../core/async.ts';
import { isDamage, LifeboatError } from '../../core/errors.ts';
import { plural } from '../../core/text.ts';
import type { EtcdSettings } from '../../etcd/etcd-access.ts';
import { type Member, withSurvey } from '../../etcd/survey.ts';
import type { Point } from '../../history/choose-point.ts';
import type { Source } from '../../history/source.ts';
import type { Listed } from '../../model/manifest.ts';
import { mayUse } from '../../model/uses.ts';
import { type Likeness, likenessTo, type Mismatch } from './likeness.ts';
import { LiveKeys } from './live-keys.ts';

const CHECK_DATA_DIR = 'It did not start from the restored data: check --data-dir on each member.';

const MAY_BE_OLD_DATA =
  'Nothing shows that this cluster was restored: it has its old id, as long a log as if it had run on, and later changes. If you have just restored it, check that etcd uses that --data-dir.';

export interface Lineage {
  snapshotId: string;
  /** The stored revision that was compared: the snapshot's, or a later one from the journal. */
  revision: string;
  /** The cluster had exactly that revision's keys. */
  exact: boolean;
  keys: { same: number; changed: number; missing: number };
  newerSnapshotId: string | null;
  warnings: string[];
}

interface Expectation {
  /** The snapshot that was restored. Without it, any stored one will do. */
  snapshot?: Listed;
  /** The revision that was restored, where one was named. */
  point?: Point;
  /** How far the members said that they had compacted. */
  compactRevision: bigint;
}

const isMismatch = (result: Likeness | Mismatch): result is Mismatch => 'reason' in result;
const haveSameContent = (a: Listed, b: Listed) => a.timeline === b.timeline && a.revision === b.revision;

/** The snapshots that were taken after a reset which nobody has accepted. They may be of a cluster that started empty. */
async function takenAfterReset(source: Source, snapshots: Listed[]): Promise<Listed[]> {
  const [reset] = await source.openResets();
  return reset ? snapshots.filter(({ id, imported }) => id > reset.before && !imported) : [];
}

/** Compares the snapshots in turn, and each content only once. */
async function* compareEach(source: Source, cluster: LiveKeys, snapshots: Listed[]) {
  const compared: Listed[] = [];
  for (const snapshot of snapshots) {
    if (compared.some((other) => haveSameContent(other, snapshot))) continue;
    try {
      yield await likenessTo(source, cluster, snapshot);
      compared.push(snapshot);
    } catch (error) {
      if (!isDamage(error)) throw error;
      source.report.warn(`${snapshot.id} was not compared. ${error.message}`);
      yield { snapshot, reason: 'That snapshot cannot be read.' };
    }
  }
}

/** A cluster that lacks a snapshot's newest keys may have started from an earlier point, which then fits it better. */
async function earlierOrigin(source: Source, cluster: LiveKeys, candidates: Listed[], found: Likeness) {
  if (!found.unexplained) return undefined;
  const { timeline, revision } = found.snapshot;
  const older = candidates.filter((each) => each.timeline === timeline && BigInt(each.revision) < BigInt(revision));
  for await (const rival of compareEach(source, cluster, older)) {
    const explainsAll = !isMismatch(rival) && !rival.unexplained && rival.newestShared >= found.newestShared;
    if (explainsAll) return rival;
    if (BigInt(rival.snapshot.revision) <= found.newestShared) return undefined;
  }
}

async function confirm(source: Source, cluster: LiveKeys, candidates: Listed[], snapshot: Listed): Promise<Likeness> {
  const refusal = (reason: string, hint: string) =>
    new LifeboatError('members-differ', `The cluster does not hold snapshot ${snapshot.id}. ${reason}`, hint);
  const found = await likenessTo(source, cluster, snapshot);
  if (isMismatch(found)) throw refusal(found.reason, `${CHECK_DATA_DIR} Without an id, every snapshot is tried.`);
  const earlier = await earlierOrigin(source, cluster, candidates, found);
  if (!earlier) return found;
  const reason = `It lacks the newest keys, and holds revision ${earlier.revision}, from ${earlier.snapshot.id}.`;
  throw refusal(reason, 'If that is not what you meant to restore, restore every member again.');
}

async function confirmPoint(source: Source, cluster: LiveKeys, point: Point, compactedAt: bigint): Promise<Likeness> {
  const refusal = (reason: string) =>
    new LifeboatError(
      'members-differ',
      `The cluster does not hold revision ${point.revision} of snapshot ${point.base.id}. ${reason}`,
      `${CHECK_DATA_DIR} Without an id and --revision, every snapshot is tried.`,
    );
  const found = await likenessTo(source, cluster, point.base, point);
  if (isMismatch(found)) throw refusal(found.reason);
  if (found.exact) return found;

  // What looks like later changes may be another stored revision, which a bump has hidden.
  const rival = await likenessTo(source, cluster, point.base);
  if (isMismatch(rival) || !rival.exact) return found;
  const wentOnFromPoint = rival.revision > point.revision && rival.revision >= compactedAt;
  if (wentOnFromPoint) return found;
  throw refusal(`It holds revision ${rival.revision}.`);
}

async function search(source: Source, cluster: LiveKeys, candidates: Listed[], leftOut: Listed[]): Promise<Likeness> {
  const storeHasKeys = [...candidates, ...leftOut].some(({ liveKeys }) => liveKeys > 0);
  let nearest: Mismatch | undefined;
  for await (const found of compareEach(source, cluster, candidates)) {
    if (isMismatch(found)) nearest ??= found;
    // A cluster that started empty equals an empty snapshot.
    else if (found.same || !storeHasKeys) return (await earlierOrigin(source, cluster, candidates, found)) ?? found;
  }
  const sentences = [`The cluster does not hold the data of any snapshot of ${source.name}.`];
  if (nearest) sentences.push(`Compared with ${nearest.snapshot.id}: ${nearest.reason}`);
  if (leftOut[0])
    sentences.push(`${leftOut[0].id} does not count unless you name it: it is of this cluster, after a reset.`);
  const hint = `${CHECK_DATA_DIR} Check --cluster and --endpoints too.`;
  throw new LifeboatError('members-differ', sentences.join(' '), hint);
}

function warningsFor(found: Likeness, keysNow: number, newer: Listed | undefined, afterReset: Listed[]): string[] {
  const { snapshot, same, changed, missing, unexplained } = found;
  const total = same + changed + missing;
  const warnings: string[] = [];
  if (newer) warnings.push(`A newer snapshot exists: ${newer.id}, at revision ${newer.revision}.`);
  if (afterReset.some(({ id }) => id === snapshot.id)) {
    warnings.push(`${snapshot.id} was taken after a reset that nobody has accepted, and may lack the earlier data.`);
  }
  if (!total) warnings.push(`${snapshot.id} holds no keys, so a cluster that started empty looks the same.`);
  if (keysNow * 2 < total) warnings.push(`The cluster had ${total} keys, and has only ${keysNow} now.`);
  if (unexplained) {
    warnings.push(
      `The cluster lacks the newest ${plural(unexplained, 'stored key')}, which may have been deleted since.`,
    );
  }
  return warnings;
}

/** The cluster that was backed up descends from its snapshot too. A restore starts raft's log anew, and so leaves it shorter. */
function mayHaveRunOn(
  { snapshot, revision, appliedIndex }: Likeness,
  clusterId: string,
  status: Member['status'],
): boolean {
  const now = BigInt(status.header.revision);
  const newEntries = BigInt(status.raftIndex) - appliedIndex;
  return clusterId === snapshot.clusterId && now > revision && newEntries >= now - BigInt(snapshot.revision);
}

/** Throws unless the cluster started from the expected snapshot, or from any stored one if none is expected. */
export async function compareWithStore(
  source: Source,
  settings: EtcdSettings,
  expected: Expectation,
): Promise<Lineage> {
  const snapshots = await collect(source.list());
  if (!snapshots.length && !expected.snapshot) {
    const message = `There is no snapshot of ${source.name} to compare the cluster with.`;
    throw new LifeboatError('no-backup', message, 'Check --cluster and --store-prefix.');
  }
  const afterReset = await takenAfterReset(source, snapshots);

  return withSurvey(settings, source.signal, async (survey) => {
    const { connection, clusterId, status } = survey.member(survey.source);
    const cluster = new LiveKeys(connection, expected.compactRevision);
    // A cluster always matches its own backups, however it began.
    const leftOut = afterReset.filter((each) => each.clusterId === clusterId);
    const candidates = snapshots.filter((each) => mayUse(each, 'copy') && !leftOut.includes(each));
    const findOrigin = () => {
      if (expected.point) return confirmPoint(source, cluster, expected.point, expected.compactRevision);
      if (expected.snapshot) return confirm(source, cluster, candidates, expected.snapshot);
      return search(source, cluster, candidates, leftOut);
    };
    const found = await findOrigin();

    const { snapshot, revision, exact, same, changed, missing } = found;
    const later = snapshots.filter((each) => each.id > snapshot.id && !haveSameContent(each, snapshot));
    const newer = later.find((each) => mayUse(each, 'restore') && !afterReset.includes(each));
    const now = await cluster.now();
    const warnings = warningsFor(found, now.count, newer, afterReset);
    if (expected.snapshot && mayHaveRunOn(found, clusterId, status)) warnings.push(MAY_BE_OLD_DATA);
    return {
      snapshotId: snapshot.id,
      revision: String(revision),
      exact,
      keys: { same, changed, missing },
      newerSnapshotId: newer?.id ?? null,
      warnings,
    };
  });
}
