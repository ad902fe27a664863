// How members that have all lost their data agree on one plan. docs/internals/storage.md specifies the records.
//
// The records are numbered, each holds the whole state, and each is created conditionally. So a member can add one
// only if it has seen all that came before. Members act on the newest record, and never on their own write's outcome.
import * as z from 'zod';
import { isoTime, SECOND } from '../core/units.ts';
import { decimal, digest, FORMAT_VERSION, formatVersion, time } from './document.ts';

/** How old a declaration may be, by the store's clock, when a plan is written on the strength of it. */
export const FRESH_FOR = 30 * SECOND;

const declarationSchema = z.object({
  name: z.string(),
  /** Lies on the member's disk until etcd is let start, so it does not outlive the disk's emptiness. */
  ticket: z.string(),
  /** One process, which has found the disk empty. */
  run: z.string(),
  /** A hash of the flags that all members must share. */
  terms: digest,
  /** Whether this run has spoken again since the last one arrived. Once all have, all were empty at one moment. */
  confirmed: z.boolean(),
  /** Null in the record that makes the declaration: its time is that record's own. */
  at: time.nullable(),
});

const startSchema = z.object({
  snapshotId: z.string(),
  timeline: z.string(),
  revision: decimal,
  compact: z.boolean(),
  bumpRevision: decimal.nullable(),
  token: z.string(),
});

const agreedSchema = z.object({
  initialCluster: z.string(),
  /** Null for a new, empty cluster. */
  start: startSchema.nullable(),
  /** The disks that may carry it out. */
  tickets: z.array(z.string()),
});

export const recoverySchema = z.object({
  formatVersion,
  waiting: z.array(declarationSchema),
  plan: agreedSchema.nullable(),
  /** It becomes the plan if the declarations of its tickets were fresh when this record was stored. */
  proposal: agreedSchema.nullable(),
  /** Only in a folder, by its clock. The file's own time changes when it is copied. */
  storedAt: time.optional(),
});

type Declaration = z.infer<typeof declarationSchema>;
export type Start = z.infer<typeof startSchema>;
export type AgreedPlan = z.infer<typeof agreedSchema>;
export type RecoveryRecord = z.infer<typeof recoverySchema>;

/** What the newest record amounts to. `now` is when it was stored. */
export interface Recovery {
  waiting: Declaration[];
  plan: AgreedPlan | null;
  now: number;
}

export const NO_RECOVERY: Recovery = { waiting: [], plan: null, now: 0 };

/** One run of one empty member. `names` are those of all members. */
export interface Claimant extends Pick<Declaration, 'name' | 'ticket' | 'run' | 'terms'> {
  names: string[];
}

export type Move =
  | { kind: 'follow'; plan: AgreedPlan }
  | { kind: 'refuse' }
  | { kind: 'write'; record: RecoveryRecord }
  | { kind: 'propose'; tickets: string[] }
  | { kind: 'wait'; names: string[] };

const isFresh = ({ at }: Declaration, now: number) => at !== null && now - Date.parse(at) <= FRESH_FOR;

/** Every reader comes to the same result, since the only time in it is the store's. */
export function recoveryOf({ waiting, plan, proposal }: RecoveryRecord, storedAt: number): Recovery {
  const dated = waiting.map((each) => ({ ...each, at: each.at ?? isoTime(storedAt) }));
  const isBacked = (ticket: string) => dated.some((each) => each.ticket === ticket && isFresh(each, storedAt));
  // A plan uses the declarations up, so that none counts twice.
  if (proposal?.tickets.every(isBacked)) return { waiting: [], plan: proposal, now: storedAt };
  return { waiting: dated, plan, now: storedAt };
}

export const withProposal = ({ waiting, plan }: Recovery, proposal: AgreedPlan): RecoveryRecord => ({
  formatVersion: FORMAT_VERSION,
  waiting,
  plan,
  proposal,
});

/** An arrival makes the others confirm again. Whoever declares gives up its part in the earlier plan. */
function declare({ waiting, plan }: Recovery, { names, ...me }: Claimant, confirmed: boolean): Move {
  const others = waiting
    .filter(({ name }) => name !== me.name)
    .map((each) => ({ ...each, confirmed: each.confirmed && confirmed }));
  const record: RecoveryRecord = {
    formatVersion: FORMAT_VERSION,
    waiting: [...others, { ...me, confirmed, at: null }],
    plan: plan && { ...plan, tickets: plan.tickets.filter((ticket) => ticket !== me.ticket) },
    proposal: null,
  };
  return { kind: 'write', record };
}

/** What an empty member does next. `peerIsLive` must have been found out before `recovery` was read. */
export function nextMove(recovery: Recovery, me: Claimant, peerIsLive: boolean): Move {
  const { plan, now } = recovery;
  const present = recovery.waiting.filter(({ name, terms }) => terms === me.terms && me.names.includes(name));
  const absent = me.names.filter((name) => name !== me.name && !present.some((each) => each.name === name));

  // If all the others are empty again, the plan's cluster is gone, and newer backups may have been taken of it.
  const isOutlived = !absent.length && !peerIsLive;
  if (plan?.tickets.includes(me.ticket) && !isOutlived) return { kind: 'follow', plan };
  if (peerIsLive) return { kind: 'refuse' };

  const mine = present.find(({ run }) => run === me.run);
  if (!mine) return declare(recovery, me, false);
  if (absent.length) return { kind: 'wait', names: absent };
  if (!mine.confirmed || !isFresh(mine, now)) return declare(recovery, me, true);

  const silent = present.filter((each) => !each.confirmed || !isFresh(each, now));
  if (silent.length) return { kind: 'wait', names: silent.map(({ name }) => name) };
  return { kind: 'propose', tickets: present.map(({ ticket }) => ticket) };
}
