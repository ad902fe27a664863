// What Kubernetes would make of a revert's steps: which to leave out, which to refuse, and which to warn of.

import type { Reporter } from '../../core/reporter.ts';
import { plural, someOf } from '../../core/text.ts';
import type { Decoder } from '../../kubernetes/object.ts';
import { type ObjectKey, objectKey, parseObjectKey } from '../../kubernetes/object-keys.ts';
import { matchesLabels, type Selector } from '../../kubernetes/selector.ts';
import type { State } from '../../model/key-range.ts';
import { stateOfView } from '../../points/state.ts';
import type { View } from '../../points/view.ts';
import { addressChecker, CANNOT_CHECK, holdsAddresses } from './addresses.ts';
import {
  commandName,
  hasController,
  isTerminating,
  namespaceKey,
  type Objects,
  ownerFinder,
  ownersOf,
  readObjects,
  SERVICES,
  type Stored,
  whyMadeAnew,
} from './objects.ts';
import type { Origin } from './remedies.ts';
import { type Step, writesSomething } from './steps.ts';

export const touchesObjects = (prefix: string, steps: Step[]) =>
  steps.some((step) => writesSomething(step) && parseObjectKey(prefix, step.key));

function whyLeftOut(stored: Stored, objects: Objects, selector: Selector): string | undefined {
  if (selector.name !== undefined) return undefined;
  return whyMadeAnew(stored, objects) ?? (hasController(stored) ? 'its controller looks after it' : undefined);
}

/** Drops the steps that the labels do not select, and skips what controllers look after. */
function narrow(steps: Step[], then: Objects, now: Objects, selector: Selector): Step[] {
  return steps.flatMap((step): Step[] => {
    const objects = step.wanted ? then : now;
    const stored = objects.get(step.key.toString());
    if (!stored || (stored.object && !matchesLabels(selector, stored.object))) return [];
    const note = whyLeftOut(stored, objects, selector);
    const labelsUnknown = !stored.object && selector.labels.length > 0;
    if (!note && !labelsUnknown) return [step];
    if (step.action === 'keep') return [];
    if (note) return [{ ...step, action: 'skip', note }];
    return [{ ...step, action: 'skip', labelsUnknown, note: 'its labels cannot be read; give --encryption-config' }];
  });
}

function warnOfDoomed(report: Reporter, written: Stored[], now: Objects, after: Objects): void {
  const findOwner = ownerFinder(after);
  const isAlive = (stored?: Stored) => stored !== undefined && !isTerminating(stored);
  const lacksOwner = (stored: Stored) =>
    ownersOf(stored).length > 0 && !ownersOf(stored).some((owner) => isAlive(findOwner(owner, stored)));
  const lacksNamespace = ({ prefix, place }: Stored) =>
    place.namespace !== undefined && !isAlive(after.get(namespaceKey(prefix, place.namespace)));

  const doubts: [(stored: Stored) => boolean, string][] = [
    [isTerminating, 'being deleted at that point, and Kubernetes will finish that'],
    [({ key }) => isTerminating(now.get(key)), 'being deleted now, and what went with it stays gone'],
    [lacksOwner, 'whose owner is gone, and Kubernetes will delete it again'],
    [lacksNamespace, 'whose namespace is gone or terminating'],
  ];
  for (const [applies, what] of doubts) {
    const found = written.filter((stored) => stored.object && applies(stored));
    if (!found.length) continue;
    const names = found.map(({ place }) => commandName(place));
    report.warn(
      `This writes ${plural(found.length, 'object')} ${what}: ${someOf(names)}. To undo a deletion, use \`lifeboat undelete\`.`,
    );
  }
}

interface Review {
  prefix: string;
  view: View;
  origin: Origin;
  live: State;
  decoder: Decoder;
  report: Reporter;
  selector?: Selector;
}

export async function reviewSteps(all: Step[], review: Review): Promise<Step[]> {
  const { prefix, view, origin, live, decoder, report, selector } = review;
  const keys = new Set(all.filter((step) => selector || writesSomething(step)).map(({ key }) => key.toString()));
  const isStep = (place: ObjectKey) => keys.has(objectKey(prefix, place));
  const then = await readObjects(
    prefix,
    stateOfView(view),
    decoder,
    (place) => isStep(place) || place.folder === SERVICES,
  );
  const ownerNames = new Set([...then.values()].flatMap(ownersOf).map(({ name }) => name));
  const now = await readObjects(
    prefix,
    live,
    decoder,
    (place) => isStep(place) || holdsAddresses(place) || place.folder === 'namespaces' || ownerNames.has(place.name),
  );
  const steps = selector ? narrow(all, then, now, selector) : all;

  const after = new Map(now);
  const puts = new Map<Step, Stored>();
  for (const step of steps.filter(writesSomething)) {
    const key = step.key.toString();
    const stored = step.wanted && then.get(key);
    if (stored) puts.set(step, stored);
    if (stored) after.set(key, stored);
    else after.delete(key);
  }

  const whyTaken = addressChecker(after, origin);
  for (const [step, stored] of puts) {
    if (stored.place.folder !== SERVICES) continue;
    const note = whyTaken(stored);
    if (!note) step.service = stored;
    // Raw keys can be reverted without the encryption keys.
    else if (note === CANNOT_CHECK && !selector) report.warn(`${commandName(stored.place)}: ${note}.`);
    else Object.assign(step, { action: 'blocked', note });
  }
  const written = [...puts].filter(([step]) => writesSomething(step)).map(([, stored]) => stored);
  warnOfDoomed(report, written, now, after);
  return steps;
}
