# Tests of the vendors' real libraries, which load with no GPU. Each has a process of its own, and
# skips itself unless scripts/lib/vendors.sh has installed the library.

set(cuda "${TENON_TOOLS}/cuda-libraries/prefix/cuda-compat/libcuda.so.1")
set(stub "${TENON_TOOLS}/cuda-libraries/prefix/targets/x86_64-linux/lib/stubs/libcuda.so")
set(hip "${TENON_TOOLS}/hip-libraries/prefix/lib/libamdhip64.so.6")

add_dependencies(
  area.gpu.vendors sim_cuda13 sim_hip6 gpu.vendors.no_gpu gpu.vendors.symbols
  gpu.vendors.cpu_takes_over)
tenon_add_program(no_gpu.c name target)
foreach(kind cuda stub hip)
  tenon_add_run(${name}/${kind} ${target} NO_VALGRIND ARGS ${kind} "${${kind}}")
endforeach()
tenon_add_run(${name}/simulated_cuda ${target} NO_VALGRIND
  ARGS cuda $<TARGET_FILE:sim_cuda13> ENVIRONMENT TENON_SIM_CUDA=devices=0)
tenon_add_run(${name}/simulated_stub ${target} NO_VALGRIND
  ARGS stub $<TARGET_FILE:sim_cuda13> ENVIRONMENT TENON_SIM_CUDA=stub=1)
tenon_add_run(${name}/simulated_hip ${target} NO_VALGRIND
  ARGS hip $<TARGET_FILE:sim_hip6> ENVIRONMENT TENON_SIM_HIP=devices=0)

# The names come from the source that binds them.
tenon_add_program(symbols.c name target)
foreach(kind cuda stub hip)
  string(REPLACE stub cuda vendor ${kind})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/device/*.rs")
  list(FILTER sources INCLUDE REGEX "/src/device/(.*/)?${vendor}(/.*)?\\.rs$")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  set(symbols)
  foreach(source IN LISTS sources)
    file(READ "${source}" text)
    string(REGEX MATCHALL "(fn |\")(cu|hip)[A-Z][A-Za-z0-9_]*" found "${text}")
    list(TRANSFORM found REPLACE "^(fn |\")" "")
    list(APPEND symbols ${found})
  endforeach()
  list(REMOVE_DUPLICATES symbols)
  tenon_add_run(${name}/${kind} ${target} NO_VALGRIND ARGS "${${kind}}" ${symbols})
endforeach()

tenon_add_program(cpu_takes_over.c name target)
tenon_add_run(${name}/cuda ${target} NO_VALGRIND
  ARGS 2 "cuInit failed: no CUDA-capable device is detected (100)"
  ENVIRONMENT "TENON_CUDA_LIBRARY=${cuda}")
tenon_add_run(${name}/stub ${target} NO_VALGRIND
  ARGS 2 "(34)" ENVIRONMENT "TENON_CUDA_LIBRARY=${stub}")
# This HIP needs the newer libstdc++ beside it, and Tenon would bring in the system's first.
get_filename_component(folder "${hip}" DIRECTORY)
tenon_add_run(${name}/hip ${target} NO_VALGRIND
  ARGS 10 "hipInit failed: no ROCm-capable device is detected (100)"
  ENVIRONMENT "TENON_HIP_LIBRARY=${hip}" "LD_LIBRARY_PATH=${folder}")
