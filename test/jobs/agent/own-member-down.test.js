// A host's files name only its own member. With that one down, the others must still be found.
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Child, tempDir } from '../../../local/processes.ts';
import { CLI } from '../../../local/stack.ts';
import { once, startAgent } from '../../support/agent.js';
import { newKey } from '../../support/encryption.js';
import { commandLine, etcd, scratch } from '../../support/world.js';

function hostOf({ name, url, peerUrl }, initialCluster = `${name}=${peerUrl}`) {
  const file = scratch('etcd.yaml');
  writeFileSync(file, JSON.stringify({ name, 'advertise-client-urls': url, 'initial-cluster': initialCluster }));
  return ['--etcd-config', file];
}
const newHost = () => commandLine({ XDG_STATE_HOME: tempDir('state'), LIFEBOAT_INSTALL_ROOT: tempDir('host') });

test("the agent, `backup` and `health` go on, by the agent's note, the store or the host's settings", async () => {
  const cluster = await etcd({ size: 3, distinctHosts: true });
  const [own, other] = cluster.members;
  // As on kubeadm's first host, the file lists no other member.
  const alone = hostOf(own);
  const store = ['--folder', tempDir('store')];
  const cli = newHost();
  const agent = await startAgent(cli, ...once(...alone, ...store, '--journal'));
  await agent.hasRun('backup');

  await cluster.stop([own]);
  await cluster.leader();
  async function reachesStore(running, value) {
    const { header } = await cluster.client(other).put('key').value(value);
    await running.until('the write', async () => (await cli.json('status', ...store)).end.revision === header.revision);
  }
  await reachesStore(agent, 'after its death');
  await agent.stop();
  const twoOfThree = { proved: true, voters: 3, healthy: 2 };
  expect(await cli.json('health', ...alone)).toMatchObject(twoOfThree);

  const forgetful = await startAgent(newHost(), ...once(...alone, ...store, '--schedule', '2s'));
  await reachesStore(forgetful, 'after a restart');
  await forgetful.stop();
  expect((await newHost().json('backup', ...alone, ...store)).quorum).toMatchObject(twoOfThree);
  const everyHost = cluster.members.map(({ name, host, peerUrl }) => `${name}=http://${host}:${new URL(peerUrl).port}`);
  expect(await newHost().json('health', ...hostOf(own, everyHost.join()))).toMatchObject(twoOfThree);
  expect(await newHost().error('health', ...alone)).toMatchObject({ code: 'connection-refused' });
});

test("a store of another cluster's backups does not lead to that cluster", async () => {
  const [own, stranger] = await Promise.all([etcd(), etcd()]);
  const store = ['--folder', tempDir('store')];
  const cli = newHost();
  await cli.ok('backup', '--endpoints', stranger.endpoints, ...store);
  await own.stop();
  expect(await cli.error('backup', ...hostOf(own.member(0)), ...store)).toMatchObject({ code: 'connection-refused' });
});

test.each(['-', '/dev/fd/3'])('an identity from the pipe %s serves every drill', async (pipe) => {
  const [cluster, key] = await Promise.all([etcd(), newKey()]);
  const flags = once(
    '--endpoints',
    cluster.endpoints,
    '--folder',
    tempDir('store'),
    ...key.to,
    '--drill-schedule',
    '1s',
  );
  const command = [process.execPath, CLI, 'agent', ...flags, '--identity', pipe];
  const script = 'exec 3< <(cat "$0"); exec "$@" <&3';
  const env = { XDG_STATE_HOME: tempDir('state'), PATH: process.env.PATH };
  const agent = new Child('bash', ['-c', script, key.file, ...command], { env, keepOutput: true });
  onTestFinished(() => agent.stop());
  await agent.until(async () => agent.log.match(/read back 1 snapshot whole/g)?.length >= 2);
  expect(agent.log).not.toContain('drill failed');
});
