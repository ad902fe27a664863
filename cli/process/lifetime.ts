// How the process ends: by a signal, or because its command is done.
import { setMaxListeners } from 'node:events';
import { LifeboatError } from '../../shared/core/errors.ts';
import { SECOND } from '../../shared/core/units.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** How long a command may clean up after a signal. Kubernetes kills a pod 30 seconds after its SIGTERM. */
const CLEAN_UP_TIME = 20 * SECOND;
/** How long the process may outlive its command. */
const LINGER_TIME = SECOND;

/** Dies of the signal itself, since `process.exit` waits for threads that may be stuck in a system call. */
function die(signal: NodeJS.Signals): void {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
  // The first process of a container ignores a signal for which it has no handler.
  process.exit(1);
}

/** The first signal aborts the command, which then cleans up. A second one, or the end of its time, kills it. */
export function abortOnSignal(onOverdue: (error: LifeboatError) => void): AbortSignal {
  const controller = new AbortController();
  // Every request in flight listens, and Node 20 warns of more than ten listeners.
  setMaxListeners(0, controller.signal);

  function giveUp(signal: NodeJS.Signals): void {
    const message = `Stopped by ${signal}, and could not finish cleaning up in ${CLEAN_UP_TIME / SECOND} seconds.`;
    onOverdue(
      new LifeboatError('interrupted', message, 'Run the command again. A lock that it held lapses by itself.'),
    );
    die(signal);
  }

  function stop(signal: NodeJS.Signals): void {
    if (controller.signal.aborted) die(signal);
    setTimeout(giveUp, CLEAN_UP_TIME, signal).unref();
    controller.abort(new LifeboatError('interrupted', `Stopped by ${signal}.`, 'Run the command again.'));
  }

  for (const signal of SIGNALS) process.on(signal, stop);
  return controller.signal;
}

/** Rejects when nothing is left that could wake the process. Node would otherwise exit without a word. */
export function whenStuck(): Promise<never> {
  const message = 'The command cannot finish: it waits for something that will never happen.';
  const hint = 'Try again. If it persists, report it as a bug, with the output of --debug.';
  return new Promise((_, reject) => {
    process.once('beforeExit', () => reject(new LifeboatError('internal', message, hint)));
  });
}

/** Ends the process even if a socket or a timer is still open. Each write to stdout was awaited, so only stderr is. */
export function exitSoon(): void {
  const exitOnceFlushed = () => process.stderr.write('', () => process.exit());
  setTimeout(exitOnceFlushed, LINGER_TIME).unref();
}
