import { CreateTableCommand, DescribeTableCommand, type TableDescription } from '@aws-sdk/client-dynamodb';
import { awsFailure } from '../core/aws/clients.ts';
import { onceReady } from '../core/aws/setup.ts';
import { hasCode, LifeboatError, nameOf, usage } from '../core/errors.ts';
import { TABLE } from '../model/location.ts';
import { dynamoClient } from './dynamo.ts';

/** Returns once the table can be used. */
export async function createTable(TableName: string, abortSignal: AbortSignal) {
  const created = await createIfAbsent(TableName, abortSignal);
  const description = await waitUntilCreated(TableName, abortSignal);
  requireOurKeys(TableName, description);
  return { created, description };
}

const creationFailure = (name: string) => awsFailure('DynamoDB', `create the table ${name}`);

async function createIfAbsent(TableName: string, abortSignal: AbortSignal): Promise<boolean> {
  const create = new CreateTableCommand({
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: [
      { AttributeName: TABLE.partitionKey, KeyType: 'HASH' },
      { AttributeName: TABLE.sortKey, KeyType: 'RANGE' },
    ],
    AttributeDefinitions: [TABLE.partitionKey, TABLE.sortKey].map((AttributeName) => ({
      AttributeName,
      AttributeType: 'S',
    })),
  });
  try {
    await dynamoClient().send(create, { abortSignal });
    return true;
  } catch (error) {
    if (nameOf(error) === 'ResourceInUseException') return false;
    return creationFailure(TableName)(error);
  }
}

function waitUntilCreated(TableName: string, abortSignal: AbortSignal): Promise<TableDescription> {
  const hint = 'Run `lifeboat init` again in a few minutes.';
  async function describe(): Promise<TableDescription> {
    const { Table = {} } = await dynamoClient().send(new DescribeTableCommand({ TableName }), { abortSignal });
    if (Table.TableStatus === 'CREATING')
      throw new LifeboatError('table-missing', `The table ${TableName} is still being created.`, hint);
    if (Table.TableStatus === 'DELETING')
      throw new LifeboatError('conflict', `The table ${TableName} is being deleted.`, hint);
    return Table;
  }
  // DescribeTable is eventually consistent, so it can miss a table that was just created.
  const isEarly = (error: unknown) => hasCode(error, 'table-missing') || nameOf(error) === 'ResourceNotFoundException';
  return onceReady(describe, isEarly, abortSignal).catch(creationFailure(TableName));
}

function requireOurKeys(name: string, { KeySchema = [], AttributeDefinitions = [] }: TableDescription): void {
  function hasKey(attribute: string, role: string): boolean {
    const key = KeySchema.find(({ KeyType }) => KeyType === role);
    const definition = AttributeDefinitions.find(({ AttributeName }) => AttributeName === attribute);
    return key?.AttributeName === attribute && definition?.AttributeType === 'S';
  }
  if (hasKey(TABLE.partitionKey, 'HASH') && hasKey(TABLE.sortKey, 'RANGE')) return;
  throw usage(
    `The table ${name} exists, but its keys are not the strings ${TABLE.partitionKey} and ${TABLE.sortKey}.`,
    'It was left as it is. Give --table another name.',
  );
}
