import { expect, test } from 'vitest';
import { run } from '../../local/processes.ts';

test('one wave of accidents is undone without harm, after a key was dropped', async () => {
  const env = { LIFEBOAT_TOOLS: process.env.LIFEBOAT_TOOLS };
  const { code, stdout, stderr } = await run(process.execPath, ['faults/undo/main.ts', '--rounds', '25'], { env });
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain('0 of 25 rounds of seed 1 failed');
});
