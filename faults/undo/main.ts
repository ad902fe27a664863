// `npm run faults:undo`. docs/internals/testing.md explains it.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { judge } from './checks.ts';
import { isUndo, type Step } from './operator.ts';
import { owed } from './owed.ts';
import { KEY_FATES, type KeyFate } from './plane.ts';
import { playWave } from './wave.ts';

const WAVE = 25;

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    rounds: { type: 'string', default: '50' },
    round: { type: 'string' },
    cli: { type: 'string' },
    large: { type: 'boolean' },
    verbose: { type: 'boolean' },
  },
});
if (![values.seed, values.rounds, values.round ?? '1'].every((value) => /^[1-9]\d{0,3}$/.test(value))) {
  console.error('Usage: npm run faults:undo -- [--seed N] [--rounds N | --round N] [--large] [--cli PATH] [--verbose]');
  process.exit(2);
}
const seed = Number(values.seed);
const cli = values.cli ? resolve(process.env.INIT_CWD ?? '.', values.cli) : resolve('dist/cli/main.js');
const all = values.round ? [Number(values.round)] : Array.from({ length: Number(values.rounds) }, (_, at) => at + 1);
// The controller manager erases a volume's folder only under /tmp.
process.env.TMPDIR = '/tmp';

function transcript({ words, code, stdout, stderr }: Step): string {
  const printed = isUndo(words) ? stdout.replace(/\s*\n\s*/g, ' ').replace(/\{ "/g, '\n{ "') : stdout.slice(0, 1000);
  return `$ ${words.join(' ')}\n${`${printed.trim()}\n${stderr}`.trim()}\n(exit ${code})`.replace(/^/gm, '    ');
}

const startedAt = Date.now();
const failures = new Map<string, number[]>();
const totals = { commands: 0, written: 0, blocked: 0, owed: 0 };
const waveOf = (number: number) => Math.floor((number - 1) / WAVE);

for (const wave of new Set(all.map(waveOf))) {
  const keyFate = KEY_FATES[(seed - 1 + wave) % KEY_FATES.length] as KeyFate;
  const numbers = all.filter((number) => waveOf(number) === wave);
  for (const { round, evidence } of await playWave({ cli, seed, numbers, keyFate, large: values.large })) {
    const rows = evidence.steps.flatMap((step) => step.rows);
    totals.commands += evidence.steps.length;
    totals.written += rows.filter(({ outcome }) => outcome === 'written').length;
    totals.blocked += rows.filter(({ action }) => action === 'blocked').length;
    totals.owed += owed(evidence).restored.length;

    const failed = judge(evidence);
    console.log(
      `Round ${round.number}${failed.length ? ' FAILED' : ''}: ${round.story.join(' ')} The key is ${keyFate}.`,
    );
    for (const { check, faults } of failed) {
      failures.set(check, [...(failures.get(check) ?? []), round.number]);
      for (const fault of faults) console.log(`  ${check}: ${fault}`);
    }
    if (failed.length || values.verbose) console.log(evidence.steps.map(transcript).join('\n'));
    const again = `--seed ${seed} --round ${round.number}${values.large ? ' --large' : ''}${values.cli ? ` --cli ${cli}` : ''}`;
    if (failed.length) console.log(`  The same again: npm run faults:undo -- ${again}`);
  }
}

const failedRounds = new Set([...failures.values()].flat()).size;
const seconds = Math.round((Date.now() - startedAt) / 1000);
console.log(
  `\n${totals.commands} commands wrote ${totals.written} objects and blocked ${totals.blocked}. ` +
    `${totals.owed} objects had to be as in the backup. It took ${seconds} seconds.`,
);
for (const [check, numbers] of failures) console.log(`${check}: ${numbers.length} (rounds ${numbers.join(', ')})`);
console.log(`${failedRounds} of ${all.length} rounds of seed ${seed} failed.`);
process.exit(failedRounds ? 1 : 0);
