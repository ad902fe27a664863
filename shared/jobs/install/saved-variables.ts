// Reads /etc/lifeboat/agent.env.
import { existsSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { COMMENT } from '../../config/environment-file.ts';
import type { Reporter } from '../../core/reporter.ts';
import { readSettingsFile } from '../../core/settings-file.ts';
import { places } from './places.ts';

export type Variables = Record<string, string>;

/** Those that bear on reaching AWS. */
export const CARRIED = /^(AWS_\w+|(HTTPS?|NO)_PROXY|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE)$/;
const SAYS_WHO_OR_WHERE =
  /^AWS_(ACCESS_KEY_ID|(DEFAULT_)?PROFILE|ENDPOINT_URL|WEB_IDENTITY|CONTAINER_|CONFIG_FILE|SHARED_)/;

const parse = (text: string) => parseEnv(text.replace(COMMENT, '')) as Variables;

export const savedText = () => (existsSync(places().variables) ? readSettingsFile(places().variables) : '');

export const savedVariables = () => parse(savedText());

/** For a command that takes its bucket from the agent's file. A new shell would look for that bucket in the wrong place. */
export function borrowAgentVariables(report: Reporter): void {
  if (Object.entries(process.env).some(([name, value]) => value && SAYS_WHO_OR_WHERE.test(name))) return;
  const path = places().variables;
  // Only root may read it.
  const saved = Object.entries(parse(readSettingsFile(path, { orElse: () => '' })));
  const borrowed = saved.filter(([name]) => CARRIED.test(name) && !process.env[name]);
  Object.assign(process.env, Object.fromEntries(borrowed));
  if (borrowed.length) report.info(`Using the AWS variables in ${path}.`);
}
