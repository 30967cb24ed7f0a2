# Tests of the vendors' real libraries, which load with no GPU. Each has a process of its own, and
# skips itself unless scripts/lib/vendors.sh has installed the library.

set(cuda "${TENON_TOOLS}/cuda-libraries/prefix/cuda-compat/libcuda.so.1")
set(stub "${TENON_TOOLS}/cuda-libraries/prefix/targets/x86_64-linux/lib/stubs/libcuda.so")
set(hip "${TENON_TOOLS}/hip-libraries/prefix/lib/libamdhip64.so.6")

add_dependencies(kernels.vendors sim_cuda13 sim_hip6)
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
