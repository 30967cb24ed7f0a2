// Generated from the Rust source by scripts/headers. Do not edit.
// What a kernel asks of its host: the stream, an allocator, signals and other modules' functions.
#ifndef TENON_ENV_H_
#define TENON_ENV_H_

#include "c_api.h"

// TVM FFI's own include guard: whichever header comes first stands for both.
#ifndef TVM_FFI_EXTRA_C_ENV_API_H_
#define TVM_FFI_EXTRA_C_ENV_API_H_

#ifdef __cplusplus
extern "C" {
#endif

// A driver's own stream, such as a `cudaStream_t`. NULL is the device's default stream.
typedef void *TVMFFIStreamHandle;

// Sets the stream that kernels on this thread use for a device. Device types run from 0 to 127 and
// ids from 0 to 4095; any other is a `ValueError`.
//
// # Safety
// `opt_out_original_stream`, which receives the stream before, is writable or NULL.
TVM_FFI_DLL
int TVMFFIEnvSetStream(int32_t device_type,
                       int32_t device_id,
                       TVMFFIStreamHandle stream,
                       TVMFFIStreamHandle *opt_out_original_stream);

// Gives this thread's stream for a device, or NULL if none is set.
TVM_FFI_DLL TVMFFIStreamHandle TVMFFIEnvGetStream(int32_t device_type, int32_t device_id);

// Sets the allocator behind `TVMFFIEnvTensorAlloc` for this thread, and with
// `write_to_global_context` also for every thread that has none of its own. NULL unsets it.
//
// # Safety
// `allocator` stays valid while it is set. `opt_out_original_allocator`, which receives this
// thread's own allocator before, is writable or NULL.
TVM_FFI_DLL
int TVMFFIEnvSetDLPackManagedTensorAllocator(DLPackManagedTensorAllocator allocator,
                                             int write_to_global_context,
                                             DLPackManagedTensorAllocator *opt_out_original_allocator);

// Gives the allocator that a host has set for this thread or for all, or NULL if none has.
TVM_FFI_DLL DLPackManagedTensorAllocator TVMFFIEnvGetDLPackManagedTensorAllocator(void);

// Lets an embedding Python handle a signal such as Ctrl-C. Returns -1, with nothing raised, if it
// now holds an exception; the caller should then fail with the kind `EnvErrorAlreadySet`.
TVM_FFI_DLL int TVMFFIEnvCheckSignals(void);

// Tells Tenon the address of `PyErr_CheckSignals`, `PyGILState_Ensure` or `PyGILState_Release`.
// `TenonCheckSignals` names an `int (*)(void)` that any thread may call, in place of all three.
//
// # Safety
// `name` is a C string, and `symbol` is the function of that name, or NULL.
TVM_FFI_DLL int TVMFFIEnvRegisterCAPI(const char *name, void *symbol);

// For a library's own code: finds a function in its module's imports, or else among the globals.
// The handle is borrowed, and lasts as long as the module.
//
// # Safety
// `library_ctx` is the value of the library's `__tvm_ffi__library_ctx`, which is no object handle.
// `func_name` is a C string, and `out` is writable.
TVM_FFI_DLL
int TVMFFIEnvModLookupFromImports(TVMFFIObjectHandle library_ctx,
                                  const char *func_name,
                                  TVMFFIObjectHandle *out);

// Has each library that is loaded from now on receive `symbol` in its pointer variable `name`, if
// it has one. The latest registration of a name wins. It also replaces Tenon's default for that
// name in the libraries that are loaded already.
//
// # Safety
// `name` is a C string. In each library that exports that name, it is a pointer variable, and
// `symbol` is a valid value for it.
TVM_FFI_DLL int TVMFFIEnvModRegisterContextSymbol(const char *name, void *symbol);

// Adds a symbol to the system library, which `ffi.SystemLib` gives as a module.
//
// # Safety
// `name` is a C string, and `symbol` is what a library's symbol of that name would be.
TVM_FFI_DLL int TVMFFIEnvModRegisterSystemLibSymbol(const char *name, void *symbol);

// Allocates a tensor for a kernel: from the host's allocator if it has set one, and otherwise as
// `TenonTensorEmpty` does, for work on the environment's stream. That default refuses while the
// host, and not Tenon, is capturing that stream.
//
// # Safety
// As for `TenonTensorEmpty`.
TVM_FFI_DLL int TVMFFIEnvTensorAlloc(DLTensor *prototype, TVMFFIObjectHandle *out);

#ifdef __cplusplus
}
#endif

#endif  // TVM_FFI_EXTRA_C_ENV_API_H_
#endif  // TENON_ENV_H_
