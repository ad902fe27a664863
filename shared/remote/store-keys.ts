// The KMS keys of a deployment's store, which its outputs do not name.
import { DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { GetBucketEncryptionCommand, S3Client } from '@aws-sdk/client-s3';
import { awsError, awsFailure, clientConfig, usesPathStyle } from '../core/aws/clients.ts';
import { nameOf } from '../core/errors.ts';

/** As the bucket's settings spell it: an ARN, an id or an alias. */
export async function keyOfBucket(Bucket: string, abortSignal: AbortSignal): Promise<string | undefined> {
  const client = new S3Client({ ...clientConfig('S3'), forcePathStyle: usesPathStyle() });
  try {
    const answer = await client.send(new GetBucketEncryptionCommand({ Bucket }), { abortSignal });
    const [rule] = answer.ServerSideEncryptionConfiguration?.Rules ?? [];
    const key = rule?.ApplyServerSideEncryptionByDefault?.KMSMasterKeyID;
    // AWS's own key needs no grant.
    return key?.endsWith('alias/aws/s3') ? undefined : key;
  } catch (error) {
    if (nameOf(error) === 'ServerSideEncryptionConfigurationNotFoundError') return undefined;
    throw awsError(error, 'S3', `find the KMS key of ${Bucket}, which --sse-kms-key-id can name instead`);
  }
}

export async function keyOfTable(TableName: string, abortSignal: AbortSignal): Promise<string | undefined> {
  const client = new DynamoDBClient(clientConfig('DYNAMODB'));
  const { Table } = await client
    .send(new DescribeTableCommand({ TableName }), { abortSignal })
    .catch(awsFailure('DynamoDB', `find the KMS key of ${TableName}, which --table-kms-key-id can name instead`));
  return Table?.SSEDescription?.KMSMasterKeyArn;
}
