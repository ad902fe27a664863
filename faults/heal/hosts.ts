// Three hosts that run `restore --if-empty` before etcd. Each has its own link to the bucket, and none to the table.
import { S3 } from '@aws-sdk/client-s3';
import { awsEnv, clientOptions, startServers } from '../../local/aws.ts';
import { Cluster, type Member } from '../../local/etcd.ts';
import { Child } from '../../local/processes.ts';
import { AwsRelay } from '../../local/relays/aws.ts';
import { CLI, LocalStack } from '../../local/stack.ts';

const flags = ['--unsafe-no-fsync', '--log-level=error'];

export interface Host {
  member: Member;
  link: AwsRelay;
  /** Starts one run of the command. */
  heal(): Child;
}

export async function buildHosts() {
  const [cluster, servers] = await Promise.all([Cluster.plan({ size: 3, flags }), startServers()]);
  const stack = await LocalStack.deploy({ endpoints: cluster.endpoints }, servers);
  const lifeboat = (args: string[], env: Record<string, string>) =>
    new Child(process.execPath, [CLI, ...args, '-w', 'json'], { env: { ...stack.env, ...env }, keepOutput: true });

  async function hostOf(member: Member): Promise<Host> {
    const link = await AwsRelay.start(servers.s3);
    const identity = ['--name', member.name, '--initial-cluster', cluster.initialCluster];
    const args = ['restore', '--if-empty', '--no-table', '--data-dir', member.dataDir, ...identity];
    return { member, link, heal: () => lifeboat(args, awsEnv({ ...servers, s3: link.url })) };
  }

  return {
    cluster,
    hosts: await Promise.all(cluster.members.map(hostOf)),
    operator: (...args: string[]) => lifeboat(args, { ETCDCTL_ENDPOINTS: cluster.endpoints }).finished,
    s3: new S3(clientOptions(servers.s3)),
    bucket: stack.env.LIFEBOAT_BUCKET,
  };
}

export type Hosts = Awaited<ReturnType<typeof buildHosts>>;
