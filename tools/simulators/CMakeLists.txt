# The simulated drivers. CUDA's and HIP's are each built against one version of the real header:
#   sim_cuda12  sim_cuda13  sim_hip6  sim_hip7
#   sim_cuda_incomplete (no cuGraphLaunch)  sim_hip_incomplete (no hipGetDevicePropertiesR0600)
# Ascend's are built against our own declarations:
#   sim_ascend             every function
#   sim_ascend_old         an older CANN: no capture, kernel binaries, 32-bit fills or device facts
#   sim_ascend_incomplete  no aclrtStreamWaitEvent
# A test names one in TENON_CUDA_LIBRARY or TENON_HIP_LIBRARY, as $<TARGET_FILE:sim_cuda13>, and
# links sim_control for sim.h and the headers of ../hsa.
# scripts/lib/vendors.sh installs the headers.

add_custom_target(simulators)
add_library(sim_control INTERFACE)
target_include_directories(sim_control INTERFACE . ../hsa)
target_link_libraries(sim_control INTERFACE ${CMAKE_DL_LIBS})

function(sim_objects target)
  add_library(${target} OBJECT ${ARGN})
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE
    -O1 -g1 -fno-strict-aliasing -Wall -Wextra -Werror -Wmissing-prototypes)
endfunction()

# Like a real driver, it is never unloaded.
function(sim_library target front)
  add_library(${target} SHARED $<TARGET_OBJECTS:sim_core> $<TARGET_OBJECTS:${front}>)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
  add_dependencies(simulators ${target})
endfunction()

function(sim_library_without target front symbol)
  sim_library(${target} ${front})
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  file(CONFIGURE OUTPUT "${script}" CONTENT "{ local: ${symbol}; };\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
endfunction()

sim_objects(sim_core
  capture.c control.c copy.c device.c driver.c event.c graph.c image.c kernel.c memory.c nodes.c
  parameters.c peer.c stream.c table.c)
set(cuda_sources cuda.c cuda_green.c cuda_tensor_map.c)
set(hip_sources hip.c)

foreach(name cuda12 cuda13 hip6 hip7)
  string(TOUPPER "TENON_${name}_INCLUDE" folder)
  if(NOT IS_DIRECTORY "${${folder}}")
    message(FATAL_ERROR "${folder} names no folder of headers; scripts/test installs them")
  endif()
  string(REGEX REPLACE "[0-9]" "" vendor ${name})
  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers SYSTEM INTERFACE "${${folder}}")
  if(vendor STREQUAL hip)
    target_compile_definitions(${name}_headers INTERFACE __HIP_PLATFORM_AMD__)
  endif()
  sim_objects(sim_${name}_front ${${vendor}_sources})
  target_link_libraries(sim_${name}_front PRIVATE ${name}_headers)
  sim_library(sim_${name} sim_${name}_front)
endforeach()

sim_library_without(sim_cuda_incomplete sim_cuda13_front cuGraphLaunch)
sim_library_without(sim_hip_incomplete sim_hip6_front hipGetDevicePropertiesR0600)

sim_objects(sim_ascend_front
  ascend/devices.c ascend/kernels.c ascend/memory.c ascend/streams.c)
target_link_libraries(sim_ascend_front PRIVATE sim_control)
sim_library(sim_ascend sim_ascend_front)
sim_library_without(sim_ascend_incomplete sim_ascend_front aclrtStreamWaitEvent)
string(JOIN "; " newer aclmdlRI* aclrtBinary* aclrtFunction* aclrtLaunch* aclrtMemsetD32Async
       aclrtGetDeviceInfo aclrtPointerGetAttributes)
sim_library_without(sim_ascend_old sim_ascend_front "${newer}")
