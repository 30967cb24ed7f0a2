tenon_add_folder(.)

# The same library, with every import bound as it is loaded.
target_link_options(tvm_runtime.kernels.imports_now PRIVATE LINKER:-z,now)

foreach(file payloads launches)
  tenon_add_program(gpu/${file}.cc name target)
  target_link_libraries(${target} PRIVATE sim_control)
  add_dependencies(${target} sim_cuda13 sim_hip7)
  tenon_add_run(${name}/cuda13 ${target} ENVIRONMENT "TENON_CUDA_LIBRARY=$<TARGET_FILE:sim_cuda13>")
  tenon_add_run(
    ${name}/hip7 ${target} NO_VALGRIND ENVIRONMENT "TENON_HIP_LIBRARY=$<TARGET_FILE:sim_hip7>")
endforeach()
