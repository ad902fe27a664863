import type { State } from './objects.ts';
import type { Step } from './operator.ts';
import type { KeyFate } from './plane.ts';

/** What a round is judged by. The states hold the round's objects, and those that belong to no round. */
export interface Evidence {
  /** At the backup, after the accident, and after the last command. */
  backedUp: State;
  before: State;
  after: State;
  /** The whole cluster at the last two of those times, since addresses are shared among rounds. */
  cluster: { before: State; after: State };
  unlistable: Map<string, string>;
  /** The volumes' files that existed after the accident, and those that exist at the end. */
  files: { before: string[]; after: string[] };
  keyFate: KeyFate;
  /** The first is the round's own command. */
  steps: Step[];
  /** For each step that wrote, its keys as they were at the revision of the newest snapshot. */
  stored: Map<Step, State>;
}
