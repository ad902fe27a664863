import { parseArgs } from 'node:util';
import { messageOf } from '../shared/core/errors.ts';
import { FAULTS } from './faults.ts';
import { MODES } from './keyring.ts';
import { ACTIONS } from './operator/actions.ts';
import { SAFEGUARDS } from './product.ts';

const USAGE = `Usage: npm run faults -- [--seed N] [--rounds N] [--from ROUND] [--keep-going] [--verbose]
                         [--only NAME,NAME] [--encryption ${MODES.join('|')}]
                         [--without SAFEGUARD]
Faults: ${Object.keys(FAULTS).join(', ')}
Operator's actions: ${Object.keys(ACTIONS).join(', ')}
Safeguards: ${Object.keys(SAFEGUARDS).join(', ')}`;

/** The share of the rounds in which a roll-up runs during the faults. It costs about as much as an action. */
const ROLL_UP_CHANCE = 0.2;

function wholeNumber(flag: string, text: string, min: number): number {
  if (!/^\d+$/.test(text) || Number(text) < min) throw new Error(`--${flag} needs a whole number, from ${min}.`);
  return Number(text);
}

function parse() {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    options: {
      seed: { ...text, default: '1' },
      rounds: { ...text, default: String(Object.keys(ACTIONS).length) },
      from: { ...text, default: '1' },
      only: text,
      encryption: text,
      without: text,
      'keep-going': { type: 'boolean' },
      verbose: { type: 'boolean' },
    },
  });
  const { only, encryption, without } = values;
  if (encryption !== undefined && !MODES.includes(encryption))
    throw new Error(`--encryption needs one of ${MODES.join(', ')}.`);
  const names = only?.split(',') ?? [...Object.keys(FAULTS), ...Object.keys(ACTIONS)];
  const unknown = names.find((name) => !Object.hasOwn(FAULTS, name) && !Object.hasOwn(ACTIONS, name));
  if (unknown !== undefined) throw new Error(`There is no fault or action "${unknown}".`);
  if (without && !Object.hasOwn(SAFEGUARDS, without)) throw new Error(`There is no safeguard "${without}".`);

  const actions = names.filter((name) => name in ACTIONS);
  const rollUpChance = only ? 1 : ROLL_UP_CHANCE;

  const from = wholeNumber('from', values.from, 1);
  const given = Object.entries({ only, encryption, without }).filter(([, value]) => value);
  return {
    seed: wholeNumber('seed', values.seed, 0),
    from,
    rounds: wholeNumber('rounds', values.rounds, from),
    faults: names.filter((name) => name in FAULTS),
    actions,
    rollUpChance: actions.includes('roll-up') ? rollUpChance : 0,
    modes: encryption ? [encryption] : MODES,
    safeguard: without ? SAFEGUARDS[without] : undefined,
    keepGoing: values['keep-going'],
    verbose: values.verbose,
    /** The flags that a repeat of this run needs, beside its seed and rounds. */
    sameFlags: given.map(([flag, value]) => ` --${flag} "${value}"`).join(''),
  };
}

export function readOptions() {
  try {
    return parse();
  } catch (error) {
    console.error(`${messageOf(error)}\n${USAGE}`);
    process.exit(2);
  }
}
