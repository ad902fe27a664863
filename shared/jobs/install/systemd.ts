// Asks and tells systemd about the agent's unit.
import { execFile } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { promisify } from 'node:util';
import { LifeboatError, messageOf, usage } from '../../core/errors.ts';
import { redact } from '../../core/redact.ts';
import { hostPath, UNIT_NAME } from './places.ts';

const LOG_LINES = 15;

const run = promisify(execFile);

export const runsSystemd = () => existsSync(hostPath('/run/systemd/system'));

export function requireSystemd(): void {
  if (!runsSystemd()) {
    throw usage(
      'This host does not run systemd, so there is no unit to install.',
      'Have its own service manager run `lifeboat agent`, with the same flags.',
    );
  }
  if (statSync(hostPath('/')).uid !== process.getuid?.())
    throw usage('Only root can install the agent.', 'Run this as root. `sudo -E` keeps your AWS variables.');
}

export async function systemctl(signal: AbortSignal, ...args: string[]): Promise<string> {
  try {
    return (await run('systemctl', args, { signal })).stdout;
  } catch (cause) {
    signal.throwIfAborted();
    const said = (cause as { stderr?: string }).stderr?.trim() || messageOf(cause);
    const hint = `See \`systemctl status ${UNIT_NAME}\`. Mend that, and run this command again.`;
    throw new LifeboatError('tool-failed', `\`systemctl ${args.join(' ')}\` failed: ${said}`, hint, { cause });
  }
}

/** The agent's process id, or undefined while none runs. */
export async function agentProcess(signal: AbortSignal): Promise<number | undefined> {
  const shown = await systemctl(signal, 'show', '--property=MainPID', UNIT_NAME);
  return Number(shown.match(/^MainPID=(\d+)/m)?.[1]) || undefined;
}

/** The end of the unit's log, from `since` on. Empty if it cannot be read. */
export async function agentLog(signal: AbortSignal, since: number): Promise<string[]> {
  const range = [`--since=@${Math.floor(since / 1000)}`, `--lines=${LOG_LINES}`];
  try {
    // The last words of a process that has just ended may not be in the journal yet.
    await run('journalctl', ['--sync'], { signal }).catch(() => {});
    const { stdout } = await run('journalctl', [`--unit=${UNIT_NAME}`, '--output=cat', '--quiet', ...range], {
      signal,
    });
    return redact(stdout).split('\n').filter(Boolean);
  } catch {
    return [];
  }
}
