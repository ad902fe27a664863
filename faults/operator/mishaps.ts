// Wrong clocks, a frozen member, and large changes.
import assert from 'node:assert/strict';
import { waitFor } from '../../local/processes.ts';
import type { Dice } from '../dice.ts';
import { ownSnapshots } from '../model/story.ts';
import { succeeded } from '../product.ts';
import { ask, NOW } from '../questions.ts';
import {
  BATCH,
  backUp,
  changeInBulk,
  grantLease,
  insist,
  runJournal,
  type Season,
  sparesEtcd,
  writeOnce,
} from '../season.ts';

const MINUTE = 60_000;
/** S3 tells the time in whole seconds, so a corrected clock may run a little ahead. */
const MAX_CORRECTION_ERROR = 10_000;
/** More than twice all the other keys, so that their end would pass for a large delete. */
const LEASED_KEYS = 600;

export async function useSlowClock(season: Season, { pick }: Dice): Promise<void> {
  const { product, chronicle, cluster } = season;
  const beforeWrite = Date.now() - 1;
  await writeOnce(season);
  const command = [pick(['backup', 'backup', 'journal']), '--endpoints', cluster.endpoints];
  const earliest = Date.now();
  const reply = await product.cli(command, -pick([0.5, 10]) * MINUTE);
  if (!sparesEtcd(season, reply)) succeeded(reply);
  await chronicle.look({ during: { earliest, latest: Date.now() } });

  const dated = Math.max(...[...chronicle.story.snapshots, ...chronicle.story.checkpoints].map(({ latest }) => latest));
  assert(dated < Date.now() + MAX_CORRECTION_ERROR, 'A slow clock was corrected to a time in the future');
  await waitFor('the corrected time to pass', () => Date.now() > dated);
  for (const question of [{}, { time: beforeWrite }, { time: NOW }]) await ask(season, question);
}

/** Writes to the store as if it had no table. Those who read with the table must still get the newest. */
export async function leaveOutTable(season: Season, { pick }: Dice): Promise<void> {
  const { product, chronicle, cluster } = season;
  await writeOnce(season);
  const reply = await product.cli([
    pick(['backup', 'backup', 'journal']),
    '--no-table',
    '--endpoints',
    cluster.endpoints,
  ]);
  if (!sparesEtcd(season, reply)) succeeded(reply);
  await chronicle.look();
  for (const question of [{}, { time: NOW }]) await ask(season, question);
}

export async function useFastClock(season: Season, { pick }: Dice): Promise<void> {
  const { product, chronicle, cluster } = season;
  await writeOnce(season);
  const newest = ownSnapshots(chronicle.story).at(-1);
  const keys = async () =>
    [...(await season.shelves.objects()).keys()].filter((key) => /\/(snapshots|journal)\//.test(key));
  const before = await keys();
  const { refusal, text } = await product.cli(['backup', '--endpoints', cluster.endpoints], pick([5, 12]) * MINUTE);
  assert.equal(refusal, 'clock-wrong', `A backup from a fast clock was not refused: ${text}`);
  assert.deepEqual(await keys(), before, 'A refused backup left an object');
  await season.shelves.liftLocks();
  await chronicle.look();
  assert.equal(ownSnapshots(chronicle.story).at(-1), newest, 'A refused backup was stored');
}

/** The member keeps its connections and answers nothing. The other two have quorum, so a backup must succeed. */
export async function freezeMember(season: Season, { pick }: Dice): Promise<void> {
  const { product, chronicle, cluster } = season;
  await writeOnce(season);
  const frozen = pick(cluster.members).child?.process;
  frozen?.kill('SIGSTOP');
  try {
    const command = [pick(['backup', 'journal']), '--endpoints', cluster.endpoints];
    const reply = await product.cli(command);
    const isFresh = sparesEtcd(season, reply) || Number(succeeded(reply).revision) >= chronicle.ledger.revision;
    assert(isFresh, `"Never stale" is broken by ${reply.text}`);
  } finally {
    frozen?.kill('SIGCONT');
  }
  await cluster.start();
}

export async function changeMostKeys(season: Season, kind: 'write' | 'delete'): Promise<void> {
  // So that the last backup shows how many keys there were.
  await backUp(season);
  await changeInBulk(season, kind);
  await backUp(season);
  await ask(season, { time: NOW });
}

/** Most of the cluster's keys end with their lease, in one revision. That is no accident. */
export async function endLease(season: Season): Promise<void> {
  const lease = { ID: String(Date.now()), TTL: 86_400 };
  await grantLease(season, lease);
  for (let from = 0; from < LEASED_KEYS; from += BATCH) {
    const put = (index: number) => ({ request_put: { key: Buffer.from(`/events/${from + index}`), lease: lease.ID } });
    const success = Array.from({ length: BATCH }, (_, index) => put(index));
    await insist(season, (client) => client.kv.txn({ success }));
  }
  await backUp(season);

  await insist(season, async ({ leaseClient }) => {
    const { TTL } = await leaseClient.leaseTimeToLive({ ID: lease.ID });
    return Number(TTL) < 0 || leaseClient.leaseRevoke({ ID: lease.ID });
  });
  await runJournal(season);
  await backUp(season);
}
