// `npm run faults:heal`. docs/internals/testing.md explains it.
import { parseArgs } from 'node:util';
import { messageOf } from '../../shared/core/errors.ts';
import { diceFor } from '../dice.ts';
import { buildHosts } from './hosts.ts';
import { playRound } from './round.ts';

const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, rounds: { type: 'string', default: '20' } },
});
if (!/^\d+$/.test(values.seed) || !/^[1-9]\d*$/.test(values.rounds)) {
  console.error('Usage: npm run faults:heal -- [--seed N] [--rounds N]');
  process.exit(2);
}
const seed = Number(values.seed);
const rounds = Number(values.rounds);

const hosts = await buildHosts();
for (let round = 1; round <= rounds; round++) {
  try {
    const story = await playRound(hosts, diceFor(seed * 100_003 + round), round);
    console.log(`Round ${round}: ${story}`);
  } catch (error) {
    console.log(`Round ${round} FAILED. ${messageOf(error)}`);
    console.log(`The same again: npm run faults:heal -- --seed ${seed} --rounds ${round}`);
    process.exit(1);
  }
}
console.log(`There was one cluster and one starting point in each of ${rounds} rounds of seed ${seed}.`);
process.exit(0);
