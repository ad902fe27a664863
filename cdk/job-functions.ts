import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import {
  aws_events as events,
  aws_iam as iam,
  aws_lambda as lambda,
  aws_logs as logs,
  RemovalPolicy,
  aws_events_targets as targets,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { type SettingValues, toEnvironment } from '../shared/config/variables.ts';
import { allow } from './access.ts';
import { grantSecretKey, requireRoomForRecipients } from './encryption.ts';
import { etcdSettings } from './function-settings.ts';
import { type Placement, usesEc2 } from './network.ts';
import type { EtcdBackupProps, FunctionSizing } from './props.ts';

const BUNDLES = join(
  dirname(createRequire(import.meta.url).resolve('etcd-lifeboat/package.json')),
  'dist',
  'functions',
);

// What Lambda needs to attach a function to a VPC. AWS's managed policy for it would also open every log group.
const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** What all the functions of one cluster have in common. */
interface Shared {
  root: string;
  settings: SettingValues;
  /** Only for those that talk to etcd. */
  placement?: Placement;
}

/** Adds the functions of one `EtcdBackup`, and their schedules. `does` starts a function's description. */
export class JobFunctions {
  readonly rules: events.Rule[] = [];
  readonly #scope: Construct;
  readonly #props: EtcdBackupProps;
  readonly #shared: Shared;

  constructor(scope: Construct, props: EtcdBackupProps, shared: Shared) {
    this.#scope = scope;
    this.#props = props;
    this.#shared = shared;
  }

  /** A prebuilt function, named after its bundle, with its own role and log group. */
  add(id: string, does: string, sizing: FunctionSizing, own?: SettingValues, placement?: Placement): lambda.Function {
    const settings = { ...this.#shared.settings, ...own };
    requireRoomForRecipients(this.#scope, settings);
    const scope = new Construct(this.#scope, id);
    // The logs say who downloaded which snapshot, so they stay as long as the snapshots might.
    const logGroup = new logs.LogGroup(scope, 'Logs', {
      retention: this.#props.logRetention ?? logs.RetentionDays.ONE_YEAR,
      removalPolicy: RemovalPolicy.RETAIN,
    });
    const role = new iam.Role(scope, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    logGroup.grantWrite(role);
    if (placement) role.addToPrincipalPolicy(new iam.PolicyStatement({ actions: NETWORK_ACTIONS, resources: ['*'] }));
    // The bundle of `FirstBackup` lies in `first-backup`.
    const bundle = id.replace(/\B[A-Z]/g, '-$&').toLowerCase();
    return new lambda.Function(scope, 'Default', {
      description: `${does} the etcd cluster ${this.#shared.root}`,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      code: lambda.Code.fromAsset(join(BUNDLES, bundle)),
      handler: 'index.handler',
      environment: toEnvironment(settings),
      role,
      logGroup,
      ...sizing,
      ...placement,
    });
  }

  /** One that can also find etcd, reach it and log in. */
  addForEtcd(id: string, does: string, sizing: FunctionSizing, own?: SettingValues): lambda.Function {
    const { secret, discovery } = this.#props;
    const handler = this.add(id, does, sizing, { ...etcdSettings(this.#props), ...own }, this.#shared.placement);
    if (secret) {
      secret.grantRead(handler);
      grantSecretKey(secret, handler);
    }
    // EC2 cannot narrow this action to some instances.
    if (usesEc2(discovery)) allow(handler, 'ec2:DescribeInstances', '*');
    return handler;
  }

  schedule(name: string, schedule: events.Schedule, handler: lambda.Function, tasks?: string[]): void {
    const inputs = tasks?.map((task) => events.RuleTargetInput.fromObject({ task })) ?? [undefined];
    const invocations = inputs.map((event) => new targets.LambdaFunction(handler, { event }));
    this.rules.push(new events.Rule(this.#scope, `${name}Schedule`, { schedule, targets: invocations }));
  }
}
