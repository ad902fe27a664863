import { App } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { expect, test } from 'vitest';
import { parseConfig } from '../../cdk/app/config.ts';
import { addStacks } from '../../cdk/app/stack.ts';
import { tempDir } from '../../local/processes.ts';
import { synthesize } from '../../local/stack.ts';
import { ETCD_OUTPUT_DESCRIPTION as Description } from '../../shared/model/deployment.ts';

const stackOf = (config) => addStacks(new App({ outdir: tempDir() }), parseConfig(config))[0];
const warningsOf = (stack, pattern) => Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp(pattern));

test('an output says how the functions find etcd', () => {
  const etcd = {
    endpoints: 'https://a.test:2379,https://b.test:2379',
    discoverySrv: 'example.test',
    discoverySrvName: 'main',
    discoveryTags: 'role=etcd',
    discoveryAsg: 'group',
    discoveryPort: 2381,
    dnsServers: '10.0.0.2',
    serverName: 'etcd.test',
  };
  const template = synthesize(etcd);
  const output = Object.values(template.resolve(template.json.Outputs)).find(
    (each) => each.Description === Description,
  );
  expect(JSON.parse(output.Value)).toEqual({ backupFunction: expect.any(String), etcd });
});

test('endpoints that are too long for an output are left out of it, with a warning', () => {
  const endpoints = Array.from({ length: 9 }, (_, index) => `https://etcd-${index}.${'long.'.repeat(25)}test`);
  const stack = stackOf({ endpoints });
  expect(Template.fromStack(stack).findOutputs('*', { Description })).toEqual({});
  expect(warningsOf(stack, 'will need --endpoints')).toHaveLength(1);
});

test('synth warns of each retention time whose minutes may be meant as months', () => {
  const stack = stackOf({ endpoints: 'a.test', keepWithin: '6m', keepJournal: '1m', schedule: '30m' });
  const warnings = warningsOf(stack, 'not months').map(({ entry }) => entry.data.split(':')[0]);
  expect(warnings).toEqual(['keepWithin', 'keepJournal']);
});
