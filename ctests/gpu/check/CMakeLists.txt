# The programs of the GPU check, and the folder that scripts/gpu-check installs them into. They are
# no CTest tests: that folder's run.sh runs them.

tenon_add_program(kernels.c name kernels)
target_link_libraries(${kernels} PRIVATE sim_control)
set(probe probe_cuda12)

add_library(kernel_bodies MODULE kernel_bodies.c)
target_link_libraries(kernel_bodies PRIVATE sim_control)
add_library(null_driver MODULE "${PROJECT_SOURCE_DIR}/bench/null_driver.c")
add_executable(device_bench "${PROJECT_SOURCE_DIR}/bench/device.c")
target_link_libraries(device_bench PRIVATE tenon::tenon ${CMAKE_DL_LIBS})
foreach(target kernel_bodies null_driver device_bench)
  target_compile_options(${target} PRIVATE -O2 -Wall -Wextra -Werror)
  add_dependencies(area.gpu.check ${target})
endforeach()

# Keeps the benchmark and its driver working. No time is judged.
tenon_add_run(gpu/check/benchmark_runs device_bench NO_VALGRIND
  ARGS --quick ENVIRONMENT TENON_CUDA_LIBRARY=$<TARGET_FILE:null_driver>)

# The part of the device suite that needs no simulator.
file(GLOB suite CONFIGURE_DEPENDS RELATIVE "${tenon_ctests}/device" "${tenon_ctests}/device/*.c")
list(TRANSFORM suite REPLACE "(.*)\\.c$" "device.\\1")
add_dependencies(area.gpu.check sim_cuda13 ${kernels} ${probe} ${suite})

# Installing also drops each program's path to the build folder.
set(only COMPONENT gpu-check EXCLUDE_FROM_ALL)
install(TARGETS ${suite} DESTINATION suite ${only})
install(TARGETS ${kernels} ${probe} device_bench DESTINATION bin ${only})
install(TARGETS sim_cuda13 kernel_bodies DESTINATION lib ${only})
install(PROGRAMS "${tenon_library}" DESTINATION lib RENAME libtvm_ffi.so ${only})
install(PROGRAMS run.sh DESTINATION . ${only})
install(FILES binding.py frameworks.py sharing.py kernels.cu kernels.ptx DESTINATION . ${only})
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include" DESTINATION . ${only})
install(DIRECTORY "${PROJECT_SOURCE_DIR}/python/tenon" DESTINATION python ${only}
  PATTERN __pycache__ EXCLUDE)
