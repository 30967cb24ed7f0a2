# `cmake --install`: a prefix that can be moved, since its files find each other by relative paths.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(tenon_config_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tenon")
configure_package_config_file(
  cmake/tenonConfig.cmake.in tenonConfig.cmake
  INSTALL_DESTINATION "${tenon_config_folder}"
  PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR
  NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# Nothing is ever removed from the interface, so any newer release will do.
write_basic_package_version_file(tenonConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

file(RELATIVE_PATH tenon_include_from_lib
     "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/tenon.pc.in tenon.pc @ONLY)

install(PROGRAMS "${tenon_library}" DESTINATION "${CMAKE_INSTALL_LIBDIR}" RENAME libtvm_ffi.so)
if(TENON_COMMAND)
  install(PROGRAMS "${TENON_COMMAND}" DESTINATION "${CMAKE_INSTALL_BINDIR}" RENAME tenon)
else()
  # It is not built inside another project, and may not come with a library that was built elsewhere.
  cmake_path(REPLACE_FILENAME tenon_library tenon OUTPUT_VARIABLE tenon_command)
  install(PROGRAMS "${tenon_command}" DESTINATION "${CMAKE_INSTALL_BINDIR}" OPTIONAL)
  if(PROJECT_IS_TOP_LEVEL AND TENON_LIBRARY AND NOT EXISTS "${tenon_command}")
    message(WARNING "The prefix will have no tenon command, since none lies beside TENON_LIBRARY. "
                    "Set TENON_COMMAND to one.")
  endif()
endif()
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES "${PROJECT_BINARY_DIR}/tenon.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES cmake/Targets.cmake "${PROJECT_BINARY_DIR}/tenonConfig.cmake"
              "${PROJECT_BINARY_DIR}/tenonConfigVersion.cmake"
        DESTINATION "${tenon_config_folder}")
