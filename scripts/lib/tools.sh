# Sourced by the scripts: installs pinned tools into an ignored folder, once, with no root.
# TENON_TOOLS moves that folder, so that several checkouts can share it.

ROOT="$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)"
TOOLS="${TENON_TOOLS:-$ROOT/.tools}"
UPSTREAM_VERSION=0.1.16
export PIP_DISABLE_PIP_VERSION_CHECK=1

fail() {
  echo "error: $*" >&2
  exit 1
}

# skip REASON: ends a suite or a test that cannot run on this machine.
skip() {
  echo "skipped: $*"
  exit 77
}

# once NAME COMMAND [ARG...]: has `COMMAND FOLDER ARG...` fill $TOOLS/NAME, unless the same command
# already has. The stamp is written last, so an interrupted install starts again from nothing.
once() {
  local folder="$TOOLS/$1" command="$2"
  shift 2
  local stamp="$command $* in $folder"
  mkdir -p "$TOOLS"
  (
    if command -v flock >/dev/null; then flock 9; fi
    [ "$(cat "$folder/.installed" 2>/dev/null)" = "$stamp" ] && exit 0
    echo "installing $(basename "$folder")" >&2
    rm -rf "$folder" && mkdir -p "$folder" && "$command" "$folder" "$@" >&2 9>&- &&
      echo "$stamp" >"$folder/.installed"
  ) 9>"$folder.lock"
}

# python_env FOLDER REQUIREMENT...: a virtual environment that holds the requirements.
python_env() {
  local folder="$1"
  shift
  if python3 -m venv "$folder" >/dev/null 2>&1; then
    "$folder/bin/python" -m pip install --quiet --no-compile "$@"
  else
    # Debian and Ubuntu package venv's copy of pip apart from Python.
    python3 -m pip --version >/dev/null 2>&1 ||
      fail "python3 has neither its venv module's pip nor pip itself; install one of them"
    python3 -m venv --without-pip "$folder" &&
      python3 -m pip install --quiet --no-compile --ignore-installed --target \
        "$("$folder/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" pip &&
      "$folder/bin/python" -m pip install --quiet --no-compile "$@"
  fi
}

# cargo_tool FOLDER CRATE@VERSION: unoptimised, since it takes longer to build than it ever runs.
cargo_tool() { cargo install --quiet --locked --debug --config profile.dev.debug=false --root "$@"; }

# Puts the pinned CMake and Ninja first on PATH.
need_build_tools() {
  local tool
  for tool in cargo cc c++ python3; do
    command -v "$tool" >/dev/null || fail "$tool is not on PATH"
  done
  once build python_env cmake==3.31.6 ninja==1.11.1.4 || fail "could not install CMake and Ninja"
  PATH="$TOOLS/build/bin:$PATH"
}

# unpack_wheel FOLDER REQUIREMENT...: the files of these wheels, without their dependencies.
unpack_wheel() {
  "$TOOLS/build/bin/python" -m pip install --quiet --no-compile --no-deps --only-binary :all: \
    --target "$@"
}

unpack_upstream_sdist() {
  "$TOOLS/build/bin/python" -m pip download --quiet --no-deps --no-binary apache-tvm-ffi \
    --dest "$1" "apache-tvm-ffi==$2" &&
    tar -xf "$1"/*.tar.gz -C "$1" --strip-components=1 && rm "$1"/*.tar.gz
}

# Sets UPSTREAM_WHEEL (holding include/ and lib/) and UPSTREAM_SDIST (holding tests/ and examples/).
need_upstream() {
  need_build_tools
  once upstream-wheel unpack_wheel "apache-tvm-ffi==$UPSTREAM_VERSION" &&
    once upstream-sdist unpack_upstream_sdist "$UPSTREAM_VERSION" ||
    fail "could not install apache-tvm-ffi $UPSTREAM_VERSION"
  UPSTREAM_WHEEL="$TOOLS/upstream-wheel/tvm_ffi"
  UPSTREAM_SDIST="$TOOLS/upstream-sdist"
}
