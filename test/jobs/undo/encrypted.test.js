import { expect, test } from 'vitest';
import { newKey } from '../../support/encryption.js';
import { journaled } from '../../support/journal.js';

test('in an encrypted store, an interrupted revert goes on from its own note, and only with an identity', async () => {
  const key = await newKey();
  const config = { encryption: { recipients: [key.recipient] } };
  const { client, relay, world, journal } = await journaled({ relayed: true, config });
  const writer = world.cli.with({ LIFEBOAT_RECIPIENTS: key.recipient });
  const cli = writer.with({ LIFEBOAT_IDENTITY: key.file });
  const putBoth = (value) => Promise.all(['/a/key', '/b/key'].map((name) => client.put(name).value(value)));
  await putBoth('good');
  const { id, revision } = await world.backup();
  await putBoth('bad');

  const revert = ['revert', '--prefix', '/a/', '--apply'];
  relay.tamper = (method, reply) => (method === 'Txn' ? 'cut' : reply);
  expect((await cli.error(...revert)).hint).toContain('Run the same command again');
  relay.tamper = (_, reply) => reply;

  // A selection of the same length shares the note's name, and neither takes nor removes that note.
  const other = ['revert', '--prefix', '/b/', '--apply'];
  expect((await cli.error(...other)).message).toContain('safety backup');
  expect(await writer.error(...other, '--revision', revision)).toMatchObject({
    exit: 6,
    message: expect.stringContaining('left unfinished'),
  });
  await cli.ok(...other, id);
  expect((await cli.ok(...revert)).stderr).toContain('left work undone');
  expect(await client.getAll().strings()).toEqual({ '/a/key': 'good', '/b/key': 'good' });

  // With no note left, etcd's own history needs no identity.
  await client.put('/b/key').value('bad');
  await writer.ok(...other, '--revision', revision);

  // The command that made the newest state may go to it again, which takes its encrypted request.
  const same = [...revert, '--time', 'now'];
  await client.put('/a/key').value('better');
  await journal();
  for (const _ of [1, 2]) {
    await client.put('/a/key').value('bad');
    await cli.ok(...same);
    expect(await client.get('/a/key').string()).toBe('better');
  }
});
