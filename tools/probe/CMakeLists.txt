# The probe, for each vendor: probe_cuda12 and probe_hip6. ctests/gpu/hsa and ../gpu-check compare
# what it prints on a real driver and on the simulator.
foreach(name cuda12 hip6)
  add_executable(probe_${name} main.c rules.c)
  target_compile_definitions(probe_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(probe_${name} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(probe_${name} PRIVATE ${name}_headers sim_control Threads::Threads)
endforeach()
