// The steps of `npm run smoke:aws`. They use whichever AWS the environment points to.
import assert from 'node:assert/strict';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { CloudFormation, waitUntilStackDeleteComplete } from '@aws-sdk/client-cloudformation';
import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { KMS } from '@aws-sdk/client-kms';
import { S3 } from '@aws-sdk/client-s3';
import { output, run, tempDir } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';
import { withTimeout } from '../../shared/core/async.ts';
import { clientConfig, usesPathStyle } from '../../shared/core/aws/clients.ts';
import { sha256OfStream } from '../../shared/core/bytes.ts';
import { nameOf } from '../../shared/core/errors.ts';
import { checksSchema } from '../../shared/jobs/setup/checks.ts';
import { Endpoint } from '../../shared/remote/endpoint.ts';

const say = (line: string) => console.log(`== ${line}`);
const cloudFormation = () => new CloudFormation(clientConfig('CLOUDFORMATION'));
const env = () =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(LIFEBOAT|ETCDCTL)_/.test(name)));

export async function deploy(stack: string, cdkArgs: string[], signal: AbortSignal): Promise<void> {
  say(`Deploying ${stack}, which takes the first backup`);
  // Never an existing store or a fleet, whatever lifeboat.json says: `remove` could not clean those up.
  const unset = ['bucket=', 'table=', 'keyArn=', 'tableKeyArn=', 'clusters='];
  const context = [`stackName=${stack}`, 'publicUrl=true', ...unset].flatMap((setting) => ['-c', setting]);
  const args = ['deploy', '--require-approval', 'never', '--no-notices', '--output', tempDir(), ...cdkArgs, ...context];
  await output('node_modules/.bin/cdk', args, { env: env(), stdio: 'inherit', signal, killSignal: 'SIGKILL' });
}

/** A stack that is minutes old has no subscriber and no recovery kit. */
const MAY_FAIL = ['alarms', 'kit'];

async function checkFromInside(stack: string, signal: AbortSignal): Promise<void> {
  const args = [CLI, 'doctor', '--stack', stack, '-w', 'json'];
  const { stdout, stderr } = await run(process.execPath, args, { env: env(), signal });
  assert(stdout, stderr);
  const checks = checksSchema.parse(JSON.parse(stdout));
  for (const { state, name, detail } of checks) console.log(`${state} ${name}: ${detail}`);
  const failed = checks.filter(({ state, name }) => state === 'failed' && !MAY_FAIL.includes(name));
  assert(!failed.length, `These checks of doctor failed: ${failed.map(({ name }) => name).join(', ')}.`);
}

/** Backs up, and downloads by every route. */
export async function exercise(stack: string, signal: AbortSignal): Promise<void> {
  const lifeboat = async (...args: string[]) =>
    JSON.parse(await output(process.execPath, [CLI, ...args, '-w', 'json'], { env: env(), signal }));
  const { Stacks } = await cloudFormation().describeStacks({ StackName: stack });
  const out = (name: string) => {
    const value = Stacks?.[0]?.Outputs?.find(({ OutputKey }) => OutputKey === name)?.OutputValue;
    if (value === undefined) assert.fail(`The stack has no output ${name}.`);
    return value;
  };

  say('Checking the deployment from inside');
  await checkFromInside(stack, signal);
  say('Backing up');
  const { id, sha256, size, cluster, object } = await lifeboat('backup', '--stack', stack);

  const prefix = object.key.slice(0, object.key.indexOf(`${cluster}/snapshots/`));
  const ways = [
    ['--stack', stack],
    ['--bucket', out('Bucket'), '--cluster', cluster, '--store-prefix', prefix],
    ['--url', out('RestoreUrl')],
  ];
  for (const way of ways) {
    say(`Fetching with ${way[0]}`);
    const file = join(tempDir(), 'snapshot.db');
    await lifeboat('fetch', id, '-o', file, '--force', ...way);
    assert.equal(await sha256OfStream(createReadStream(file)), sha256);
  }
  const endpoint = new Endpoint(out('RestoreUrl'), withTimeout(signal, 600_000));
  for (const path of ['v1/health', 'v1/runs', 'v1/snapshots'])
    assert.match((await endpoint.get(path)).body, new RegExp(id));
  say('Fetching from /db');
  if (size > 199_000_000) await assert.rejects(endpoint.open(`v1/snapshots/${id}/db`), { code: 'too-large' });
  else assert.equal(await sha256OfStream(await endpoint.open(`v1/snapshots/${id}/db`)), sha256);
  await lifeboat('verify', id, '--stack', stack);
}

async function removeBucket(Bucket: string): Promise<void> {
  const s3 = new S3({ ...clientConfig('S3'), forcePathStyle: usesPathStyle() });
  for (;;) {
    const { Versions = [], DeleteMarkers = [] } = await s3.listObjectVersions({ Bucket });
    if (!Versions.length && !DeleteMarkers.length) break;
    for (const { Key, VersionId } of [...Versions, ...DeleteMarkers]) await s3.deleteObject({ Bucket, Key, VersionId });
  }
  await s3.deleteBucket({ Bucket });
}

/** What outlives a stack, and how to remove it. */
const RETAINED: Record<string, (name: string) => Promise<unknown>> = {
  'AWS::S3::Bucket': removeBucket,
  'AWS::DynamoDB::Table': (TableName) => new DynamoDB(clientConfig('DYNAMODB')).deleteTable({ TableName }),
  'AWS::KMS::Key': (KeyId) => new KMS(clientConfig('KMS')).scheduleKeyDeletion({ KeyId, PendingWindowInDays: 7 }),
  'AWS::Logs::LogGroup': (logGroupName) =>
    new CloudWatchLogs(clientConfig('CLOUDWATCH_LOGS')).deleteLogGroup({ logGroupName }),
};

/** Undefined when the stack does not exist. */
async function resourcesOf(client: CloudFormation, StackName: string) {
  try {
    return await client.describeStackResources({ StackName });
  } catch (error) {
    if (error instanceof Error && /does not exist/.test(error.message)) return undefined;
    throw error;
  }
}

/** Deletes the stack, and then only what that stack itself made. */
export async function remove(StackName: string): Promise<void> {
  say(`Removing ${StackName}`);
  const client = cloudFormation();
  const found = await resourcesOf(client, StackName);
  if (!found) return;
  const stackId = (await client.describeStacks({ StackName })).Stacks?.[0]?.StackId ?? StackName;
  await client.deleteStack({ StackName });
  await waitUntilStackDeleteComplete({ client, maxWaitTime: 3600, minDelay: 2 }, { StackName });
  // A deploy that was interrupted has gone on making things. A deleted stack answers only to its id.
  const atEnd = await resourcesOf(client, stackId);
  const resources = [found, atEnd]
    .flatMap((each) => each?.StackResources ?? [])
    .filter((each) => each.PhysicalResourceId);
  const byId = new Map(resources.map((each) => [each.LogicalResourceId, each]));
  for (const { ResourceType = '', PhysicalResourceId = '' } of byId.values()) {
    try {
      await RETAINED[ResourceType]?.(PhysicalResourceId);
    } catch (error) {
      const alreadyGone = /NotFound|NoSuch/.test(nameOf(error));
      if (!alreadyGone) throw error;
    }
  }
}
