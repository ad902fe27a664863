// Brings the settings of a bucket or a table to where `init` wants them, while AWS is still making it.
import { sleep } from '../async.ts';
import { hasCode, LifeboatError } from '../errors.ts';
import type { Reporter } from '../reporter.ts';
import { MINUTE, SECOND } from '../units.ts';

const POLL_MS = 200;
const MAX_POLL_MS = 5 * SECOND;
/** How long AWS may take to make a new resource usable, or to show a change. */
const AWS_PATIENCE = 5 * MINUTE;
/** Another server may accept a setting and never apply it. */
const OTHER_PATIENCE = 5 * SECOND;

/** `unset` is how AWS makes it, and `chosen` is another value that someone gave it. `unknown` cannot be read. */
type SettingState = 'on' | 'unset' | 'chosen' | 'unknown';

export interface ResourceSetting {
  /** As `init` prints it. */
  name: string;
  /** What it is for, as a clause. */
  purpose: string;
  read(): Promise<SettingState>;
  /** False means that the server has no such setting. */
  turnOn(): Promise<boolean>;
}

export interface SetupTarget {
  /** Such as `the table backups`. */
  label: string;
  isAws: boolean;
  /** Whether this run made it. Only then is a setting written that cannot be read, since it replaces what is there. */
  created: boolean;
  /** Whether `init` made it, now or in a run that was cut short. Nothing else is changed. */
  isOurs: boolean;
  signal: AbortSignal;
  report: Reporter;
}

export interface SetupOutcome {
  turnedOn: string[];
  /** The settings that are off, or are not known to be on. */
  off: string[];
}

/** Calls `attempt` with growing pauses until it gives a value. Undefined means that the time ran out. */
async function poll<T>(attempt: () => Promise<T | undefined>, patience: number, signal: AbortSignal) {
  const deadline = Date.now() + patience;
  for (let pause = POLL_MS; ; pause = Math.min(pause * 2, MAX_POLL_MS)) {
    const result = await attempt();
    if (result !== undefined || Date.now() >= deadline) return result;
    await sleep(pause, signal);
  }
}

/** Repeats a call for as long as its failure only says that a new resource is not ready. */
export async function onceReady<T>(
  call: () => Promise<T>,
  isEarly: (error: unknown) => boolean,
  signal: AbortSignal,
): Promise<T> {
  let lastError: unknown;
  async function attempt() {
    try {
      return { value: await call() };
    } catch (error) {
      if (!isEarly(error)) throw error;
      lastError = error;
      return undefined;
    }
  }
  const result = await poll(attempt, AWS_PATIENCE, signal);
  if (!result) throw lastError;
  return result.value;
}

/** Returns why the setting is still off, if it is. */
async function turnOn(setting: ResourceSetting, { label, isAws, signal }: SetupTarget): Promise<string | undefined> {
  try {
    if (!(await setting.turnOn())) return 'this server does not support it';
  } catch (error) {
    // Backups work without any of these settings, so a role that may only create must still get its store.
    if (hasCode(error, 'aws-denied')) return 'this role may not turn it on';
    throw error;
  }

  async function isShown() {
    const state = await setting.read();
    // With no way to read it back, the server's answer to the change has to do.
    return state === 'on' || state === 'unknown' ? true : undefined;
  }
  if (await poll(isShown, isAws ? AWS_PATIENCE : OTHER_PATIENCE, signal)) return undefined;
  if (!isAws) return 'this server accepted it, but does not show it';
  const message = `AWS accepted ${setting.name} for ${label}, but still shows it as off.`;
  throw new LifeboatError('aws-unavailable', message, 'Run `lifeboat init` again.');
}

/** Turns on, in order, what is missing and nobody has chosen otherwise. It warns of each setting that stays off. */
export async function applySettings(settings: ResourceSetting[], target: SetupTarget): Promise<SetupOutcome> {
  const outcome: SetupOutcome = { turnedOn: [], off: [] };
  for (const setting of settings) {
    const state = await setting.read();
    if (state === 'on') continue;

    const isUnknown = state === 'unknown' && !target.created;
    let obstacle: string | undefined;
    if (isUnknown) obstacle = 'it cannot be read, so it was left as it is';
    else if (state === 'chosen' || !target.isOurs) obstacle = 'it was set up by other means, and is left as it is';
    else obstacle = await turnOn(setting, target);

    if (!obstacle) {
      outcome.turnedOn.push(setting.name);
      continue;
    }
    outcome.off.push(setting.name);
    const verdict = isUnknown ? 'may be off' : 'is off';
    target.report.warn(`For ${target.label}, ${setting.name} ${verdict}: ${obstacle}. It ${setting.purpose}.`);
  }
  return outcome;
}
