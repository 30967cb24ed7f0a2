tenon_add_folder(.)
target_link_libraries(languages.kernels.axpy_body PRIVATE sim_control)
add_dependencies(kernels.languages sim_cuda13 sim_hip7)
add_dependencies(area.languages kernels.languages)
