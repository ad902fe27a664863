// All that `Table` needs of AWS's SDK. It is loaded by the first request, so a store with no table never pays for it.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import { awsError, clientConfig } from '../core/aws/clients.ts';
import { LifeboatError, nameOf } from '../core/errors.ts';
import { SECOND } from '../core/units.ts';

export {
  DeleteCommand,
  GetCommand,
  PutCommand,
  paginateScan,
  QueryCommand,
  UpdateCommand,
} from '@aws-sdk/lib-dynamodb';

const REQUEST_TIMEOUT = 5 * SECOND;

let sharedClient: DynamoDBDocumentClient | undefined;

export function dynamoClient(): DynamoDBDocumentClient {
  sharedClient ??= DynamoDBDocumentClient.from(new DynamoDBClient(clientConfig('DYNAMODB', REQUEST_TIMEOUT)), {
    marshallOptions: { removeUndefinedValues: true },
  });
  return sharedClient;
}

export function tableError(error: unknown, table: string, action: string): LifeboatError {
  if (nameOf(error) !== 'ResourceNotFoundException') return awsError(error, 'DynamoDB', action);
  return new LifeboatError(
    'table-missing',
    `The table ${table} does not exist.`,
    'Check --table and AWS_REGION. If it is lost, `lifeboat init` and then `lifeboat reindex` rebuild it from the bucket.',
    { cause: error },
  );
}
