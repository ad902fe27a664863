// `npm run template`: the root app as plain CloudFormation templates and zips. docs/guides/terraform.md describes it.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf, withHint } from '../../shared/core/errors.ts';
import { readSettingsFile } from '../../shared/core/settings-file.ts';
import { splitList } from '../../shared/core/text.ts';
import { removeEarlierBuild, writeBuild } from './build-folder.ts';
import { PARAMETER_SETTINGS } from './parameters.ts';
import { buildTemplates } from './templates.ts';

const DEFAULT_FOLDER = 'build/template';

const USAGE = `Usage: npm run template -- [-c name=value]... [--parameters name,...] [--out folder]

  -c, --context   a setting, as for cdk deploy; it wins over lifeboat.json
  --parameters    settings to give at deploy instead: ${PARAMETER_SETTINGS.join(', ')}
  --out           where to write (default: ${DEFAULT_FOLDER})`;

const OPTIONS = {
  context: { type: 'string', short: 'c', multiple: true },
  parameters: { type: 'string', multiple: true },
  out: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

function readFlags() {
  // Without the `--`, npm keeps the flags for itself, and the template would silently lack them.
  if (['call', ...Object.keys(OPTIONS)].some((flag) => process.env[`npm_config_${flag}`]))
    throw new Error(`npm took the flags for its own. Put -- before them.\n${USAGE}`);
  try {
    return parseArgs({ options: OPTIONS }).values;
  } catch (cause) {
    throw new Error(`${messageOf(cause)}\n${USAGE}`, { cause });
  }
}

function parseSetting(text: string): [string, string] {
  const at = text.indexOf('=');
  if (at < 1) throw new Error('Each -c takes name=value, as in -c schedule=30min.');
  return [text.slice(0, at), text.slice(at + 1)];
}

/** The CDK's feature flags, which shape the template as they do in `cdk deploy`. */
function contextOfProject(): Record<string, unknown> {
  if (!existsSync('cdk.json')) return {};
  return JSON.parse(readSettingsFile('cdk.json')).context ?? {};
}

function main(): void {
  const flags = readFlags();
  if (flags.help) {
    console.log(USAGE);
    return;
  }
  const folder = resolve(flags.out || DEFAULT_FOLDER);
  // First, so that after a refused setting nobody deploys the earlier build in the belief that it is this one.
  removeEarlierBuild(folder);
  const settings = Object.fromEntries((flags.context ?? []).map(parseSetting));
  const parameters = (flags.parameters ?? []).flatMap(splitList);
  const build = buildTemplates({ ...contextOfProject(), ...settings }, parameters);
  for (const warning of build.warnings) console.error(`warning: ${warning}`);
  const manifest = writeBuild(folder, build);

  console.log(`Wrote ${build.zips.size} zips to ${folder}, and the templates to deploy in this order:`);
  for (const stack of manifest.stacks) console.log(`  ${stack.template}, with ${stack.parameters.join(', ')}`);
}

try {
  main();
} catch (error) {
  console.error(`error: ${withHint(error)}`);
  process.exit(2);
}
