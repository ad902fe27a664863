import { EC2Client, paginateDescribeInstances } from '@aws-sdk/client-ec2';
import { awsError, clientConfig } from '../core/aws/clients.ts';

/** The private addresses of the running instances that carry all of `tags`. */
export async function instanceAddresses(tags: Record<string, string>, abortSignal: AbortSignal): Promise<string[]> {
  const client = new EC2Client(clientConfig('EC2'));
  const Filters = [
    { Name: 'instance-state-name', Values: ['running'] },
    ...Object.entries(tags).map(([name, value]) => ({ Name: `tag:${name}`, Values: [value] })),
  ];
  const addresses: string[] = [];
  try {
    for await (const { Reservations = [] } of paginateDescribeInstances({ client }, { Filters }, { abortSignal })) {
      const instances = Reservations.flatMap(({ Instances = [] }) => Instances);
      for (const { PrivateIpAddress } of instances) {
        if (PrivateIpAddress) addresses.push(PrivateIpAddress);
      }
    }
    return addresses;
  } catch (error) {
    abortSignal.throwIfAborted();
    throw awsError(error, 'EC2', 'list the instances');
  } finally {
    client.destroy();
  }
}
