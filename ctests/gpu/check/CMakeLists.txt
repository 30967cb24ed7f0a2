# The programs of the GPU check, and the folder that scripts/gpu-check installs them into. They are
# no CTest tests: that folder's run.sh runs them.

set(programs probe_cuda12 device_bench tilelang_host)
foreach(source kernels.c serving.c)
  tenon_add_program(${source} name target)
  target_link_libraries(${target} PRIVATE sim_control cuda12_headers)
  list(APPEND programs ${target})
endforeach()

add_library(kernel_bodies MODULE kernel_bodies.c "${tenon_ctests}/packages/hosts/matmul_body.c")
target_link_libraries(kernel_bodies PRIVATE sim_control)
add_library(null_driver MODULE "${PROJECT_SOURCE_DIR}/bench/null_driver.c")
add_executable(device_bench "${PROJECT_SOURCE_DIR}/bench/device.c")
target_link_libraries(device_bench PRIVATE tenon::tenon ${CMAKE_DL_LIBS})
add_executable(tilelang_host "${PROJECT_SOURCE_DIR}/examples/tilelang/host.c")
target_link_libraries(tilelang_host PRIVATE tenon::tenon)
foreach(target kernel_bodies null_driver device_bench tilelang_host)
  target_compile_options(${target} PRIVATE -O2 -Wall -Wextra -Werror)
endforeach()

# Keeps the benchmark and its driver working. No time is judged.
tenon_add_run(gpu/check/benchmark_runs device_bench NO_VALGRIND
  ARGS --quick ENVIRONMENT TENON_CUDA_LIBRARY=$<TARGET_FILE:null_driver>)

list(TRANSFORM portable_device_tests PREPEND device. OUTPUT_VARIABLE suite)
add_dependencies(area.gpu.check sim_cuda13 kernel_bodies null_driver ${programs} ${suite})

# Installing also drops each program's path to the build folder.
set(only COMPONENT gpu-check EXCLUDE_FROM_ALL)
install(TARGETS ${suite} DESTINATION suite ${only})
install(TARGETS ${programs} DESTINATION bin ${only})
install(TARGETS sim_cuda13 kernel_bodies DESTINATION simulator ${only})
install(PROGRAMS run.sh DESTINATION . ${only})
file(GLOB python_programs CONFIGURE_DEPENDS *.py)
install(FILES ${python_programs} kernels.cu kernels.ptx DESTINATION . ${only})
