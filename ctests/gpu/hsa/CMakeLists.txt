# Tests on AMD's real HIP 6 and HIP 7 runtimes, over the stand-in of tools/hsa.

function(skip name reason)
  add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${reason}'; exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

if(NOT hip_runtimes)
  skip(gpu/hsa "TENON_TEST_VENDORS=1 installs HIP")
  return()
endif()
if(NOT hip7 IN_LIST hip_runtimes)
  skip(gpu/hsa/hip7 "HIP 7 could not be had from the experimental suite of Debian")
endif()

tenon_add_program(write_hsaco.c name write_hsaco)
target_link_libraries(${write_hsaco} PRIVATE sim_control)
add_dependencies(area.gpu.hsa hsa_stand_in probe_hip6 ${write_hsaco})

foreach(runtime IN LISTS hip_runtimes)
  set(launcher "${PROJECT_BINARY_DIR}/tools/hsa/${runtime}")
  foreach(file IN LISTS portable_device_tests)
    add_test(NAME gpu/hsa/${runtime}/${file} COMMAND "${launcher}" $<TARGET_FILE:device.${file}>)
    add_dependencies(area.gpu.hsa device.${file})
  endforeach()
  add_test(
    NAME gpu/hsa/${runtime}/simulator_agrees
    COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/simulator_agrees.sh" "${launcher}"
            $<TARGET_FILE:${write_hsaco}> $<TARGET_FILE:probe_hip6> $<TARGET_FILE:sim_${runtime}>)
  add_dependencies(area.gpu.hsa sim_${runtime})
  foreach(test IN LISTS portable_device_tests ITEMS simulator_agrees)
    set_tests_properties(gpu/hsa/${runtime}/${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endforeach()
endforeach()
