// Without quorum there is no good backup, but the most advanced member may be the last copy there is.
import { collect } from '../../core/async.ts';
import { LifeboatError, toLifeboatError } from '../../core/errors.ts';
import { countKeys } from '../../etcd/key-counts.ts';
import type { Member, Survey } from '../../etcd/survey.ts';
import type { Run } from '../../model/run.ts';
import { mayUse } from '../../model/uses.ts';
import type { Store } from '../../store/store.ts';
import type { Past } from './continuity.ts';
import { copyMember } from './copy-member.ts';

/** An outage lasts for many runs. A member that has not changed since the last salvage is not copied again. */
async function earlierSalvage(store: Store, { clusterId, status }: Member): Promise<string | undefined> {
  const [newest] = await collect(store.entries({}), 1);
  if (!newest || !mayUse(newest, 'copy')) return undefined;
  const { manifest } = newest;
  const isSameState = manifest.clusterId === clusterId && manifest.revision === status.header.revision;
  if (manifest.grade !== 'salvage' || !isSameState) return undefined;
  return (await store.archive.hasWholeObject(manifest)) ? manifest.id : undefined;
}

async function copyWhatIsLeft(store: Store, survey: Survey, member: Member, past: Past): Promise<string> {
  const { facts } = await copyMember(store, survey, member, past.clock);
  // A dying member's last copy must not be lost for want of a count.
  const liveKeys = await countKeys(member.connection, facts.revision).catch(() => 0);
  const timeline = past.previous?.timeline ?? 'salvage';
  await store.commit({ ...facts, liveKeys, grade: 'salvage', timeline });
  return facts.id;
}

/** Returns the error that the run still fails with. */
export async function salvage(
  store: Store,
  run: Run,
  survey: Survey,
  refusal: LifeboatError,
  past: Past,
): Promise<LifeboatError> {
  const failure = (outcome: string, hint: string, cause?: unknown) =>
    new LifeboatError('no-quorum', `${refusal.message} ${outcome}`, hint, {
      cause,
      details: { snapshotId: run.snapshotId },
    });
  try {
    const member = survey.member(survey.mostAdvanced);
    run.snapshotId = (await earlierSalvage(store, member)) ?? (await copyWhatIsLeft(store, survey, member, past));
    return failure(
      `What is left is salvaged as ${run.snapshotId}; it may lack the last writes.`,
      'Restore it by its id: "latest" never means a salvaged snapshot.',
    );
  } catch (cause) {
    const error = toLifeboatError(cause);
    const loginHint =
      'A password login needs quorum. With auth on, salvage needs a client certificate whose CN has the root role.';
    if (error === refusal) return failure('Salvage failed too.', loginHint);
    const hint = error.code === 'etcd-denied' ? loginHint : error.hint;
    return failure(`Salvage failed too: ${error.message}`, hint, error);
  }
}
