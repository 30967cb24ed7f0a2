# The programs of the GPU check, and the folder that scripts/gpu-check installs them into. They are
# no CTest tests: that folder's run.sh runs them.

set(programs probe_cuda12 device_bench tilelang_host)
foreach(name kernels serving)
  add_executable(check_${name} ${name}.c)
  target_compile_definitions(check_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(check_${name} PRIVATE -g1 -Wall -Wextra -Werror)
  target_include_directories(check_${name} PRIVATE "${tenon_ctests}")
  target_link_libraries(
    check_${name} PRIVATE tenon::tenon Threads::Threads m sim_control cuda12_headers)
  list(APPEND programs check_${name})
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

list(TRANSFORM portable_device_tests PREPEND device. OUTPUT_VARIABLE suite)
add_custom_target(gpu_check)
add_dependencies(gpu_check sim_cuda13 kernel_bodies null_driver ${programs} ${suite})

# Installing also drops each program's path to the build folder.
set(only COMPONENT gpu-check EXCLUDE_FROM_ALL)
install(TARGETS ${suite} DESTINATION suite ${only})
install(TARGETS ${programs} DESTINATION bin ${only})
install(TARGETS sim_cuda13 kernel_bodies DESTINATION simulator ${only})
install(PROGRAMS run.sh DESTINATION . ${only})
file(GLOB python_programs CONFIGURE_DEPENDS *.py)
install(FILES ${python_programs} kernels.cu kernels.ptx DESTINATION . ${only})
