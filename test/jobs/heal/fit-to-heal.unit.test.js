import { expect, test } from 'vitest';
import { HOUR, isoTime } from '../../../shared/core/units.ts';
import { requireFresh } from '../../../shared/jobs/heal/fit-to-heal.ts';

const inHours = (hours) => Date.now() + hours * HOUR;

test.each([
  ['an old snapshot with a fresh journal', -2, undefined, 0, undefined],
  ['the same, soon after a fast clock was corrected', -2, -3, 0, undefined],
  ['an old snapshot alone', -2, undefined, -2, 'the limit on its age'],
  ['an old snapshot that had to be dated ahead', 8, -2, 8.1, 'the limit on its age'],
  ['a snapshot from a clock that is ahead of ours', 8, undefined, 8, "ahead of this host's clock"],
])('%s', (_, createdAt, clockTime, asOf, refusal) => {
  const base = { createdAt: isoTime(inHours(createdAt)), clockTime: clockTime && isoTime(inHours(clockTime)) };
  const judge = () => requireFresh({ base, asOf: inHours(asOf), revision: 5n });
  if (refusal) expect(judge).toThrow(refusal);
  else expect(judge).not.toThrow();
});
