// How often a continuous journal stores what it has.
import { usage } from '../core/errors.ts';
import { formatDuration, parseDuration, SECOND } from '../core/units.ts';
import type { Settings } from './settings.ts';
import { SETTINGS } from './table/all-rows.ts';

export const DEFAULT_JOURNAL_INTERVAL = parseDuration(SETTINGS.journalInterval.default);

const MIN_INTERVAL = SECOND;
/** Half of a session. With more, a session would store once and never follow. */
const MAX_INTERVAL = 30 * SECOND;

export function checkJournalInterval(interval: number): number {
  if (interval >= MIN_INTERVAL && interval <= MAX_INTERVAL) return interval;
  const problem =
    interval < MIN_INTERVAL ? `under ${formatDuration(MIN_INTERVAL)}` : `over ${formatDuration(MAX_INTERVAL)}`;
  throw usage(`The journal's interval cannot be ${problem}.`, 'Give a duration from 1s to 30s.');
}

/** The agent and the `journal` command each have a flag of their own for it, and for what turns following on. */
const SWITCHES = { interval: 'follow', journalInterval: 'journal' } as const;

export function journalInterval(settings: Settings, name: keyof typeof SWITCHES): number | undefined {
  const needed = SWITCHES[name];
  const isFollowing = settings.isOn(needed);
  // A host may export the variable for its agent, and a single run of `journal` in an incident must still work there.
  if (name === 'interval' && !isFollowing && !settings.isFlag(name)) return undefined;
  return settings.parsed(name, (text) => {
    if (!isFollowing) throw usage(`An interval needs --${needed}.`, `Add --${needed}, or leave the interval out.`);
    return checkJournalInterval(parseDuration(text));
  });
}
