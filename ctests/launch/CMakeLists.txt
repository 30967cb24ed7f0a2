tenon_add_program(functions.cc name target)
target_link_libraries(${target} PRIVATE sim_control)
add_dependencies(${target} sim_cuda13 sim_hip7)
tenon_add_run(${name}/cuda13 ${target} ENVIRONMENT "TENON_CUDA_LIBRARY=$<TARGET_FILE:sim_cuda13>")
tenon_add_run(
  ${name}/hip7 ${target} NO_VALGRIND ENVIRONMENT "TENON_HIP_LIBRARY=$<TARGET_FILE:sim_hip7>")
