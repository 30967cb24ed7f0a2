tenon_add_folder(.)

# The same library, with every import bound as it is loaded.
target_link_options(tvm_runtime.kernels.imports_now PRIVATE LINKER:-z,now)
