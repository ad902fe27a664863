// etcd's own restore tool, found on PATH.
import { execFile } from 'node:child_process';
import { sleep } from '../core/async.ts';
import { errno, LifeboatError } from '../core/errors.ts';
import type { Reporter } from '../core/reporter.ts';
import { MINUTE, SECOND } from '../core/units.ts';

const DNS_PATIENCE = 5 * MINUTE;

export interface Tool {
  command: string;
  version: string;
}

/** etcd's programs read ETCD_* and ETCDCTL_*, and stop when one of those repeats a flag. */
export const toolEnvironment = () => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ETCD|AWS_)/.test(name))),
  ETCDCTL_API: '3',
});

function execute(command: string, args: string[], signal: AbortSignal): Promise<{ ok: boolean; output: string }> {
  return new Promise((resolve) => {
    const child = execFile(command, args, { env: toolEnvironment() }, (error, stdout, stderr) => {
      signal.removeEventListener('abort', kill);
      resolve({ ok: !error, output: stdout + stderr || String(error?.signal ?? errno(error)) });
    });
    // The callback then waits for its exit, so that nothing writes into a directory while it is being removed.
    const kill = () => child.kill('SIGKILL');
    signal.addEventListener('abort', kill);
    if (signal.aborted) kill();
  });
}

/** 3.6 restores only with etcdutl and 3.4 only with etcdctl, so each is asked what it can do. */
export async function findTool(flags: string[], signal: AbortSignal, named = 'etcdutl'): Promise<Tool> {
  const lacking: string[] = [];
  for (const command of named === 'etcdutl' ? ['etcdutl', 'etcdctl'] : [named]) {
    const [help, about] = await Promise.all([
      execute(command, ['snapshot', 'restore', '--help'], signal),
      execute(command, ['version'], signal),
    ]);
    signal.throwIfAborted();
    const version = about.output.match(/version: (\S+)/)?.[1] ?? 'unknown';
    const missing = ['--data-dir', ...flags].find((flag) => !help.output.includes(flag));
    if (help.ok && !missing) return { command, version };
    lacking.push(
      about.ok
        ? `${command} ${version} has no "snapshot restore ${missing}"`
        : `${command} ${command.includes('/') ? 'cannot be run' : 'is not on PATH'}`,
    );
  }
  throw new LifeboatError(
    'tool-missing',
    `There is no tool that can do this restore: ${lacking.join('; ')}.`,
    "Put etcdutl from your etcd's release on PATH (a revision bump needs 3.5.10, or etcdctl 3.4.27; --no-bump declines it).",
  );
}

export async function runRestore(
  tool: Tool,
  args: string[],
  report: Reporter,
  signal: AbortSignal,
  reset: () => Promise<void>,
): Promise<void> {
  const deadline = Date.now() + DNS_PATIENCE;
  while (true) {
    const { ok, output } = await execute(tool.command, ['snapshot', 'restore', ...args], signal);
    signal.throwIfAborted();
    if (ok) return;
    const errorLine = output.match(/^(Error|panic):.*/m)?.[0];
    const lastLine = output.trim().split('\n').at(-1);
    const reason = errorLine ?? lastLine ?? '';
    // Releases from before late 2022 look up even identical peer URLs.
    const waitsForDns = /failed to resolve|resolved from/.test(reason);
    if (!waitsForDns || Date.now() > deadline) {
      throw new LifeboatError(
        'tool-failed',
        `${tool.command} ${tool.version} failed: ${reason}`,
        'The data directory is as it was. Correct the cause, and run this again.',
      );
    }
    report.warn(
      `${tool.command} ${tool.version} needs this member's peer name to resolve to one address. Trying again.`,
    );
    await reset();
    await sleep(SECOND, signal);
  }
}
