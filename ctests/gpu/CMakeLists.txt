# What tests the GPU back ends, apart from the device suite itself (docs/internals/gpu-check.md).
# The target `area.gpu.<folder>` builds one folder.

foreach(folder sim ascend vendors hsa)
  add_custom_target(area.gpu.${folder})
  add_dependencies(area.gpu.${folder} tenon_cargo)
  add_dependencies(area.gpu area.gpu.${folder})
  add_subdirectory(${folder})
endforeach()

# Keeps the GPU check's benchmark and its driver working. No time is judged.
add_dependencies(area.gpu device_bench null_driver)
tenon_add_run(gpu/benchmark_runs device_bench NO_VALGRIND
  ARGS --quick ENVIRONMENT TENON_CUDA_LIBRARY=$<TARGET_FILE:null_driver>)
