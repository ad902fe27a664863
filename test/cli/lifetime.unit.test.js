import { expect, test } from 'vitest';
import { Child, waitFor } from '../../local/processes.ts';

const LIFETIME = new URL('../../cli/process/lifetime.ts', import.meta.url).href;
const LEAK = 'setInterval(() => {}, 1000);';

function start(code) {
  const script = `import { abortOnSignal, exitSoon, whenStuck } from '${LIFETIME}'; ${code}`;
  return new Child(process.execPath, ['--input-type=module', '--eval', script], { keepOutput: true });
}

test('a finished command exits with its code and all its messages, whatever is still open', async () => {
  const { code, stderr } = await start(
    `${LEAK} process.stderr.write('x'.repeat(1e6)); process.exitCode = 4; exitSoon();`,
  ).finished;
  expect([code, stderr.length]).toEqual([4, 1e6]);
});

test('a command that waits for nothing fails with an explanation', async () => {
  const { stdout } = await start('await whenStuck().catch((error) => console.log(error.message));').finished;
  expect(stdout).toContain('cannot finish');
});

test('a second signal kills a command whose clean-up hangs', async () => {
  const child = start(`${LEAK} abortOnSignal(() => {}).onabort = () => console.log('aborted'); console.log('ready');`);
  await waitFor('the start', () => child.log.includes('ready'));
  child.process.kill('SIGTERM');
  await waitFor('the abort', () => child.log.includes('aborted'));
  await child.stop('SIGINT');
  expect(child.process.signalCode).toBe('SIGINT');
});

test('one signal kills it too, once its time is up', async () => {
  const hurry =
    'const real = setTimeout; globalThis.setTimeout = (work, ms, ...args) => real(work, ms / 1000, ...args);';
  const child = start(`${LEAK} ${hurry} abortOnSignal((error) => console.log(error.message)); console.log('ready');`);
  await waitFor('the start', () => child.log.includes('ready'));
  await child.stop('SIGTERM');
  expect([child.process.signalCode, child.log]).toEqual([
    'SIGTERM',
    expect.stringContaining('could not finish cleaning up'),
  ]);
});
