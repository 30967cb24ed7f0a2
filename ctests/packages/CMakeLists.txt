tenon_add_folder(.)
add_dependencies(area.packages sim_cuda13 sim_hip6)
