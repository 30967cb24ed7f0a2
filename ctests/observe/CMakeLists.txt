tenon_add_folder(.)
tenon_add_program(programs/host.c name target)

add_dependencies(kernels.observe sim_cuda13 sim_hip6)
tenon_add_program(simulated/gpu.c name target)
target_link_libraries(${target} PRIVATE sim_control)
tenon_add_run(
  ${name}/cuda13 ${target}
  ENVIRONMENT TENON_DEVICE=cuda "TENON_CUDA_LIBRARY=$<TARGET_FILE:sim_cuda13>")
tenon_add_run(
  ${name}/hip6 ${target} NO_VALGRIND
  ENVIRONMENT TENON_DEVICE=rocm "TENON_HIP_LIBRARY=$<TARGET_FILE:sim_hip6>")
