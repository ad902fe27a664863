// What systemd says of the unit that starts etcd. Debian's sets the member's name, its data directory and its user.
import { spawnSync } from 'node:child_process';
import { basename } from 'node:path';
import { hasCode, hasErrno, type LifeboatError } from '../core/errors.ts';
import { SECOND } from '../core/units.ts';
import { parseEnvironmentFile } from './environment-file.ts';
import { argumentsOf, COMPUTED, type EtcdFlags, type EtcdSetup, flagOfVariable, readSetupFile } from './etcd-setup.ts';

const PROPERTIES = 'Id,Type,SubState,ExecStart,Environment,EnvironmentFiles,User,Group,DynamicUser';
/** A variable such as Debian's DAEMON_ARGS, which the unit's command splits into arguments. */
const ONE_LINE = /^(\w+)=(["']?)([^"'\\\n]*)\2\s*$/gm;

const SPLIT_VARIABLE = /^\$\w+$/;

export interface EtcdUnit {
  id: string;
  /** As far as its files could be read. */
  setup: EtcdSetup;
  /** Why one of them could not. */
  unread?: LifeboatError;
  environmentFiles: string[];
  /** The file that its `--config-file` names, once `setup` is that file's. */
  configFile?: string;
  /** The flags of its command that no file of variables can change. */
  fixedFlags: EtcdFlags;
  /** False for a unit that is only named after etcd, such as a backup job. */
  mayStartEtcd: boolean;
  /** systemd is about to start its etcd, for the first time or again. */
  isStarting: boolean;
}

export interface EtcdUnits {
  units: EtcdUnit[];
  /** Why systemctl gave no answer. It also fails where systemd does not run. */
  failure?: string;
}

/** systemctl prints `Name=value` lines, and repeats a name for each item of a list. */
function valuesOf(block: string, name: string): string[] {
  const lines = block.split('\n').filter((line) => line.startsWith(`${name}=`));
  return lines.map((line) => line.slice(name.length + 1)).filter(Boolean);
}

/** systemctl puts an assignment in double quotes if it holds a space. */
function variablesOf(block: string): Map<string, string> {
  const assignments = valuesOf(block, 'Environment').join(' ');
  const found = [...assignments.matchAll(/"(\w+)=((?:[^"\\]|\\.)*)"|(\w+)=(\S*)/g)];
  return new Map(found.map((match) => [match[1] ?? match[3] ?? '', match[2] ?? match[4] ?? '']));
}

function readEnvironmentFiles(block: string) {
  const environmentFiles: string[] = [];
  const texts: string[] = [];
  let unread: LifeboatError | undefined;
  for (const line of valuesOf(block, 'EnvironmentFiles')) {
    const path = line.replace(/ \(ignore_errors=.*/, '');
    environmentFiles.push(path);
    try {
      texts.push(readSetupFile(path));
    } catch (error) {
      if (!hasCode(error, 'usage')) throw error;
      // systemd reads as root, so only an optional file that is not there surely adds nothing.
      const isLeftOut = line.endsWith('(ignore_errors=yes)') && hasErrno(error.cause, 'ENOENT', 'ENOTDIR');
      if (!isLeftOut) unread ??= error;
    }
  }
  return { environmentFiles, texts, unread };
}

/** A file overrides the unit's variables, and an argument overrides both. */
function flagsOf(block: string, texts: string[], words: string[]): EtcdFlags {
  const variables = variablesOf(block);
  const flags: EtcdFlags = new Map();
  for (const [name, value] of variables) if (/^ETCD(CTL)?_/.test(name)) flags.set(flagOfVariable(name), value);
  for (const text of texts) {
    for (const [name, value] of parseEnvironmentFile(text)) flags.set(name, value);
    for (const [, name = '', , value = ''] of text.matchAll(ONE_LINE)) variables.set(name, value);
  }
  const expanded = words.flatMap((word) =>
    SPLIT_VARIABLE.test(word) ? (variables.get(word.slice(1))?.match(/\S+/g) ?? []) : word,
  );
  for (const [name, value] of argumentsOf(expanded)) {
    const variable = value.match(/^\$\{(ETCD_\w+)\}$/)?.[1];
    if (variable) flags.set(name, flags.get(flagOfVariable(variable)) ?? COMPUTED);
    else flags.set(name, value.includes('$') ? COMPUTED : value);
  }
  return flags;
}

function fixedFlagsOf(words: string[]): EtcdFlags {
  const afterVariables = words.slice(words.findLastIndex((word) => SPLIT_VARIABLE.test(word)) + 1);
  return flagsOf('', [], afterVariables);
}

function unitOf(block: string): EtcdUnit {
  const one = (name: string) => valuesOf(block, name)[0];
  const words =
    one('ExecStart')
      ?.match(/argv\[\]=(.*?) ; /)?.[1]
      ?.split(' ') ?? [];
  // Behind a shell or a container's engine, the arguments are not all etcd's, and its paths may not be the host's.
  const isDirect = basename(words[0] ?? '') === 'etcd';
  const file = one('Id') ?? '';
  const isNotRoot = one('DynamicUser') === 'yes';
  // Root may start etcd as someone else, through a wrapper.
  const user = /^(root|0)$/.test(one('User') ?? '') ? undefined : one('User');
  const account = { from: file, user, group: one('Group'), isNotRoot, walksPath: !isNotRoot };
  const ownWords = isDirect ? words : words.filter((word) => word.includes('force-new-cluster'));
  const { texts, ...files } = readEnvironmentFiles(block);
  return {
    ...files,
    id: file,
    setup: { file, account, flags: flagsOf(block, texts, ownWords) },
    fixedFlags: fixedFlagsOf(ownWords),
    mayStartEtcd: one('Type') !== 'oneshot' && (/^etcd[.@]/.test(file) || /\betcd\b/.test(words.join(' '))),
    isStarting: /^(auto-restart|start-pre)/.test(one('SubState') ?? ''),
  };
}

/** There are none where systemd does not run. A pattern finds only units that are loaded, so the usual one is named. */
export function etcdUnits(): EtcdUnits {
  const args = ['show', `--property=${PROPERTIES}`, 'etcd.service', 'etcd*.service'];
  const { stdout, stderr, status, signal, error } = spawnSync('systemctl', args, {
    encoding: 'utf8',
    timeout: 30 * SECOND,
  });
  if (status !== 0)
    return { units: [], failure: error?.message ?? (stderr.trim() || `it ended with ${signal ?? status}`) };
  const blocks = stdout.split('\n\n').filter((block) => valuesOf(block, 'ExecStart').length);
  return { units: blocks.map(unitOf) };
}
