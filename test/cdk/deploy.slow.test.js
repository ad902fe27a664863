import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { S3 } from '@aws-sdk/client-s3';
import { App, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { describe, expect, test } from 'vitest';
import { awsEnv, clientOptions } from '../../local/aws.ts';
import { Cluster } from '../../local/etcd.ts';
import { Child, output, run, tempDir } from '../../local/processes.ts';
import { AwsRelay } from '../../local/relays/aws.ts';
import { BLUEPRINTS } from '../support/blueprints.js';
import { commandLine, deploy, servers } from '../support/world.js';

const endpoints = 'https://etcd-1.example.test,https://etcd-2.example.test';

const motoEnv = (moto) => ({
  ...awsEnv({ s3: moto, dynamodb: moto, moto }),
  AWS_S3_FORCE_PATH_STYLE: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_DISABLE_VERSION_CHECK: 'true',
  CDK_HOME: tempDir(),
});

test('the real cdk bootstrap and cdk deploy succeed against moto', async () => {
  // The CDK's S3 client needs a host name.
  const moto = servers.moto.replace('127.0.0.1', 'localhost');
  const env = motoEnv(moto);
  const cdk = (...args) => run('node_modules/.bin/cdk', [...args, '--no-notices', '--output', tempDir()], { env });
  const succeeds = ({ code, stdout, stderr }) => expect(code, stdout + stderr).toBe(0);

  succeeds(await cdk('bootstrap'));
  const deployArgs = ['deploy', '--method', 'direct', '--require-approval', 'never'];
  const unconfigured = await cdk(...deployArgs);
  expect([unconfigured.code, unconfigured.stderr + unconfigured.stdout]).toEqual([
    1,
    expect.stringContaining('-c endpoints='),
  ]);
  expect((await cdk(...deployArgs, '-c', `endpoint=${endpoints}`)).stderr).toContain('Unrecognized key: "endpoint"');

  const config = join(tempDir(), 'lifeboat.json');
  writeFileSync(config, `\ufeff${JSON.stringify({ schedule: '30m', cluster: 'overridden' })}\r\n`);
  succeeds(await cdk(...deployArgs, '-c', `endpoints=${endpoints}`, '-c', `config=${config}`, '-c', 'cluster=prod'));
  const { Stacks } = await new CloudFormation(clientOptions(moto)).describeStacks({ StackName: 'EtcdLifeboat' });
  expect(Stacks[0].StackStatus).toBe('CREATE_COMPLETE');

  const { stdout, stderr } = await commandLine(env).ok('list', '--stack', 'EtcdLifeboat', '-w', 'json');
  expect([JSON.parse(stdout), stderr]).toEqual([[], 'There are no snapshots of prod.\n']);
});

/** Each rule that is switched off, the constructs that it is switched off for, and why. */
const SUPPRESSIONS = [
  ['AwsSolutions-SQS3', /FailedEvents/, 'This queue is itself where failed events end.'],
  [
    'AwsSolutions-APIG1',
    /PrivateApi/,
    'The function logs each download with its caller. API Gateway logs need a role that is set for the whole account.',
  ],
  [
    'AwsSolutions-EC23',
    /Endpoint\/SecurityGroup/,
    'An endpoint has only private addresses, and must admit ranges of the VPC that are not known at synth.',
  ],
  ['AwsSolutions-SMG4', /DrillIdentity/, 'An identity must not rotate by itself: older backups still need it.'],
  ['AwsSolutions-APIG6', /PrivateApi/, 'As for APIG1.'],
  ['AwsSolutions-APIG2', /PrivateApi/, 'The function validates requests, the same way for both of its ways in.'],
  ['AwsSolutions-APIG3', /PrivateApi/, 'The API is private, and behind IAM.'],
  ['AwsSolutions-COG4', /PrivateApi/, 'Callers are IAM principals, not Cognito users.'],
  [
    'AwsSolutions-L1',
    /Default\/Resource$/,
    'The bundles are built and tested for Node 24, which Lambda supports until April 2028.',
  ],
  [
    'AwsSolutions-IAM5',
    /Role\/DefaultPolicy/,
    "Object names are not known in advance, and EC2's network calls take no resource. least-privilege.test.js bounds these grants.",
  ],
  [
    'AwsSolutions-S1',
    /(Bucket|Trail\/S3)\/Resource$/,
    'The restore function logs each download with its caller, and CloudTrail data events are an option.',
  ],
];

describe.each(Object.entries(BLUEPRINTS))('the template of %s', (_, blueprint) => {
  test('passes cdk-nag', () => {
    const app = new App();
    const stack = blueprint(app);
    for (const construct of stack.node.findAll()) {
      for (const [id, path, reason] of SUPPRESSIONS)
        if (path.test(construct.node.path)) Validations.of(construct).acknowledge({ id, reason });
    }
    const { violations } = new AwsSolutionsChecks().validateScope(stack);
    expect(
      violations.map(
        ({ ruleName, violatingResources }) => `${ruleName} ${violatingResources.map((each) => each.constructPath)}`,
      ),
    ).toEqual([]);
  });
});

const step = (env, code) =>
  output(
    process.execPath,
    [
      '--input-type=module',
      '-e',
      `import * as smoke from './scripts/smoke/steps.ts'; const { signal } = new AbortController(); await smoke.${code}; process.exit()`,
    ],
    { env },
  );

/** Other files make buckets in the same moto meanwhile. It names each after its stack. */
async function smokeBuckets() {
  const { Buckets } = await new S3(clientOptions(servers.moto)).listBuckets({});
  return Buckets.map(({ Name }) => Name).filter((name) => name.includes('smoke'));
}

// It needs the first test's bootstrap.
test('smoke:aws deploys to moto and removes what it made', async () => {
  const moto = servers.moto.replace('127.0.0.1', 'localhost');
  const before = await smokeBuckets();
  await step(motoEnv(moto), `deploy('Smoke', ['-c', 'endpoints=${endpoints}', '--method', 'direct'], signal)`);
  expect(await smokeBuckets()).toHaveLength(before.length + 1);
  await step(motoEnv(moto), "remove('Smoke')");
  expect(await smokeBuckets()).toEqual(before);
});

test('smoke:aws removes its stack after Ctrl-C', async () => {
  const moto = servers.moto.replace('127.0.0.1', 'localhost');
  const before = await smokeBuckets();
  const args = ['scripts/smoke/main.ts', '-c', `endpoints=${endpoints}`, '--method', 'direct'];
  const relay = await AwsRelay.start(servers.moto);
  const env = { ...motoEnv(moto), AWS_ENDPOINT_URL_CLOUDFORMATION: relay.url };
  const smoke = new Child(process.execPath, args, { env });
  let whileDeploying;
  relay.intercept = async ({ operation }, forward) => {
    const reply = await forward();
    if (operation === 'CreateStack') whileDeploying = await smokeBuckets();
    // The second must not stop the removal.
    if (operation === 'CreateStack' || operation === 'DeleteStack') smoke.process.kill('SIGINT');
    return operation === 'CreateStack' ? new Promise(() => {}) : reply;
  };
  expect([(await smoke.finished).code, smoke.log]).toEqual([1, expect.stringContaining('stopped before its end')]);
  expect(smoke.log).not.toContain('not fully removed');
  expect(whileDeploying).toHaveLength(before.length + 1);
  expect(await smokeBuckets()).toEqual(before);
}, 300_000);

test('smoke:aws backs up and downloads on the local stack, and fails if doctor does', async () => {
  const cluster = await Cluster.start();
  const { stack } = await deploy(cluster, { storePrefix: 'team' });
  // As the deploy would.
  await stack.request('Create');
  const exercise = `exercise('${await stack.publishOutputs()}', signal)`;
  expect(await step(stack.awsEnv, exercise)).toContain('Fetching from /db');
  await cluster.stop();
  await expect(step(stack.awsEnv, exercise)).rejects.toThrow('These checks of doctor failed');
});
