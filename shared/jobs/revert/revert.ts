// Puts a key range of the live cluster, or chosen Kubernetes objects, back as they were.

import { collect } from '../../core/async.ts';
import { LifeboatError, toLifeboatError } from '../../core/errors.ts';
import type { Connection } from '../../etcd/connection.ts';
import { liveState } from '../../etcd/live-history.ts';
import { withSurvey } from '../../etcd/survey.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { prefixesOf } from '../../kubernetes/prefix.ts';
import { nothingSelected, resolveSelector, selectObjects } from '../../kubernetes/selector.ts';
import { stateOfView } from '../../points/state.ts';
import { type View, type Viewer, withView } from '../../points/view.ts';
import type { Store } from '../../store/store.ts';
import type { BackupOptions } from '../backup/backup.ts';
import { checkAim, interruptedAim, noteFinished, noteUnfinished, type RevertRequest, requestDigest } from './aim.ts';
import { reviewSteps, touchesObjects } from './review.ts';
import { requireOwnCluster, safetyBackup, warnOfOtherCluster } from './safety.ts';
import { applySteps, planSteps, type Step, writesSomething } from './steps.ts';

export interface RevertOptions {
  decoder: Decoder;
  deleteExtra?: boolean;
  /** Take a safety backup, and write. Without this, the result is only a plan. */
  apply?: boolean;
  /** For that backup, and for the note of an interrupted run. A plan can do without. */
  store?: Store;
  backup: BackupOptions;
}

async function plan(
  { report }: Viewer,
  connection: Connection,
  view: View,
  { scope, file }: RevertRequest,
  { decoder, deleteExtra }: RevertOptions,
): Promise<{ steps: Step[]; prefix?: string }> {
  const origin = { revision: String(view.revision), snapshotId: view.base?.id, file };
  const review = { view, origin, decoder, report };
  if (!('words' in scope)) {
    const steps = await planSteps(connection, view, scope, deleteExtra);
    const prefix = (await prefixesOf(stateOfView(view))).find((each) => touchesObjects(each, steps));
    if (!prefix) return { steps };
    return { steps: await reviewSteps(steps, { ...review, prefix, live: await liveState(connection) }) };
  }
  const then = stateOfView(view);
  const selector = await resolveSelector(scope.words, scope.flags, then);
  const differing = await planSteps(connection, view, selector, deleteExtra);
  const steps = await reviewSteps(differing, {
    ...review,
    prefix: selector.prefix,
    live: await liveState(connection),
    selector,
  });
  if (steps.length) return { steps, prefix: selector.prefix };
  // "Nothing differs" would be true of a mistyped label too.
  const some = await collect(selectObjects(then, selector, decoder), 1);
  if (!some.length) throw await nothingSelected(then, selector);
  return { steps };
}

export async function revert(viewer: Viewer, request: RevertRequest, options: RevertOptions) {
  const resumed = options.store && (await interruptedAim(options.store, request));
  const aim = resumed ?? request;
  const store = options.apply ? options.store : undefined;
  return withView(viewer, aim, (view) =>
    withSurvey(options.backup.etcd, viewer.signal, async (survey) => {
      const { connection, clusterId } = survey.member(survey.source);
      const { base } = view;
      checkAim(aim, view);
      if (store) await requireOwnCluster(store, clusterId);
      warnOfOtherCluster(viewer.report, base, clusterId);

      const { steps, prefix } = await plan(viewer, connection, view, request, options);
      const result = {
        snapshotId: base?.id ?? null,
        revision: String(view.revision),
        applied: Boolean(store),
        backupId: null as string | null,
        steps,
        prefix,
      };
      const writes = steps.filter(writesSomething);
      if (!store) return result;
      if (!writes.length) {
        if (resumed) await noteFinished(store, request);
        return result;
      }

      const beforeRevertTo = base && {
        snapshotId: base.id,
        revision: result.revision,
        request: requestDigest(request),
      };
      result.backupId = (await safetyBackup(store, options.backup, beforeRevertTo)).id;
      await noteUnfinished(store, request, view);
      try {
        await applySteps(connection, view, writes, options.decoder);
      } catch (cause) {
        const { code, message } = toLifeboatError(cause);
        throw new LifeboatError(
          code,
          `${message} Some keys may be written.`,
          `Run it again with ${base?.id ?? 'the same file'} --revision ${view.revision}; it writes only what still differs.`,
          { cause },
        );
      }
      await noteFinished(store, request);
      return result;
    }),
  );
}
