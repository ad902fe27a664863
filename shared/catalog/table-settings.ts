// The settings that `init` gives a table.

import {
  DescribeContinuousBackupsCommand,
  DescribeTimeToLiveCommand,
  ListTagsOfResourceCommand,
  type TableDescription,
  UpdateContinuousBackupsCommand,
  UpdateTimeToLiveCommand,
} from '@aws-sdk/client-dynamodb';
import { ScanCommand } from '@aws-sdk/lib-dynamodb';
import { awsError, endpointOf, isAwsEndpoint, isNotImplemented } from '../core/aws/clients.ts';
import { applySettings, onceReady, type ResourceSetting, type SetupOutcome } from '../core/aws/setup.ts';
import type { Context } from '../core/context.ts';
import { messageOf, nameOf } from '../core/errors.ts';
import { PARTITIONS, TABLE } from '../model/location.ts';
import { dynamoClient } from './dynamo.ts';

/** What DynamoDB answers while it is still making a table, or its backups. */
const TOO_EARLY = /^(ResourceNotFound|TableNotFound|ResourceInUse|ContinuousBackupsUnavailable)Exception$/;
const OUR_PARTITION = new RegExp(`#(${PARTITIONS.join('|')})$`);
const SAMPLE_ROWS = 100;

const isUnsupported = (error: unknown) =>
  isNotImplemented(error) || /^(Unknown|Unsupported)OperationException$/.test(nameOf(error));

/** Calls to one table, which wait until it is ready for them. */
class TableCalls {
  readonly name: string;
  readonly options: { abortSignal: AbortSignal };

  constructor(name: string, abortSignal: AbortSignal) {
    this.name = name;
    this.options = { abortSignal };
  }

  /** Undefined if the server or our rights do not allow it. */
  async read<T>(call: () => Promise<T>): Promise<T | undefined> {
    try {
      return await this.#onceReady(call);
    } catch (error) {
      const explained = awsError(error, 'DynamoDB', `read the settings of the table ${this.name}`);
      if (isUnsupported(error) || explained.code === 'aws-denied') return undefined;
      throw explained;
    }
  }

  /** False if the server has no such setting. */
  async change(setting: string, call: () => Promise<unknown>): Promise<boolean> {
    try {
      await this.#onceReady(call);
      return true;
    } catch (error) {
      if (isUnsupported(error)) return false;
      // An earlier try got through, and its answer was lost.
      if (nameOf(error) === 'ValidationException' && /already enabled/i.test(messageOf(error))) return true;
      throw awsError(error, 'DynamoDB', `turn on ${setting} for the table ${this.name}`);
    }
  }

  #onceReady<T>(call: () => Promise<T>): Promise<T> {
    return onceReady(call, (error) => TOO_EARLY.test(nameOf(error)), this.options.abortSignal);
  }
}

function recovery(table: TableCalls): ResourceSetting {
  const { name: TableName, options } = table;
  const name = 'point-in-time recovery';
  const PointInTimeRecoverySpecification = { PointInTimeRecoveryEnabled: true };
  return {
    name,
    purpose: 'keeps the record of runs, which `lifeboat reindex` cannot rebuild',
    async read() {
      const describe = new DescribeContinuousBackupsCommand({ TableName });
      const answer = await table.read(() => dynamoClient().send(describe, options));
      if (!answer) return 'unknown';
      const found = answer.ContinuousBackupsDescription?.PointInTimeRecoveryDescription;
      return found?.PointInTimeRecoveryStatus === 'ENABLED' ? 'on' : 'unset';
    },
    turnOn() {
      const update = new UpdateContinuousBackupsCommand({ TableName, PointInTimeRecoverySpecification });
      return table.change(name, () => dynamoClient().send(update, options));
    },
  };
}

function expiry(table: TableCalls): ResourceSetting {
  const { name: TableName, options } = table;
  const name = 'time to live';
  const TimeToLiveSpecification = { AttributeName: TABLE.ttl, Enabled: true };
  return {
    name,
    purpose: `removes old runs, by the attribute ${TABLE.ttl}`,
    async read() {
      const describe = new DescribeTimeToLiveCommand({ TableName });
      const answer = await table.read(() => dynamoClient().send(describe, options));
      if (!answer) return 'unknown';
      const { TimeToLiveStatus: status = 'DISABLED', AttributeName } = answer.TimeToLiveDescription ?? {};
      if (status === 'DISABLED') return 'unset';
      return status !== 'DISABLING' && AttributeName === TABLE.ttl ? 'on' : 'chosen';
    },
    turnOn() {
      const update = new UpdateTimeToLiveCommand({ TableName, TimeToLiveSpecification });
      return table.change(name, () => dynamoClient().send(update, options));
    },
  };
}

/** Whether the table is just as an `init` that was cut short leaves it, and shows no sign of another owner. */
async function isUnfinished(table: TableCalls, description: TableDescription): Promise<boolean> {
  const { BillingModeSummary, GlobalSecondaryIndexes, LocalSecondaryIndexes, TableArn } = description;
  if (BillingModeSummary?.BillingMode !== 'PAY_PER_REQUEST') return false;
  if (GlobalSecondaryIndexes?.length || LocalSecondaryIndexes?.length) return false;
  if (description.DeletionProtectionEnabled || description.StreamSpecification?.StreamEnabled) return false;

  const listTags = new ListTagsOfResourceCommand({ ResourceArn: TableArn });
  const tags = await table.read(() => dynamoClient().send(listTags, table.options));
  if (!tags || tags.Tags?.length) return false;

  const scan = new ScanCommand({ TableName: table.name, ProjectionExpression: 'pk', Limit: SAMPLE_ROWS });
  const rows = (await table.read(() => dynamoClient().send(scan, table.options)))?.Items;
  if (!rows?.every(({ pk }) => OUR_PARTITION.test(pk))) return false;

  // The time to live is set last. Once a table that has it is in use, whatever is off was turned off.
  const lastSetting = await expiry(table).read();
  return lastSetting === 'unset' || (lastSetting === 'on' && !rows.length);
}

export async function configureTable(
  name: string,
  { created, description }: { created: boolean; description: TableDescription },
  { signal, report }: Context,
): Promise<SetupOutcome> {
  const table = new TableCalls(name, signal);
  const isOurs = created || (await isUnfinished(table, description));
  const isAws = isAwsEndpoint(endpointOf('DYNAMODB'));
  const target = { label: `the table ${name}`, isAws, created, isOurs, signal, report };
  return applySettings([recovery(table), expiry(table)], target);
}
