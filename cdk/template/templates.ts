// Synthesizes the root app with no bootstrap and no call to AWS.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, type cx_api as cxapi } from 'aws-cdk-lib';
import { type Config, loadConfig } from '../app/config.ts';
import { NO_LOOKUPS } from '../app/named-vpc.ts';
import { addStacks } from '../app/stack.ts';
import { declareParameters, finishParameters, openSettings, type Template } from './parameters.ts';
import { PlainSynthesizer } from './synthesizer.ts';

interface PlainStack {
  name: string;
  template: Template;
}

export interface Build {
  /** The first holds the store. The others need only the first. */
  stacks: PlainStack[];
  /** By file name. */
  zips: Map<string, Buffer>;
  /** The settings that are left open until the deploy. */
  parameters: string[];
  warnings: string[];
}

function configOf(context: Record<string, unknown>, parameters: string[]): Config {
  const open = openSettings(parameters);
  const given: Record<string, unknown> = loadConfig(context);
  const twice = parameters.find((name) => given[name] !== undefined);
  if (twice)
    throw new Error(`${twice} is both a setting and a parameter. Remove one; -c ${twice}= unsets the setting.`);
  const ofOneCluster = parameters.find((name) => name === 'endpoints' || name === 'discoveryAsg');
  if (given.clusters && ofOneCluster)
    throw new Error(`${ofOneCluster} cannot be a parameter of a fleet. Give each entry of clusters its own.`);
  return loadConfig({ ...context, ...open });
}

function refuseVpcEndpoints(config: Config): void {
  const problem = "needs a lookup of the subnets' zones and route tables, which a plain template cannot make.";
  for (const { vpcEndpoints, privateApi } of config.clusters ?? [config]) {
    if (vpcEndpoints) throw new Error(`vpcEndpoints: ${problem} Create the endpoints where you define the VPC.`);
    if (privateApi) throw new Error(`privateApi: ${problem} Leave it out, or use cdk deploy.`);
  }
}

function messagesOf(assembly: cxapi.CloudAssembly, level: 'error' | 'warning'): string[] {
  const messages = assembly.stacks.flatMap((stack) => stack.messages).filter((message) => message.level === level);
  return [...new Set(messages.map(({ entry }) => String(entry.data)))];
}

/** Refuses what `cdk deploy` would refuse, and what only it can do. */
function requireDeployable(assembly: cxapi.CloudAssembly): void {
  const errors = messagesOf(assembly, 'error');
  if (errors.length) throw new Error(errors.join('\n'));
  const [lookup] = assembly.manifest.missing ?? [];
  if (lookup) throw new Error(`These settings need a lookup in AWS (${lookup.provider}). Use cdk deploy for them.`);
}

/** `context` is what `cdk deploy` would hand the app: the CDK's feature flags, and the settings from `-c`. */
export function buildTemplates(context: Record<string, unknown>, parameters: string[] = []): Build {
  const config = configOf(context, parameters);
  refuseVpcEndpoints(config);
  const synthesizer = new PlainSynthesizer();
  const outdir = mkdtempSync(join(tmpdir(), 'lifeboat-template-'));
  try {
    const app = new App({
      outdir,
      autoSynth: false,
      analyticsReporting: false,
      defaultStackSynthesizer: synthesizer,
      // Without staging, the synthesizer is given the bundles' own folders.
      postCliContext: { ...context, [NO_LOOKUPS]: true, 'aws:cdk:disable-asset-staging': true },
    });
    const stacks = addStacks(app, config);
    for (const stack of stacks) declareParameters(stack, parameters);
    const assembly = app.synth();
    requireDeployable(assembly);
    return {
      stacks: stacks.map(({ stackName, artifactId }) => ({
        name: stackName,
        template: finishParameters(assembly.getStackArtifact(artifactId).template),
      })),
      zips: synthesizer.zips,
      parameters: [...new Set(parameters)],
      warnings: messagesOf(assembly, 'warning'),
    };
  } finally {
    rmSync(outdir, { recursive: true, force: true });
  }
}
