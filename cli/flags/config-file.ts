// --config: lets the agent's file stand in for the flags that were not typed.
import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { readAgentFile } from '../../shared/config/agent-file.ts';
import { fromVariable, notOverridden, resolveSetting } from '../../shared/config/precedence.ts';
import { namesOf, SETTINGS, type SettingName } from '../../shared/config/table/all-rows.ts';
import { ETCD_LOCATORS, flagOf, type SettingValues, STORE_LOCATORS } from '../../shared/config/variables.ts';
import { hasCode, usage } from '../../shared/core/errors.ts';
import type { Reporter } from '../../shared/core/reporter.ts';
import { hasFlag, usesHost } from './options.ts';

const AGENT_FILE = '/etc/lifeboat/agent.json';

export interface ConfigFile {
  path: string;
  /** Only those that count in this run. */
  values: SettingValues;
}

type Typed = SettingValues & { plan?: unknown; file?: unknown; apply?: unknown };

/** Whether the command lacks the one thing that it cannot work without. */
function needsAgentFile(command: Command, typed: Typed): boolean {
  const namesAny = (names: readonly SettingName[]) => names.some((name) => resolveSetting(name, typed));
  if (namesAny(STORE_LOCATORS)) return false;
  if (typed.plan || (typed.file && !typed.apply)) return false;
  if (hasFlag(command, 'bucket')) return true;
  return hasFlag(command, 'endpoints') && !namesAny([...ETCD_LOCATORS, 'kubeadm', 'etcdConfig']);
}

/** What the file says of its own store or etcd does not hold for one that the flags name in another way. */
function outOfPlace(command: Command, typed: Typed): SettingName[] {
  const names: SettingName[] = [];
  if (typed.stack || typed.url) names.push('bucket', 'folder', 'table', 'storePrefix');
  if (typed.folder) names.push('table');
  if (typed.kubeadm || typed.etcdConfig) names.push(...ETCD_LOCATORS);
  if (!usesHost(command)) names.push('kubeadm', 'etcdConfig');
  return names;
}

interface Reading {
  report: Reporter;
  /** Settings whose flags mean something else to this command. */
  ignored?: SettingName[];
  agentFile?: string;
}

export function readConfigFile(command: Command, typed: Typed, reading: Reading): ConfigFile | undefined {
  const { report, ignored = [], agentFile = AGENT_FILE } = reading;
  const named = resolveSetting('config', typed);
  if (!named && !(needsAgentFile(command, typed) && existsSync(agentFile))) return undefined;
  const path = named ?? agentFile;
  if (!named) report.info(`Using the settings in ${path}, since nothing else names a store.`);

  let values = notOverridden(readAgentFile(path), typed);
  if (!named) {
    const variables = namesOf(SETTINGS).map((name) => [name, fromVariable(name)]);
    values = notOverridden(values, Object.fromEntries(variables));
  }
  for (const name of [...outOfPlace(command, typed), ...ignored]) delete values[name];
  return { path, values };
}

/** The file's values are read as flags are, and so a complaint names a flag that nobody typed. */
export function blameFile(error: unknown, file: ConfigFile | undefined): unknown {
  if (!file || !hasCode(error, 'usage')) return error;
  const name = Object.keys(file.values).find((each) => error.message.startsWith(`${flagOf(each)}: `));
  if (!name) return error;
  return usage(`${file.path}: ${name}${error.message.slice(flagOf(name).length)}`, error.hint, error);
}
