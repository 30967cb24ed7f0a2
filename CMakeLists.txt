# Builds libtvm_ffi.so with cargo, and offers it as the targets tenon::tenon and tenon::compat.
cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS Cargo.toml tenon_version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" tenon_version "${tenon_version}")
project(tenon VERSION ${tenon_version} LANGUAGES C CXX)

set(TENON_CARGO_PROFILE release CACHE STRING "The cargo profile to build: release or dev")
set(TENON_LIBRARY "$ENV{TENON_LIBRARY}" CACHE FILEPATH
    "A libtvm_ffi.so to use as it is, in place of running cargo")
set(TENON_COMMAND "$ENV{TENON_COMMAND}" CACHE FILEPATH
    "A tenon command to install, in place of the one beside the library")
option(TENON_BUILD_TESTS "Build the tests and examples (scripts/test sets this up)" OFF)

include(cmake/Cargo.cmake)
include(cmake/Targets.cmake)

if(TENON_LIBRARY)
  set(tenon_library "${TENON_LIBRARY}")
  add_custom_target(tenon_cargo)
else()
  tenon_build_with_cargo(tenon_cargo tenon_library)
endif()
tenon_define_targets("${tenon_library}" "${PROJECT_SOURCE_DIR}/include" GLOBAL)
add_dependencies(tenon::tenon tenon_cargo)
include(cmake/Install.cmake)

if(TENON_BUILD_TESTS)
  enable_testing()
  include(cmake/Tests.cmake)
  add_subdirectory(tools/simulators)
  add_subdirectory(tools/hsa)
  add_subdirectory(tools/probe)
  add_subdirectory(ctests)
  add_subdirectory(tools/gpu-check) # after ctests, whose device suite it installs
endif()
