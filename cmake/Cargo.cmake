# Runs cargo as a step of the CMake build.

# Adds <target>, which builds the library, and sets <out_path> to the file that it will make.
# Unless Tenon is part of another project, it also builds the `tenon` command beside that file.
function(tenon_build_with_cargo target out_path)
  find_program(TENON_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
  if(NOT TENON_CARGO)
    message(FATAL_ERROR "Tenon is built with cargo, which is not on PATH. Install Rust, "
                        "or set TENON_LIBRARY to a libtvm_ffi.so that is already built.")
  endif()

  # On its own, Tenon shares its work with a plain `cargo build`. Inside another project, it
  # writes nothing outside that project's build folder.
  if(DEFINED ENV{CARGO_TARGET_DIR})
    set(default_folder "$ENV{CARGO_TARGET_DIR}")
  elseif(PROJECT_IS_TOP_LEVEL)
    set(default_folder "${PROJECT_SOURCE_DIR}/target")
  else()
    set(default_folder "${PROJECT_BINARY_DIR}/cargo")
  endif()
  set(TENON_CARGO_TARGET_DIR "${default_folder}" CACHE PATH "Where cargo writes")
  get_filename_component(folder "${TENON_CARGO_TARGET_DIR}" ABSOLUTE
                         BASE_DIR "${PROJECT_SOURCE_DIR}")

  string(REGEX REPLACE "^dev$" debug profile_folder "${TENON_CARGO_PROFILE}")
  set(library "${folder}/${profile_folder}/libtvm_ffi.so")
  if(NOT PROJECT_IS_TOP_LEVEL)
    set(only_the_library --package tenon)
  endif()
  add_custom_target(
    ${target} ALL
    COMMAND "${TENON_CARGO}" build --locked --profile "${TENON_CARGO_PROFILE}"
            --target-dir "${folder}" ${only_the_library}
    BYPRODUCTS "${library}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building libtvm_ffi.so with cargo"
    USES_TERMINAL VERBATIM)
  set(${out_path} "${library}" PARENT_SCOPE)
endfunction()
