import {
  aws_cloudtrail as cloudtrail,
  type aws_cloudwatch as cloudwatch,
  Duration,
  aws_dynamodb as dynamodb,
  type aws_kms as kms,
  RemovalPolicy,
  type aws_s3 as s3,
  Token,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import * as z from 'zod';
import { SETTINGS } from '../shared/config/table/all-rows.ts';
import { parseDuration } from '../shared/core/units.ts';
import { TABLE } from '../shared/model/location.ts';
import { addBucket, addKey } from './bucket.ts';
import { type ReplicaTarget, replicate } from './replication.ts';
import { cdkValue, checkShape, propsOf, refuse, wholeDays } from './validate.ts';

export interface BackupStoreProps {
  /** An existing bucket. It should be versioned, and have a rule that aborts unfinished uploads. @default - a new one */
  readonly bucket?: s3.IBucket;
  /** An existing table, with the string keys `pk` and `sk`, and TTL on `ttl`. @default - a new one */
  readonly table?: dynamodb.ITable;
  /** The key of the new bucket, or the one that an existing bucket uses. @default - a new one for a new bucket */
  readonly key?: kms.IKey;
  /** How long a pruned object stays recoverable as a hidden version. @default 7 days */
  readonly undoPeriod?: Duration;
  /** Nobody can destroy a new object for this long. @default - no Object Lock */
  readonly objectLock?: s3.ObjectLockRetention;
  /** A `BackupReplica`'s outputs. @default - no replication */
  readonly replicateTo?: ReplicaTarget;
  /** Record every read and write of an object as a CloudTrail data event, in a new trail or in this one. @default false */
  readonly auditTrail?: boolean | cloudtrail.Trail;
}

const arn = (service: string) =>
  z
    .string()
    .refine((value) => Token.isUnresolved(value) || value.split(':')[2] === service, `expected an ARN of ${service}`);

const schema = propsOf({
  bucket: cdkValue('bucketArn', 'a bucket'),
  table: cdkValue('tableArn', 'a table'),
  key: cdkValue('keyArn', 'a KMS key'),
  undoPeriod: wholeDays,
  auditTrail: z.union([z.boolean(), cdkValue('trailArn', 'a trail')]),
  objectLock: cdkValue('mode', 'an ObjectLockRetention'),
  replicateTo: z.strictObject({ bucketArn: arn('s3'), keyArn: arn('kms') }),
} satisfies Record<keyof BackupStoreProps, z.ZodType>);

/**
 * The bucket, table and key that hold backups. Many `EtcdBackup`s can share one. All three outlive the stack.
 *
 * The ids of its children are part of their logical ids: changing one would replace a user's store.
 */
export class BackupStore extends Construct {
  readonly bucket: s3.IBucket;
  readonly table: dynamodb.ITable;
  readonly key?: kms.IKey;
  readonly undoPeriod: Duration;
  /** Whether the bucket's lifecycle rule frees pruned space. Then no function needs the right to destroy a version. */
  readonly freesItself: boolean;
  /** With `replicateTo`: how many objects S3 failed to copy. An `EtcdBackup` on this store alarms on it. */
  readonly replicationFailures?: cloudwatch.Metric;

  constructor(scope: Construct, id: string, props: BackupStoreProps = {}) {
    super(scope, id);
    checkShape(this, schema, props);
    this.undoPeriod = props.undoPeriod ?? Duration.millis(parseDuration(SETTINGS.undoPeriod.default));
    this.freesItself = !props.bucket;
    if (props.bucket) {
      for (const prop of ['objectLock', 'replicateTo'] as const) {
        if (props[prop]) refuse(this, prop, 'cannot be set on an existing bucket from here.');
      }
      this.bucket = props.bucket;
      this.key = props.key ?? props.bucket.encryptionKey;
    } else {
      this.key = props.key ?? addKey(this);
      const bucket = addBucket(this, { key: this.key, undoPeriod: this.undoPeriod, objectLock: props.objectLock });
      if (props.replicateTo) this.replicationFailures = replicate(this, bucket, this.key, props.replicateTo);
      this.bucket = bucket;
    }
    if (props.auditTrail) this.#audit(props.auditTrail);
    this.table =
      props.table ??
      new dynamodb.Table(this, 'Table', {
        partitionKey: { name: TABLE.partitionKey, type: dynamodb.AttributeType.STRING },
        sortKey: { name: TABLE.sortKey, type: dynamodb.AttributeType.STRING },
        timeToLiveAttribute: TABLE.ttl,
        billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
        pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
        removalPolicy: RemovalPolicy.RETAIN,
      });
  }

  #audit(given: true | cloudtrail.Trail): void {
    const trail =
      given === true
        ? new cloudtrail.Trail(this, 'Trail', {
            isMultiRegionTrail: false,
            includeGlobalServiceEvents: false,
            managementEvents: cloudtrail.ReadWriteType.NONE,
          })
        : given;
    trail.addS3EventSelector([{ bucket: this.bucket }], { includeManagementEvents: false });
  }
}
