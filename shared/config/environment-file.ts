// etcd's variables, in a file for systemd's EnvironmentFile or for a shell. Nothing in it is run.
// `util.parseEnv` is not used: it passes over what it cannot read, and a missed WAL directory ruins a restore.
import { COMPUTED, type EtcdFlags, flagOfVariable } from './etcd-setup.ts';

export const COMMENT = /^[ \t]*[#;].*$/gm;
const ASSIGNMENT = /^\s*(?:export\s+)?(ETCD(?:CTL)?_\w+)\s*=(.*)$/;
/** In single quotes, in double quotes or bare, with nothing for a shell to expand, and then perhaps a comment. */
const PLAIN_VALUE =
  /^(?:\s*(?:'([^']*)'|"([^"$`\\]*)"|([^\s"'$`\\;#][^\s"'$`\\;]*))|(#[^\s"'$`\\;]*))?(?:\s*;)?(?:\s+#.*|\s*)$/;
/** A setting in the middle of a line, as in `DAEMON_ARGS="--wal-dir /wal"` or `export A=1 ETCD_WAL_DIR=/wal`. */
const MENTION = /\b(ETCD(?:CTL)?_\w+)=|[\s"'=]--([a-z-]+)/g;

export const isEnvironmentFile = (text: string) => text.split('\n').some((line) => ASSIGNMENT.test(line));

export function parseEnvironmentFile(text: string): EtcdFlags {
  const flags: EtcdFlags = new Map();
  const mentioned: string[] = [];
  const lines = text.replace(COMMENT, '').replaceAll('\\\n', '').split('\n');
  for (const line of lines) {
    const [, variable, value = line] = line.match(ASSIGNMENT) ?? [];
    if (variable) {
      const plain = value.match(PLAIN_VALUE);
      flags.set(flagOfVariable(variable), plain ? (plain[1] ?? plain[2] ?? plain[3] ?? plain[4] ?? '') : COMPUTED);
    }
    for (const [, other = '', flag] of value.replace(/\s#.*/, '').matchAll(MENTION)) {
      mentioned.push(flag ?? flagOfVariable(other));
    }
  }
  for (const name of mentioned) flags.set(name, COMPUTED);
  return flags;
}
