// An upgrade replaces no bucket, table or key.
import { expect, test } from 'vitest';
// What the releases synthesized from these settings, by logical id. It is never regenerated.
import released from '../../fixtures/stacks-1.json' with { type: 'json' };
import { RECIPIENTS as recipients } from '../../support/blueprints.js';
import { lastingParts, rootApp } from '../../support/root-app.js';

test.each(released)('with $name, an upgrade keeps the store: as it is, encrypted, or as a fleet', (stack) => {
  const { stackName = 'EtcdLifeboat' } = stack.settings;
  for (const change of [{}, { recipients }, { clusters: [{ name: 'default' }] }])
    expect(lastingParts(rootApp({ ...stack.settings, ...change })[stackName].json)).toEqual(stack.resources);
});
