// The policy for a role, from the settings that its commands would run with.

import type { Settings } from '../../config/settings.ts';
import { storeBucket, storeRoot } from '../../config/store-place.ts';
import { awsRegion } from '../../core/aws/profile.ts';
import type { Context } from '../../core/context.ts';
import { usage } from '../../core/errors.ts';
import { Arns } from '../../iam/arns.ts';
import type { GrantedStore } from '../../iam/grants.ts';
import { MAX_INLINE_SIZE, MAX_MANAGED_SIZE, type PolicyDocument, policySize } from '../../iam/policy-document.ts';
import { type Extras, policyFor, type Reach, type Role } from '../../iam/roles.ts';
import type { Deployment } from '../../model/deployment.ts';
import { ownAccount } from '../../remote/identity.ts';
import { keyOfBucket, keyOfTable } from '../../remote/store-keys.ts';

export interface PolicyOptions extends Extras {
  account?: string;
  tableKmsKeyId?: string;
  secretKmsKeyId?: string;
}

export interface PolicyRequest extends PolicyOptions {
  role: Role;
  /** From flags and variables. */
  given: Settings;
  /** The same, with a stack's settings added. */
  settings: Settings;
  deployment?: Deployment;
}

async function storeOf(context: Context, request: PolicyRequest, arns: Arns, region: string): Promise<GrantedStore> {
  const { settings, deployment } = request;
  const bucket = storeBucket(settings);
  const table = settings.text('table');
  let bucketKey = settings.text('sseKmsKeyId');
  let tableKey = request.tableKmsKeyId;
  if (tableKey && !table) throw usage('--table-kms-key-id needs a table.', 'Give --table, or leave out the key.');
  if (deployment) {
    bucketKey ??= await keyOfBucket(bucket, context.signal);
    if (table) tableKey ??= await keyOfTable(table, context.signal);
  }
  return {
    region,
    bucketArn: arns.bucket(bucket),
    bucketKeyArn: bucketKey && (await arns.key(bucketKey)),
    tableArn: table && (await arns.table(table)),
    tableKeyArn: tableKey && (await arns.key(tableKey)),
    freesItself: settings.text('undoPeriod') === 'lifecycle',
  };
}

async function reachOf(context: Context, request: PolicyRequest): Promise<Reach> {
  const { role, given, settings, deployment, account, secretKmsKeyId } = request;
  const region = awsRegion();
  if (!region) throw usage("No AWS region is set, and a policy's ARNs depend on it.", 'Set AWS_REGION.');
  const arns = new Arns(region, async () => account ?? ownAccount(context.signal));

  // A restoring host does not get the stack's credentials for etcd, or its way of finding the members.
  const followsStack = role !== 'restore';
  const secret = (followsStack ? settings : given).text('secret');
  const secrets = [secret, given.text('identitySecret')].filter((id) => id !== undefined);
  if (secretKmsKeyId && !secrets.length)
    throw usage('--secret-kms-key-id needs a secret.', 'Give --secret or --identity-secret, or leave out the key.');
  const findsByEc2 = (['discoveryTags', 'discoveryAsg'] as const).some(
    (name) => given.text(name) || (followsStack && deployment?.etcd?.[name]),
  );

  return {
    root: storeRoot(settings),
    store: await storeOf(context, request, arns, region),
    secretArns: await Promise.all(secrets.map((id) => arns.secret(id))),
    secretKeyArn: secretKmsKeyId && (await arns.key(secretKmsKeyId)),
    findsByEc2,
    stack: deployment && {
      arn: await arns.stack(given.text('stack') ?? ''),
      clusterStackArn: deployment.clusterStack && (await arns.stack(deployment.clusterStack)),
      backupFunctionArn: await arns.function(deployment.backupFunction),
      topicArn: deployment.topicArn,
    },
  };
}

export async function rolePolicy(context: Context, request: PolicyRequest): Promise<PolicyDocument> {
  const reach = await reachOf(context, request);
  const policy = policyFor(request.role, reach, request);
  const size = policySize(policy);
  if (size > MAX_INLINE_SIZE) {
    throw usage(
      `The policy has ${size} characters, and IAM allows a role ${MAX_INLINE_SIZE}.`,
      'It names the bucket, the prefix and the cluster many times. Shorten those, or ask for fewer rights.',
    );
  }
  if (size > MAX_MANAGED_SIZE)
    context.report.warn(`With ${size} characters, the policy fits in a role, but not in a managed policy.`);
  if (!reach.store.bucketKeyArn && !request.deployment)
    context.report.info('The policy names no KMS key. If the bucket has one of yours, give it as --sse-kms-key-id.');
  return policy;
}
