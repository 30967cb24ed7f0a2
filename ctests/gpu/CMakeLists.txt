# What tests the GPU back ends, apart from the device suite itself (docs/gpu-check.md).
# The target `area.gpu.<folder>` builds one folder.
foreach(folder sim vendors check)
  add_custom_target(area.gpu.${folder})
  add_dependencies(area.gpu.${folder} tenon_cargo)
  add_dependencies(area.gpu area.gpu.${folder})
  add_subdirectory(${folder})
endforeach()
