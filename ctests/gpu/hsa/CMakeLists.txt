# Tests on AMD's real HIP 6 and HIP 7 runtimes, over a stand-in for the layer beneath them
# (stand_in.h). scripts/lib/vendors.sh installs the runtimes.
#
# `hip6 PROGRAM` and `hip7 PROGRAM`, in this folder of the build, run any program on them. A later
# area can also depend on hsa_stand_in and set ${hsa_environment}, which selects HIP 6, and is empty
# where that is missing.

function(skip name reason)
  add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${reason}'; exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

unset(hsa_environment CACHE)
set(here "${CMAKE_CURRENT_BINARY_DIR}")
set(hip6 "${TENON_TOOLS}/hip-libraries/prefix")
if(NOT EXISTS "${hip6}/../.installed")
  skip(gpu/hsa "TENON_TEST_VENDORS=1 installs HIP")
  return()
endif()

add_library(hsa_stand_in MODULE
  agents.c blits.c code.c copies.c memory.c queues.c signals.c threads.c)
set_target_properties(hsa_stand_in PROPERTIES C_STANDARD 23 C_VISIBILITY_PRESET hidden)
target_compile_definitions(hsa_stand_in PRIVATE _GNU_SOURCE)
target_compile_options(hsa_stand_in PRIVATE -O1 -g1 -fno-strict-aliasing -Wall -Wextra -Werror)
target_include_directories(hsa_stand_in SYSTEM PRIVATE "${hip6}/include")
target_link_libraries(hsa_stand_in PRIVATE sim_control Threads::Threads)
tenon_add_program(write_hsaco.c name write_hsaco)
add_dependencies(area.gpu.hsa hsa_stand_in ${write_hsaco})

# add_runtime(<hip6 or hip7> <shell command that runs "$@" on it>)
function(add_runtime runtime command)
  set(launcher "${here}/${runtime}")
  file(WRITE "${launcher}" "#!/bin/sh\nexport TENON_DEVICE=rocm\n${command} \"$@\"\n")
  file(CHMOD "${launcher}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  foreach(file IN LISTS portable_device_tests)
    add_test(NAME gpu/hsa/${runtime}/${file} COMMAND "${launcher}" $<TARGET_FILE:device.${file}>)
    add_dependencies(area.gpu.hsa device.${file})
  endforeach()
  add_test(
    NAME gpu/hsa/${runtime}/simulator_agrees
    COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/simulator_agrees.sh" "${launcher}"
            $<TARGET_FILE:${write_hsaco}> $<TARGET_FILE:probe_hip6> $<TARGET_FILE:sim_${runtime}>)
  add_dependencies(area.gpu.hsa probe_hip6 sim_${runtime})
  foreach(test IN LISTS portable_device_tests ITEMS simulator_agrees)
    set_tests_properties(gpu/hsa/${runtime}/${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endforeach()
endfunction()

# The loader splits LD_PRELOAD at spaces, so it is given bare names. HIP 6 needs the newer
# libstdc++ beside it, and Tenon would bring in the system's first.
file(CREATE_LINK "${hip6}/lib/libstdc++.so.6" "${here}/libstdc++.so.6" SYMBOLIC)
set(hsa_environment
  "LD_LIBRARY_PATH=${here}" LD_PRELOAD=libhsa_stand_in.so
  "TENON_HIP_LIBRARY=${hip6}/lib/libamdhip64.so.6" TENON_DEVICE=rocm CACHE INTERNAL "")
list(JOIN hsa_environment "' '" quoted)
add_runtime(hip6 "exec env '${quoted}'")

# HIP 7 needs the newer glibc that came with it, so that one's loader runs the program.
set(hip7 "${TENON_TOOLS}/hip7-libraries/prefix/usr/lib/x86_64-linux-gnu")
if(NOT EXISTS "${TENON_TOOLS}/hip7-libraries/.installed")
  skip(gpu/hsa/hip7 "HIP 7 could not be had from the experimental suite of Debian")
  return()
endif()
add_runtime(hip7 "TENON_HIP_LIBRARY='${hip7}/libamdhip64.so.7' exec '${hip7}/ld-linux-x86-64.so.2' \
--library-path '${hip7}:${here}' --preload libhsa_stand_in.so")
