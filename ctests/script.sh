# Sourced by the tests that are scripts. CTest gives them SOURCE (the checkout), BUILD (CMake's
# folder), LIBRARY, UPSTREAM_WHEEL and UPSTREAM_SDIST. Each starts in an empty folder outside the
# checkout, with a space in its path.
set -euo pipefail
source "$SOURCE/scripts/lib/repository.sh"

WORK="$(mktemp -d -t 'tenon test.XXXXXX')"
trap 'rm -rf "$WORK"' EXIT
cd "$WORK"

STRICT=(-Wall -Wextra -Werror)
LINK=("$LIBRARY" -Xlinker -rpath -Xlinker "$(dirname "$LIBRARY")")

fail() {
  echo "failed: $*" >&2
  exit 1
}

# need COMMAND...: skips the test unless each is installed.
need() {
  local tool
  for tool in "$@"; do
    command -v "$tool" >/dev/null || { echo "skipped: $tool is not installed" && exit 77; }
  done
}

# expect_output TEXT COMMAND...: the command succeeds, and prints exactly that.
expect_output() {
  local output
  output="$("${@:2}")"
  [ "$output" = "$1" ] || fail "$2 printed:"$'\n'"$output"$'\n'"in place of:"$'\n'"$1"
}

# block PAGE LANGUAGE [N]: the page's first, or Nth, block of code in that language.
block() {
  awk -v start='```'"$2" -v n="${3:-1}" \
    '$0 == "```" && on { exit } on; $0 == start && --n == 0 { on = 1 }' "$SOURCE/$1"
}

repository_of_source() { repository_of "$SOURCE" "$1"; }

# Sets PREFIX to an installed Tenon that has been moved since.
install_tenon() {
  cmake --install "$BUILD" --prefix "$WORK/first" >/dev/null
  PREFIX="$WORK/moved prefix"
  mv "$WORK/first" "$PREFIX"
  PREFIX_LIB="$(dirname "$(find "$PREFIX" -name libtvm_ffi.so)")"
}
