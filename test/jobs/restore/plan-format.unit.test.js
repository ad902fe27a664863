import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { hashOfKeys, nameHashOf } from '../../../shared/jobs/restore/expected-data.ts';
import { fingerprintOf } from '../../../shared/jobs/restore/live-keys.ts';
import { differencesFrom, readMembership, usableVoters } from '../../../shared/jobs/restore/membership.ts';
import { parsePlan, readPlan } from '../../../shared/jobs/restore/plan-file.ts';

/** Written by `lifeboat plan -o`, for a cluster whose only writes put "precious" into a, b, c and a namespace. */
const FIXTURE = fileURLToPath(new URL('../../fixtures/plan-1.json', import.meta.url));
const stored = JSON.parse(readFileSync(FIXTURE, 'utf8'));

test('a plan of format 1 is read whole, and its hashes mean what they did', async () => {
  expect(await readPlan(FIXTURE)).toEqual(stored);
  const keys = ['a', 'b', 'c', '/registry/namespaces/default'].map((name, index) => {
    const revision = BigInt(index + 2);
    const numbers = { createRevision: revision, modRevision: revision, version: 1n, lease: 0n };
    return [name, fingerprintOf({ ...numbers, value: Buffer.from('precious') })];
  });
  expect(hashOfKeys(new Map(keys))).toBe(stored.expect.keysSha256);
  expect(nameHashOf('a')).toBe(stored.expect.samples.at(-1).nameHash);
});

test.each([
  [Buffer.from('{"formatVersion": 1,'), 'is not JSON'],
  [{ ...stored, formatVersion: 4 }, 'formatVersion 4'],
  [{ ...stored, revision: 5 }, 'revision:'],
  [{ ...stored, bumpRevision: '0' }, 'write null'],
  [{ ...stored, members: [] }, 'members:'],
  [{ ...stored, members: [{ name: 'a', peerUrls: ['a:2380'] }] }, 'not a peer URL'],
  [{ ...stored, members: [...stored.members, ...stored.members] }, 'twice'],
  [{ ...stored, token: 'other' }, 'no longer give its cluster id'],
])('an edited plan is refused with its fault (%#)', (content, words) => {
  expect(() => parsePlan(content, 'plan.json')).toThrow(words);
});

const peer = (name, host = name) => ({ name, peerUrls: [`https://${host}:2380`] });
const RECORDS = {
  a1: { name: 'one', peerURLs: ['https://one:2380'] },
  a2: { name: 'pupil', peerURLs: ['https://pupil:2380'], isLearner: true },
  a3: { peerURLs: ['https://late:2380'] },
  b1: { name: 'one', peerURLs: ['https://before:2380'] },
};
const bolt = {
  items: async () =>
    Object.entries(RECORDS).map(([id, record]) => ({
      key: Buffer.from(id),
      value: Buffer.from(JSON.stringify(record)),
    })),
};

test('learners, members that never started and stale records are no voters', async () => {
  const members = [{ id: 'a1' }, { id: 'a2', state: 'learner' }, { id: 'a3', state: 'unprobed' }];
  const membership = await readMembership(bolt, { voters: 2, members });
  expect(usableVoters(membership)).toEqual([peer('one')]);
  expect(membership.notes.join()).toMatch(/learner at https:\/\/pupil.*late:2380 had never started.*had 2 voters/);
});

test("a member that joined or was promoted later is a voter, whatever etcd 3.5's record says", async () => {
  const members = [
    { id: 'a1', name: 'one', state: 'healthy' },
    { id: 'a2', name: 'pupil', state: 'healthy' },
    { id: 'a3', name: 'late', state: 'unprobed' },
  ];
  const membership = await readMembership(bolt, { voters: 3, members });
  expect(usableVoters(membership)).toEqual([peer('late'), peer('one'), peer('pupil')]);
  expect(membership.notes).toEqual([]);
});

test('without a quorum report, records that clash are not guessed at', async () => {
  const membership = await readMembership(bolt, undefined);
  expect(() => usableVoters(membership)).toThrow('it records one twice');
});

test('a moved, a renamed and a missing member are each a difference', () => {
  const voters = [peer('a'), peer('b'), peer('c')];
  expect(differencesFrom({ voters }, voters)).toEqual([]);
  expect(differencesFrom({ voters }, [peer('a', 'x'), peer('bb', 'b')])).toEqual([
    'a is at https://x:2380, and was at https://a:2380.',
    'bb, at https://b:2380, was named b.',
    'c, at https://c:2380, is left out.',
  ]);
});
