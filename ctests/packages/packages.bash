# Sourced by the tests of real packages, which install what they use.
if [ "${TENON_TEST_VENDORS:-}" != 1 ]; then
  echo "skipped: TENON_TEST_VENDORS=1 installs and tests real packages"
  exit 77
fi
source "$SOURCE/scripts/lib/tools.sh"
source "$SOURCE/scripts/lib/packages.sh"
source "$SOURCE/ctests/script.sh"

HERE="$SOURCE/ctests/packages"
SIMULATORS="$BUILD/tools/simulators"

# build_host OUTPUT SOURCE...: a C or C++ program on Tenon.
build_host() {
  local compiler=(cc)
  [[ "$2" != *.cc ]] || compiler=(c++ -std=c++17)
  "${compiler[@]}" "${STRICT[@]}" -D_GNU_SOURCE -I"$SOURCE/include" -I"$SOURCE/ctests" \
    -I"$SOURCE/tools/simulators" -I"$SOURCE/tools/hsa" -o "$@" "${LINK[@]}" -ldl -pthread
}
