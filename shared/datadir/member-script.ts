// A restore for hosts that have neither Node nor AWS credentials. It keeps the promises of `lifeboat restore`.

import { printable, shellWord } from '../core/text.ts';
import { MiB } from '../core/units.ts';
import { DEFAULT_DATA_DIR, type Identity, identityFlags } from './members.ts';
import { BUNDLED_EXECUTABLE, SCRIPT_BODY } from './script-body.ts';

/** A file of this name beside the script is used in place of the link. */
export const bundledSnapshot = (isEncrypted: boolean) => (isEncrypted ? 'snapshot.db.zst.age' : 'snapshot.db.zst');

export interface ScriptInput extends Identity {
  /** Says what is restored. */
  title: string;
  link: string;
  expiresAt: string;
  size: number;
  sha256: string;
  dataDir?: string;
  walDir?: string;
  /** If the snapshot is encrypted, whose identity opens it. */
  recipients?: string[];
  warnings: string[];
  /** The whole plan, for the executable. */
  planJson: string;
}

export const restoreScript = (input: ScriptInput) => `#!/bin/sh
# Restores etcd member ${input.member.name}: ${input.title}.
# Stop etcd on this host first. Usage: sh ${input.member.name}.sh [--check] [--force]
#   --check     tries everything short of changing anything; etcd may still be running
#   --force     moves existing data aside, unless etcd is running on it; nothing is ever deleted
#   DATA_DIR    another data directory
#   WAL_DIR     etcd's --wal-dir, if it has one; this needs the executable
#   LIFEBOAT_IDENTITY  the file with the age identity, if the snapshot is encrypted
# With the ${BUNDLED_EXECUTABLE} executable beside it, this needs no age, zstd, curl or etcdutl.
# Until it expires, any link below gives anyone the snapshot${input.recipients ? ', encrypted' : ' and every secret in it'}.
set -eu
umask 077

link=${shellWord(input.link)}
expires=${shellWord(input.expiresAt)}
sha256=${input.sha256}
packed=${bundledSnapshot(Boolean(input.recipients))}
recipients=${shellWord(input.recipients?.join(' or ') ?? '')}
need_kib=${Math.ceil(spaceNeeded(input.size) / 1024)}
member=${shellWord(input.member.name)}
dir=${shellWord(input.dataDir ?? DEFAULT_DATA_DIR)}
wal=${shellWord(input.walDir ?? '')}
plan=${shellWord(input.planJson)}
warnings=${shellWord(input.warnings.map((warning) => `warning: ${printable(warning)}`).join('\n'))}
as_member() { "$@" ${identityFlags(input).map(shellWord).join(' ')}; }
${SCRIPT_BODY}`;

/** The download, the tool's copy of it, and a write-ahead log with room to spare. */
export const spaceNeeded = (size: number) => 2 * size + 128 * MiB;
