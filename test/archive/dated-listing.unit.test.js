// The periods that are asked for, on a model of a bucket. test/store/hidden-keys.test.js has a real one.
import { afterEach, expect, test, vi } from 'vitest';
import { listDated } from '../../shared/archive/dated-listing.ts';
import { ListingStalled } from '../../shared/archive/listing-stalled.ts';
import { collect } from '../../shared/core/async.ts';
import { HOUR, SECOND } from '../../shared/core/units.ts';
import { idPrefix } from '../../shared/model/ids.ts';

const NOW = Date.parse('2026-12-20T15:30:00Z');
const SOCKET_TIMEOUT = 20 * SECOND;

afterEach(() => vi.useRealTimers());

/** Each hour of the last `days` has one live key, and markers that take `hourCost` to pass. `delayOf` is added to that. */
function bucket({ days, hourCost, delayOf = () => 0 }) {
  vi.useFakeTimers({ toFake: ['performance'] });
  const keys = Array.from({ length: days * 24 }, (_, ago) => `journal/${idPrefix(NOW - ago * HOUR)}`).reverse();
  const asked = [];
  async function* list(prefix, after = '', patience = undefined) {
    asked.push(prefix);
    const covered = keys.filter((key) => key.startsWith(prefix) && key > after);
    const time = covered.length * hourCost + delayOf(prefix, asked.length);
    vi.advanceTimersByTime(Math.min(time, patience ?? SOCKET_TIMEOUT));
    if (time > patience) throw new ListingStalled(prefix);
    if (time > SOCKET_TIMEOUT) throw new Error(`The listing of ${prefix} timed out.`);
    yield* covered.map((key) => ({ key }));
  }
  const listed = async () =>
    (await collect(listDated({ list, now: async () => NOW }, 'journal/'))).map(({ key }) => key);
  return { keys, asked, listed };
}

test.each([
  ['one slow answer follows the stall', { days: 7, hourCost: 150, delayOf: (_, nth) => (nth === 2 ? 3 * SECOND : 0) }],
  ['every answer is slow', { days: 7, hourCost: 150, delayOf: () => 3 * SECOND }],
  ['each day of a long undo period is slow', { days: 120, hourCost: 200 }],
])('all is listed if %s', async (_, settings) => {
  const { keys, listed } = bucket(settings);
  expect(await listed()).toEqual(keys);
});

test('a slow store with no markers is not asked for each period', async () => {
  const { keys, asked, listed } = bucket({ days: 7, hourCost: 0, delayOf: () => 5 * SECOND });
  expect(await listed()).toEqual(keys);
  expect(asked).toEqual(['journal/', 'journal/0000', 'journal/']);
});
