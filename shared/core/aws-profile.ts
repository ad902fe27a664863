// The AWS CLI's settings: a variable, or else a line of the profile in use.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { usage } from './errors.ts';
import { readSettingsFile } from './settings-file.ts';

/** The lines of one section. A nested line has its parent's name in front, as in `s3.addressing_style`. */
type Section = Map<string, string>;

export interface AwsSetting {
  value: string;
  /** Where it was set, for messages. */
  source: string;
}

export const expandHome = (path: string) => (path.startsWith('~/') ? join(homedir(), path.slice(2)) : path);

/** The SDK's own parser is private, and its loader is asynchronous, which the constructor of a client cannot be. */
function parseSections(text: string): Map<string, Section> {
  const sections = new Map<string, Section>();
  let section: Section | undefined;
  let parent: { name: string; indent: number } | undefined;
  for (const rawLine of text.split('\n')) {
    const line = rawLine.replace(/(^|\s)[#;].*/, '').trim();
    const [, title] = line.match(/^\[(.+)\]$/) ?? [];
    if (title) {
      const sectionName = title.replace(/["']/g, '').trim().replace(/\s+/g, ' ');
      section = sections.get(sectionName) ?? new Map();
      sections.set(sectionName, section);
      parent = undefined;
      continue;
    }
    const [, key, value] = line.match(/^([^=:]+)[=:]\s*(.*)$/s) ?? [];
    if (!key) continue;
    const name = key.trim().toLowerCase();
    const indent = rawLine.search(/\S/);
    if (parent && indent <= parent.indent) parent = undefined;
    if (value) section?.set(parent ? `${parent.name}.${name}` : name, value);
    else parent ??= { name, indent };
  }
  return sections;
}

/** The AWS CLI, too, takes a file that it cannot open for an empty one. */
const readSections = (path: string) => parseSections(readSettingsFile(expandHome(path), { orElse: () => '' }));

export class AwsProfile {
  readonly name = process.env.AWS_PROFILE || process.env.AWS_DEFAULT_PROFILE || 'default';
  readonly #configFile = process.env.AWS_CONFIG_FILE || '~/.aws/config';
  readonly #config = readSections(this.#configFile);
  readonly #lines: Section;

  constructor() {
    const credentialsFile = process.env.AWS_SHARED_CREDENTIALS_FILE || '~/.aws/credentials';
    const isDefault = this.name === 'default';
    const inConfig = this.#config.get(`profile ${this.name}`) ?? (isDefault ? this.#config.get('default') : undefined);
    const inCredentials = readSections(credentialsFile).get(this.name);
    // Going on would use this machine's role and AWS's own endpoints, which nobody asked for.
    if (!inConfig && !inCredentials && !isDefault) {
      throw usage(
        `The AWS profile ${this.name} is in neither ${this.#configFile} nor ${credentialsFile}.`,
        `Correct or unset ${process.env.AWS_PROFILE ? 'AWS_PROFILE' : 'AWS_DEFAULT_PROFILE'}.`,
      );
    }
    this.#lines = new Map([...(inConfig ?? []), ...(inCredentials ?? [])]);
  }

  /** The first of the variables that is set, or else the profile's line. */
  setting(line: string, ...variables: string[]): AwsSetting | undefined {
    return fromVariables(...variables) ?? this.#fromLine(this.#lines, line, `the AWS profile ${this.name}`);
  }

  get region(): string | undefined {
    return this.setting('region', 'AWS_REGION', 'AWS_DEFAULT_REGION')?.value;
  }

  isOn(line: string, ...variables: string[]): boolean | undefined {
    const setting = this.setting(line, ...variables);
    return setting && setting.value.toLowerCase() === 'true';
  }

  count(line: string, variable: string): number | undefined {
    const setting = this.setting(line, variable);
    if (!setting) return;
    if (/^0*[1-9]\d*$/.test(setting.value)) return Number(setting.value);
    throw usage(`${setting.source} is "${setting.value}".`, 'Give a whole number, 1 or more.');
  }

  /** `service` is named as in its variable, such as `SECRETS_MANAGER`. */
  endpoint(service: string): AwsSetting | undefined {
    if (this.isOn('ignore_configured_endpoint_urls', 'AWS_IGNORE_CONFIGURED_ENDPOINT_URLS')) return;
    const endpoint =
      fromVariables(`AWS_ENDPOINT_URL_${service}`, 'AWS_ENDPOINT_URL') ??
      this.#serviceEndpoint(service) ??
      this.setting('endpoint_url');
    if (!endpoint || (/^https?:\/\//i.test(endpoint.value) && URL.canParse(endpoint.value))) return endpoint;
    throw usage(`${endpoint.source} is not a URL.`, 'Write it as https://host[:port], or with http://.');
  }

  #serviceEndpoint(service: string): AwsSetting | undefined {
    const name = this.#lines.get('services');
    if (!name) return;
    const title = `services ${name}`;
    const section = this.#config.get(title);
    if (section) return this.#fromLine(section, `${service.toLowerCase()}.endpoint_url`, `[${title}]`);
    throw usage(
      `The AWS profile ${this.name} names the section [${title}], which is not in ${this.#configFile}.`,
      'Add the section, or correct the line `services` of the profile.',
    );
  }

  #fromLine(section: Section, line: string, place: string): AwsSetting | undefined {
    const value = section.get(line);
    return value ? { value, source: `${line} of ${place}` } : undefined;
  }
}

export function fromVariables(...variables: string[]): AwsSetting | undefined {
  for (const source of variables) {
    const value = process.env[source]?.trim();
    if (value) return { value, source };
  }
}
