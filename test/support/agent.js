import { expect, onTestFinished } from 'vitest';
import { waitFor } from '../../local/processes.ts';

/** These flags, and for each schedule that they leave out, one so long that no test meets a second time. */
export const once = (...args) => [
  ...['--schedule', '--drill-schedule', '--prune-schedule'].flatMap((flag) =>
    args.includes(flag) ? [] : [flag, '100y'],
  ),
  ...args,
];

/** A running `lifeboat agent`, which the test's end kills. */
export async function startAgent(cli, ...args) {
  const child = cli.spawn('agent', '--listen', '127.0.0.1:0', ...args);
  onTestFinished(() => child.stop());
  const address = () => child.log.match(/Serving (\S+)\/metrics/)?.[1];
  await child.until(async () => address());
  const url = address();
  const metrics = async () => (await fetch(`${url}/metrics`)).text();

  /** The value of the first series with this name and these labels. */
  async function value(name, labels = '') {
    const lines = (await metrics()).split('\n');
    const line = lines.find((each) => each.startsWith(`lifeboat_${name}{`) && each.includes(labels));
    return line && Number(line.split(' ').at(-1));
  }
  async function until(what, check) {
    try {
      return await waitFor(what, check, 120_000, 200);
    } catch (cause) {
      throw new Error(`${cause.message}\n${child.log}`, { cause });
    }
  }
  const runs = (task, result = 'succeeded') => value('runs_total', `task="${task}",result="${result}"`);
  return {
    child,
    url,
    metrics,
    value,
    runs,
    until,
    reaches: (name, wanted) => until(`${name} to be ${wanted}`, async () => (await value(name)) === wanted),
    hasRun: (task, count = 1, result = 'succeeded') =>
      until(`${count} of ${task} to have ${result}`, async () => (await runs(task, result)) >= count),
    async stop() {
      child.process.kill('SIGTERM');
      const { code, stderr } = await child.finished;
      expect(code, stderr).toBe(0);
      return stderr;
    },
  };
}
