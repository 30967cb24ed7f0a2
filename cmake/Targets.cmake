# The targets that users link, the same from a source tree and from an installed prefix.

# Further arguments go to add_library.
function(tenon_define_targets library include_folder)
  add_library(tenon::tenon SHARED IMPORTED ${ARGN})
  set_target_properties(
    tenon::tenon PROPERTIES
    IMPORTED_LOCATION "${library}"
    IMPORTED_SONAME libtvm_ffi.so
    INTERFACE_INCLUDE_DIRECTORIES "${include_folder}")

  add_library(tenon::compat INTERFACE IMPORTED ${ARGN})
  set_target_properties(
    tenon::compat PROPERTIES
    INTERFACE_LINK_LIBRARIES tenon::tenon
    INTERFACE_INCLUDE_DIRECTORIES "${include_folder}/compat")
endfunction()
