# Sourced by scripts/conformance, after tools.sh: installs and compiles what its checks run on.

# Sets PYTHON, an interpreter with pytest and NumPy but no tvm_ffi: each run supplies its own.
need_test_python() {
  once conformance-python python_env pytest==9.2.0 pytest-xdist==3.9.0 numpy==2.4.6 \
    ml_dtypes==0.7.0 typing-extensions==4.16.0 || fail "could not install pytest and NumPy"
  PYTHON="$TOOLS/conformance-python/bin/python"
}

# Fills $TOOLS/apache-tvm with the `tvm` package.
need_apache_tvm() {
  once apache-tvm unpack_wheel apache-tvm==0.27.0.post1 || fail "could not install Apache TVM"
}

# Fills $TOOLS/tirx with the `tvm_tirx` package, and those that it needs but NumPy and the binding.
need_tirx() {
  once tirx unpack_wheel apache-tvm-tirx==0.1.0a4 apache-tvm-ffi-orcjit==0.1.3 packaging==26.3 ||
    fail "could not install apache-tvm-tirx"
}

# unpack_gtest FOLDER: Debian's GoogleTest, unless the system has one already.
unpack_gtest() {
  echo '#include <gtest/gtest.h>' | c++ -x c++ -E - >/dev/null 2>&1 && return
  (cd "$1" && apt-get -qq download libgtest-dev && dpkg-deb -x ./*.deb . && rm ./*.deb)
}

want_gtest() { once gtest unpack_gtest; }

# unity_source FILE...: one translation unit for many test files, so that the templates they share
# are instantiated once. Several files define a private helper of the same name.
unity_source() {
  local file
  for file in "$@"; do
    printf '#define CPUNDAlloc CPUNDAlloc_%s\n' "$(basename "$file" .cc)"
    printf '#include "%s"\n#undef CPUNDAlloc\n' "$file"
  done
}

# compile_cpp_suite FOLDER VERSION: upstream's C++ tests as FOLDER/suite, with no rpath.
compile_cpp_suite() (
  cd "$1" || exit
  local tests="$UPSTREAM_SDIST/tests/cpp" gtest="$TOOLS/gtest/usr" file middle=() first
  for file in "$tests"/test*.cc; do
    case "$file" in */test_function.cc | */test_metadata.cc) ;; *) middle+=("$file") ;; esac
  done
  # The first sets a macro that the headers read; the last opens a namespace that hides `detail`.
  unity_source "$tests/test_function.cc" "${middle[@]}" "$tests/test_metadata.cc" >core.cc
  unity_source "$tests"/extra/test*.cc >extra.cc
  local compile=(c++ -std=c++20 -O0 -w -pipe -I"$UPSTREAM_WHEEL/include" -I"$gtest/include" -c)
  "${compile[@]}" core.cc &
  first=$!
  "${compile[@]}" extra.cc && wait "$first" &&
    c++ core.o extra.o -o suite -L"$UPSTREAM_WHEEL/lib" -L"$gtest/lib/$(c++ -print-multiarch)" \
      -ltvm_ffi -ltvm_ffi_testing -lgtest_main -lgtest -pthread && rm core.o extra.o
)

# Sets CPP_SUITE, the program that holds upstream's C++ tests.
need_cpp_suite() {
  want_gtest || fail "could not install GoogleTest"
  once cpp-suite compile_cpp_suite "$UPSTREAM_VERSION" || fail "could not compile the C++ suite"
  CPP_SUITE="$TOOLS/cpp-suite/suite"
}

# The last of each release, from the oldest that the Python package accepts.
OLD_BINDINGS=(0.1.9 0.1.10 0.1.11 0.1.12 0.1.13.post3 0.1.14.post1 0.1.15.post2)

# need_old_wheel RELEASE: points UPSTREAM_WHEEL at an older release.
need_old_wheel() {
  once "upstream-$1" unpack_wheel "apache-tvm-ffi==$1" || fail "could not install the $1 binding"
  UPSTREAM_WHEEL="$TOOLS/upstream-$1/tvm_ffi"
}

# need_old_sdist RELEASE: the same for UPSTREAM_SDIST.
need_old_sdist() {
  once "upstream-sdist-$1" unpack_upstream_sdist "$1" || fail "could not install $1's source"
  UPSTREAM_SDIST="$TOOLS/upstream-sdist-$1"
}

# copy_rust_suite FOLDER VERSION: upstream's crates, and the one command that their build runs.
copy_rust_suite() {
  cp -a "$UPSTREAM_SDIST/rust/." "$1" && mkdir "$1/bin" &&
    printf '#!/bin/bash\necho %q\n' "$UPSTREAM_WHEEL/lib" >"$1/bin/tvm-ffi-config" &&
    chmod +x "$1/bin/tvm-ffi-config"
}

# Sets RUST_SUITE, the folder of upstream's Rust workspace.
need_rust_suite() {
  once rust-suite copy_rust_suite "$UPSTREAM_VERSION" || fail "could not copy the Rust suite"
  RUST_SUITE="$TOOLS/rust-suite"
}

# Its build scripts run again whenever PATH changes, so PATH is always the same.
rust_suite_cargo() {
  PATH="$RUST_SUITE/bin:$(dirname "$(command -v cargo)"):/usr/bin:/bin" \
    CARGO_TARGET_DIR="$RUST_SUITE/target" CARGO_PROFILE_DEV_DEBUG=false cargo "$@"
}

# Plain 0.1.13 was withdrawn, but it alone allocates its objects through the custom allocator.
OLD_RELEASES=(0.1.0 0.1.3 0.1.7 0.1.9 0.1.12 0.1.13 0.1.13.post3 "$UPSTREAM_VERSION")

# compile_old_kernel FOLDER RELEASE: the test kernels, on that release's headers.
compile_old_kernel() {
  local package="$UPSTREAM_WHEEL" standard=c++20
  if [ "$2" != "$UPSTREAM_VERSION" ]; then
    once "upstream-$2" unpack_wheel "apache-tvm-ffi==$2" || return
    package="$TOOLS/upstream-$2/tvm_ffi" standard=c++17
  fi
  c++ -std="$standard" -O0 -Wall -Wextra -Werror -shared -fPIC -fvisibility=hidden \
    -DRELEASE="$(echo "$2" | cut -d. -f3)" -isystem "$package/include" \
    "$ROOT/tests/conformance/old_kernel.cc" -o "$1/$2.so"
}

# compile_old_kernels FOLDER SOURCE-CHECKSUM RELEASE...: two at a time.
compile_old_kernels() {
  local folder="$1" other
  shift 2
  while [ $# -gt 0 ]; do
    compile_old_kernel "$folder" "$1" &
    other=$!
    { [ $# -eq 1 ] || compile_old_kernel "$folder" "$2"; } && wait "$other" || return
    shift $(($# > 1 ? 2 : 1))
  done
}

# Sets OLD_KERNELS, a folder that holds RELEASE.so for each of OLD_RELEASES.
need_old_kernels() {
  once old-kernels compile_old_kernels "$(cksum <"$ROOT/tests/conformance/old_kernel.cc")" \
    "${OLD_RELEASES[@]}" || fail "could not compile the kernels on the old releases' headers"
  OLD_KERNELS="$TOOLS/old-kernels"
}
