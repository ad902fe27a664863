// The flags that several commands share.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { flagOf, type SettingName, VARIABLES } from '../shared/config/variables.ts';
import { toLifeboatError } from '../shared/core/errors.ts';
import { MINUTE, parseDuration } from '../shared/core/units.ts';
import { RepeatableOption } from './repeated-flags.ts';

const SHORT_FLAGS: Partial<Record<SettingName, string>> = { discoverySrv: '-d' };

/** Adds settings, each as `[name, its value's placeholder or '', help]`. */
export function addSettings(command: Command, group: string, settings: [SettingName, string, string][]): void {
  for (const [name, value, help] of settings) {
    const flag = value ? `${flagOf(name)} <${value}>` : flagOf(name);
    const short = SHORT_FLAGS[name];
    const option = new Option(short ? `${short}, ${flag}` : flag, `${help} [${VARIABLES[name]}]`).helpGroup(group);
    // A setting whose name starts with "no" is one of its own, and not the opposite of another.
    option.negate = false;
    command.addOption(option);
  }
}

export function storeOptions(command: Command): void {
  addSettings(command, 'Store:', [
    ['stack', 'name', 'take the bucket, the table and the other settings from this CloudFormation stack'],
    ['bucket', 'name', 'the S3 bucket that holds the backups'],
    ['folder', 'dir', 'a directory that holds the backups, in place of a bucket'],
    ['table', 'name', 'the DynamoDB table that lists them, if the store has one'],
    ['cluster', 'name', 'the name under which this cluster\'s backups are stored (default: "default")'],
    ['storePrefix', 'path', "the folder in the store that holds the cluster's own folder"],
    ['sse', 'kind', 'ask S3 to encrypt what is written: AES256, aws:kms or aws:kms:dsse'],
    ['sseKmsKeyId', 'id', 'the KMS key for --sse aws:kms'],
  ]);
  command.addOption(
    new Option('--no-table', 'use the bucket alone, though a variable or the stack names a table').helpGroup('Store:'),
  );
}

/** For commands that only read, and so also work through the HTTP endpoint. */
export function sourceOptions(command: Command): void {
  storeOptions(command);
  addSettings(command, 'Store:', [
    ['url', 'url', "read through the stack's RestoreUrl, instead of from the bucket and the table"],
  ]);
  identityOptions(command);
}

const ENCRYPTION = 'Encryption:';

/** Adds a setting whose flag may be repeated. Its values are joined by commas, as in its variable. */
function addRepeatable(command: Command, name: SettingName, value: string, help: string): void {
  const option = new RepeatableOption(`${flagOf(name)} <${value}>`, `${help} [${VARIABLES[name]}]`).helpGroup(
    ENCRYPTION,
  );
  option.attributeName = () => name;
  option.argParser((text: string, earlier?: string) => {
    // An unset shell variable must not turn encryption off.
    if (!text.trim()) throw new InvalidArgumentError('It is empty.');
    return earlier ? `${earlier},${text}` : text;
  });
  command.addOption(option);
}

/** For commands that store etcd's data. */
export function recipientOptions(command: Command): void {
  addRepeatable(command, 'recipients', 'age1…', 'encrypt to this age public key; repeat it for several');
  addSettings(command, ENCRYPTION, [
    ['noEncryption', '', "write plain data, although the cluster's backups are encrypted"],
  ]);
}

/** For commands that read etcd's data. */
export function identityOptions(command: Command): void {
  addRepeatable(command, 'identity', 'file', 'decrypt with the age secret keys in this file; repeat it for several');
  addSettings(command, ENCRYPTION, [['identitySecret', 'id', 'a Secrets Manager secret that holds such a file']]);
}

export function credentialOptions(command: Command): void {
  addSettings(command, 'etcd:', [
    ['cacert', 'file', "the CA of the servers' certificates"],
    ['cert', 'file', 'a client certificate'],
    ['key', 'file', "the client certificate's private key"],
    ['user', 'name[:password]', 'a user with the root role'],
    ['password', 'password', "the user's password"],
    ['serverName', 'name', "the name to expect in the servers' certificates"],
    ['secret', 'id', 'a Secrets Manager secret with these credentials'],
  ]);
}

/** A flag as Go reads a boolean: alone, or with `=true` or `=false`. An optional value would swallow the next argument. */
function addEtcdctlSwitch(command: Command, name: SettingName, help: string): void {
  addSettings(command, 'etcd:', [[name, '', help]]);
  for (const value of ['true', 'false']) {
    const option = new Option(`${flagOf(name)}=${value}`).preset(value).hideHelp();
    option.attributeName = () => name;
    command.addOption(option);
  }
}

export function etcdOptions(command: Command): void {
  addSettings(command, 'etcd:', [
    [
      'endpoints',
      'list',
      'the address of every member, with commas between (default: 127.0.0.1:2379, or with --stack its members)',
    ],
    ['discoverySrv', 'domain', "find members by etcd's SRV records"],
    ['discoverySrvName', 'name', "the suffix of those records' name"],
    ['discoveryTags', 'name=value,…', 'find members by EC2 tags'],
    ['discoveryAsg', 'name', 'find members by auto-scaling group'],
    ['discoveryPort', 'port', 'the client port of those instances (default: 2379)'],
  ]);
  credentialOptions(command);
  addEtcdctlSwitch(command, 'insecureSkipTlsVerify', "do not check the servers' certificates");
  addEtcdctlSwitch(command, 'insecureTransport', 'with =false, use TLS for endpoints that have no scheme');
  addEtcdctlSwitch(command, 'insecureDiscovery', 'also use SRV records without TLS; with =false, never');
  addSettings(command, 'etcd:', [
    ['authJwtToken', 'token', 'a token that etcd has issued, in place of --user'],
    ['keepaliveTime', 'duration', 'ping a member this often during a call (default: never)'],
    ['keepaliveTimeout', 'duration', 'how long to wait for the answer to a ping (default: 6s)'],
    ['dnsServers', 'list', "name servers to ask in place of the system's"],
    ['dialTimeout', 'duration', 'how long to wait for a connection (default: 2s)'],
    ['commandTimeout', 'duration', 'how long to wait for an answer, such as the read that proves quorum (default: 5s)'],
    ['idleTimeout', 'duration', 'give up on a stream that sends nothing for this long (default: 30s)'],
  ]);
}

/** Every command takes these. Its help shows them if it has a flag that they can fill. */
export function hostOptions(command: Command): void {
  const flags = command.options.map(({ long }) => long);
  const isOfUse = flags.includes('--data-dir') || flags.includes('--cacert');
  const add = (flag: string, help: string) =>
    command.addOption(new Option(flag, help).helpGroup('This host:').hideHelp(!isOfUse));
  // `secret put` has a --kubeadm of its own, which may name a folder.
  if (!flags.includes('--kubeadm')) {
    add(
      '--kubeadm',
      "take the member's name, URLs, directories and certificates from etcd's manifest under /etc/kubernetes [LIFEBOAT_KUBEADM_DIR names another folder]",
    );
  }
  add('--etcd-config <file>', "take the member's settings from etcd's YAML file, environment file or pod manifest");
}

export function wholeNumber(text: string): bigint {
  if (!/^\d{1,18}$/.test(text.trim())) throw new InvalidArgumentError('Give a whole number.');
  return BigInt(text);
}

export const ID_ARGUMENT = ['[id]', 'a snapshot id, or "latest" (the default)'] as const;

export const RESTORE_ID_ARGUMENT = [
  '[id]',
  'a snapshot id, or "latest" (default: the newest stored state, journal included)',
] as const;

/** Lets one of our parsers read a flag's value. */
export const parsedBy =
  <T>(parse: (text: string) => T) =>
  (text: string) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(toLifeboatError(error).hint);
    }
  };

export const duration = parsedBy(parseDuration);

/** How long --wait and --timeout say to wait for the members. */
export const waitOf = ({ wait, timeout = 5 * MINUTE }: { wait?: boolean; timeout?: number }) => (wait ? timeout : 0);

export function bumpOptions(command: Command): void {
  command
    .option(
      '--no-bump',
      "keep the revision of Kubernetes' data, which is otherwise raised so that clients drop their caches",
    )
    .option('--kubernetes', 'raise the revision and mark it compacted, even if no Kubernetes data is found');
}

export const REASON_OPTION = ['--reason <text>', 'say why; this is stored with your identity'] as const;
