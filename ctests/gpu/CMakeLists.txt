# What tests the GPU back ends, apart from the device suite itself (docs/internals/gpu-check.md).
# The target `area.gpu.<folder>` builds one folder.

# The part of the device suite that needs no simulator: `streams` is the target `device.streams`.
file(GLOB portable_device_tests CONFIGURE_DEPENDS
  RELATIVE "${tenon_ctests}/device" "${tenon_ctests}/device/*.c")
list(TRANSFORM portable_device_tests REPLACE "\\.c$" "")

foreach(folder sim ascend probe vendors hsa check)
  add_custom_target(area.gpu.${folder})
  add_dependencies(area.gpu.${folder} tenon_cargo)
  add_dependencies(area.gpu area.gpu.${folder})
  add_subdirectory(${folder})
endforeach()
