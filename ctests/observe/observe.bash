# shellcheck shell=bash
# Sourced by the scripts that observe programs/host.c.
source "$SOURCE/ctests/script.sh"
need python3

host() { "$BUILD/ctests/observe/observe.programs.host" "$@"; }
tenon() { "$(dirname "$LIBRARY")/tenon" "$@"; }

# has FILE TEXT [COUNT]: exactly that many of the file's lines, or one, hold the text.
has() {
  [ "$(grep -acF -- "$2" "$1")" = "${3:-1}" ] ||
    fail "expected ${3:-1} of '$2' in:"$'\n'"$(head -50 "$1")"
}

# exits STATUS COMMAND...: the command ends so, with all that it prints in the file `out`.
exits() {
  local status=0
  "${@:2}" >out 2>&1 || status=$?
  [ "$status" = "$1" ] || fail "${*:2} exited with $status, not $1:"$'\n'"$(cat out)"
}

# with_small_files KIB COMMAND...: as on a full disk, a write beyond that size fails.
with_small_files() (
  trap '' XFSZ
  ulimit -f "$1"
  "${@:2}"
)

# build_suspects FILE [OPTION...]
build_suspects() {
  cc -shared -fPIC -I"$SOURCE/include" "$SOURCE/ctests/observe/kernels/suspects.c" -o "$@"
}
