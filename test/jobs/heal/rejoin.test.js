// Self-healing from each host's own file, as in the documented drop-in.
import { rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { Authority } from '../../../local/pki.ts';
import { output, waitFor } from '../../../local/processes.ts';
import { program } from '../../../scripts/programs.mjs';
import { commandLine, etcd, scratch } from '../../support/world.js';

test('a member rejoins by the printed commands, and later heals with the others', async () => {
  const ca = await Authority.create();
  const [server, client] = await Promise.all([ca.issue('server'), ca.issue('client')]);
  const cluster = await etcd({ size: 3, tls: { ca, server, client } });
  const cli = commandLine({ LIFEBOAT_FOLDER: scratch('store') });
  function settingsOf({ name, dataDir, url }, state = 'new', list = cluster.initialCluster) {
    const file = scratch('etcd.env');
    const own = { NAME: name, DATA_DIR: dataDir, ADVERTISE_CLIENT_URLS: url };
    const tls = { TRUSTED_CA_FILE: ca.cert, CERT_FILE: client.cert, KEY_FILE: client.key };
    const all = { ...own, ...tls, INITIAL_CLUSTER: list, INITIAL_CLUSTER_STATE: state };
    writeFileSync(
      file,
      Object.entries(all)
        .map(([key, value]) => `ETCD_${key}=${value}\n`)
        .join(''),
    );
    return ['--etcd-config', file];
  }
  const heal = (...host) => ['restore', '--if-empty', ...settingsOf(...host)];
  const [first, second, last] = cluster.members;
  await cluster.client().put('kept').value('yes');
  await cli.ok('backup', ...settingsOf(first));

  await cluster.stop([last]);
  rmSync(last.dataDir, { recursive: true });
  const { commands } = await cli.error(...heal(last));
  const env = { PATH: `${dirname(program('etcd3.5', 'etcdctl'))}:/usr/bin:/bin` };
  for (const command of commands)
    await waitFor(command, () => output('/bin/sh', ['-c', `${command} && echo done`], { env }), 60_000, 1000);
  expect(await cli.json(...heal(last, 'existing'))).toMatchObject({ outcome: 'rejoin' });
  cluster.options.flags = ['--initial-cluster-state', 'existing'];
  await cluster.start([last]);

  await cluster.destroy();
  const short = [first, second].map(({ name, peerUrl }) => `${name}=${peerUrl}`).join();
  expect((await cli.error(...heal(second, 'existing', short))).message).toContain('a cluster with 3 members');
  await Promise.all([heal(first), heal(second), heal(last, 'existing')].map((args) => cli.ok(...args)));
  await cluster.start();
  expect(await cluster.client(last).get('kept').string()).toBe('yes');
});
