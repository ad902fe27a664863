// The names of settings, as flags and as variables.
import { monthsWarning } from '../core/units.ts';
import { rowOf, type SettingName } from './table/all-rows.ts';

export type { SettingName };

export type SettingValues = Partial<Record<SettingName, string | number | boolean>>;

/** Each of these is a way to the store. */
export const STORE_LOCATORS = ['bucket', 'folder', 'stack', 'url'] as const;

/** Each of these says where etcd is. */
export const ETCD_LOCATORS = ['endpoints', 'discoverySrv', 'discoveryTags', 'discoveryAsg'] as const;

/** These only narrow a discovery. */
export const DISCOVERY_DETAILS = ['discoverySrvName', 'discoveryPort'] as const;

/** What it takes to reach a deployment's members from elsewhere, besides credentials. */
export const WAY_TO_ETCD = [...ETCD_LOCATORS, ...DISCOVERY_DETAILS, 'dnsServers', 'serverName'] as const;

/** The durations that decide what a prune deletes. */
const RETENTION_DURATIONS = ['keepWithin', 'keepJournal', 'undoPeriod'] as const;

export function retentionWarnings(read: (name: SettingName) => { text?: string; source: string }): string[] {
  return RETENTION_DURATIONS.map(read).flatMap(({ text = '', source }) => {
    const warning = monthsWarning(text);
    return warning ? `${source}: ${warning}` : [];
  });
}

export function flagOf(name: string): string {
  // As with age, this flag is given once for each recipient.
  if (name === 'recipients') return '--recipient';
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function toEnvironment(values: SettingValues): Record<string, string> {
  const environment: Record<string, string> = {};
  for (const [name, value] of Object.entries(values)) {
    const { variable } = rowOf(name as SettingName);
    if (variable && value !== undefined && value !== '') environment[variable] = String(value);
  }
  return environment;
}
