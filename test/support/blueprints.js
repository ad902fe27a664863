import { Duration, aws_ec2 as ec2, Stack, aws_s3 as s3, aws_secretsmanager as secretsmanager } from 'aws-cdk-lib';
import { parseConfig } from '../../cdk/app/config.ts';
import { addStacks } from '../../cdk/app/stack.ts';
import { BackupReplica, BackupStore, EtcdBackup } from '../../cdk/index.ts';

const endpoints = ['https://etcd.example.test:2379'];
const objectLock = s3.ObjectLockRetention.governance(Duration.days(30));

/** Public keys whose identities nobody kept. */
export const RECIPIENTS = [
  'age1c9mcapdewuy5qa2tmd7zd606ftv5pazlux77hu7wu5t0reuhl49qvph963',
  'age1svpdjt6ns8tzv52nqhyrsqk8lzd254qredyr3uv3550gu8pmay9sanp5ga',
];

export const BLUEPRINTS = {
  'the root app': (app) => addStacks(app, parseConfig({ endpoints }))[0],

  'every option'(app) {
    const stack = new Stack(app, 'Everything');
    const replicateTo = {
      bucketArn: 'arn:aws:s3:::far',
      keyArn: 'arn:aws:kms:eu-west-1:210987654321:key/1234abcd-12ab-34cd-56ef-1234567890ab',
    };
    const store = new BackupStore(stack, 'Store', { objectLock, replicateTo, auditTrail: true });
    const vpc = ec2.Vpc.fromVpcAttributes(stack, 'Vpc', {
      vpcId: 'vpc-0123456789abcdef0',
      vpcCidrBlock: '127.0.0.0/16',
      availabilityZones: ['us-east-1a'],
      isolatedSubnetIds: ['subnet-0123456789abcdef0'],
      isolatedSubnetRouteTableIds: ['rtb-0123456789abcdef0'],
    });
    new EtcdBackup(stack, 'A', {
      store,
      vpc,
      cluster: 'a',
      vpcEndpoints: true,
      privateApi: true,
      publicUrl: false,
      alarmEmails: ['ops@example.test'],
      discovery: { autoScalingGroup: 'control-plane' },
      secret: secretsmanager.Secret.fromSecretNameV2(stack, 'Secret', 'etcd-client'),
      etcdSecurityGroup: ec2.SecurityGroup.fromSecurityGroupId(stack, 'Hosts', 'sg-0123456789abcdef0'),
    });
    const encryption = { recipients: RECIPIENTS, drillIdentity: new secretsmanager.Secret(stack, 'DrillIdentity') };
    new EtcdBackup(stack, 'B', { store, cluster: 'b', endpoints, journal: { continuous: true }, encryption });
    return stack;
  },

  'a replica': (app) =>
    Stack.of(
      new BackupReplica(new Stack(app, 'Far'), 'Replica', {
        sourceAccount: '123456789012',
        objectLock,
        expireAfter: Duration.days(400),
      }),
    ),
};
