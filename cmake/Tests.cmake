# Turns the folders of ctests/ into CTest tests. A test is named by its path: `function/registry`.
# Each has a twin under valgrind, `valgrind/function/registry`, with the label `valgrind`.

set(TENON_UPSTREAM_WHEEL "" CACHE PATH "The tvm_ffi folder of upstream's unpacked wheel")
set(TENON_UPSTREAM_SDIST "" CACHE PATH "Upstream's unpacked source distribution")
set(TENON_TOOLS "" CACHE PATH "The folder where the scripts install pinned tools")
if(NOT EXISTS "${TENON_UPSTREAM_WHEEL}/include" OR NOT EXISTS "${TENON_UPSTREAM_SDIST}/examples")
  message(FATAL_ERROR "The tests need upstream's headers and examples. Run scripts/test.")
endif()

find_package(Threads REQUIRED)
find_program(TENON_VALGRIND valgrind)

set(tenon_ctests "${PROJECT_SOURCE_DIR}/ctests")
# The part of the device suite that needs no simulator: `streams` is the target `device.streams`.
file(GLOB portable_device_tests CONFIGURE_DEPENDS
  RELATIVE "${tenon_ctests}/device" "${tenon_ctests}/device/*.c")
list(TRANSFORM portable_device_tests REPLACE "\\.c$" "")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
# Otherwise our own headers would count as the system's, whose warnings are hidden.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)

# `ctests/a/b.c` is named `a/b`, and its target `a.b`. The target `area.a` builds all of `a`.
function(_tenon_names source out_name out_target)
  get_filename_component(source "${source}" ABSOLUTE)
  file(RELATIVE_PATH name "${tenon_ctests}" "${source}")
  string(REGEX REPLACE "\\.[a-z]+$" "" name "${name}")
  string(REPLACE / . target "${name}")
  set(${out_name} "${name}" PARENT_SCOPE)
  set(${out_target} "${target}" PARENT_SCOPE)
endfunction()

# C sees only our headers. C++ also sees upstream's, as <tvm/ffi/...>.
function(_tenon_compile_as_test target)
  string(REGEX MATCH "^[^.]+" area "${target}")
  add_dependencies(area.${area} ${target})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Werror -g1)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/include" "${tenon_ctests}")
  target_include_directories(
    ${target} SYSTEM PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${TENON_UPSTREAM_WHEEL}/include>")
  target_compile_definitions(
    ${target} PRIVATE
    _GNU_SOURCE
    "PROJECT_VERSION=\"${PROJECT_VERSION}\""
    "LIBRARY_PATH=\"${tenon_library}\""
    "KERNEL_FOLDER=\"${PROJECT_BINARY_DIR}/ctests/${area}/kernels\"")
endfunction()

# tenon_add_kernel(<source>): a library that is not linked to libtvm_ffi, as real kernels are not.
# The area's tests find it at KERNEL("<file name without extension>").
function(tenon_add_kernel source)
  _tenon_names("${source}" name target)
  get_filename_component(file "${name}" NAME)
  string(REGEX MATCH "^[^/]+" area "${name}")
  add_library(${target} MODULE "${source}")
  _tenon_compile_as_test(${target})
  set_target_properties(
    ${target} PROPERTIES
    PREFIX "" OUTPUT_NAME "${file}"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/ctests/${area}/kernels")
  add_dependencies(kernels.${area} ${target})
endfunction()

# tenon_add_program(<source> <out_name> <out_target>): builds a test program, and adds no test.
# One that uses none of the library's symbols is not linked to it, and can dlopen LIBRARY_PATH.
function(tenon_add_program source out_name out_target)
  _tenon_names("${source}" name target)
  string(REGEX MATCH "^[^/]+" area "${name}")
  add_executable(${target} "${source}")
  _tenon_compile_as_test(${target})
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  target_link_libraries(${target} PRIVATE tenon::tenon Threads::Threads m ${CMAKE_DL_LIBS})
  add_dependencies(${target} kernels.${area})
  set(${out_name} "${name}" PARENT_SCOPE)
  set(${out_target} "${target}" PARENT_SCOPE)
endfunction()

# tenon_add_run(<name> <target> [NO_VALGRIND] [ARGS <arg>...] [ENVIRONMENT <NAME=value>...]):
# one test, which runs a program. Status 77 means that it skipped itself.
function(tenon_add_run name target)
  cmake_parse_arguments(PARSE_ARGV 2 run NO_VALGRIND "" "ARGS;ENVIRONMENT")
  add_test(NAME "${name}" COMMAND ${target} ${run_ARGS})
  set_tests_properties(
    "${name}" PROPERTIES ENVIRONMENT "${run_ENVIRONMENT}" SKIP_RETURN_CODE 77 TIMEOUT 300)
  if(run_NO_VALGRIND OR NOT TENON_VALGRIND OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  # Tables that live until exit are held by inner pointers, which valgrind calls possible leaks.
  add_test(
    NAME "valgrind/${name}"
    COMMAND "${TENON_VALGRIND}" --quiet --error-exitcode=99 --fair-sched=try
            --read-inline-info=no --leak-check=full --show-leak-kinds=definite,indirect
            --errors-for-leak-kinds=definite,indirect
            "--suppressions=${tenon_ctests}/valgrind.supp" $<TARGET_FILE:${target}> ${run_ARGS})
  list(APPEND run_ENVIRONMENT UNDER_VALGRIND=1)
  set_tests_properties(
    "valgrind/${name}" PROPERTIES
    ENVIRONMENT "${run_ENVIRONMENT}" SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS valgrind)
endfunction()

# tenon_add_script(<file>): a test in bash. ctests/script.sh lists what it is told.
function(tenon_add_script file)
  if(CMAKE_CROSSCOMPILING) # They run this machine's own compilers and programs.
    return()
  endif()
  _tenon_names("${file}" name target)
  set(environment
      "SOURCE=${PROJECT_SOURCE_DIR}" "BUILD=${PROJECT_BINARY_DIR}" "LIBRARY=${tenon_library}"
      "UPSTREAM_WHEEL=${TENON_UPSTREAM_WHEEL}" "UPSTREAM_SDIST=${TENON_UPSTREAM_SDIST}")
  add_test(NAME "${name}" COMMAND bash "${file}")
  set_tests_properties(
    "${name}" PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

# tenon_add_folder(<folder>): each .c, .cc or .sh file in it is a test, and each source in its
# kernels/ folder is a kernel library.
function(tenon_add_folder folder)
  get_filename_component(folder "${folder}" ABSOLUTE)
  file(GLOB kernels CONFIGURE_DEPENDS "${folder}/kernels/*.c" "${folder}/kernels/*.cc")
  foreach(source IN LISTS kernels)
    tenon_add_kernel("${source}")
  endforeach()
  file(GLOB tests CONFIGURE_DEPENDS "${folder}/*.c" "${folder}/*.cc")
  foreach(source IN LISTS tests)
    tenon_add_program("${source}" name target)
    tenon_add_run("${name}" ${target})
  endforeach()
  file(GLOB scripts CONFIGURE_DEPENDS "${folder}/*.sh")
  foreach(script IN LISTS scripts)
    tenon_add_script("${script}")
  endforeach()
endfunction()

# tenon_add_area(<area>): a folder of ctests/, by its own CMakeLists.txt if it has one.
function(tenon_add_area area)
  add_custom_target(kernels.${area})
  add_custom_target(area.${area})
  add_dependencies(area.${area} tenon_cargo)
  if(EXISTS "${tenon_ctests}/${area}/CMakeLists.txt")
    add_subdirectory("${tenon_ctests}/${area}")
  else()
    tenon_add_folder("${tenon_ctests}/${area}")
  endif()
endfunction()
