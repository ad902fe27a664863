// --config: lets the agent's file stand in for the flags that were not typed.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { readAgentFile } from '../../shared/config/agent-file.ts';
import { fromVariable, notOverridden, resolveSetting } from '../../shared/config/precedence.ts';
import { namesOf, rowOf, SETTINGS, type SettingName } from '../../shared/config/table/all-rows.ts';
import { RETENTION } from '../../shared/config/table/job-rows.ts';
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
  if (!hasFlag(command, 'recipients')) names.push('noEncryption');
  if (!usesHost(command)) names.push('kubeadm', 'etcdConfig');
  return names;
}

/** Whether the file names a store, and the flags lead to other backups than those. */
function namesOtherBackups(typed: Typed, inFile: SettingValues): boolean {
  if (!STORE_LOCATORS.some((name) => inFile[name])) return false;
  const given = { ...typed, folder: typed.folder && resolve(String(typed.folder)) };
  const own: SettingValues = { cluster: SETTINGS.cluster.default, ...inFile };
  const places = [...STORE_LOCATORS, 'cluster', 'storePrefix'] as const;
  return places.some((name) => given[name] && given[name] !== own[name]);
}

/** The file's rules and the defaults could each delete what the other store is meant to keep. */
function refuseBorrowedRules({ path, values }: ConfigFile): void {
  const rules = namesOf(RETENTION).filter((name) => name in values);
  if (!rules.length) return;
  throw usage(
    `${path} sets ${rules.join(', ')} for its own backups, and the flags name others.`,
    `Give ${rules.map(flagOf).join(', ')} as these should have them, or leave out --config and LIFEBOAT_CONFIG.`,
  );
}

/** A variable may be meant for this run, or left over from other work. */
function explainLostVariables({ path, values }: ConfigFile, report: Reporter): void {
  if (values.noEncryption && fromVariable('recipients')) {
    throw usage(
      `${path} sets noEncryption, but ${rowOf('recipients').variable} asks for encryption.`,
      'Remove one of them, or give --recipient or --no-encryption.',
    );
  }
  for (const group of [STORE_LOCATORS, ETCD_LOCATORS]) {
    const winner = group.find((name) => values[name]);
    if (!winner) continue;
    for (const name of group.filter((each) => fromVariable(each) && fromVariable(each) !== values[each]))
      report.info(`Using ${winner} from ${path}, in place of ${rowOf(name).variable}.`);
  }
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

  const inFile = readAgentFile(path);
  let values = notOverridden(inFile, typed);
  if (!named) {
    const variables = namesOf(SETTINGS).map((name) => [name, fromVariable(name)]);
    values = notOverridden(values, Object.fromEntries(variables));
  }
  for (const name of [...outOfPlace(command, typed), ...ignored]) delete values[name];
  if (values.bucket && values.folder)
    throw usage(`${path}: bucket and folder each name a store.`, 'Remove one of them from the file.');
  const file = { path, values };
  if (namesOtherBackups(typed, inFile)) {
    // Leave to store in the clear was given for the file's own backups.
    delete values.noEncryption;
    if (command.name() === 'prune') refuseBorrowedRules(file);
  }
  explainLostVariables(file, report);
  return file;
}

/** The file's values are read as flags are, and so a complaint names a flag that nobody typed. */
export function blameFile(error: unknown, file: ConfigFile | undefined): unknown {
  if (!file || !hasCode(error, 'usage')) return error;
  const name = Object.keys(file.values).find((each) => error.message.startsWith(`${flagOf(each)}: `));
  if (!name) return error;
  return usage(`${file.path}: ${name}${error.message.slice(flagOf(name).length)}`, error.hint, error);
}
