import { aws_ec2 as ec2, Token } from 'aws-cdk-lib';
import type { Construct, IDependable } from 'constructs';
import { CLIENT_PORT, parseEndpoints } from '../shared/etcd/endpoints.ts';
import type { EtcdBackupProps, VpcEndpoints } from './props.ts';

export interface Placement {
  vpc: ec2.IVpc;
  vpcSubnets?: ec2.SubnetSelection;
  securityGroups: ec2.ISecurityGroup[];
}

function clientPorts({ endpoints = [], discovery }: EtcdBackupProps): Set<number> {
  const known = Token.isUnresolved(endpoints) ? [] : endpoints.filter((endpoint) => !Token.isUnresolved(endpoint));
  const ports = known.flatMap(parseEndpoints).map(({ port }) => port);
  // Discovered members, and endpoints that are known only at deploy time, show no port here.
  const someUnknown = discovery || known.length < endpoints.length;
  if (someUnknown) ports.push(discovery?.port ?? CLIENT_PORT);
  return new Set(ports);
}

/**
 * The CDK opens an endpoint to the VPC's first range alone, which shuts out nodes and pods in any other. The ranges are not
 * known at synth, and can be added later, so any source is let in. The endpoint has only private addresses.
 */
export function addInterfaceEndpoint(
  scope: Construct,
  id: string,
  props: ec2.InterfaceVpcEndpointProps,
): ec2.InterfaceVpcEndpoint {
  const endpoint = new ec2.InterfaceVpcEndpoint(scope, id, { ...props, open: false });
  for (const peer of [ec2.Peer.anyIpv4(), ec2.Peer.anyIpv6()])
    endpoint.connections.allowDefaultPortFrom(peer, 'Every range of the VPC');
  return endpoint;
}

type Needs = Pick<EtcdBackupProps, 'vpcEndpoints' | 'discovery'> & { secret?: unknown };

/** The ids are part of logical ids. */
export const ENDPOINTS = [
  { id: 'S3', name: 's3', service: ec2.GatewayVpcEndpointAwsService.S3 },
  { id: 'DynamoDb', name: 'dynamodb', service: ec2.GatewayVpcEndpointAwsService.DYNAMODB },
  { id: 'SecretsManager', name: 'secretsManager', service: ec2.InterfaceVpcEndpointAwsService.SECRETS_MANAGER },
  { id: 'Ec2', name: 'ec2', service: ec2.InterfaceVpcEndpointAwsService.EC2 },
] as const;

/** Whether `vpcEndpoints` asks for an endpoint, and the functions have a use for it. */
export function needsEndpoint({ vpcEndpoints, secret, discovery }: Needs, name: keyof VpcEndpoints): boolean {
  const isAsked = typeof vpcEndpoints === 'object' ? vpcEndpoints[name] : vpcEndpoints;
  const isUsed = { s3: true, dynamodb: true, secretsManager: secret, ec2: usesEc2(discovery) };
  return Boolean(isAsked && isUsed[name]);
}

export function addEndpoint(
  scope: Construct,
  id: string,
  service: (typeof ENDPOINTS)[number]['service'],
  { vpc, vpcSubnets }: Omit<Placement, 'securityGroups'>,
): IDependable {
  if (service instanceof ec2.GatewayVpcEndpointAwsService)
    return new ec2.GatewayVpcEndpoint(scope, id, { vpc, service, subnets: vpcSubnets && [vpcSubnets] });
  // Private DNS sends the whole VPC's calls to these, so they stay open to all of it.
  return addInterfaceEndpoint(scope, id, { vpc, service, subnets: vpcSubnets });
}

/** Places the functions that talk to etcd in its VPC, with what they need there. */
export function addNetwork(scope: Construct, props: EtcdBackupProps): { placement?: Placement; ready: IDependable[] } {
  const { vpc, vpcSubnets, etcdSecurityGroup } = props;
  if (!vpc) return { ready: [] };
  const securityGroups = props.securityGroups ?? [new ec2.SecurityGroup(scope, 'SecurityGroup', { vpc })];
  const functions = new ec2.Connections({ securityGroups });
  const ready: IDependable[] = [vpc.selectSubnets(vpcSubnets).internetConnectivityEstablished];

  if (etcdSecurityGroup) {
    for (const port of clientPorts(props)) functions.allowTo(etcdSecurityGroup, ec2.Port.tcp(port), 'etcd backups');
    ready.push(...securityGroups.flatMap((group) => group.node.children), ...etcdSecurityGroup.node.children);
  }

  for (const { id, name, service } of ENDPOINTS)
    if (needsEndpoint(props, name)) ready.push(addEndpoint(scope, `${id}Endpoint`, service, { vpc, vpcSubnets }));
  return { placement: { vpc, vpcSubnets, securityGroups }, ready };
}

export const usesEc2 = (discovery: EtcdBackupProps['discovery']) =>
  Boolean(discovery?.tags || discovery?.autoScalingGroup);
