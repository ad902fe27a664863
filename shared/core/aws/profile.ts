// The AWS CLI's settings: a variable, or else a line of the profile in use. The SDK parses the files.
// Its own lookups are not used: they pass over a missing profile, and know no `ca_bundle` or `addressing_style`.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { usage } from '../errors.ts';
import { readSettingsFile } from '../settings-file.ts';

export interface AwsSetting {
  value: string;
  /** Where it was set, for messages. */
  source: string;
}

export const expandHome = (path: string) => (path.startsWith('~/') ? join(homedir(), path.slice(2)) : path);

const profileFiles = () => [
  process.env.AWS_CONFIG_FILE || '~/.aws/config',
  process.env.AWS_SHARED_CREDENTIALS_FILE || '~/.aws/credentials',
];

let sections: Record<string, Record<string, string | undefined>> = {};

/** A program calls this once, before it makes a client. A Lambda has no profiles, and does not. */
export async function loadAwsProfiles(): Promise<void> {
  const files = new Map(
    profileFiles()
      .map(expandHome)
      .map((path) => [path, readSettingsFile(path, { orElse: () => '' })]),
  );
  sections = {};
  if (![...files.values()].some(Boolean)) return;
  const { parseProfiles } = await import('./profile-parser.ts');
  sections = await parseProfiles(files);
}

export function fromVariables(...variables: string[]): AwsSetting | undefined {
  for (const source of variables) {
    const value = process.env[source]?.trim();
    if (value) return { value, source };
  }
}

/** A nested line has its parent's name in front, as in `s3.addressing_style`. */
function fromProfile(line: string): AwsSetting | undefined {
  const name = process.env.AWS_PROFILE || 'default';
  // Going on would use this machine's role and AWS's own endpoints, which nobody asked for.
  if (!sections[name] && name !== 'default') {
    throw usage(
      `The AWS profile ${name} is in neither ${profileFiles().join(' nor ')}, or is empty.`,
      'Correct or unset AWS_PROFILE or AWS_DEFAULT_PROFILE.',
    );
  }
  const value = sections[name]?.[line];
  return value ? { value, source: `${line} of the AWS profile ${name}` } : undefined;
}

/** The first of the variables that is set, or else the profile's line. */
export const awsSetting = (line: string, ...variables: string[]) => fromVariables(...variables) ?? fromProfile(line);

/** What the SDK takes as a region: one label of a host name, or `*`. */
const REGION = /^(\*|(?!-)[a-z0-9-]{1,63}(?<!-))$/i;

export function awsRegion(): string | undefined {
  const setting = awsSetting('region', 'AWS_REGION', 'AWS_DEFAULT_REGION');
  if (!setting || REGION.test(setting.value)) return setting?.value;
  throw usage(`${setting.source} is "${setting.value}".`, "Give a region's code, such as eu-west-1.");
}

export function awsSwitch(line: string, ...variables: string[]): boolean | undefined {
  const setting = awsSetting(line, ...variables);
  return setting && setting.value.toLowerCase() === 'true';
}

export function awsCount(line: string, variable: string): number | undefined {
  const setting = awsSetting(line, variable);
  if (!setting) return;
  if (/^0*[1-9]\d*$/.test(setting.value)) return Number(setting.value);
  throw usage(`${setting.source} is "${setting.value}".`, 'Give a whole number, 1 or more.');
}

function fromServicesSection(service: string): AwsSetting | undefined {
  const services = fromProfile('services');
  if (!services) return;
  const title = `[services ${services.value}]`;
  const section = sections[`services.${services.value}`];
  if (!section) throw usage(`${services.source} names ${title}, which is missing.`, 'Add it, or correct that line.');
  const line = `${service.toLowerCase()}.endpoint_url`;
  const value = section[line];
  return value ? { value, source: `${line} of ${title}` } : undefined;
}

/** The endpoint that is set for a service, which is named as in its variable, such as `SECRETS_MANAGER`. */
export function endpointOf(service: string): string | undefined {
  if (awsSwitch('ignore_configured_endpoint_urls', 'AWS_IGNORE_CONFIGURED_ENDPOINT_URLS')) return;
  const endpoint =
    fromVariables(`AWS_ENDPOINT_URL_${service}`, 'AWS_ENDPOINT_URL') ??
    fromServicesSection(service) ??
    fromProfile('endpoint_url');
  if (!endpoint) return;
  if (/^https?:\/\//i.test(endpoint.value) && URL.canParse(endpoint.value)) return endpoint.value;
  throw usage(`${endpoint.source} is not a URL.`, 'Write it as https://host[:port], or with http://.');
}
