# The simulators' own tests break each rule on purpose, through the vendor's real prototypes.
add_dependencies(area.gpu.sim simulators)
foreach(name cuda12 cuda13 hip6 hip7)
  add_executable(sim_${name}_rules
    main.c driver.c memory.c order.c capture.c kernels.c peers.c streams.c)
  add_dependencies(area.gpu.sim sim_${name}_rules)
  target_compile_options(sim_${name}_rules PRIVATE -O0 -Wall -Wextra -Werror)
  target_link_libraries(sim_${name}_rules PRIVATE
    sim_${name} ${name}_headers sim_control Threads::Threads)
  string(REGEX REPLACE "[0-9]" "" vendor ${name})
  tenon_add_run(gpu/sim/${name} sim_${name}_rules NO_VALGRIND
    ARGS $<TARGET_FILE:sim_${name}> $<TARGET_FILE:sim_${vendor}_incomplete>)
endforeach()
