// Where an undelete takes its objects from. What controllers then do is tested under a real control plane.
import { expect, test } from 'vitest';
import { registry } from '../../support/deletions.js';
import { deploy, etcd } from '../../support/world.js';

test('it finds a kind whose CRD is gone, and takes an id or a time in place of the last state', async () => {
  const cluster = await etcd();
  const api = registry(cluster);
  const world = await deploy(cluster);
  const settings = async () => (await api.client.get('/registry/configmaps/shop/settings').json()).data;
  await api.createShop();
  const definition = await api.defineWidgets();
  await api.create('example.com/widgets/shop/one');
  await api.update('configmaps/shop/settings', { data: 'backed up' });
  const { id } = await world.backup();
  const time = new Date().toISOString();
  await api.update('configmaps/shop/settings', { data: 'last' });

  await api.removeWith(definition, ['example.com/widgets/shop/one']);
  const { objects } = await world.cli.json('undelete', 'wd/one', '-n', 'shop');
  expect(objects).toMatchObject([{ object: 'widgets.example.com/one', action: 'blocked' }]);

  for (const [point, data] of [
    [[], 'last'],
    [[id], 'backed up'],
    [['--time', time], 'backed up'],
  ]) {
    await api.remove('configmaps/shop/settings');
    await world.cli.ok('undelete', 'cm/settings', '-n', 'shop', ...point, '--apply', '--settle', '0');
    expect(await settings()).toBe(data);
  }
});
