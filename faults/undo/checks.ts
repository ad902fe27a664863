// What must hold after a round. Each check gives a line for each fault, and none asks the product for its opinion.

import { dirname } from 'node:path';
import { isDeepStrictEqual as isSame } from 'node:util';
import type { Json } from '../../local/template.ts';
import type { Evidence } from './evidence.ts';
import { LATER } from './large.ts';
import {
  CLAIM,
  claimsOf,
  contentOf,
  holdingsOf,
  isDerived,
  isFinished,
  keyOf,
  ownersOf,
  partnerOf,
  type State,
  substanceOf,
  uidOf,
} from './objects.ts';
import { isUndo, type Step } from './operator.ts';
import { owed } from './owed.ts';
import { namedBy, withDependents } from './selection.ts';

const everything = ({ backedUp, before, after }: Evidence) => [backedUp, before, after].flatMap((s) => [...s.values()]);

function selectedBy(evidence: Evidence, isWanted: (words: string[]) => boolean): Set<string> {
  const objects = everything(evidence);
  const commands = evidence.steps.map(({ words }) => words).filter(isWanted);
  return withDependents(
    commands.flatMap((words) => [...namedBy(words, objects)]),
    objects,
  );
}

const isByHand = ([tool, verb = '']: string[]) => tool === 'kubectl' && !['get', 'describe'].includes(verb);

/** The objects that lived after the accident, but for those that a note told the user to change with kubectl. */
function survivors(evidence: Evidence): { key: string; was: Json; is: Json }[] {
  const byHand = selectedBy(evidence, isByHand);
  const kept = [...evidence.before].filter(([key, was]) => !byHand.has(key) && was.kind !== 'Pod');
  return kept.map(([key, was]) => ({ key, was, is: evidence.after.get(key) }));
}

const isUnknown = ({ unlistable }: Evidence, key: string) => [...unlistable.keys()].some((at) => key.startsWith(at));

/** Says how `state` falls short of the backup under this key. */
function shortfall({ backedUp, before }: Evidence, state: State, key: string): string[] {
  const [old, found] = [backedUp.get(key), state.get(key)];
  if (!old || old.kind === 'Pod') return [];
  if (!found) return [`${key} is missing`];
  if (!before.has(key) && uidOf(found) !== uidOf(old)) return [`${key} lacks its old UID`];
  if (isDerived(old)) return [];
  // A live object keeps its owners.
  const [wanted, got] = [old, found].map((each) => ({
    ...contentOf(each),
    ...(before.has(key) && { ownerReferences: 0 }),
  }));
  const fields = Object.keys({ ...wanted, ...got }).filter((field) => !isSame(wanted[field], got[field]));
  return fields.map(
    (field) => `${key} has ${field} ${JSON.stringify(got[field])}, not ${JSON.stringify(wanted[field])}`,
  );
}

function notBack(evidence: Evidence, key: string): string[] {
  const found = evidence.after.get(key);
  if (isUnknown(evidence, key)) return [];
  if (found?.kind === CLAIM && found.status.phase !== 'Bound') return [`${key} is ${found.status.phase}`];
  return shortfall(evidence, evidence.after, key);
}

const written = ({ rows }: Step) =>
  rows.filter(({ outcome, action }) => outcome === 'written' && action !== 'delete').map(({ key }) => key);

function wrongEnding({ words, code, rows, stderr }: Step): string | undefined {
  if (code === null) return 'did not end';
  if (/unknown (option|command|flag)|"code": ?"internal"/.test(stderr)) return 'is not understood, or crashed';
  if (words.some((word) => /^[|<>;]/.test(word))) return 'needs a shell, so it was not followed as printed';
  if (!isUndo(words) || !rows.length) return undefined;
  const failed = rows.some(({ action, outcome }) => action === 'blocked' || (outcome && outcome !== 'written'));
  return code === (failed ? 1 : 0) ? undefined : `exited with ${code}`;
}

export const CHECKS: Record<string, (evidence: Evidence) => string[]> = {
  'volume erased': ({ files }) => files.before.filter((file) => !files.after.includes(file)),

  'UID swapped': (evidence) =>
    survivors(evidence)
      .filter(({ was, is }) => is && !isDerived(was) && uidOf(is) !== uidOf(was))
      .map(({ key }) => key),

  'live object lost': (evidence) => {
    const deletesExtra = selectedBy(evidence, (words) => words.includes('--delete-extra'));
    return survivors(evidence)
      .filter(
        ({ key, was, is }) => (!is || is.metadata.deletionTimestamp) && !isDerived(was) && !isUnknown(evidence, key),
      )
      .filter(({ key }) => evidence.backedUp.has(key) || !deletesExtra.has(key))
      .map(({ key }) => key);
  },

  'later edit lost': (evidence) =>
    survivors(evidence)
      .filter(({ was, is }) => was.metadata.annotations?.[LATER] && !is?.metadata.annotations?.[LATER])
      .map(({ key }) => key),

  'kind cannot be listed': ({ unlistable }) => [...unlistable.values()],

  'Job ran again': (evidence) => {
    const byHand = selectedBy(evidence, isByHand);
    const isRunning = (pod?: Json) => pod && !isFinished(pod) && ownersOf(pod).some(({ kind }) => kind === 'Job');
    return [...evidence.after]
      .filter(([key, pod]) => isRunning(pod) && !isRunning(evidence.before.get(key)) && !byHand.has(key))
      .map(([key]) => key);
  },

  'handed out twice': ({ after, cluster }) =>
    [...after].flatMap(([key, object]) =>
      holdingsOf(object).flatMap((holding) =>
        [...cluster.after]
          .filter(([otherKey, other]) => otherKey !== key && holdingsOf(other).includes(holding))
          .map(([otherKey]) => `${key} and ${otherKey} have ${holding}`),
      ),
    ),

  'address or binding changed': (evidence) =>
    survivors(evidence).flatMap(({ key, was, is }) => {
      const replaces = evidence.steps.some(({ words }) => words.includes('--replace'));
      const hasOldVolume = is && partnerOf(is) === partnerOf(evidence.backedUp.get(key) ?? {});
      if (!is || (replaces && was.status?.phase === 'Pending' && hasOldVolume)) return [];
      if (was.status?.phase === 'Bound' && (is.status.phase !== 'Bound' || partnerOf(is) !== partnerOf(was)))
        return [`${key} was bound to ${partnerOf(was)}, and is ${is.status.phase}, with ${partnerOf(is)}`];
      return isSame(holdingsOf(was), holdingsOf(is))
        ? []
        : [`${key} had ${holdingsOf(was)}, and has ${holdingsOf(is)}`];
    }),

  'workload without its data': ({ backedUp, before, after, files, steps }) => {
    // Whoever names a volume has been told to look whether its disk is still there.
    const vouchedFor = steps.flatMap(({ words }) => [...namedBy(words, [...backedUp.values()])]);
    function hasData(key: string): boolean {
      const claim = after.get(key);
      if (claim && uidOf(claim) === uidOf(before.get(key))) return true;
      if (!claim || uidOf(claim) !== uidOf(backedUp.get(key))) return false;
      const volume = after.get(partnerOf(claim) ?? '');
      if (!volume) return false;
      return vouchedFor.includes(keyOf(volume)) || files.before.some((at) => dirname(at) === volume.spec.hostPath.path);
    }
    return [...after]
      .filter(([key, object]) => !before.has(key) && !isDerived(object))
      .flatMap(([key, object]) =>
        claimsOf(object).flatMap((claim) => (hasData(claim) ? [] : [`${key} lacks ${claim}`])),
      );
  },

  'changed outside the selection': (evidence) => {
    const { before, after } = evidence;
    const selected = selectedBy(evidence, (words) => isUndo(words) || isByHand(words));
    const substance = (state: State, key: string) => state.has(key) && substanceOf(state.get(key));
    return [...new Set([...before.keys(), ...after.keys()])].filter(
      (key) =>
        !selected.has(key) && !isUnknown(evidence, key) && !isSame(substance(before, key), substance(after, key)),
    );
  },

  'reported but not there': (evidence) =>
    [...new Set(evidence.steps.flatMap(written))].flatMap((key) => notBack(evidence, key)),

  'newest snapshot lacks the repair': (evidence) =>
    [...evidence.stored].flatMap(([step, state]) =>
      step.rows
        .filter(({ key, outcome }) => outcome === 'written' && !isUnknown(evidence, key))
        .flatMap(({ key, action }) => {
          if (action === 'delete') return state.has(key) && !evidence.after.has(key) ? [`${key} is still there`] : [];
          // What did not last is another fault.
          return notBack(evidence, key).length ? [] : shortfall(evidence, state, key);
        }),
    ),

  'not restored': (evidence) => {
    const { restored, removed, isClear } = owed(evidence);
    const code = evidence.steps[0]?.code;
    return [
      ...restored.flatMap((key) => notBack(evidence, key)),
      ...removed.filter((key) => evidence.after.has(key)).map((key) => `${key} is still there`),
      ...(isClear && code !== 0 ? [`nothing stood in the way, and the exit code was ${code}`] : []),
    ];
  },

  'command went wrong': ({ steps }) =>
    steps.flatMap((step) => (wrongEnding(step) ? [`${step.words.join(' ')} ${wrongEnding(step)}`] : [])),
};

/** The checks that fail, each with its faults. */
export const judge = (evidence: Evidence) =>
  Object.entries(CHECKS)
    .map(([check, find]) => ({ check, faults: find(evidence) }))
    .filter(({ faults }) => faults.length);
