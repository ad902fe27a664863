import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Authority } from '../../../local/pki.ts';
import { waitFor } from '../../../local/processes.ts';
import { emptyHosts } from '../../support/restore.js';
import { commandLine, etcd, scratch } from '../../support/world.js';

/** A plan for these hosts, of which all but the last are restored and running. */
async function allButOne(hosts) {
  const cli = commandLine({ LIFEBOAT_FOLDER: scratch('store') });
  const source = await etcd();
  await source.client().put('kept').value('yes');
  await cli.ok('backup', '--endpoints', source.endpoints);
  const plan = scratch('plan.json');
  await cli.ok('plan', '--initial-cluster', hosts.initialCluster, '-o', plan);
  const argsOf = ({ name, dataDir }) => ['restore', '--plan', plan, '--name', name, '--data-dir', dataDir];
  const early = hosts.members.slice(0, -1);
  for (const member of early) await cli.ok(...argsOf(member));
  await hosts.start(early);
  const last = hosts.members.at(-1);
  return { cli, plan, early, last, args: argsOf(last) };
}

async function runAndWipe(hosts, member) {
  await hosts.start([member]);
  await hosts.client(member).put('later').value('write');
  await hosts.stop([member]);
  rmSync(member.dataDir, { recursive: true });
}

test('a late member is restored, and one that has run is told how to be replaced', async () => {
  const hosts = await emptyHosts({ size: 3 });
  const { cli, plan, early, last, args } = await allButOne(hosts);
  const unproved = await cli.error(
    'verify',
    '--live',
    '--plan',
    plan,
    '--endpoints',
    early.map(({ url }) => url).join(),
  );
  expect(unproved.message).toMatch(/m3, at http.* may not have been restored, or not started/);
  await cli.ok(...args);
  await runAndWipe(hosts, last);

  expect(await cli.error(...args, '--check')).toMatchObject({ code: 'etcd-running' });
  const { commands } = await cli.error(...args, '--late');
  expect(existsSync(last.dataDir)).toBe(false);
  expect(commands).toHaveLength(2);
  for (const command of commands) await waitFor(command, () => hosts.ctl(command.split(' ').slice(1), early));
  expect((await cli.error(...args)).commands, 'it has been added anew').toEqual([]);
  hosts.options.flags = ['--initial-cluster-state', 'existing'];
  await hosts.start([last]);
  expect(await hosts.client(last).get('later').string()).toBe('write');

  await cli.ok('backup', '--endpoints', hosts.endpoints, '--cluster', 'three');
  const bare = await cli.error('restore', '--cluster', 'three', '--data-dir', scratch('data'));
  expect(bare.message).toContain('a cluster of 3 members');
});

test("peers that want a certificate are asked with the member's own", async () => {
  const ca = await Authority.create();
  const { cert, key } = await ca.issue('peer');
  const tls = ['--peer-cert-file', cert, '--peer-key-file', key, '--peer-trusted-ca-file', ca.cert];
  const hosts = await emptyHosts({ size: 3, flags: [...tls, '--peer-client-cert-auth'] });
  for (const member of hosts.members) {
    member.peerUrl = member.peerUrl.replace('http:', 'https:');
    member.listenPeerUrl = member.peerUrl;
  }
  const { cli, last, args } = await allButOne(hosts);
  const config = scratch('etcd.yml');
  writeFileSync(config, `name: ${last.name}\npeer-transport-security: { cert-file: ${cert}, key-file: ${key} }`);

  expect((await cli.error(...args)).hint).toContain('--late');
  expect((await cli.json(...args, '--check')).toDo).toHaveLength(2);
  expect((await cli.json(...args, '--check', '--late')).toDo).toEqual([]);
  await cli.ok(...args, '--etcd-config', config);
  await runAndWipe(hosts, last);
  expect((await cli.error(...args, '--etcd-config', config)).message).toContain('has been a member');
});
