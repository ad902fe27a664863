// Debian's own etcd unit under a real systemd, with the agent's unit and the self-healing drop-in as the docs give them.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { servers } from '../support/world.js';
import { builtFiles } from './support/files.js';
import { Machine } from './support/machine.js';

const guide = readFileSync(new URL('../../docs/guides/self-healing.md', import.meta.url), 'utf8');
const [, dropInPath, dropIn] = guide.match(/```ini\n# (\S+)\n(.*?)```/s);

test('after install and a reboot, a destroyed data directory is healed with the last write', async () => {
  const machine = await Machine.boot({ files: await builtFiles(), s3: servers.s3 });
  onTestFinished(() => machine.destroy());
  const json = async (script) => JSON.parse(await machine.ok(`${script} -w json`));
  await machine.ok('systemctl enable --now etcd; etcdctl put order first');

  const install = './lifeboat install --etcd-config /etc/default/etcd --folder /srv/backups';
  await machine.ok(`${install}; test ! -e /etc/lifeboat; test ! -e /srv/backups`);
  const installed = await json(`${install} --apply`);
  expect((await json('lifeboat list')).map(({ id }) => id)).toContain(installed.snapshotId);
  await machine.write(dropInPath, dropIn);

  await machine.reboot();
  await machine.ok('systemctl is-active etcd; systemctl is-active lifeboat-agent');
  const { header } = await json('etcdctl put order last');
  await machine.until(`lifeboat fetch --revision ${header.revision} -o /tmp/stored.db --force`);

  // The second time, the package's own folder is gone as well.
  for (const lost of ['/var/lib/etcd/default', '/var/lib/etcd']) {
    await machine.ok(`systemctl kill --signal=KILL etcd; rm -r ${lost}`);
    await machine.until('etcdctl endpoint health');
    expect(await machine.ok('etcdctl get order --print-value-only')).toBe('last');
    expect(await machine.ok('ps -o user= -C etcd; find /var/lib/etcd ! -user etcd')).toBe('etcd');

    await machine.until('lifeboat status && exit 1 || test $? = 8');
    await machine.ok('lifeboat accept && lifeboat status');
  }
});

test('a restore waits until systemd is done with etcd, and until its settings can be read', async () => {
  const machine = await Machine.boot({ files: await builtFiles(), s3: servers.s3 });
  onTestFinished(() => machine.destroy());
  async function setUnit(...lines) {
    await machine.write('/etc/systemd/system/etcd.service.d/test.conf', ['[Service]', ...lines, ''].join('\n'));
    await machine.ok('systemctl daemon-reload');
  }
  const restore = './lifeboat restore --folder /srv/backups --data-dir /var/lib/etcd/default --force';
  const files = () => machine.ok('find /var/lib/etcd -printf "%p %i\\n" | sort');
  async function expectRefusal(reason) {
    const before = await files();
    const { code, stderr } = await machine.run(restore);
    expect(stderr).toContain(reason);
    expect(code).not.toBe(0);
    expect(await files()).toBe(before);
  }

  await setUnit('Restart=always', 'RestartSec=1h');
  await machine.ok('systemctl start etcd; etcdctl put order first');
  await machine.ok('./lifeboat backup --endpoints 127.0.0.1:2379 --folder /srv/backups; etcdctl put order last');
  await machine.ok('systemctl kill --signal=KILL etcd');
  await machine.until('test "$(systemctl show --value -p SubState etcd)" = auto-restart');
  await expectRefusal('systemctl stop etcd.service');

  await machine.ok('systemctl stop etcd');
  await setUnit('EnvironmentFile=/etc/lost.env');
  await expectRefusal('/etc/lost.env');

  await machine.ok(`touch /etc/lost.env; ${restore}; systemctl start etcd`);
  expect(await machine.ok('etcdctl get order --print-value-only')).toBe('first');
});
