# A stand-in for the layer beneath AMD's real HIP 6 and HIP 7 runtimes (stand_in.h), which
# scripts/lib/vendors.sh installs.
#
# `hip6 PROGRAM` and `hip7 PROGRAM`, in this folder of the build, run any program on them.
# ${hip_runtimes} names those that are installed. A test can also depend on hsa_stand_in.

set(hip_runtimes "" CACHE INTERNAL "")
set(here "${CMAKE_CURRENT_BINARY_DIR}")
set(hip6 "${TENON_TOOLS}/hip-libraries/prefix")
if(NOT EXISTS "${hip6}/../.installed")
  return()
endif()

add_library(hsa_stand_in MODULE
  agents.c blits.c code.c copies.c memory.c queues.c signals.c threads.c)
set_target_properties(hsa_stand_in PROPERTIES C_STANDARD 23 C_VISIBILITY_PRESET hidden)
target_compile_definitions(hsa_stand_in PRIVATE _GNU_SOURCE)
target_compile_options(hsa_stand_in PRIVATE -O1 -g1 -fno-strict-aliasing -Wall -Wextra -Werror)
target_include_directories(hsa_stand_in SYSTEM PRIVATE "${hip6}/include")
target_link_libraries(hsa_stand_in PRIVATE sim_control Threads::Threads)

# add_runtime(<hip6 or hip7> <shell command that runs "$@" on it>)
function(add_runtime runtime command)
  set(launcher "${here}/${runtime}")
  file(WRITE "${launcher}" "#!/bin/sh\nexport TENON_DEVICE=rocm\n${command} \"$@\"\n")
  file(CHMOD "${launcher}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(hip_runtimes ${hip_runtimes} ${runtime} CACHE INTERNAL "")
endfunction()

# The loader splits LD_PRELOAD at spaces, so it is given bare names. HIP 6 needs the newer
# libstdc++ beside it, and Tenon would bring in the system's first.
file(CREATE_LINK "${hip6}/lib/libstdc++.so.6" "${here}/libstdc++.so.6" SYMBOLIC)
add_runtime(hip6 "exec env 'LD_LIBRARY_PATH=${here}' LD_PRELOAD=libhsa_stand_in.so \
'TENON_HIP_LIBRARY=${hip6}/lib/libamdhip64.so.6'")

# HIP 7 needs the newer glibc that came with it, so that one's loader runs the program.
set(hip7 "${TENON_TOOLS}/hip7-libraries/prefix/usr/lib/x86_64-linux-gnu")
if(EXISTS "${TENON_TOOLS}/hip7-libraries/.installed")
  add_runtime(hip7 "TENON_HIP_LIBRARY='${hip7}/libamdhip64.so.7' exec \
'${hip7}/ld-linux-x86-64.so.2' --library-path '${hip7}:${here}' --preload libhsa_stand_in.so")
endif()
