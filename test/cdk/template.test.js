import { chmodSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { unzipSync } from 'fflate';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseConfig } from '../../cdk/app/config.ts';
import { addStacks } from '../../cdk/app/stack.ts';
import { MANIFEST, removeEarlierBuild, writeBuild } from '../../cdk/template/build-folder.ts';
import { zipFolder } from '../../cdk/template/synthesizer.ts';
import { buildTemplates } from '../../cdk/template/templates.ts';
import { run, tempDir } from '../../local/processes.ts';
import { sha256 } from '../../shared/core/bytes.ts';

const endpoints = 'https://etcd.example.test:2379';
const { context } = JSON.parse(readFileSync('cdk.json', 'utf8'));
const network = { vpcId: 'vpc-0123456789abcdef0', subnetIds: 'subnet-0123456789abcdef0,subnet-0123456789abcdef1' };

const ofType = (template, type) =>
  Object.values(template.Resources)
    .filter(({ Type }) => Type === type)
    .map(({ Properties }) => Properties);
const backupFunctionOf = (template) =>
  ofType(template, 'AWS::Lambda::Function').find(({ Description }) => Description.startsWith('Backs up'));

describe('a plain template', () => {
  let build;
  let template;
  beforeAll(() => {
    build = buildTemplates({ ...context, endpoints });
    template = build.stacks[0].template;
  });

  test('has the resources of cdk deploy, under the same ids, and nothing of the bootstrap', () => {
    const deployed = Template.fromStack(addStacks(new App({ context }), parseConfig({ endpoints }))[0]).toJSON();
    // The first backup's id is a hash of where the code lies.
    const withoutCode = ({ Resources }) =>
      JSON.parse(JSON.stringify(Resources).replaceAll(/Proof[0-9a-f]{16}/gi, 'Proof'), (key, value) =>
        key === 'Code' ? undefined : value,
      );
    expect(withoutCode(template)).toEqual(withoutCode(deployed));
    expect(template.Outputs).toMatchObject(deployed.Outputs);
    expect(Object.keys(template.Parameters)).toEqual(['codeBucket', 'codePrefix']);
    const bootstrap = /bootstrap|hnb659fds/i;
    expect(JSON.stringify(deployed)).toMatch(bootstrap);
    expect(JSON.stringify(template)).not.toMatch(bootstrap);
  });

  test("names each function's zip by its hash", () => {
    const { S3Bucket, S3Key } = backupFunctionOf(template).Code;
    const [prefix, name] = S3Key['Fn::Join'][1];
    expect([S3Bucket, prefix]).toEqual([{ Ref: 'codeBucket' }, { Ref: 'codePrefix' }]);
    const zip = build.zips.get(name);
    expect(name).toBe(`${sha256(zip)}.zip`);
    expect(sha256(unzipSync(zip)['index.mjs'])).toBe(sha256(readFileSync('dist/functions/backup/index.mjs')));
  });
});

test("a zip depends on its files' names and bytes alone", () => {
  const zipOf = (text, mode, time) => {
    const folder = tempDir();
    mkdirSync(join(folder, 'inner'));
    const file = join(folder, 'inner', 'index.mjs');
    writeFileSync(file, text);
    chmodSync(file, mode);
    utimesSync(file, time, time);
    return zipFolder(folder);
  };
  expect(zipOf('one', 0o600, 1e9)).toEqual(zipOf('one', 0o755, 1.5e9));
  expect(zipOf('one', 0o600, 1e9)).not.toEqual(zipOf('two', 0o600, 1e9));
});

describe('a VPC', () => {
  test('is used by its ids, with no lookup', () => {
    const { stacks, warnings } = buildTemplates({ endpoints, ...network, securityGroupIds: 'sg-0123456789abcdef0' });
    expect(backupFunctionOf(stacks[0].template).VpcConfig).toEqual({
      SubnetIds: network.subnetIds.split(','),
      SecurityGroupIds: ['sg-0123456789abcdef0'],
    });
    expect(warnings).toEqual([]);
  });

  test('can be left to parameters, like the members and the secret', () => {
    const open = ['discoveryAsg', 'secret', 'vpcId', 'subnetIds', 'etcdSecurityGroupId'];
    const { template } = buildTemplates({}, open).stacks[0];
    expect(Object.keys(template.Parameters)).toEqual(['codeBucket', 'codePrefix', ...open]);
    const { VpcConfig, Environment } = backupFunctionOf(template);
    expect(VpcConfig.SubnetIds).toEqual({ 'Fn::Split': [',', { Ref: 'subnetIds' }] });
    expect(Object.values(Environment.Variables)).toEqual(
      expect.arrayContaining([{ Ref: 'discoveryAsg' }, { Ref: 'secret' }]),
    );
    expect(ofType(template, 'AWS::EC2::SecurityGroup')).toMatchObject([{ VpcId: { Ref: 'vpcId' } }]);
    expect(ofType(template, 'AWS::EC2::SecurityGroupIngress')).toMatchObject([
      { GroupId: { Ref: 'etcdSecurityGroupId' }, FromPort: 2379 },
    ]);
    const statements = ofType(template, 'AWS::IAM::Policy').flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    const reading = statements.filter(({ Action }) => Action.includes('secretsmanager:GetSecretValue'));
    expect(reading.map(({ Resource }) => Resource)).toEqual([{ Ref: 'secret' }]);
  });
});

test("a fleet's clusters need only the main stack, and a parameter reaches those with no value of their own", () => {
  const clusters = [
    { name: 'a', endpoints: 'a.example.test' },
    { name: 'b', endpoints: 'b.example.test', secret: 'own' },
  ];
  const { stacks } = buildTemplates({ ...context, clusters }, ['secret']);
  const code = ['codeBucket', 'codePrefix'];
  expect(stacks.map(({ name, template }) => [name, Object.keys(template.Parameters)])).toEqual([
    ['EtcdLifeboat', code],
    ['EtcdLifeboat-Cluster-a', [...code, 'secret']],
    ['EtcdLifeboat-Cluster-b', code],
  ]);
  const exported = Object.values(stacks[0].template.Outputs).map(({ Export }) => Export?.Name);
  const imported = [...JSON.stringify(stacks).matchAll(/"Fn::ImportValue":"([^"]+)"/g)].map(([, name]) => name);
  expect(imported).not.toEqual([]);
  expect(exported).toEqual(expect.arrayContaining(imported));
});

test.each([
  ['the same members for a whole fleet', { clusters: [{ name: 'a' }] }, ['endpoints'], 'parameter of a fleet'],
  ['no members', {}, [], 'Say where etcd is'],
  ['a misspelt setting', { endpoint: endpoints }, [], 'Unrecognized key: "endpoint"'],
  ['a VPC without subnets', { endpoints, vpcId: network.vpcId }, [], 'needs subnetIds'],
  ['VPC endpoints', { endpoints, ...network, vpcEndpoints: true }, [], 'vpcEndpoints: needs a lookup'],
  ['a private API', { endpoints, ...network, privateApi: true }, [], 'privateApi: needs a lookup'],
  ['a parameter that shapes the template', { endpoints }, ['journal'], '"journal" cannot be a parameter'],
  ['a parameter that is also a setting', { endpoints }, ['endpoints'], 'both a setting and a parameter'],
  [
    'a rule for each of an unknown number of groups',
    { endpoints, ...network },
    ['securityGroupIds', 'etcdSecurityGroupId'],
    'securityGroupIds cannot be a parameter here',
  ],
])('a plain template refuses %s', (_, settings, parameters, message) => {
  expect(() => buildTemplates(settings, parameters)).toThrow(message);
});

describe('the output folder', () => {
  const buildOf = (name) => ({
    stacks: [{ name, template: { Parameters: { codeBucket: {} } } }],
    zips: new Map([[`${name}.zip`, Buffer.from(name)]]),
    parameters: [],
  });
  const rebuild = (folder, name) => {
    removeEarlierBuild(folder);
    writeBuild(folder, buildOf(name));
  };

  test("loses an earlier build's files, and none of the user's", () => {
    const folder = tempDir();
    for (const name of ['Old.zip', 'mine.zip', 'Mine.template.json']) writeFileSync(join(folder, name), 'old');
    // Format 1, as a release wrote it. The user has since replaced one of its files.
    writeFileSync(
      join(folder, MANIFEST),
      `{ "format": 1, "stacks": [{ "name": "Mine", "template": "Mine.template.json", "parameters": ["codeBucket"] }],
         "parameters": [], "files": { "Old.zip": "${sha256('old')}", "Mine.template.json": "${sha256('other')}" } }`,
    );
    rebuild(folder, 'First');
    rebuild(folder, 'Second');
    const left = ['Mine.template.json', 'Second.template.json', 'Second.zip', MANIFEST, 'mine.zip'];
    expect(readdirSync(folder).sort()).toEqual(left);
  });

  test.each(['Stack.template.json', MANIFEST])('keeps a %s that the user has changed', (name) => {
    const folder = tempDir();
    rebuild(folder, 'Stack');
    writeFileSync(join(folder, name), '{}');
    expect(() => rebuild(folder, 'Stack')).toThrow('Move it away');
    expect(readFileSync(join(folder, name), 'utf8')).toBe('{}');
  });

  test('holds nothing to deploy after a refused setting', async () => {
    const folder = tempDir();
    rebuild(folder, 'Stack');
    const { code, stderr } = await run(process.execPath, ['dist/cdk/template.cjs', '--out', folder, '-c', 'journal']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('takes name=value')]);
    expect(readdirSync(folder)).toEqual([]);
  });
});
