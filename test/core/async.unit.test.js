import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { output } from '../../local/processes.ts';
import { withTimeout } from '../../shared/core/async.ts';
import { DAY } from '../../shared/core/units.ts';

test('a time limit fires after a collection, on the oldest Node at hand', async () => {
  const contents = `
    import { withTimeout } from '../../shared/core/async.ts';
    const limited = withTimeout(new AbortController().signal, 500);
    setImmediate(gc);
    // Timers fire in order, so this one comes after the limit.
    setTimeout(() => console.log(limited.reason?.name), 600);`;
  const [script] = buildSync({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    platform: 'node',
    write: false,
  }).outputFiles;
  const node = process.env.LIFEBOAT_HOST_NODE ?? process.execPath;
  expect(await output(node, ['--expose-gc', '-e', script.text])).toContain('TimeoutError');
});

test('a time limit of any length passes on the reason of its signal', () => {
  const job = new AbortController();
  const limited = withTimeout(job.signal, 365 * DAY + 0.5);
  job.abort('stopped');
  expect(limited.reason).toBe('stopped');
});
