# Tests on AMD's real HIP runtime, over a stand-in for the layer beneath it (stand_in.h).
# scripts/lib/vendors.sh installs the runtime. A later area can run a program there too: it depends
# on hsa_stand_in and sets ${hsa_environment}, which is empty where the runtime is missing.

unset(hsa_environment CACHE)
set(prefix "${TENON_TOOLS}/hip-libraries/prefix")
if(NOT EXISTS "${prefix}/../.installed")
  add_test(NAME gpu/hsa COMMAND sh -c "echo skipped: TENON_TEST_VENDORS=1 installs HIP; exit 77")
  set_tests_properties(gpu/hsa PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

add_library(hsa_stand_in MODULE
  agents.c blits.c code.c copies.c memory.c queues.c signals.c threads.c)
set_target_properties(hsa_stand_in PROPERTIES C_STANDARD 23 C_VISIBILITY_PRESET hidden)
target_compile_definitions(hsa_stand_in PRIVATE _GNU_SOURCE)
target_compile_options(hsa_stand_in PRIVATE -O1 -g1 -fno-strict-aliasing -Wall -Wextra -Werror)
target_include_directories(hsa_stand_in SYSTEM PRIVATE "${prefix}/include")
target_link_libraries(hsa_stand_in PRIVATE sim_control Threads::Threads)

# The loader splits LD_PRELOAD at spaces, so it is given bare names. This HIP needs the newer
# libstdc++ beside it, and Tenon would bring in the system's first.
file(CREATE_LINK
  "${prefix}/lib/libstdc++.so.6" "${CMAKE_CURRENT_BINARY_DIR}/libstdc++.so.6" SYMBOLIC)
set(hsa_environment
  "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}" LD_PRELOAD=libhsa_stand_in.so
  "TENON_HIP_LIBRARY=${prefix}/lib/libamdhip64.so.6" TENON_DEVICE=rocm CACHE INTERNAL "")

foreach(file IN LISTS portable_device_tests)
  tenon_add_run(gpu/hsa/${file} device.${file} NO_VALGRIND ENVIRONMENT ${hsa_environment})
  add_dependencies(area.gpu.hsa device.${file})
endforeach()

tenon_add_program(write_hsaco.c name write_hsaco)
add_test(
  NAME gpu/hsa/simulator_agrees
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/simulator_agrees.sh"
          $<TARGET_FILE:${write_hsaco}> $<TARGET_FILE:probe_hip6> $<TARGET_FILE:sim_hip6>)
set_tests_properties(
  gpu/hsa/simulator_agrees PROPERTIES ENVIRONMENT "${hsa_environment}" TIMEOUT 300)
add_dependencies(area.gpu.hsa hsa_stand_in ${write_hsaco} probe_hip6 sim_hip6)
