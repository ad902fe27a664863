// The settings that describe AWS resources. They have no flag and no variable.
import type { Rows } from './row.ts';

export const DEPLOYMENT = {
  stackName: { type: 'text', file: 'app', help: 'the name of the CloudFormation stack' },
  clusters: {
    type: 'json',
    file: 'app',
    help: 'a fleet: a list of objects, each with a "name" and that cluster\'s own settings',
  },
  keyArn: { type: 'text', file: 'app', help: 'your own KMS key for the store' },
  secretKeyArn: { type: 'text', file: 'app', help: 'the KMS key of the secret, if it is one of yours' },
  tableKeyArn: { type: 'text', file: 'app', help: 'the KMS key of an existing table, if it is one of yours' },
  drillIdentity: {
    type: 'secretId',
    file: 'both',
    help: 'a Secrets Manager secret with the age identity for drills; in agent.json, another name for identitySecret',
  },
  drillIdentityKeyArn: { type: 'text', file: 'app', help: 'the KMS key of that secret, if it is one of yours' },
  alarmEmails: { type: 'list', file: 'app', help: 'the addresses that get the alarms' },
  dashboard: { type: 'switch', file: 'app', help: 'whether to make a CloudWatch dashboard' },
  auditTrail: { type: 'switch', file: 'app', help: 'whether to record access to the backups with CloudTrail' },
  firstBackup: { type: 'switch', file: 'app', help: 'whether the deploy takes a first backup' },
  publicUrl: {
    type: 'switch',
    file: 'app',
    help: 'whether the restore function gets a URL, which needs IAM credentials',
  },
  privateApi: { type: 'switch', file: 'app', help: 'whether the restore endpoint is served inside the VPC' },
  privateApiDns: { type: 'switch', file: 'app', help: "whether that API's VPC endpoint has private DNS" },
  vpcId: { type: 'text', file: 'app', help: 'the VPC from which etcd is reached' },
  subnetIds: { type: 'list', file: 'app', help: 'the subnets of the functions that talk to etcd' },
  securityGroupIds: { type: 'list', file: 'app', help: 'the security groups of those functions' },
  etcdSecurityGroupId: { type: 'text', file: 'app', help: "etcd's security group, which is opened to those functions" },
  vpcEndpoints: {
    type: 'json',
    file: 'app',
    help: 'the VPC endpoints to make: true, false, or some of s3, dynamodb, secretsManager and ec2',
  },
} as const satisfies Rows;
