// The pure decisions, held to the fault campaign's model over random lives of a cluster.
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { allowedAtRevision, allowedAtTime, allowedOnTimeline, allows } from '../../faults/model/choices.ts';
import { mustKeep } from '../../faults/model/keeping.ts';
import { accept, addSnapshot, emptyStory, highestStored, ownSnapshots } from '../../faults/model/story.ts';
import { locate, NOW } from '../../shared/history/locate.ts';
import { planRetention } from '../../shared/model/retention.ts';
import { at, checkpoint, gap, marked, segment, snapshot } from '../support/histories.js';
import { forAll } from '../support/property.js';

/** A cluster and its store, written down twice: as the model's story, and as the product's documents. */
class World {
  story = emptyStory();
  journal = [];
  manifests = new Map();
  hour = 0;
  life = { timeline: 't0', first: 1 };
  revision = 1;
  /** Where the journal goes on from. */
  journaled = 1;

  get moment() {
    return { life: this.life, revision: this.revision, earliest: at(this.hour), latest: at(this.hour) };
  }

  get snapshots() {
    return this.story.snapshots.map((each) => this.manifests.get(each));
  }

  add(truth, fields) {
    const manifest = snapshot(this.hour, truth.revision, fields);
    const known = { ...truth, id: manifest.id, keys: 0, holdsFrom: 1, joinable: true };
    this.manifests.set(known, manifest);
    addSnapshot(this.story, known);
  }

  backUp() {
    const { timeline, first, parent } = this.life;
    const fork = timeline === 't0' ? {} : { timelineFrom: String(first), timelineParent: parent?.timeline };
    this.add(this.moment, { timeline, ...fork });
  }

  beginLife(revision, life) {
    this.life = { timeline: `t${this.hour}`, ...life };
    this.revision = revision;
    this.journaled = revision;
    this.backUp();
  }
}

const choose = (items, number) => items[number % items.length];

/** Each takes the world and a random number. */
const EVENTS = {
  backup: (world) => world.backUp(),
  journal(world) {
    const { life, revision, hour, journaled, story } = world;
    if (revision > journaled) {
      world.journal.push(segment(hour, journaled + 1, revision, life.timeline));
      story.segments.push({ life, from: journaled + 1, to: revision });
    }
    world.journal.push(checkpoint(hour, revision, life.timeline));
    story.checkpoints.push(world.moment);
    world.journaled = revision;
  },
  gap(world) {
    world.journal.push(gap(world.hour - 0.5, world.journaled, world.life.timeline));
    world.story.gaps.push(at(world.hour - 0.5));
    world.journaled = ++world.revision;
    world.backUp();
  },
  wipe: (world, number) => world.beginLife(1 + (number % 4), { first: 1 }),
  restore(world, number) {
    const { life, revision } = choose(ownSnapshots(world.story), number);
    const proved = life === world.life ? revision : 0;
    world.beginLife(revision + (number % 3), { first: revision + 1, parent: life, proved });
  },
  bump(world) {
    const first = 100 * world.hour + 100;
    world.beginLife(first, { first });
  },
  import(world, number) {
    const { life, revision } = choose(ownSnapshots(world.story), number);
    const fields = { timeline: `import-${world.hour}`, imported: {} };
    world.add({ ...world.moment, life, revision, imported: true }, fields);
  },
  pin(world, number) {
    choose(world.story.snapshots, number).pinned = true;
  },
  accept: (world) => accept(world.story),
  prune({ story }, number) {
    const victim = choose(story.snapshots, number);
    if (!mustKeep(story, { keepLast: 1, keepDaily: 0 }).has(victim))
      story.snapshots = story.snapshots.filter((each) => each !== victim);
  },
  segmentLost(world, number) {
    const segments = world.journal.filter(({ kind }) => kind === 'segment');
    const index = number % segments.length;
    world.journal = world.journal.filter((entry) => entry !== segments[index]);
    world.story.segments = world.story.segments.filter((_, each) => each !== index);
  },
};

function live(steps) {
  const world = new World();
  world.backUp();
  for (const { event, hours, writes, number } of steps) {
    world.hour += hours;
    world.revision += writes;
    EVENTS[event](world, number);
  }
  return world;
}

const step = fc.record({
  event: fc.constantFrom(...Object.keys(EVENTS), 'journal', 'journal', 'journal', 'backup', 'backup', 'prune'),
  // At most 25 days in all, since the model lets no hold end.
  hours: fc.constantFrom(1, 1, 7, 24),
  writes: fc.nat(3),
  number: fc.nat(50),
});
const lives = fc.array(step, { maxLength: 25, size: 'max' });

function expectAllowed(world, target, allowed) {
  let answer;
  try {
    const { base, revision } = locate(world.snapshots, world.journal, target);
    answer = { life: world.story.snapshots.find(({ id }) => id === base.id).life, revision: Number(revision) };
  } catch (error) {
    if (!error.code) throw error;
    answer = { refusal: error.code };
  }
  if (allows(allowed, answer)) return;
  const name = ({ life, revision, refusal }) => refusal ?? `${revision} of ${life.timeline}`;
  const wanted = [...allowed.points.map(name), ...allowed.refusals].join(' or ');
  expect.fail(`${Object.entries(target).join(' ')} gave ${name(answer)}, and the model wants ${wanted}`);
}

test('every revision comes from the life that the operator means, or is refused for the right reason', () =>
  forAll(300, [lives], (steps) => {
    const world = live(steps);
    const { story } = world;
    for (const life of new Set(ownSnapshots(story).map((each) => each.life))) {
      const lowest = Math.max(1, life.first - 2);
      for (let revision = lowest; revision <= highestStored(story, life) + 1; revision++) {
        expectAllowed(world, { revision: BigInt(revision) }, allowedAtRevision(story, revision));
        const named = { revision: BigInt(revision), timeline: life.timeline };
        expectAllowed(world, named, allowedOnTimeline(story, { life, revision }));
      }
    }
  }));

test('every time gives the last state that was stored by then, and never an import over our own', () =>
  forAll(300, [lives], (steps) => {
    const world = live(steps);
    const { story, life } = world;
    // The refusal after a reset is not `locate`'s to make.
    accept(story);
    const moments = [...story.snapshots, ...story.checkpoints];
    for (const time of [NOW, ...moments.flatMap(({ latest }) => [latest - 1, latest])]) {
      expectAllowed(world, { time }, allowedAtTime(story, time));
      expectAllowed(world, { time, timeline: life.timeline }, allowedAtTime(story, time, life));
    }
  }));

const OFF = { keepWithin: 0, keepHourly: 0, keepWeekly: 0, keepMonthly: 0, keepJournal: 0 };
const rules = fc.record({ keepLast: fc.nat(4), keepDaily: fc.nat(4) });

function marksOf({ accidents }, known) {
  const kinds = known.pinned ? ['pin'] : [];
  for (const { before, state } of accidents) {
    if (before === known) kinds.push('hold', ...(state === 'open' ? [] : ['accept']));
  }
  return kinds;
}

test('retention keeps exactly those of our own snapshots that the model does, however late it runs', () =>
  forAll(300, [lives, rules, fc.nat(400 * 24)], (steps, rule, hoursLater) => {
    const { story, manifests, hour } = live(steps);
    const entries = story.snapshots.map((known) => marked(manifests.get(known), ...marksOf(story, known)));
    const decisions = planRetention(entries, { ...OFF, ...rule }, at(hour + hoursLater));
    const isKept = (known) => decisions.some(({ id, keep }) => id === known.id && keep);
    const wanted = mustKeep(story, rule);
    const judged = story.snapshots.filter((known) => !known.imported || known.pinned);
    const ids = (snapshots) => snapshots.map(({ id }) => id);
    expect(ids(judged.filter(isKept))).toEqual(ids(judged.filter((known) => wanted.has(known))));
  }));

test('the model refuses a refusal where it knows the answer', () => {
  const { story } = live([{ event: 'journal', hours: 1, writes: 3 }]);
  for (const allowed of [allowedAtRevision(story, 3), allowedAtTime(story, NOW)]) {
    expect(allowed.refusals).toEqual([]);
    expect(allows(allowed, { life: story.snapshots[0].life, revision: 2 })).toBe(false);
  }
});
