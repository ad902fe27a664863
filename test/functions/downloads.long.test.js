import { expect, test } from 'vitest';
import { fill } from '../../local/data.ts';
import { sha256 } from '../../shared/core/bytes.ts';
import { curl } from '../support/http.js';
import { deploy, etcd } from '../support/world.js';

test('the endpoint serves 50 downloads at once', async () => {
  const cluster = await etcd();
  await fill(cluster.client(), 1000);
  const world = await deploy(cluster);
  const manifest = await world.backup();
  // Each download has a process of its own. Fifty that all start together would starve a small machine.
  for (const count of [10, 20, 30, 40, 50]) {
    const download = () => curl(world.stack.url, '/v1/snapshots/latest/db');
    const answers = await Promise.all(Array.from({ length: count }, download));
    expect(answers.filter(({ status }) => status !== 200).map(({ bytes }) => String(bytes))).toEqual([]);
    expect(answers.map(({ bytes }) => sha256(bytes))).toEqual(Array(count).fill(manifest.sha256));
  }
  await world.stack.stop();
});
