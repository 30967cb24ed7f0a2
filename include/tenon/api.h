// Generated from the Rust source by scripts/headers. Do not edit.
// Tenon's own functions for modules, containers, tensors and errors.
// Each function that returns `int` gives 0, or -1 with an error raised on this thread. Each handle
// that one gives is a new reference, which `TVMFFIObjectDecRef` releases.
#ifndef TENON_API_H_
#define TENON_API_H_

#include "env.h"

#ifdef __cplusplus
extern "C" {
#endif

// The positions `start`, `start + step` and so on of one axis, up to but excluding `stop`, by the
// rules of `TenonTensorSlice`.
typedef struct TenonSlice {
  // A negative axis counts from the last.
  int64_t axis;
  // The first position.
  int64_t start;
  // Where to stop. With a negative step, -1 includes position 0.
  int64_t stop;
  // The distance between positions, which is not 0.
  int64_t step;
} TenonSlice;

// Compiles CUDA or HIP source to an image for `TenonImageLoad`, as owned bytes. It needs no GPU.
//
// `architecture` chooses the compiler: NVRTC makes a cubin for one such as `sm_90a` and PTX for
// `compute_80`, and hipRTC an hsaco for `gfx942`. A device's `architecture` property will do.
// `options` are the compiler's own, such as `-DN=4`. Declare kernels `extern "C"`.
//
// A compiler that cannot be opened is a `RuntimeError`, as is a failure, which has its log.
//
// # Safety
// `source` and `architecture` are C strings, `options` holds `count` more, and `out` is writable.
TVM_FFI_DLL
int TenonCompile(const char *source,
                 const char *architecture,
                 const char *const *options,
                 int32_t count,
                 TVMFFIAny *out);

// Makes an Array of owned copies of `items`. A `DLTensor*` stays a bare pointer.
//
// # Safety
// `items` holds `count` valid values, and `out` is writable.
TVM_FFI_DLL
int TenonArrayCreate(const TVMFFIAny *items,
                     int64_t count,
                     TVMFFIObjectHandle *out);

// Makes a Map of owned copies of the keys and values. Where a key repeats, its last value stands.
//
// # Safety
// `keys` and `values` each hold `count` valid values, and `out` is writable.
TVM_FFI_DLL
int TenonMapCreate(const TVMFFIAny *keys,
                   const TVMFFIAny *values,
                   int64_t count,
                   TVMFFIObjectHandle *out);

// Gives the number of items in an Array, List or Shape, or of pairs in a Map or Dict.
//
// # Safety
// `container` is an object, and `out` is writable.
TVM_FFI_DLL int TenonContainerSize(TVMFFIObjectHandle container, int64_t *out);

// Gives an owned copy of one item of an Array, List or Shape. A bad index is an `IndexError`.
//
// # Safety
// `sequence` is an object, and `out` is writable.
TVM_FFI_DLL int TenonArrayGet(TVMFFIObjectHandle sequence, int64_t index, TVMFFIAny *out);

// Gives an owned copy of a key's value in a Map or Dict. A missing key is a `KeyError`.
//
// # Safety
// `map` is an object, `key` is a valid value, and `out` is writable.
TVM_FFI_DLL
int TenonMapGet(TVMFFIObjectHandle map,
                const TVMFFIAny *key,
                TVMFFIAny *out);

// Gives the keys of a Map or Dict as an Array, in the order that they are iterated.
//
// # Safety
// `map` is an object, and `out` is writable.
TVM_FFI_DLL int TenonMapKeys(TVMFFIObjectHandle map, TVMFFIObjectHandle *out);

// Gives an error as an owned string for people, in the style of Python's tracebacks: its causes,
// its frames, and last `Kind: message`.
//
// # Safety
// `error` is an object, and `out` is writable.
TVM_FFI_DLL int TenonErrorFormat(TVMFFIObjectHandle error, TVMFFIAny *out);

// Calls a function, and returns its error instead of raising it: on -1, `*result` owns the Error.
// For languages, such as Go, whose code may be on another thread by the time it could ask.
//
// # Safety
// As for `TVMFFIFunctionCall`, but `*result` need not be set beforehand.
TVM_FFI_DLL
int TenonFunctionTryCall(TVMFFIObjectHandle function,
                         const TVMFFIAny *args,
                         int32_t count,
                         TVMFFIAny *result);

// Gives a function's name as a string, or None if it has none. A library's function has the name
// that it was found by, a global the one that it is registered under, and a method `Type.method`.
// The last two take a search.
//
// # Safety
// `function` is an object, and `out` is writable.
TVM_FFI_DLL int TenonFunctionGetName(TVMFFIObjectHandle function, TVMFFIAny *out);

// Loads a kernel library and binds all its symbols now: a missing file or symbol is an error that
// names it. A bare name is sought in the current folder, and then where `dlopen` looks.
//
// The library stays mapped until the process ends. A file that was replaced at the same path is
// loaded afresh; one that was overwritten in place is refused.
//
// # Safety
// `path` is a C string that names code which the caller trusts, and `out` is writable.
TVM_FFI_DLL int TenonModuleLoad(const char *path, TVMFFIObjectHandle *out);

// Finds a function in a module or its imports. A missing one is an `AttributeError`. The function
// still works after the module is released. If Apache TVM compiled it, it is given an aligned copy
// of each CPU array that is not aligned to 64 bytes.
//
// # Safety
// `module` is an object, `name` is a C string, and `out` is writable.
TVM_FFI_DLL
int TenonModuleGetFunction(TVMFFIObjectHandle module,
                           const char *name,
                           TVMFFIObjectHandle *out);

// Gives the names of a module's own functions, as a sorted Array of strings. A module of a
// library's own class, such as a Relax executable, has no such list, and is a `TypeError`.
//
// # Safety
// `module` is an object, and `out` is writable.
TVM_FFI_DLL int TenonModuleListFunctions(TVMFFIObjectHandle module, TVMFFIObjectHandle *out);

// Gives Tenon's own release, which is also that of its crates, Python package and CMake package.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL int TenonGetVersion(TVMFFIVersion *out);

// Begins a region in which calls are observed, on all threads. Each of the `count` settings is
// `name=value`, where the name is `log`, `trace`, `check`, `dump`, `dump_limit`, `dump_keep` or
// `filter`, and the value is as for the variable `TENON_LOG` and so on. An empty value turns that
// one off, and one that is not given stays as it was. With `summary=1`, the region adds up each
// function's time for the global `tenon.ObserveSummary`. Regions may nest, and end in any order.
//
// A library's functions are seen whenever they were found. A global is seen if it is looked up
// in the region, and a method or a callback if it is made there.
//
// A malformed setting is a `ValueError`, and a file that cannot be written a `RuntimeError`.
//
// # Safety
// `settings` holds `count` C strings, and `out` is writable.
TVM_FFI_DLL
int TenonObserveBegin(const char *const *settings,
                      int32_t count,
                      TVMFFIObjectHandle *out);

// Ends a region and completes its trace, for which it waits for the GPU calls that it timed. A
// second time does nothing. Releasing the handle's last reference ends the region too.
//
// # Safety
// `region` is an object.
TVM_FFI_DLL int TenonObserveEnd(TVMFFIObjectHandle region);

// Makes an object by calling its type's constructor, `__ffi_init__`. An unknown key is a
// `ValueError`, and a type with no constructor a `TypeError`.
//
// # Safety
// `type_key` is a C string, `args` holds `count` values, and `out` is writable.
TVM_FFI_DLL
int TenonObjectCreate(const char *type_key,
                      const TVMFFIAny *args,
                      int32_t count,
                      TVMFFIObjectHandle *out);

// Calls a method of an object's type or of its ancestors, and gives the owned result. `args` does
// not include the object. A missing method is an `AttributeError` that lists those there are.
//
// # Safety
// `object` is an object, `method` is a C string, `args` holds `count` values, and `out` is
// writable.
TVM_FFI_DLL
int TenonObjectCall(TVMFFIObjectHandle object,
                    const char *method,
                    const TVMFFIAny *args,
                    int32_t count,
                    TVMFFIAny *out);

// Gives an owned copy of a field's value. A missing field is an `AttributeError`.
//
// # Safety
// `object` is an object, `name` is a C string, and `out` is writable.
TVM_FFI_DLL
int TenonObjectGetField(TVMFFIObjectHandle object,
                        const char *name,
                        TVMFFIAny *out);

// Converts a value to a field's type and stores it. A missing or read-only field is an
// `AttributeError`.
//
// # Safety
// `object` is an object, `name` is a C string, and `value` is a valid value.
TVM_FFI_DLL
int TenonObjectSetField(TVMFFIObjectHandle object,
                        const char *name,
                        const TVMFFIAny *value);

// Gives a type's method as a Function: to call a static one, or to skip the search by name in a
// loop. Unless the method is static, its first argument is the object.
//
// # Safety
// `type_key` and `name` are C strings, and `out` is writable.
TVM_FFI_DLL int TenonTypeGetMethod(const char *type_key, const char *name, TVMFFIObjectHandle *out);

// Lists what a type has, inherited members too, as a Map of `key`, `parent`, `doc`, `fields` and
// `methods`. The last two are Arrays of Maps, each with `name`, `doc`, `metadata` (JSON text that
// holds its signature), and `writable` or `static`.
//
// # Safety
// `type_key` is a C string, and `out` is writable.
TVM_FFI_DLL int TenonTypeDescribe(const char *type_key, TVMFFIObjectHandle *out);

// Makes a function that checks each call against `signature`, and then passes it to `function`
// with the defaults added. An example is `x: float32[m, n], out y: float32[m], eps: float = 1e-5`.
// A bad signature is a `ValueError` that points at the word.
//
// # Safety
// `function` is an object, `signature` is a C string, and `out` is writable.
TVM_FFI_DLL
int TenonFunctionDeclare(TVMFFIObjectHandle function,
                         const char *signature,
                         TVMFFIObjectHandle *out);

// Gives a function's signature as a string, or None if it is not declared.
//
// # Safety
// `function` is an object, and `out` is writable.
TVM_FFI_DLL int TenonFunctionGetSignature(TVMFFIObjectHandle function, TVMFFIAny *out);

// Makes a tensor over memory that the caller has, on any device, with no copy and no driver. The
// shape and strides are copied. `dlpack_flags` is 0 or `DLPACK_FLAG_BITMASK_READ_ONLY`.
//
// `release(owner)` runs once, after the last reference and the last DLPack export are gone, and
// never if this fails. A negative extent, or NULL data with elements, is a `ValueError`.
//
// # Safety
// `view` and its arrays are readable. Any thread may call `release`, which may be NULL. `out` is
// writable.
TVM_FFI_DLL
int TenonTensorWrap(const DLTensor *view,
                    uint64_t dlpack_flags,
                    void *owner,
                    void (*release)(void *owner),
                    TVMFFIObjectHandle *out);

// Gives a tensor's DLPack flags: `DLPACK_FLAG_BITMASK_READ_ONLY` if its memory must not be written,
// and otherwise 0.
//
// # Safety
// `tensor` is an object, and `out` is writable.
TVM_FFI_DLL int TenonTensorGetFlags(TVMFFIObjectHandle tensor, uint64_t *out);

// Allocates a compact tensor with the prototype's shape, dtype and device, aligned to 64 bytes or
// better. Its memory is not cleared; with no elements it has none. The device may also be
// pinned or managed memory.
//
// # Safety
// `prototype` and its shape are readable, and `out` is writable.
TVM_FFI_DLL int TenonTensorEmpty(const DLTensor *prototype, TVMFFIObjectHandle *out);

// Releases an owned value, such as a call's result, and leaves None in its place.
//
// # Safety
// `value` is a value that the caller owns, or NULL.
TVM_FFI_DLL void TenonAnyRelease(TVMFFIAny *value);

// Gives the positions `start`, `start + step` and so on of one axis, up to but excluding `stop`.
// With a negative step they count down, and a `stop` of -1 includes position 0. A negative axis
// counts from the last; positions never do, and a slice that leaves the axis is an `IndexError`.
//
// Like every view, it copies nothing and works on any device. It keeps the tensor's memory alive,
// and has its read-only flag and its stream order. Its offset is in `data`, and `byte_offset` is 0,
// except where `data` is a handle (OpenCL, Vulkan, Metal and WebGPU). A view of packed elements
// must start on a whole byte.
//
// # Safety
// `tensor` is an object, and `out` is writable.
TVM_FFI_DLL
int TenonTensorSlice(TVMFFIObjectHandle tensor,
                     int64_t axis,
                     int64_t start,
                     int64_t stop,
                     int64_t step,
                     TVMFFIObjectHandle *out);

// Gives a view of one position of an axis, without that axis; otherwise as `TenonTensorSlice`.
//
// # Safety
// `tensor` is an object, and `out` is writable.
TVM_FFI_DLL
int TenonTensorSelect(TVMFFIObjectHandle tensor,
                      int64_t axis,
                      int64_t index,
                      TVMFFIObjectHandle *out);

// Gives a view whose axis `n` is the tensor's axis `axes[n]`. Each axis is named once.
//
// # Safety
// `tensor` is an object, `axes` has `count` values, and `out` is writable.
TVM_FFI_DLL
int TenonTensorPermute(TVMFFIObjectHandle tensor,
                       const int64_t *axes,
                       int32_t count,
                       TVMFFIObjectHandle *out);

// Gives a view with the same elements in the same order, and another shape. One extent may be -1,
// for whatever is left. It never copies: if no strides give that shape, it is a `ValueError`.
//
// # Safety
// `tensor` is an object, `shape` has `ndim` values, and `out` is writable.
TVM_FFI_DLL
int TenonTensorReshape(TVMFFIObjectHandle tensor,
                       const int64_t *shape,
                       int32_t ndim,
                       TVMFFIObjectHandle *out);

// Opens safetensors weights, and reads only their headers. `path` is a file, an index of shards
// (`*.json`), or a folder with either. Any number of threads may use the result at once.
//
// A missing file is a `FileNotFoundError`. One that is cut short, has a bad header or is a Git LFS
// pointer is a `ValueError` that says so.
//
// # Safety
// `path` is a C string, and `out` is writable.
TVM_FFI_DLL int TenonWeightsOpen(const char *path, TVMFFIObjectHandle *out);

// Gives an Array of the tensors' names, in the order in which they are stored.
//
// # Safety
// `weights` is an object, and `out` is writable.
TVM_FFI_DLL int TenonWeightsKeys(TVMFFIObjectHandle weights, TVMFFIObjectHandle *out);

// Gives a tensor's dtype and shape, as a prototype on the CPU with NULL data and strides. Its
// shape lasts as long as `weights`, and must not be changed. An unknown name is a `KeyError`.
//
// # Safety
// `weights` is an object, `name` is a C string, and `out` is writable.
TVM_FFI_DLL
int TenonWeightsDescribe(TVMFFIObjectHandle weights,
                         const char *name,
                         DLTensor *out);

// Reads one tensor, cut by `count` slices in turn, into a new compact tensor on a device. Only
// the slice's bytes are read, and gaps of under 4 KiB between them. The result is complete on
// return, is aligned to 64 bytes, and never changes with the file. A file that has been rewritten
// since it was opened is a `ValueError`.
//
// `progress` is NULL, or a function that this thread calls now and then with two ints: the bytes
// that are done, and their total. They are equal in the last call. Its error ends the read.
//
// # Safety
// `weights` is an object, `name` is a C string, `slices` has `count` values, `progress` is an
// object or NULL, and `out` is writable.
TVM_FFI_DLL
int TenonWeightsRead(TVMFFIObjectHandle weights,
                     const char *name,
                     const TenonSlice *slices,
                     int32_t count,
                     int32_t device_type,
                     int32_t device_id,
                     TVMFFIObjectHandle progress,
                     TVMFFIObjectHandle *out);

// As `TenonWeightsRead`, into a writable tensor of the slice's shape and dtype, with any strides
// and on any device. It is written after its uses on Tenon's streams, and a GPU's also after the
// work on the environment's stream. If the file or `progress` fails part of the way, some elements
// have been written.
//
// # Safety
// As for `TenonWeightsRead`. `target` is an object, whose elements nothing else uses meanwhile.
TVM_FFI_DLL
int TenonWeightsReadInto(TVMFFIObjectHandle weights,
                         const char *name,
                         const TenonSlice *slices,
                         int32_t count,
                         TVMFFIObjectHandle target,
                         TVMFFIObjectHandle progress);

// Reads every tensor as `TenonWeightsRead` would, and gives a Map from names to tensors. All
// memory is allocated first, so a model that does not fit is refused before it is read.
//
// # Safety
// `weights` is an object, `progress` is an object or NULL, and `out` is writable.
TVM_FFI_DLL
int TenonWeightsReadAll(TVMFFIObjectHandle weights,
                        int32_t device_type,
                        int32_t device_id,
                        TVMFFIObjectHandle progress,
                        TVMFFIObjectHandle *out);

// `TenonWeightsOpen` and `TenonWeightsReadAll` in one.
//
// # Safety
// `path` is a C string, and `out` is writable.
TVM_FFI_DLL
int TenonWeightsLoad(const char *path,
                     int32_t device_type,
                     int32_t device_id,
                     TVMFFIObjectHandle *out);

// Saves a Map or Dict from names to tensors, of any strides and on any devices, as a safetensors
// file. Each is read after its last write on Tenon's streams, and a GPU's also after the work on
// the environment's stream. `metadata` is NULL, or maps strings to strings.
//
// The file is synced to its disk, and keeps the owner, group and mode of the one that it replaces.
// After a failure, whatever was at `path` is untouched.
//
// # Safety
// `path` is a C string, `tensors` is an object, and `metadata` is an object or NULL.
TVM_FFI_DLL
int TenonWeightsSave(const char *path,
                     TVMFFIObjectHandle tensors,
                     TVMFFIObjectHandle metadata);

#ifdef __cplusplus
}
#endif

#endif  // TENON_API_H_
