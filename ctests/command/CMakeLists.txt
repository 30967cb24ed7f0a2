tenon_add_folder(.)
target_link_libraries(command.kernels.add PRIVATE sim_control)
add_dependencies(kernels.command sim_cuda13 sim_hip7)
add_dependencies(area.command kernels.command)
