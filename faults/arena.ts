// Three members and a deployment, with a relay on every link.
import type { Etcd3 } from 'etcd3';
import { startServers } from '../local/aws.ts';
import { Cluster } from '../local/etcd.ts';
import { AwsRelay } from '../local/relays/aws.ts';
import { GrpcRelay } from '../local/relays/grpc.ts';
import { LocalStack } from '../local/stack.ts';
import { makeKeyring, variablesFor } from './keyring.ts';
import { Product } from './product.ts';
import { Secrecy } from './secrecy.ts';
import { Shelves } from './shelves.ts';

/** Members are only ever killed, which loses nothing that the kernel has. */
const flags = ['--unsafe-no-fsync', '--log-level=error'];

/** Each heartbeat passes through this process's relays, so fewer save CPU. They also spare a busy machine elections. */
const SLOW_PULSE = ['--heartbeat-interval=250', '--election-timeout=1250'];

export const KEEP_JOURNAL_SECONDS = 10;

/** So little that nearly every prune removes something. */
export const RETENTION = {
  keepLast: 3,
  keepWithin: 0,
  keepDaily: 0,
  keepWeekly: 0,
  keepMonthly: 0,
  keepJournal: `${KEEP_JOURNAL_SECONDS}s`,
};

export async function buildArena() {
  const [cluster, servers, spare] = await Promise.all([
    Cluster.plan({ size: 3, partitionable: true, flags: [...flags, ...SLOW_PULSE] }),
    startServers({ moto: true }),
    Cluster.plan({ flags }),
  ]);
  const links = await Promise.all(cluster.members.map(({ url }) => GrpcRelay.start(url)));
  const [s3Relay, dynamoRelay] = await Promise.all([AwsRelay.start(servers.s3), AwsRelay.start(servers.dynamodb)]);
  const config = {
    endpoints: links.map(({ url }) => url),
    journal: true,
    dialTimeout: '1s',
    commandTimeout: '1500ms',
    idleTimeout: '1s',
    ...RETENTION,
  };
  const stack = await LocalStack.deploy(config, { ...servers, s3: s3Relay.url, dynamodb: dynamoRelay.url });
  const keyring = await makeKeyring(servers.moto);
  const secrecy = new Secrecy(stack, config, [s3Relay, dynamoRelay]);

  const clients: Etcd3[] = [];
  const tally = new Map<string, number>();
  return {
    cluster,
    spare,
    links,
    s3Relay,
    dynamoRelay,
    /** In front of `s3Relay`, for the faults that only a roll-up meets. */
    rollUpRelay: await AwsRelay.start(s3Relay.url),
    stack,
    keyring,
    secrecy,
    product: new Product(stack, (command) => variablesFor(command, secrecy.stage, keyring)),
    shelves: new Shelves(servers, stack.env),
    /** One for each member. */
    clients,
    /** Starts the members on whatever their data directories hold, after `cluster.destroy()`. */
    async boot() {
      await cluster.start();
      clients.splice(0, clients.length, ...cluster.members.map((member) => cluster.client(member)));
    },
    tally,
    count: (what: string, times = 1) => tally.set(what, (tally.get(what) ?? 0) + times),
  };
}

export type Arena = Awaited<ReturnType<typeof buildArena>>;
