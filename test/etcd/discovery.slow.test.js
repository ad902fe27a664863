import { randomUUID } from 'node:crypto';
import { EC2 } from '@aws-sdk/client-ec2';
import { expect, test } from 'vitest';
import { clientOptions } from '../../local/aws.ts';
import { startDns } from '../../local/dns.ts';
import { Authority } from '../../local/pki.ts';
import { deploy, etcd, servers } from '../support/world.js';

const portOf = (cluster) => Number(new URL(cluster.member(0).url).port);
const address = (name, data) => ({ type: 'A', name, data });

test('all three members are replaced one by one, with no change of settings, and every backup succeeds', async () => {
  const [cluster, dns] = await Promise.all([
    etcd({ size: 3, distinctHosts: true, flags: ['--strict-reconfig-check=false'] }),
    startDns(),
  ]);
  const port = portOf(cluster);
  const [ec2, group] = [new EC2(clientOptions(servers.moto)), randomUUID()];
  const { Vpc } = await ec2.createVpc({ CidrBlock: '127.0.0.0/16' });
  const { Subnet } = await ec2.createSubnet({ VpcId: Vpc.VpcId, CidrBlock: '127.0.0.0/24' });
  const instances = new Map();
  async function publish() {
    dns.records = cluster.members.flatMap(({ name, host }) => [
      address('etcd.example.test', host),
      address(`${name}.example.test`, host),
      { type: 'SRV', name: '_etcd-client._tcp.example.test', data: { target: `${name}.example.test`, port } },
    ]);
    for (const member of cluster.members.filter((each) => !instances.has(each))) {
      const Tags = [
        { Key: 'aws:autoscaling:groupName', Value: group },
        { Key: 'etcd cluster', Value: group },
      ];
      const placement = {
        SubnetId: Subnet.SubnetId,
        PrivateIpAddress: member.host,
        TagSpecifications: [{ ResourceType: 'instance', Tags }],
      };
      instances.set(
        member,
        (await ec2.runInstances({ ImageId: 'ami-12345678', MinCount: 1, MaxCount: 1, ...placement })).Instances[0]
          .InstanceId,
      );
    }
  }
  await publish();

  const worlds = await Promise.all([
    deploy(`etcd.example.test:${port}`, { dnsServers: dns.address }),
    deploy('', { discoverySrv: 'example.test', dnsServers: dns.address }),
    deploy('', { discoveryTags: `etcd cluster=${group}`, discoveryPort: port }),
    deploy('', { discoveryAsg: group, discoveryPort: port }),
  ]);
  async function expectBackups() {
    for (const { quorum, resets } of await Promise.all(worlds.map((world) => world.backup()))) {
      expect(quorum.members.map(({ name, state }) => `${name} ${state}`).sort()).toEqual(
        cluster.members.map(({ name }) => `${name} healthy`),
      );
      expect(resets).toBeUndefined();
    }
  }

  await expectBackups();
  for (const old of [...cluster.members]) {
    await cluster.add();
    await cluster.remove(old);
    await ec2.terminateInstances({ InstanceIds: [instances.get(old)] });
    await publish();
    await expectBackups();
  }
  expect(cluster.members.map(({ name }) => name)).toEqual(['m4', 'm5', 'm6']);
});

test('a member reached twice counts once, a dead address beside it not at all, and two clusters are refused', async () => {
  const [cluster, other, dns] = await Promise.all([etcd(), etcd(), startDns()]);
  dns.records = [address('both.example.test', '127.0.0.1'), address('both.example.test', '127.0.0.2')];
  const world = await deploy(`${cluster.endpoints},both.example.test:${portOf(cluster)}`, { dnsServers: dns.address });
  expect((await world.backup()).quorum).toMatchObject({ voters: 1, healthy: 1, members: [{ state: 'healthy' }] });
  expect(await world.cli.error('backup', '--endpoints', `${cluster.endpoints},${other.endpoints}`)).toMatchObject({
    exit: 1,
    code: 'mixed-clusters',
  });
});

test("SRV records over TLS accept the domain's name, and cannot turn TLS off", async () => {
  const ca = await Authority.create();
  const [cluster, dns] = await Promise.all([
    etcd({ tls: { ca, server: await ca.issue('etcd', { names: 'DNS:example.test,DNS:localhost' }) } }),
    startDns(),
  ]);
  const { cli } = await deploy(cluster);
  const srv = (name) => [
    address('a.example.test', '127.0.0.1'),
    { type: 'SRV', name, data: { target: 'a.example.test', port: portOf(cluster) } },
  ];
  const health = [
    'health',
    '--discovery-srv',
    'example.test',
    '--discovery-srv-name',
    'prod',
    '--dns-servers',
    dns.address,
    '--cacert',
    ca.cert,
  ];
  const discovering = cli.with({ ETCDCTL_ENDPOINTS: '' });
  dns.records = srv('_etcd-client-ssl-prod._tcp.example.test');
  await discovering.ok(...health);
  dns.records = srv('_etcd-client-prod._tcp.example.test');
  expect(await discovering.error(...health)).toMatchObject({ exit: 3, code: 'no-members' });
  const alsoListed = ['--endpoints', cli.env.ETCDCTL_ENDPOINTS, '--server-name', 'localhost'];
  expect((await cli.ok(...health, ...alsoListed)).stderr).toContain('no SRV records');
});
