# A C project fetches Tenon from a git URL, and builds it with cargo inside its own build folder.
source "$SOURCE/ctests/script.sh"
need git

repository_of_source origin
mkdir project

cp "$SOURCE"/examples/rms_norm/{kernel,host}.c "$UPSTREAM_SDIST/examples/stable_c_abi/src/load.c" \
  project
cat >project/CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.21)
project(user LANGUAGES C)
include(FetchContent)
FetchContent_Declare(tenon GIT_REPOSITORY "file://$WORK/origin" GIT_TAG main)
FetchContent_MakeAvailable(tenon)
add_library(kernel MODULE kernel.c)
target_link_libraries(kernel PRIVATE tenon::tenon m)
add_executable(host host.c)
target_link_libraries(host PRIVATE tenon::tenon)
add_executable(load load.c)
target_link_libraries(load PRIVATE tenon::compat)
CMAKE

# The quickest build that there is: only the wiring is under test.
unset CARGO_TARGET_DIR
export CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
cmake -S project -B build -G Ninja -DTENON_CARGO_PROFILE=dev
cmake --build build
build/host build/libkernel.so
[[ "$(ldd build/host)" == *"libtvm_ffi.so => $WORK/build/"* ]] || fail "it loads another library"
written="$(git -C build/_deps/tenon-src status --porcelain --ignored)"
[ -z "$written" ] || fail "the build wrote among its sources: $written"
