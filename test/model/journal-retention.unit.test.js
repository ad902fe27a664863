import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HOUR } from '../../shared/core/units.ts';
import { locate } from '../../shared/history/locate.ts';
import { planJournal } from '../../shared/model/journal-retention.ts';
import { planRetention } from '../../shared/model/retention.ts';
import { at, checkpoint, livedStores, marked, reaches, segment, snapshot } from '../support/histories.js';
import { forAll } from '../support/property.js';

const LONG_AFTER = at(9999);

describe('the journal', () => {
  // The cluster makes ten revisions an hour.
  const takenAt = (hour, more) => snapshot(hour, hour * 10, more);
  const storedAt = (hour, timeline) => segment(hour, hour * 10 - 9, hour * 10, timeline);
  const plan = (entries, journal, hours) => planJournal(entries, journal, hours * HOUR, LONG_AFTER);

  test('is kept for its time, with the snapshots that it needs', () => {
    const entries = [10, 40, 70, 100].map((hour) => marked(takenAt(hour)));
    const journal = [20, 39, 41, 60, 101].map((hour) => storedAt(hour));
    expect(plan(entries, journal, 48)).toEqual({
      expired: journal.slice(0, 2),
      needed: new Set([40, 70, 100].map((hour) => takenAt(hour).id)),
    });
    expect(plan(entries, journal, 0)).toEqual({ expired: journal, needed: new Set() });
    expect(plan(entries, [], 48)).toEqual({ expired: [], needed: new Set() });
  });

  test.each([
    ['a held snapshot', marked(takenAt(10, { timeline: 'old' }), 'hold')],
    ['a pinned import', marked(takenAt(10, { timeline: 'old', imported: {} }), 'pin')],
  ])('is kept after %s', (_, keeper) => {
    const entries = [keeper, marked(takenAt(100)), marked(takenAt(200))];
    const journal = [storedAt(9, 'old'), storedAt(11, 'old'), storedAt(50)];
    expect(plan(entries, journal, 48).expired).toEqual([journal[0], journal[2]]);
  });

  test('is kept after a large delete only as far as the snapshot that found it', () => {
    const held = marked(takenAt(10), 'hold');
    const later = [20, 100, 200].map((hour) => marked(takenAt(hour)));
    // The third was stored after that snapshot, and starts before it.
    const journal = [storedAt(11), checkpoint(19, 190), segment(21, 195, 210), checkpoint(21, 210), storedAt(50)];
    expect(plan([held, ...later], journal, 48).expired).toEqual(journal.slice(3));
    expect(plan([held, ...later], journal, 0).expired).toEqual(journal.slice(3));

    const afterReset = marked(takenAt(300, { timeline: 'b', resets: [{ before: held.manifest.id }] }));
    expect(plan([held, ...later, afterReset], journal, 48).expired).toEqual([]);
  });

  test('does not start from a corrupt snapshot', () => {
    const entries = [marked(takenAt(10)), marked(takenAt(40), 'corrupt'), marked(takenAt(100))];
    expect(plan(entries, [storedAt(20), storedAt(60)], 48)).toEqual({
      expired: [],
      needed: new Set([takenAt(10).id, takenAt(100).id]),
    });
  });
});

describe('snapshots and the journal, pruned together', () => {
  const policies = fc.record({
    keepLast: fc.nat(2),
    keepWithin: fc.constantFrom(0, 0, 3 * HOUR),
    keepHourly: fc.nat(2),
    keepDaily: fc.nat(1),
    keepWeekly: fc.constant(0),
    keepMonthly: fc.constant(0),
    keepJournal: fc.integer({ min: 1, max: 20 }).map((hours) => hours * HOUR),
  });

  /** What is left of a store. `held` is a snapshot with a hold on it. */
  function prune({ snapshots, journal }, policy, held) {
    const entries = snapshots.map((each) => (each === held ? marked(each, 'hold') : marked(each)));
    const { expired, needed } = planJournal(entries, journal, policy.keepJournal, LONG_AFTER);
    const kept = planRetention(entries, policy, LONG_AFTER, needed).filter(({ keep }) => keep);
    return {
      snapshots: snapshots.filter(({ id }) => kept.some((decision) => decision.id === id)),
      journal: journal.filter((entry) => !expired.includes(entry)),
    };
  }

  function pointAt({ snapshots, journal }, target) {
    const { base, revision } = locate(snapshots, journal, target);
    return `${base.timeline} ${revision}`;
  }

  /** Ages count from the newest backup. */
  const windowStart = ({ snapshots }, policy) => Date.parse(snapshots.at(-1).createdAt) - policy.keepJournal;

  test("every checkpoint and every revision in the journal's time can still be restored", () =>
    forAll(200, [livedStores, policies], (store, policy) => {
      const left = prune(store, policy);
      const recent = store.journal.filter(({ time }) => time >= windowStart(store, policy));
      for (const { kind, time, timeline, to } of recent) {
        if (kind === 'gap') continue;
        expect(pointAt(left, { time })).toBe(`${timeline} ${to}`);
      }
      // A segment may reach back before the window. Its revisions count from the last snapshot before the window.
      const start = store.snapshots.findLast(({ createdAt }) => Date.parse(createdAt) <= windowStart(store, policy));
      for (const { kind, timeline, from, to } of recent) {
        if (kind !== 'segment') continue;
        for (let revision = from; revision <= to; revision++) {
          if (timeline === start?.timeline && revision < BigInt(start.revision)) continue;
          expect(pointAt(left, { revision, timeline })).toBe(`${timeline} ${revision}`);
        }
      }
    }));

  test('nothing is kept from before the last snapshot that precedes that time', () =>
    forAll(200, [livedStores, policies], (store, policy) => {
      const times = store.snapshots.map(({ createdAt }) => Date.parse(createdAt));
      const start = times.findLast((time) => time <= windowStart(store, policy)) ?? 0;
      expect(prune(store, policy).journal).toEqual(store.journal.filter(({ time }) => time >= start));
    }));

  test('the snapshot that is held from before a reset still reaches every revision that it did', () =>
    forAll(200, [livedStores, policies], (store, policy) => {
      const firstAfter = store.snapshots.findIndex(({ timeline }) => timeline !== store.snapshots[0].timeline);
      fc.pre(firstAfter > 0);
      const held = store.snapshots[firstAfter - 1];
      const left = prune(store, policy, held);
      const ends = store.journal.map(({ to }) => to);
      const reached = ({ journal }) => ends.filter((revision) => reaches(held, journal, revision));
      expect(left.snapshots).toContain(held);
      expect(reached(left)).toEqual(reached(store));
    }));

  test('a second prune removes nothing more', () =>
    forAll(200, [livedStores, policies], (store, policy) => {
      const left = prune(store, policy);
      expect(prune(left, policy)).toEqual(left);
    }));
});
