import { existsSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Etcd3, type ICallable, type IHashKVResponse, type IOptions } from 'etcd3';
import { program } from '../scripts/programs.mjs';
import type { Authority, KeyPair } from './pki.ts';
import { Child, freePort, output, tempDir, waitFor } from './processes.ts';
import { TcpRelay } from './relays/tcp.ts';

/** `given` is the etcd program that LIFEBOAT_ETCD names. With that variable set, it is the default. */
type Version = '3.2' | '3.4' | '3.5' | 'given';

const GIVEN_ETCD = process.env.LIFEBOAT_ETCD;

export interface ClusterOptions {
  size?: number;
  version?: Version;
  /** Serve TLS; with `client`, require a certificate too. */
  tls?: { ca: Authority; server: KeyPair; client?: KeyPair };
  /** Puts relays between the members, so that one can be cut off. */
  partitionable?: boolean;
  /** Gives each member its own loopback address, and all the same client port. */
  distinctHosts?: boolean;
  flags?: string[];
}

export interface Member {
  name: string;
  host: string;
  url: string;
  peerUrl: string;
  listenPeerUrl: string;
  dataDir: string;
  relay?: TcpRelay;
  child?: Child;
}

export const ALL_KEYS = { key: Buffer.alloc(1), range_end: Buffer.alloc(1) };

/** A real etcd cluster on loopback. */
export class Cluster {
  readonly options: ClusterOptions;
  readonly members: Member[] = [];
  readonly #dir = tempDir('etcd');
  readonly #clients: Etcd3[] = [];
  #created = 0;

  private constructor(options: ClusterOptions) {
    this.options = options;
  }

  /** Chooses names, ports and folders, and starts nothing. */
  static async plan(options: ClusterOptions = {}): Promise<Cluster> {
    const cluster = new Cluster(options);
    while (cluster.members.length < (options.size ?? 1)) cluster.members.push(await cluster.#newMember());
    return cluster;
  }

  static async start(options?: ClusterOptions): Promise<Cluster> {
    return (await Cluster.plan(options)).start();
  }

  get endpoints(): string {
    return this.members.map(({ url }) => url).join(',');
  }

  get initialCluster(): string {
    return this.members.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(',');
  }

  /** Where the cluster's own etcdctl, and etcdutl if it has one, lie. */
  tool(command: string): string {
    const { version = GIVEN_ETCD ? 'given' : '3.5' } = this.options;
    if (version !== 'given') return program(`etcd${version}`, command);
    if (!GIVEN_ETCD) throw new Error('LIFEBOAT_ETCD is not set.');
    if (command === 'etcd') return GIVEN_ETCD;
    const beside = join(dirname(GIVEN_ETCD), command);
    return existsSync(beside) ? beside : program('etcd3.5', command);
  }

  member(index: number): Member {
    const member = this.members[index];
    if (!member) throw new Error(`There is no member ${index}.`);
    return member;
  }

  /** Starts members that are down, and waits until each proves quorum. */
  async start(members = this.members): Promise<this> {
    for (const member of members) if (!member.child?.running) this.#launch(member);
    await Promise.all(members.map((member) => this.#ready(member)));
    return this;
  }

  async stop(members = this.members): Promise<void> {
    await Promise.all(members.map((member) => member.child?.stop()));
  }

  /** Stops every member and deletes its data. */
  async destroy(): Promise<void> {
    for (const client of this.#clients.splice(0)) client.close();
    await this.stop();
    for (const { dataDir } of this.members) rmSync(dataDir, { recursive: true, force: true });
  }

  /** Destroys the cluster, and brings it back from a snapshot file with the stock tool. */
  async restore(snapshot: string, ...flags: string[]): Promise<this> {
    await this.destroy();
    const tool = this.tool(this.options.version === '3.4' ? 'etcdctl' : 'etcdutl');
    for (const { name, peerUrl, dataDir } of this.members) {
      const identity = [
        '--name',
        name,
        '--initial-cluster',
        this.initialCluster,
        '--initial-advertise-peer-urls',
        peerUrl,
      ];
      await output(tool, ['snapshot', 'restore', snapshot, '--data-dir', dataDir, ...identity, ...flags]);
    }
    return this.start();
  }

  /** An independent client, which shares no code with the product. It is closed by `destroy()`. */
  client(member = this.member(0), auth?: IOptions['auth']): Etcd3 {
    const { tls } = this.options;
    const credentials = tls && {
      rootCertificate: readFileSync(tls.ca.cert),
      ...(tls.client && { certChain: readFileSync(tls.client.cert), privateKey: readFileSync(tls.client.key) }),
    };
    const client = new Etcd3({
      hosts: member.url,
      credentials,
      auth,
      grpcOptions: {
        'grpc.max_receive_message_length': -1,
        'grpc.use_local_subchannel_pool': 1,
        ...(tls && { 'grpc.ssl_target_name_override': 'localhost' }),
      },
      defaultCallOptions: ({ isStream }) => (isStream ? {} : { deadline: Date.now() + 30_000 }),
    });
    this.#clients.push(client);
    return client;
  }

  ctl(args: string[], members = this.members.filter(({ child }) => child?.running)): Promise<string> {
    const { tls } = this.options;
    const security = [
      ...(tls ? ['--cacert', tls.ca.cert] : []),
      ...(tls?.client ? ['--cert', tls.client.cert, '--key', tls.client.key] : []),
    ];
    return output(program('etcd3.5', 'etcdctl'), [
      '--endpoints',
      members.map(({ url }) => url).join(','),
      ...security,
      ...args,
    ]);
  }

  async leader(timeout?: number): Promise<Member> {
    return waitFor(
      'a leader',
      async () => {
        for (const member of this.members.filter(({ child }) => child?.running)) {
          const { leader, header } = await this.#once(member, (client) => client.maintenance.status());
          if (leader === header.member_id) return member;
        }
      },
      timeout,
    );
  }

  async idOf(member: Member): Promise<string> {
    const { header } = await this.#once(member, (client) => client.maintenance.status());
    return BigInt(header.member_id).toString(16);
  }

  /** Cuts a member off from its peers. It goes on answering clients. */
  async isolate(member: Member): Promise<void> {
    const from = `X-Server-From: ${await this.idOf(member)}`;
    for (const other of this.members) other.relay?.block((opening) => other === member || opening.includes(from));
  }

  heal(): void {
    for (const { relay } of this.members) relay?.block(() => false);
  }

  async add({ learner = false } = {}): Promise<Member> {
    const member = await this.#newMember();
    // etcd refuses changes until its members have been connected for five seconds.
    await waitFor('the member to be added', () =>
      this.ctl(['member', 'add', member.name, '--peer-urls', member.peerUrl, ...(learner ? ['--learner'] : [])]),
    );
    this.members.push(member);
    this.#launch(member, ['--initial-cluster-state', 'existing']);
    if (learner) await waitFor('the learner', () => this.idOf(member));
    else await this.#ready(member);
    return member;
  }

  async remove(member: Member): Promise<void> {
    const id = await this.idOf(member);
    await this.stop([member]);
    this.members.splice(this.members.indexOf(member), 1);
    await waitFor('the member to be removed', () => this.ctl(['member', 'remove', id]));
  }

  async #once<T>(member: Member, use: (client: Etcd3) => Promise<T>): Promise<T> {
    const client = this.client(member);
    this.#clients.pop();
    try {
      return await use(client);
    } finally {
      client.close();
    }
  }

  /** A refusal for want of a login comes only after the read has proved quorum. */
  async #ready(member: Member): Promise<void> {
    const read = (client: Etcd3) => client.kv.range({ key: Buffer.from('ready') }, { deadline: Date.now() + 1000 });
    await member.child?.until(async () => {
      try {
        return await this.#once(member, read);
      } catch (error) {
        return /user name|permission denied/.test(String(error));
      }
    });
  }

  async #newMember(): Promise<Member> {
    const { distinctHosts, partitionable, tls } = this.options;
    this.#created++;
    const name = `m${this.#created}`;
    const host = `127.0.0.${distinctHosts ? 10 + this.#created : 1}`;
    const port = distinctHosts && this.members[0] ? new URL(this.members[0].url).port : await freePort();
    const peerPort = await freePort();
    const relay = partitionable ? await TcpRelay.start(peerPort) : undefined;
    return {
      name,
      host,
      relay,
      dataDir: join(this.#dir, name),
      url: `${tls ? 'https' : 'http'}://${host}:${port}`,
      peerUrl: `http://127.0.0.1:${relay?.port ?? peerPort}`,
      listenPeerUrl: `http://127.0.0.1:${peerPort}`,
    };
  }

  #launch(member: Member, extra: string[] = []): void {
    const { tls, flags = [] } = this.options;
    member.child = new Child(this.tool('etcd'), [
      ...['--name', member.name, '--data-dir', member.dataDir, '--initial-cluster', this.initialCluster],
      ...['--listen-client-urls', member.url, '--advertise-client-urls', member.url],
      ...['--listen-peer-urls', member.listenPeerUrl, '--initial-advertise-peer-urls', member.peerUrl],
      // A lone member only waits out its election timeout; several need one that a busy machine can meet.
      ...(this.members.length > 1
        ? ['--heartbeat-interval=50', '--election-timeout=600']
        : ['--heartbeat-interval=10', '--election-timeout=100']),
      ...(tls ? ['--cert-file', tls.server.cert, '--key-file', tls.server.key] : []),
      ...(tls?.client ? ['--client-cert-auth', '--trusted-ca-file', tls.ca.cert] : []),
      ...flags,
      ...extra,
    ]);
  }
}

/** Every key as etcd reports it, and its HashKV: what a restore must reproduce. */
export async function stateOf(client: Etcd3, revision?: string) {
  const { kvs, header } = await client.kv.range({ ...ALL_KEYS, revision });
  const at = revision ?? header.revision;
  // `etcd3`'s own hashKV() misspells the method's name.
  const { pool } = client as unknown as { pool: ICallable<unknown> };
  const { hash, compact_revision } = await pool.exec<IHashKVResponse>('Maintenance', 'HashKV', {
    revision: at === header.revision ? 0 : at,
  });
  return {
    revision: at,
    hash,
    compactRevision: compact_revision,
    kvs: kvs.map((kv) => ({ ...kv, key: kv.key.toString('latin1'), value: kv.value.toString('base64') })),
  };
}
