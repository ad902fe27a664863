// A fleet's VPC endpoints. A VPC can have a service's private DNS only once, and a route table its gateway only once.
// So they belong to no cluster: each VPC has a stack for them.

import { aws_ec2 as ec2, type Stack } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { addEndpoint, addInterfaceEndpoint, ENDPOINTS, needsEndpoint } from '../network.ts';
import type { VpcEndpoints } from '../props.ts';
import { refuse } from '../validate.ts';
import { discoveryOf } from './cluster.ts';
import type { ClusterConfig } from './config.ts';
import { addListedStack } from './listed-stack.ts';
import { lookUpVpc } from './subnets.ts';

interface Network {
  stack: Stack;
  apiEndpoint?: ec2.IInterfaceVpcEndpoint;
}

const needs = (config: ClusterConfig, name: keyof VpcEndpoints) =>
  needsEndpoint({ ...config, discovery: discoveryOf(config) }, name);

/** The subnets of all these clusters. If one names none, the VPC's default choice applies. */
function subnetsOf(users: ClusterConfig[]): string[] | undefined {
  if (users.some(({ subnetIds }) => !subnetIds)) return undefined;
  return users.flatMap(({ subnetIds = [] }) => subnetIds).toSorted();
}

function privateDnsOf(stack: Stack, users: ClusterConfig[]): boolean {
  const on = users.find(({ privateApiDns }) => privateApiDns);
  const off = users.find(({ privateApiDns }) => !privateApiDns);
  if (on && off)
    refuse(stack, 'privateApiDns', `${on.cluster} and ${off.cluster} share one endpoint. Give both the same value.`);
  return Boolean(on);
}

/** Returns the endpoint of the private APIs, if there is one. */
function addEndpoints(stack: Stack, vpcId: string, clusters: ClusterConfig[]): ec2.IInterfaceVpcEndpoint | undefined {
  function placeOf(id: string, users: ClusterConfig[]) {
    const scope = new Construct(stack, id);
    return { scope, vpc: lookUpVpc(scope, vpcId, subnetsOf(users)) };
  }

  for (const { id, name, service } of ENDPOINTS) {
    const users = clusters.filter((config) => needs(config, name));
    if (!users.length) continue;
    const { scope, vpc } = placeOf(id, users);
    addEndpoint(scope, 'Endpoint', service, { vpc });
  }
  const users = clusters.filter(({ privateApi }) => privateApi);
  if (!users.length) return undefined;
  const { scope, vpc } = placeOf('Api', users);
  const service = ec2.InterfaceVpcEndpointAwsService.APIGATEWAY;
  return addInterfaceEndpoint(scope, 'Endpoint', { vpc, service, privateDnsEnabled: privateDnsOf(stack, users) });
}

export function addNetworks(main: Stack, all: ClusterConfig[]): { stacks: Stack[]; byCluster: Map<string, Network> } {
  const users = all.filter((config) => config.privateApi || ENDPOINTS.some(({ name }) => needs(config, name)));
  const vpcIds = new Set(users.flatMap(({ vpcId }) => vpcId ?? []));
  const byCluster = new Map<string, Network>();
  if (!vpcIds.size) return { stacks: [], byCluster };

  // The main stack's 200 outputs could not list 100 clusters and their 100 VPCs.
  const list = addListedStack(main, `${main.stackName}-Networks`, 'The list of the stacks with VPC endpoints');
  const stacks = [list];
  for (const vpcId of vpcIds) {
    const clusters = users.filter((config) => config.vpcId === vpcId);
    const stack = addListedStack(list, `${main.stackName}-Network-${vpcId}`, `VPC endpoints in ${vpcId}`);
    const apiEndpoint = addEndpoints(stack, vpcId, clusters);
    for (const { cluster } of clusters) byCluster.set(cluster, { stack, apiEndpoint });
    stacks.push(stack);
  }
  return { stacks, byCluster };
}
