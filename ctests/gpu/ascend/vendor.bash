# Sourced by the tests that install files of Huawei's or built by its tools.
source "$SOURCE/scripts/lib/tools.sh"
source "$SOURCE/scripts/lib/vendors.sh"
source "$SOURCE/ctests/script.sh"

HERE="$SOURCE/ctests/gpu/ascend"
SIMULATOR="$BUILD/tools/simulators/libsim_ascend.so"

# need_wheel_folder NAME REQUIREMENT INSIDE: sets FOLDER, or skips the test.
need_wheel_folder() {
  [ "${TENON_TEST_VENDORS:-}" = 1 ] || { echo "skipped: TENON_TEST_VENDORS is not 1" && exit 77; }
  need_build_tools
  PIP_PLATFORM=manylinux_2_34_x86_64 once "$1" wheel_folder "$2" "$3" || fail "could not install $2"
  FOLDER="$TOOLS/$1/include"
}
