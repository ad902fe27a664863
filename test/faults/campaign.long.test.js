import { expect, test } from 'vitest';
import { ACTIONS } from '../../faults/operator/actions.ts';
import { campaign } from '../support/campaign.js';

test("a fault campaign with each of the operator's actions, that turns encryption on and changes the keys", async () => {
  const actions = Object.keys(ACTIONS);
  const { code, stdout, stderr } = await campaign('--rounds', String(actions.length), '--encryption', 'changing');
  expect(code, stdout + stderr).toBe(0);
  for (const action of actions) expect(stdout).toContain(`operator: ${action}\n`);
  for (const line of [' 2  deploy: recipients changed', 'opened with stock age', 'searched for leaks'])
    expect(stdout).toContain(line);
  for (const line of ['made: packs', 'made: indexes', 'replayed: packs', 'replayed: indexes'])
    expect(stdout).toContain(`roll-ups ${line}`);
});
