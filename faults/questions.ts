// Asks the product for `latest`, revisions and times, and holds each answer to the model.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { tempDir } from '../local/processes.ts';
import type { Json } from '../local/template.ts';
import { expectExact } from './checker.ts';
import type { Dice } from './dice.ts';
import { type JournalFile, journalFilesAmong } from './journal-files.ts';
import {
  type Allowed,
  allowedAtRevision,
  allowedAtTime,
  allowedLatest,
  allowedOnTimeline,
  allows,
} from './model/choices.ts';
import { covers, highestStored, type Life, ownSnapshots, type Point, type Story } from './model/story.ts';
import type { Reply } from './product.ts';
import type { Season } from './season.ts';

/** With neither a revision nor a time, it asks for `latest`. */
export interface Question {
  revision?: number;
  time?: number;
  life?: Life;
}

export const NOW = Number.POSITIVE_INFINITY;
const FILE = join(tempDir(), 'fetched.db');

const isLatest = ({ revision, time }: Question) => revision === undefined && time === undefined;

function queryOf({ revision, time, life }: Question): Record<string, string> {
  const query: Record<string, string> = {};
  if (revision !== undefined) query.revision = String(revision);
  if (time !== undefined) query.time = time === NOW ? 'now' : new Date(time).toISOString();
  if (life) query.timeline = life.timeline;
  return query;
}

export const flagsOf = (question: Question) =>
  Object.entries(queryOf(question)).flatMap(([name, value]) => [`--${name}`, value]);

function allowedFor(story: Story, { revision, time, life }: Question, viaCli: boolean): Allowed {
  if (time !== undefined) return allowedAtTime(story, time, life);
  if (revision === undefined) return allowedLatest(story);
  return life ? allowedOnTimeline(story, { life, revision }, viaCli) : allowedAtRevision(story, revision, viaCli);
}

function describe(point: Point): string {
  const where = `revision ${point.revision} of ${point.life.timeline}`;
  return 'id' in point ? `${point.id} (${where})` : where;
}

export function disagreement({ points, refusals }: Allowed, got: string, reply: Reply): string {
  const wanted = [...new Set([...points.map(describe), ...refusals])].join(' or ');
  return `The model wants ${wanted}, and the product gave ${got}, for ${reply.text}`;
}

/** Returns the point that the product chose, unless it rightly refused. */
function judge(season: Season, question: Question, reply: Reply, viaCli: boolean): Point | undefined {
  const { chronicle } = season;
  const allowed = allowedFor(chronicle.story, question, viaCli);
  const { json, refusal } = reply;
  if (refusal) {
    assert(allows(allowed, { refusal }), disagreement(allowed, refusal, reply));
    return undefined;
  }

  const { id } = json.base ?? json;
  const base = chronicle.story.snapshots.find((snapshot) => snapshot.id === id);
  assert(base, disagreement(allowed, `${id}, which is not stored`, reply));
  const point = { life: base.life, revision: Number((json.file ?? json).revision) };
  const isRight = isLatest(question) ? allowed.points.includes(base) : allows(allowed, point);
  const got = `${describe(point)} from ${base.imported ? 'the import ' : ''}${id}`;
  assert(isRight, disagreement(allowed, got, reply));

  if (json.segments) {
    const segments = json.segments.map(({ from, to }: Json) => ({ from: Number(from), to: Number(to) }));
    assert(covers(segments, base.revision, point.revision), `The segments do not lead to ${got}, for ${reply.text}`);
  }
  const includesLater = chronicle.ledgerOf(point).holdsWriteAfter(point.revision, question.time ?? NOW);
  assert(!includesLater, `The product gave ${got}, which holds a later change, for ${reply.text}`);
  return point;
}

async function put(season: Season, question: Question, viaCli: boolean, request: () => Promise<Reply>) {
  for (;;) {
    const reply = await request();
    try {
      const point = judge(season, question, reply, viaCli);
      const kind = Object.keys(queryOf(question)).join(' and ') || 'latest';
      season.count(`asked for ${kind}: ${reply.refusal ?? 'answered'}`);
      return point;
    } catch (error) {
      // On a busy machine, a killed run's last request can land after the model has looked at the store.
      if (!(await season.chronicle.look())) throw error;
    }
  }
}

/** Asks the restore function. */
export function ask(season: Season, question: Question): Promise<Point | undefined> {
  const { product } = season;
  return put(season, question, false, () =>
    isLatest(question) ? product.get('/v1/snapshots/latest') : product.get('/v1/replay', queryOf(question)),
  );
}

/** Asks `lifeboat fetch`, and starts a real etcd on the file that it writes. */
export async function askCli(season: Season, question: Question, ...flags: string[]): Promise<void> {
  // With no point given, `fetch` takes the newest state.
  const isNewest = question.time === NOW && !question.life;
  const words = isLatest(question) ? ['latest'] : flagsOf(isNewest ? {} : question);
  const args = ['fetch', ...words, '-o', FILE, '--force', ...flags];
  const { calls } = season.s3Relay;
  const earlierCalls = calls.length;
  const point = await put(season, question, true, () => season.product.cli(args));
  if (!point) return;
  await expectExact(season, FILE, point);
  season.count('fetched points restored');

  const reads = calls.slice(earlierCalls).filter(({ operation }) => operation === 'GetObject');
  for (const { rollUp } of journalFilesAmong(new Set(reads.map(({ key }) => key)))) {
    if (rollUp) season.count(`roll-ups replayed: ${rollUp}`);
  }
}

/** A revision at or near an edge of what is stored, where mistakes are likeliest. */
export function someRevision({ chronicle: { story, life } }: Season, { pick }: Dice): Question {
  const edges = [...story.snapshots, ...story.checkpoints, { life, revision: highestStored(story, life) }];
  const edge = pick(edges);
  const revision = Math.max(1, edge.revision + pick([0, 0, 1, -1, 3, -3, 12, -12]));
  const canBeNamed = ownSnapshots(story).some((each) => each.life === edge.life);
  return { revision, life: canBeNamed ? pick([undefined, undefined, edge.life]) : undefined };
}

export function someTime({ chronicle: { story } }: Season, { pick }: Dice): Question {
  const moment = pick([...story.snapshots, ...story.checkpoints]);
  const time = pick([NOW, moment.latest, moment.latest + 30, moment.earliest - 1, moment.earliest - 400]);
  const canBeNamed = ownSnapshots(story).some((each) => each.life === moment.life);
  return { time, life: canBeNamed ? pick([undefined, undefined, undefined, moment.life]) : undefined };
}

/** The time of a checkpoint, or a revision in a segment. It names the timeline, so that a reset does not hide the answer. */
export function questionIn(
  { chronicle }: Season,
  { kind, time, timeline, from, to }: JournalFile,
  dice: Dice,
): Question {
  const named = chronicle.lifeOf(timeline);
  const life = ownSnapshots(chronicle.story).some((each) => each.life === named) ? named : undefined;
  if (kind === 'checkpoint') return { time, life };
  return { revision: from + Math.floor(dice.random() * (to - from + 1)), life };
}

/** A time or a revision inside a roll-up, half of the times that there is one. */
export async function someRolledUp(season: Season, dice: Dice): Promise<Question | undefined> {
  const { journal } = season.chronicle;
  const file = dice.pick([undefined, dice.pick(journal.files.filter(({ rollUp }) => rollUp))]);
  if (!file) return undefined;
  const entry = file.kind === 'index' ? dice.pick(await journal.checkpointsIn(file)) : file;
  return questionIn(season, entry, dice);
}

export async function askAround(season: Season, dice: Dice): Promise<void> {
  const questions = [{}, someRevision(season, dice), someRevision(season, dice), someTime(season, dice)];
  const rolledUp = await someRolledUp(season, dice);
  if (rolledUp) questions.push(rolledUp);
  for (const question of questions) await ask(season, question);
}
