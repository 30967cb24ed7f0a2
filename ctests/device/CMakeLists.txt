# Each program here runs on whichever device TENON_DEVICE names, a real GPU too: device/<driver>/x.
# Those in simulated/ need a simulator's controls: device/simulated/<driver>/x.

set(cpu_environment TENON_DEVICE=cpu)
foreach(driver cuda12 cuda13)
  set(${driver}_environment TENON_DEVICE=cuda "TENON_CUDA_LIBRARY=$<TARGET_FILE:sim_${driver}>")
endforeach()
foreach(driver hip6 hip7)
  set(${driver}_environment TENON_DEVICE=rocm "TENON_HIP_LIBRARY=$<TARGET_FILE:sim_${driver}>")
endforeach()
set(ascend_environment TENON_DEVICE=ascend "TENON_ASCEND_LIBRARY=$<TARGET_FILE:sim_ascend>")
add_dependencies(kernels.device sim_ascend)
add_dependencies(
  kernels.device sim_cuda12 sim_cuda13 sim_hip6 sim_hip7 sim_cuda_incomplete sim_hip_incomplete)

# add_runs(<prefix> <sources> <drivers> <those of them that also run under valgrind>)
function(add_runs prefix sources drivers under_valgrind)
  foreach(source IN LISTS sources)
    get_filename_component(file "${source}" NAME_WE)
    tenon_add_program("${source}" name target)
    target_link_libraries(${target} PRIVATE sim_control)
    foreach(driver IN LISTS drivers)
      set(plain NO_VALGRIND)
      if(driver IN_LIST under_valgrind)
        set(plain "")
      endif()
      tenon_add_run(
        ${prefix}/${driver}/${file} ${target} ${plain} ENVIRONMENT ${${driver}_environment})
    endforeach()
  endforeach()
endfunction()

file(GLOB anywhere CONFIGURE_DEPENDS *.c)
add_runs(device "${anywhere}" "cpu;cuda12;cuda13;hip6;hip7;ascend" "cpu;cuda13")
file(GLOB simulated CONFIGURE_DEPENDS simulated/*.c)
add_runs(device/simulated "${simulated}" "cuda12;cuda13;hip6;hip7;ascend" hip7)

# These choose their own drivers.
foreach(file selection vendors)
  tenon_add_program(both/${file}.c name target)
  target_link_libraries(${target} PRIVATE sim_control)
  tenon_add_run(
    ${name} ${target} ARGS $<TARGET_FILE:sim_cuda13> $<TARGET_FILE:sim_hip6>
    $<TARGET_FILE:sim_cuda_incomplete> $<TARGET_FILE:sim_hip_incomplete>)
endforeach()

# The example, with a body for its kernel where the GPU is simulated.
tenon_add_program(example/define_kernel.c name target)
target_sources(${target} PRIVATE "${PROJECT_SOURCE_DIR}/examples/devices/host.c")
target_link_libraries(${target} PRIVATE sim_control)
foreach(driver cpu cuda13)
  tenon_add_run(
    device/example/${driver} ${target} NO_VALGRIND
    ARGS "${PROJECT_SOURCE_DIR}/examples/devices/axpy.ptx" ENVIRONMENT ${${driver}_environment})
endforeach()
# It has no kernel for an NPU, and must not run the CPU's loop on that device's memory.
tenon_add_run(device/example/ascend ${target} NO_VALGRIND ENVIRONMENT ${ascend_environment})
set_tests_properties(device/example/ascend PROPERTIES PASS_REGULAR_EXPRESSION "no kernel for this device")
