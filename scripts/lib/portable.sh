# Sourced after cmake.sh: builds for glibc 2.28, on x86-64 or aarch64, with conda-forge's compilers.

OLDEST_GLIBC=2.28
PORTABLE_TARGET_DIR="$ROOT/target/portable"

# conda_compiler FOLDER PACKAGE...: without the run path that it would add to all that it links.
conda_compiler() {
  conda_prefix "$@" &&
    find "$1/prefix/lib/gcc" -name '*specs' -exec sed -i -E 's/-rpath [^ }]+//g' {} +
}

# use_portable_toolchain ARCH: sets TRIPLE, COMPILERS (a prefix of their paths), SYSROOT and
# PORTABLE_CARGO, a command that runs `cargo build` with them.
use_portable_toolchain() {
  command -v micromamba >/dev/null ||
    fail "the compilers for glibc $OLDEST_GLIBC are installed with micromamba, which is not on PATH"
  local arch="$1" platform="linux-${1#x86_}" flags=() variables=()
  [[ "$arch" =~ ^(x86_64|aarch64)$ ]] || fail "the architectures are x86_64 and aarch64, not $arch"
  once "gcc-$arch" conda_compiler "gxx_impl_$platform=14.3" "sysroot_$platform=$OLDEST_GLIBC" ||
    fail "could not install the compilers for $arch"
  TRIPLE="$arch-unknown-linux-gnu"
  COMPILERS="$TOOLS/gcc-$arch/prefix/bin/$arch-conda-linux-gnu"
  SYSROOT="$TOOLS/gcc-$arch/prefix/$arch-conda-linux-gnu/sysroot"

  # Without a standard library for the target, cargo builds one, through unstable interfaces.
  if [ ! -d "$(rustc --print target-libdir --target "$TRIPLE")" ]; then
    once rust-src conda_prefix --no-deps "rust-src=$(rustc --version | cut -d' ' -f2)" ||
      fail "could not install Rust's source; try \`rustup target add $TRIPLE\`"
    flags+=(-Zbuild-std)
    variables+=(RUSTC_BOOTSTRAP=1
      "__CARGO_TESTS_ONLY_SRC_ROOT=$TOOLS/rust-src/prefix/lib/rustlib/src/rust/library")
  fi

  # Panic messages name source files, and must not name this machine's folders. The last match wins.
  local remap="--remap-path-prefix" name="${TRIPLE//-/_}"
  local rust=("$remap=$ROOT=tenon" "$remap=$TOOLS=tools" "$remap=${CARGO_HOME:-$HOME/.cargo}=cargo")
  PORTABLE_CARGO=(env "${variables[@]}"
    "CC_$name=$COMPILERS-gcc" "CXX_$name=$COMPILERS-g++" "AR_$name=$COMPILERS-ar"
    "CARGO_TARGET_${name^^}_LINKER=$COMPILERS-gcc"
    "CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${rust[*]}")"
    cargo build --locked --target "$TRIPLE"
    --target-dir "$PORTABLE_TARGET_DIR" "${flags[@]}")
}
