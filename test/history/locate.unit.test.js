import { describe, expect, test } from 'vitest';
import { locate, NOW, parseTime } from '../../shared/history/locate.ts';
import {
  at,
  checkpoint,
  gap,
  livedStores,
  REVISIONS,
  reaches,
  scatteredStores,
  segment,
  snapshot,
} from '../support/histories.js';
import { forAll } from '../support/property.js';

/** The point, or the refusal's code and details. */
function attempt(snapshots, journal, target) {
  try {
    return locate(snapshots, journal, target);
  } catch (error) {
    if (!error.code) throw error;
    return { code: error.code, ...error.details };
  }
}

// Revisions 10 to 20 can be restored, and after a gap 30 to 35.
const SNAPSHOTS = [snapshot(0, 10), snapshot(2, 17), snapshot(6, 30)];
const JOURNAL = [
  segment(1, 11, 15),
  checkpoint(1, 15),
  segment(3, 16, 20),
  checkpoint(3, 20),
  gap(5, 20),
  segment(7, 31, 35),
  checkpoint(7, 35),
];
const find = (target) => attempt(SNAPSHOTS, JOURNAL, target);

describe('a revision', () => {
  test('comes from the nearest snapshot before it, with only the segments that it needs', () => {
    expect(find({ revision: 15n })).toEqual({ base: SNAPSHOTS[0], revision: 15n, segments: [JOURNAL[0]] });
    expect(find({ revision: 17n })).toEqual({ base: SNAPSHOTS[1], revision: 17n, segments: [] });
    expect(find({ revision: 18n })).toEqual({ base: SNAPSHOTS[1], revision: 18n, segments: [JOURNAL[2]] });
  });

  test.each([
    [9n, undefined, '10', /no snapshot is that old/],
    [25n, '20', '30', /gap for revisions 21 to/],
    [36n, '35', undefined, /no segment for revisions 36 onwards/],
  ])('that is not stored is refused, with the reason and the nearest points: %s', (revision, before, after, why) => {
    expect(find({ revision })).toEqual({ code: 'not-recoverable', before, after, timeline: 'a' });
    expect(() => locate(SNAPSHOTS, JOURNAL, { revision })).toThrow(why);
  });

  test.each([12n, 25n])('on two timelines is ambiguous, even where one has a gap: %s', (revision) => {
    const other = snapshot(9, revision, { timeline: 'b' });
    const snapshots = [...SNAPSHOTS, other];
    expect(attempt(snapshots, JOURNAL, { revision })).toEqual({ code: 'ambiguous-revision', timelines: ['a', 'b'] });
    expect(attempt(snapshots, JOURNAL, { revision, timeline: 'b' }).base).toBe(other);
  });

  test('on a named timeline is found exactly when a snapshot reaches it, and by the shortest replay', () =>
    forAll(100, [scatteredStores], ({ snapshots, journal }) => {
      const own = snapshots.filter(({ timeline }) => timeline === 'a');
      for (const revision of REVISIONS) {
        const able = own.filter((base) => reaches(base, journal, revision));
        const found = attempt(snapshots, journal, { revision, timeline: 'a' });
        if (!able.length) {
          expect(found.code).toBe('not-recoverable');
          continue;
        }
        expect({
          revision: found.revision,
          start: Number(found.base.revision),
          baseIsAble: able.includes(found.base),
          isWhole: reaches(found.base, found.segments, revision),
          overshoots: found.segments.slice(0, -1).some(({ to }) => to >= revision),
        }).toEqual({
          revision,
          start: Math.max(...able.map((base) => Number(base.revision))),
          baseIsAble: true,
          isWhole: true,
          overshoots: false,
        });
      }
    }));
});

describe('a time', () => {
  test('gives the last state that was seen by then', () => {
    expect(find({ time: at(1) - 1 })).toMatchObject({ revision: 10n, asOf: at(0), segments: [] });
    expect(find({ time: at(1) })).toMatchObject({ revision: 15n, asOf: at(1), checkpoint: JOURNAL[1] });
    expect(find({ time: at(3) })).toMatchObject({ revision: 20n, base: SNAPSHOTS[1] });
    expect(find({ time: NOW })).toMatchObject({ revision: 35n, asOf: at(7) });
    expect(find({})).toEqual(find({ time: NOW }));
  });

  test('is refused before the first snapshot, in a gap, in an empty store, and beside a revision', () => {
    expect(find({ time: at(0) - 1 })).toMatchObject({ code: 'not-recoverable', after: '10' });
    expect(find({ time: at(4) })).toMatchObject({ code: 'not-recoverable', before: '20', after: '30' });
    expect(attempt([], JOURNAL, {}).code).toBe('not-recoverable');
    expect(find({ time: NOW, revision: 10n }).code).toBe('usage');
  });

  test('on a named timeline takes nothing from a later one', () => {
    const snapshots = [...SNAPSHOTS, snapshot(9, 2, { timeline: 'b' })];
    const journal = [...JOURNAL, checkpoint(10, 2, 'b')];
    expect(attempt(snapshots, journal, { time: NOW, timeline: 'a' }).revision).toBe(35n);
  });

  test('never includes a later change, and misses no earlier one that was seen', () =>
    forAll(100, [livedStores], ({ snapshots, journal }) => {
      // Walks through the store's life, and asks at each event and just after it.
      const taken = snapshots.map((base) => ({ ...base, time: Date.parse(base.createdAt), to: BigInt(base.revision) }));
      const events = [...taken, ...journal.filter(({ kind }) => kind !== 'segment')].sort((a, b) => a.time - b.time);
      for (const [index, { kind, time, timeline, to }] of events.entries()) {
        const then = attempt(snapshots, journal, { time });
        const justAfter = attempt(snapshots, journal, { time: time + 1 });
        if (kind === 'gap') {
          expect([then.code, justAfter.code]).toEqual(['not-recoverable', 'not-recoverable']);
          continue;
        }
        expect([then.base.timeline, then.revision, then.asOf]).toEqual([timeline, to, time]);
        expect(reaches(then.base, then.segments, to)).toBe(true);
        const gapFollows = events[index + 1]?.kind === 'gap';
        expect(justAfter.code ?? justAfter.revision).toBe(gapFollows ? 'not-recoverable' : to);
      }
    }));
});

test('times as people write them', () => {
  const moment = Date.parse('2026-12-25T03:10:00Z');
  for (const text of [
    '2026-12-25T04:10:00+01:00',
    '2026-12-25 03:10:00z',
    '2026-12-25 03:10 UTC',
    '1h 30m ago',
    '90 minutes ago',
  ])
    expect(parseTime(text, moment + 5_400_000)).toBe(moment);
  for (const text of ['2026-12-25 03:10:00', '2026-02-30T00:00:00Z', 'yesterday'])
    expect(() => parseTime(text)).toThrow(/not a time/);
});

test('a revision that the cluster shares with a pruned timeline is not taken from a wiped one', () => {
  const wiped = snapshot(2, 50, { timeline: 'wiped', timelineFrom: '1' });
  const restored = snapshot(3, 510, { timeline: 'restored', timelineFrom: '501', timelineParent: 'a' });
  for (const remaining of [[], [snapshot(1, 500)]])
    expect(() => locate([restored, wiped, ...remaining], [], { revision: 50n })).toThrow(/several timelines/);
});

test('the revision that a cluster was restored to is found after the snapshot that it came from is pruned', () => {
  const restored = snapshot(3, 135, { timeline: 'restored', timelineFrom: '136', timelineParent: 'a' });
  for (const remaining of [[], [snapshot(1, 5), snapshot(2, 143)]])
    expect(locate([restored, ...remaining], [], { revision: 135n }).base).toBe(restored);

  const wiped = snapshot(4, 135, { timeline: 'wiped', timelineFrom: '1' });
  expect(() => locate([wiped, restored], [], { revision: 135n })).toThrow(/several timelines/);
});

test('after a wipe, a revision that the old snapshot still holds is not taken from the new cluster', () => {
  const old = snapshot(1, 5, { compactRevision: '0' });
  const wiped = snapshot(2, 3, { timeline: 'wiped', timelineFrom: '1' });
  expect(() => locate([wiped, old], [], { revision: 3n })).toThrow(/several timelines/);
});
