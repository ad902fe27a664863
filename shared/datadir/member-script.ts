// One member's restore, for a host that has neither Node nor AWS credentials. The executable beside it does the work.
import { printable, shellWord } from '../core/text.ts';
import { DEFAULT_DATA_DIR } from './members.ts';

/** The name of the executable in a bundle, and beside the scripts. */
export const BUNDLED_EXECUTABLE = 'lifeboat';
/** How the script hands its link to that program. Any user of the host could read an argument. */
export const LINK_VARIABLE = 'LIFEBOAT_SNAPSHOT_LINK';

/** A file of this name beside the script is used in place of the link. */
export const bundledSnapshot = (isEncrypted: boolean) => (isEncrypted ? 'snapshot.db.zst.age' : 'snapshot.db.zst');

export interface ScriptInput {
  name: string;
  /** Says what is restored. */
  title: string;
  link: string;
  dataDir?: string;
  walDir?: string;
  isEncrypted: boolean;
  planJson: string;
  /** The name of the plan beside the script, and where the members serve clients, for the check at the end. */
  planFile: string;
  endpoints?: string[];
}

// The shell's `${` is written as `#{`, so that JavaScript leaves it alone.
const BODY = String.raw`
fail() { status=$1; shift; echo "error: $*" >&2; exit "$status"; }
owner_of() { ls -dnL "$1" | awk '{ print $3 }'; }
absolute() { case "$1" in '' | /*) printf '%s\n' "$1" ;; *) printf '%s\n' "$PWD/$1" ;; esac; }
for flag in "$@"; do
  case "$flag" in --force | --check | --late | --owner=*) ;; *) fail 2 "the only flags are --check, --force, --late and --owner=USER." ;; esac
done
dir=$(absolute "#{DATA_DIR:-$dir}")
wal=$(absolute "#{WAL_DIR:-$wal}")
identities=$(set -f; IFS=,; comma=; for file in #{LIFEBOAT_IDENTITY:-}; do printf '%s%s' "$comma" "$(absolute "$file")"; comma=,; done)
unset ETCDCTL_ENDPOINTS ETCDCTL_CACERT ETCDCTL_CERT ETCDCTL_KEY
script=$(absolute "$0")
cd "$(dirname "$script")"
for file in ${BUNDLED_EXECUTABLE} $([ -n "$link" ] || echo "$packed"); do
  [ -f "$file" ] || fail 4 "$file is missing. Copy the whole folder that the plan wrote."
done
# In a folder such as /tmp, anyone could have put a program of that name.
case "$(owner_of ${BUNDLED_EXECUTABLE})" in
  0 | "$(owner_of "$script")") ;;
  *) fail 1 "${BUNDLED_EXECUTABLE} belongs neither to root nor to this script's owner. Copy it here again." ;;
esac
./${BUNDLED_EXECUTABLE} --version >/dev/null ||
  fail 1 "${BUNDLED_EXECUTABLE} does not run here. It needs chmod +x, a disk without noexec, and the kind of CPU that it was built on."

export ${LINK_VARIABLE}="$link" LIFEBOAT_IDENTITY="$identities"
printf '%s\n' "$plan" | ./${BUNDLED_EXECUTABLE} restore --plan - --name "$member" --data-dir "$dir" #{wal:+--wal-dir "$wal"} "$@"

case " $* " in *" --check "*) exit 0 ;; esac
quoted() { printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"; }
printf 'Then confirm: %s verify --live --wait --plan %s --endpoints %s\n' "$(quoted "$PWD/${BUNDLED_EXECUTABLE}")" "$(quoted "$PWD/$plan_file")" "$(quoted "$endpoints")"
echo "If etcd wants certificates, give --kubeadm or --etcd-config FILE in place of --endpoints."
`.replaceAll('#{', '${');

export const restoreScript = (input: ScriptInput) => `#!/bin/sh
# Restores etcd member ${input.name}: ${input.title}.
# Stop etcd on this host first. Usage: sh ${input.name}.sh [--check] [--force] [--late] [--owner=USER]
#   --check     tries everything short of changing anything; etcd may still be running
#   --force     moves existing data aside, unless etcd is running on it; nothing is ever deleted
#   --late      vouches that this member has never started in the restored cluster
#   --owner     who etcd runs as, if the host does not show it
#   DATA_DIR    another data directory
#   WAL_DIR     etcd's --wal-dir, if it has one
#   LIFEBOAT_IDENTITY  the file with the age identity, if the snapshot is encrypted
# Until it expires, any link below gives anyone the snapshot${input.isEncrypted ? ', encrypted' : ' and every secret in it'}.
set -eu

link=${shellWord(input.link)}
packed=${bundledSnapshot(input.isEncrypted)}
member=${shellWord(input.name)}
dir=${shellWord(input.dataDir ?? DEFAULT_DATA_DIR)}
wal=${shellWord(input.walDir ?? '')}
plan=${shellWord(input.planJson)}
plan_file=${shellWord(input.planFile)}
endpoints=${shellWord(printable(input.endpoints?.join() ?? 'URL,URL,…'))}
${BODY}`;
