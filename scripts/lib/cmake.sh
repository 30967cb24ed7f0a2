# Sourced after tools.sh: configures the CMake build that the tests use.
# TENON_PROFILE=dev picks cargo's quick profile; TENON_LIBRARY names a library that is already built.

source "$ROOT/scripts/lib/vendors.sh"

PROFILE="${TENON_PROFILE:-release}"
BUILD="$ROOT/build/$PROFILE"
JOBS="${TENON_JOBS:-$(getconf _NPROCESSORS_ONLN)}"
LIBRARY="${TENON_LIBRARY:-${CARGO_TARGET_DIR:-$ROOT/target}/${PROFILE/#dev/debug}/libtvm_ffi.so}"

# Brings $LIBRARY up to date.
build_library() {
  [ -n "${TENON_LIBRARY:-}" ] || (cd "$ROOT" && cargo build --locked --profile "$PROFILE")
}

# configure_tests [CMAKE-ARG...]
# shellcheck disable=SC2120
configure_tests() {
  need_upstream
  need_vendor_headers
  want_vendor_libraries
  cmake -S "$ROOT" -B "$BUILD" -G Ninja --log-level=WARNING -DTENON_BUILD_TESTS=ON \
    "${VENDOR_HEADERS[@]}" \
    -DTENON_CARGO_PROFILE="$PROFILE" -DTENON_LIBRARY="${TENON_LIBRARY:-}" -DTENON_TOOLS="$TOOLS" \
    -DTENON_UPSTREAM_WHEEL="$UPSTREAM_WHEEL" -DTENON_UPSTREAM_SDIST="$UPSTREAM_SDIST" \
    "$@" >/dev/null
}

# ctest_pattern NAME...: a regular expression for the tests of these areas (`device`) or programs
# (`device/copies`). A test's name may also hold a driver's, as in device/cuda13/copies.
ctest_pattern() {
  local IFS='|'
  echo "(${*//\//\/(.*\/)?})(/|\$)"
}
