// The part of a member's script that is the same for every plan. member-script.ts sets the variables that it reads.

/** A program of this name beside the script does the whole restore. */
export const BUNDLED_EXECUTABLE = 'lifeboat';
/** How the script hands its link to that program. Any user of the host could read an argument. */
export const LINK_VARIABLE = 'LIFEBOAT_SNAPSHOT_LINK';

const WITH_EXECUTABLE = String.raw`
fail() { status=$1; shift; echo "error: $*" >&2; exit "$status"; }
owner_of() { ls -dnL "$1" | awk '{ print $3 ":" $4 }'; }
absolute() { case "$1" in '' | /*) printf '%s\n' "$1" ;; *) printf '%s\n' "$PWD/$1" ;; esac; }
force= check=
for flag in "$@"; do
  case "$flag" in --force) force=1 ;; --check) check=1 ;; *) fail 2 "the only flags are --check and --force." ;; esac
done
dir=$(absolute "#{DATA_DIR:-$dir}")
wal=$(absolute "#{WAL_DIR:-$wal}")
identities=$(set -f; IFS=,; for file in #{LIFEBOAT_IDENTITY:-}; do absolute "$file"; done)
unset ETCDCTL_ENDPOINTS ETCDCTL_CACERT ETCDCTL_CERT ETCDCTL_KEY
script=$(absolute "$0")
cd "$(dirname "$script")"
[ -f "$packed" ] || [ -n "$link" ] || fail 4 "$packed is missing. Copy it here with this script."
[ -z "$recipients" ] || [ -n "$identities" ] ||
  fail 6 "the snapshot is encrypted. Set LIFEBOAT_IDENTITY to a file with the identity of $recipients."

if [ -f ${BUNDLED_EXECUTABLE} ]; then
  # In a folder such as /tmp, anyone could have put a program of that name.
  case "$(owner_of ${BUNDLED_EXECUTABLE})" in 0:* | "$(owner_of "$script" | cut -d : -f 1)":*) trusted=1 ;; *) trusted= ;; esac
  if [ -n "$trusted" ] && ./${BUNDLED_EXECUTABLE} --version >/dev/null 2>&1; then
    export ${LINK_VARIABLE}="$link" LIFEBOAT_IDENTITY="$(printf '%s' "$identities" | awk '{ printf "%s%s", comma, $0; comma = "," }')"
    printf '%s\n' "$plan" | ./${BUNDLED_EXECUTABLE} restore --plan - --name "$member" --data-dir "$dir" #{wal:+--wal-dir "$wal"} "$@"
    exit
  fi
  echo "warning: ${BUNDLED_EXECUTABLE} is not used: it does not run here, or its owner is neither root nor this script's." >&2
fi
`;

/** Only the plain case, with one directory and etcdutl on PATH. The rest is left to the executable. */
const WITH_STOCK_TOOLS = String.raw`
needs_executable() { fail "$1" "$2 Put the lifeboat executable beside this script."; }
need() { command -v "$1" >/dev/null || fail 1 "no $1 is on PATH. Install it, or put the lifeboat executable beside this script."; }
to_do() { if [ -n "$check" ]; then echo "To do: $2"; else fail 1 "$1 Nothing was changed. $2"; fi; }
refuse_data() {
  for db in "$dir"/member/snap/db "$dir"/*/member/snap/db; do
    [ -e "$db" ] || continue
    need flock
    flock -n -s 0 <"$db" || to_do "etcd is running on $dir." "Stop the etcd that is running on $dir."
  done
  if [ -e "$dir/member" ]; then
    [ -r "$dir/member" ] || fail 1 "this user may not read $dir/member. Run this as root."
    [ -n "$force" ] || to_do "$dir holds data." "Add --force, to move the data in $dir aside."
  elif ls "$dir" 2>/dev/null | grep -q -v '^lost+found$'; then needs_executable 1 "$dir holds files that are not etcd's."
  fi
}
for tool in zstd sha256sum etcdutl #{recipients:+age}; do need "$tool"; done
refuse_data
if [ -n "$wal" ] || { [ -e "$dir/member/snap/db" ] && [ ! -e "$dir/member/wal" ]; }; then
  needs_executable 2 "this member keeps its WAL elsewhere, which WAL_DIR must name."
fi
if [ -n "$recipients" ]; then
  key=$(printf '%s\n' "$identities" | while IFS= read -r file; do
    for own in $(age-keygen -y "$file" || true); do case " $recipients " in *" $own "*) printf '%s\n' "$file"; break 2 ;; esac; done
  done)
  [ -n "$key" ] || fail 6 "age finds no identity of $recipients in $LIFEBOAT_IDENTITY."
fi

# A rename cannot leave a mount, so the work is done inside the data directory, if there is one yet.
home=$dir
while [ ! -d "$home" ]; do home=$(dirname "$home"); done
work=$home/.lifeboat-script-$member
rm -rf "$work"
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
mkdir "$work"
[ "$(df -Pk "$work" | awk 'NR == 2 { print $4 }')" -ge "$need_kib" ] || fail 1 "$home needs $need_kib KiB free."

if [ ! -f "$packed" ]; then
  need curl
  packed=$work/download
  printf 'url = "%s"\n' "$link" | curl --config - --fail --silent --show-error --retry 5 --speed-limit 1 --speed-time 60 --output "$packed" ||
    fail 5 "the download failed. The link ends by $expires; run \"lifeboat plan\" again, and use the new scripts on every member."
fi
decrypt() { if [ -n "$recipients" ]; then age --decrypt --identity "$key"; else cat; fi; }
decrypt <"$packed" | zstd --decompress --quiet >"$work/snapshot.db" || fail 5 "the download is damaged."
rm -f "$work/download"
[ "$(sha256sum <"$work/snapshot.db" | cut -d ' ' -f 1)" = "$sha256" ] || fail 5 "the snapshot does not match its SHA-256."
as_member etcdutl snapshot restore "$work/snapshot.db" --data-dir "$work/data" >"$work/log" 2>&1 ||
  { tail -n 5 "$work/log" >&2; fail 1 "etcdutl failed. $dir is as it was."; }
[ -z "$warnings" ] || printf '%s\n' "$warnings" >&2
if [ -n "$check" ]; then
  echo "The check passed, and nothing was changed. This would restore $member into $dir."
  exit
fi

mkdir -p "$dir"
[ "$(id -u)" != 0 ] || chown -R "$(owner_of "$dir")" "$work/data"
sync
refuse_data
if [ -e "$dir/member" ]; then
  aside=$dir/.before-restore-$(date -u +%Y%m%dT%H%M%SZ)
  mkdir "$aside"
  mv "$dir/member" "$aside/"
  echo "The earlier data is now in $aside."
fi
mv "$work/data/member" "$dir/member"
sync
echo "Restored into $dir. Start etcd when every member is restored."
`;

// The shell's `${` is written as `#{` above, so that JavaScript leaves it alone.
export const SCRIPT_BODY = (WITH_EXECUTABLE + WITH_STOCK_TOOLS).replaceAll('#{', '${');
