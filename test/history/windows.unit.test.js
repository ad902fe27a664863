import { expect, test } from 'vitest';
import { chainFrom, segmentsOf, windowsOf } from '../../shared/history/windows.ts';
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

const ranges = (list) => list.map(({ from, to }) => `${from}-${to}`);

test('a chain takes overlaps, skips what it has passed, and ends at its target or at a hole', () => {
  const journal = [segment(1, 2, 5), segment(2, 4, 8), segment(3, 6, 7), segment(4, 9, 9), segment(5, 11, 12)];
  const base = snapshot(0, 5);
  expect(ranges(chainFrom(base, journal))).toEqual(['4-8', '9-9']);
  expect(ranges(chainFrom(base, journal, 8n))).toEqual(['4-8']);
  expect(chainFrom(base, journal, 5n)).toEqual([]);
  expect(chainFrom({ ...base, revisionDigest: null }, journal)).toEqual([]);
});

test('a chain ends at the last revision that its snapshot reaches', () =>
  forAll(200, [scatteredStores], ({ snapshots, journal }) => {
    for (const base of snapshots) {
      const chain = chainFrom(base, segmentsOf(journal, base.timeline));
      const end = chain.at(-1)?.to ?? BigInt(base.revision);
      expect([reaches(base, chain, end), reaches(base, journal, end + 1n)]).toEqual([true, false]);
    }
  }));

test('a gap ends a window; a checkpoint moves its end in time, and a gap does not', () => {
  const snapshots = [snapshot(6, 20), snapshot(2, 12), snapshot(0, 10)];
  const journal = [segment(1, 11, 15), checkpoint(4, 15), gap(5, 15), checkpoint(9, 20, 'other')];
  expect(windowsOf(snapshots, journal)).toEqual([
    { timeline: 'a', bases: [snapshots[2], snapshots[1]], from: 10n, to: 15n, fromTime: at(0), toTime: at(4) },
    { timeline: 'a', bases: [snapshots[0]], from: 20n, to: 20n, fromTime: at(6), toTime: at(6) },
  ]);
});

test('revisions above 2^53, as after a bump, stay exact', () => {
  const high = 2n ** 60n;
  const windows = windowsOf([snapshot(0, high)], [segment(1, high + 1n, high + 1n), segment(2, high + 3n, high + 4n)]);
  expect(ranges(windows)).toEqual([`${high}-${high + 1n}`]);
});

test('a revision lies in one window if a snapshot reaches it, and otherwise in none', () =>
  forAll(200, [scatteredStores], ({ snapshots, journal }) => {
    const windows = windowsOf(snapshots, journal);
    for (const timeline of ['a', 'b']) {
      const own = windows.filter((window) => window.timeline === timeline);
      const bases = snapshots.filter((base) => base.timeline === timeline);
      const covered = own.flatMap(({ from, to }) => REVISIONS.filter((each) => from <= each && each <= to));
      expect(covered).toEqual(REVISIONS.filter((each) => bases.some((base) => reaches(base, journal, each))));
    }
  }));

test('each snapshot is in one window, oldest first, in whatever order the store is listed', () =>
  forAll(100, [livedStores], ({ snapshots, journal }) => {
    const windows = windowsOf(snapshots, journal);
    expect(windows.flatMap(({ bases }) => bases)).toEqual(snapshots);
    expect(windowsOf(snapshots.toReversed(), journal.toReversed())).toEqual(windows);
  }));
