# The tests that only Ascend needs, and those of its simulator.

add_executable(sim_ascend_rules rules.c)
target_compile_options(sim_ascend_rules PRIVATE -O0 -Wall -Wextra -Werror)
target_link_libraries(sim_ascend_rules PRIVATE sim_ascend sim_control Threads::Threads)
add_dependencies(area.gpu.ascend sim_ascend_rules)
tenon_add_run(gpu/ascend/rules sim_ascend_rules NO_VALGRIND ARGS $<TARGET_FILE:sim_ascend>)

add_library(torch_npu MODULE torch_npu.c)

foreach(file backend older selection load_binaries fork_during_search)
  tenon_add_program(${file}.c name target)
  target_link_libraries(${target} PRIVATE sim_control)
  add_dependencies(${target} sim_ascend sim_ascend_old sim_ascend_incomplete sim_cuda13 torch_npu)
  add_dependencies(area.gpu.ascend ${target})
endforeach()

set(simulator TENON_DEVICE=ascend "TENON_ASCEND_LIBRARY=$<TARGET_FILE:sim_ascend>")
tenon_add_run(gpu/ascend/backend gpu.ascend.backend
  ENVIRONMENT ${simulator} "TORCH_NPU_LIBRARY=$<TARGET_FILE:torch_npu>")
tenon_add_run(gpu/ascend/older/chip gpu.ascend.older NO_VALGRIND
  ARGS chip ENVIRONMENT ${simulator} TENON_SIM_ASCEND=version=1)
tenon_add_run(gpu/ascend/older/inference_chip gpu.ascend.older NO_VALGRIND
  ARGS chip ENVIRONMENT ${simulator} TENON_SIM_ASCEND=version=4)
tenon_add_run(gpu/ascend/older/cann gpu.ascend.older NO_VALGRIND
  ARGS cann ENVIRONMENT TENON_DEVICE=ascend "TENON_ASCEND_LIBRARY=$<TARGET_FILE:sim_ascend_old>")
tenon_add_run(gpu/ascend/fork_during_search gpu.ascend.fork_during_search NO_VALGRIND)
tenon_add_run(gpu/ascend/selection gpu.ascend.selection NO_VALGRIND
  ARGS $<TARGET_FILE:sim_ascend> $<TARGET_FILE:sim_ascend_incomplete> $<TARGET_FILE:sim_cuda13>)

tenon_add_script("${CMAKE_CURRENT_SOURCE_DIR}/huawei_headers.sh")
tenon_add_script("${CMAKE_CURRENT_SOURCE_DIR}/real_kernels.sh")
