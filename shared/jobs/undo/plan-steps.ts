// What a plan is made of, and what it is made from.
import type { Outcome } from '../../etcd/guarded-writes.ts';
import type { Edit } from '../../kubernetes/field-changes.ts';
import type { Editor } from '../../kubernetes/object.ts';
import type { KeyValue } from '../../model/changes.ts';
import type { Objects, Ownership, Stored } from './objects.ts';
import type { Remedies } from './remedies.ts';

export interface Verdict {
  /**
   * `cancel` stops a deletion. `link` gives its owners back to an object that an interrupted run wrote. `keep` exists
   * now, and stays as it is. `skip` is not needed. `blocked` is needed, but cannot be written safely.
   */
  action: 'create' | 'update' | 'delete' | 'cancel' | 'link' | 'keep' | 'skip' | 'blocked';
  note?: string;
  /** `stopped` met an obstacle that came after the plan was made, which `note` names. */
  outcome?: Outcome | 'address-taken' | 'stopped' | 'unlinked' | 'removed';
  /** It may or may not be selected, since its value cannot be read. */
  isDoubtful?: boolean;
}

export interface Step extends Verdict {
  key: Buffer;
  /** The object as it was, or as it is if it did not exist then. Absent for a key that is no Kubernetes object. */
  stored?: Stored;
  /** What an update changes, and the later edits that it thereby undoes. */
  fields?: string[];
  edits?: Edit[];
}

export interface ObjectStep extends Step {
  stored: Stored;
  /** What the cluster held when the step was planned. */
  live?: Stored;
  /** What is to be written. Its value is encrypted only if it is the old one, unchanged. */
  wanted?: Stored;
  /** Makes `wanted` from a newer live value, where it is not simply the old content. */
  rewrite?(live: Stored): Stored;
  /** It is a new claim, or the old volume that it gets. */
  rebinds?: boolean;
  /** Those of its owners that the plan brings back too. */
  owners: ObjectStep[];
}

/** What a command has selected. The engine adds the claims and volumes that must come with it. */
export interface Wish {
  ids: Set<string>;
  /** Objects that cannot be read and may be meant, each with what to do about that. None is written. */
  doubtful: Map<string, Verdict>;
  /** The objects that the command names one by one. */
  named?: string[];
  /** Whether a live object gets its old content back. */
  overwrites: boolean;
  /** Whether one that was made again does. */
  replaces?: boolean;
  /** Whether a deletion that is under way is stopped. */
  cancels?: boolean;
  deleteExtra?: boolean;
  /** Where it is given, a key that fails this test was in order after an earlier run, and is not written. */
  isLeftOver?(key: Buffer): boolean;
}

export type Manner = Pick<Wish, 'replaces' | 'cancels'>;

/** What became of the disk of a deleted volume, as far as the history shows. */
export type DiskFate = 'erased' | 'survived';

export interface Facts {
  before: Objects;
  now: Objects;
  /** The value of each folder that the API server wrote last. */
  newest: Map<string, KeyValue>;
  editor: Editor;
  remedies: Remedies;
  endedLeases: Set<bigint>;
  disks: Map<string, DiskFate>;
  time: number;
  /** An earlier run began to write this, and did not finish. */
  isResumed?: boolean;
}

/** What the guards see. */
export interface Outlook extends Facts, Pick<Wish, 'named'> {
  steps: Map<string, ObjectStep>;
  /** The cluster as it would be after the steps that are still pending. */
  after: Objects;
  oldOwnership: Ownership;
  liveOwnership: Ownership;
  futureOwnership: Ownership;
}

/** Says why a step must not be carried out, if there is a reason. */
export type Guard = (step: ObjectStep, outlook: Outlook) => Verdict | undefined;

export const IS_NEWER = 'it did not exist then; --delete-extra removes it';
export const LEASE_ENDED = 'its lease has ended';

export const blocked = (note: string): Verdict => ({ action: 'blocked', note });

export const leftInOrder = ({ point }: Remedies) =>
  blocked(
    `an earlier run has undone the accident, so this may be on purpose. To undo it too, name the point: ${point}`,
  );

export const isObjectStep = (step: Step): step is ObjectStep => step.stored !== undefined;

export const writes = ({ action }: Step) => ['create', 'update', 'delete', 'cancel', 'link'].includes(action);

export const comesBack = ({ action }: Step) => action === 'create' || action === 'cancel';

export const isPending = (step: Step) => writes(step) && !step.outcome;

/** Whether something that was asked for has not happened. */
export const hasFailed = ({ action, outcome = 'written', isDoubtful }: Step) =>
  Boolean(isDoubtful) || action === 'blocked' || (outcome !== 'written' && outcome !== 'lease-ended');
