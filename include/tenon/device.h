// Generated from the Rust source by scripts/headers. Do not edit.
// Tenon's own functions for devices: memory, streams, events, graphs and kernel launch.
// Each function that returns `int` gives 0, or -1 with an error raised on this thread. Each handle
// that one gives is a new reference, which `TVMFFIObjectDecRef` releases.
#ifndef TENON_DEVICE_H_
#define TENON_DEVICE_H_

#include "env.h"

#ifdef __cplusplus
extern "C" {
#endif

// How a staged call's function uses an argument. Given to `TenonStreamCallStaged` as `uint8_t`.
typedef enum TenonAccess {
  // The argument is passed as it is, and is neither checked nor staged.
  kTenonAccessAsIs = 0,
  // It is copied to the device, and not back.
  kTenonAccessRead = 1,
  // The function writes every element, so it is only copied back.
  kTenonAccessWrite = 2,
  // It is copied both ways.
  kTenonAccessReadWrite = 3,
} TenonAccess;

// The kinds of `TenonLaunchAttribute`. Only CUDA has them.
typedef enum TenonLaunchAttributeKind {
  // `value` is the size of a cluster, in blocks along each axis.
  kTenonLaunchCluster = 1,
  // If `value[0]` is not 0, all blocks are resident at once and may wait for each other.
  kTenonLaunchCooperative = 2,
  // If `value[0]` is not 0, the kernel may start before the one ahead on its stream has ended,
  // and waits for that one's results itself.
  kTenonLaunchProgrammaticSerialization = 3,
} TenonLaunchAttributeKind;

// One option of a launch.
typedef struct TenonLaunchAttribute {
  // A `TenonLaunchAttributeKind`. An unknown one is a `ValueError`.
  int32_t kind;
  // What `kind` says.
  uint32_t value[3];
} TenonLaunchAttribute;

// The shape of a launch. An unused axis is 1.
typedef struct TenonLaunchConfig {
  // In blocks. With a 0 in it nothing is launched.
  uint32_t grid[3];
  // In threads.
  uint32_t block[3];
  // Dynamic shared memory for each block, up to the device's opt-in limit.
  uint32_t shared_bytes;
  // The length of `attributes`.
  int32_t num_attributes;
  // May be NULL if there are none.
  const TenonLaunchAttribute *attributes;
} TenonLaunchConfig;

// Gives the device that `TENON_DEVICE` names (`cpu`, `cuda:1`, `rocm`), or an error if that one is
// unusable. If it is not set: the first device of HIP, or else of CUDA or Ascend, or else the CPU.
//
// `TENON_CUDA_LIBRARY`, `TENON_HIP_LIBRARY` and `TENON_ASCEND_LIBRARY` name the only driver file
// to try.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL int TenonDeviceDefault(DLDevice *out);

// Counts the devices of a `DLDeviceType`. It is 0, and no error, where the driver is absent or
// unusable; `TenonDeviceReport` says why.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL int TenonDeviceCount(int32_t device_type, int32_t *out);

// Gives a string for people: each back end with its file, version and devices, or why it is
// unusable. It starts every driver that it finds.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL int TenonDeviceReport(TVMFFIAny *out);

// Gives the id of this thread's current device of a type, as the driver and frameworks see it.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL int TenonDeviceGetCurrent(int32_t device_type, int32_t *out);

// Makes a device this thread's current one of its type. Only kernels that are called plainly need
// this: each of Tenon's functions switches to its own device, and back.
TVM_FFI_DLL int TenonDeviceSetCurrent(int32_t device_type, int32_t device_id);

// Gives a Map that has the same keys on every back end. `name`, `architecture` and `pci_bus_id`
// (such as `0000:1a:00.0`, or empty) are strings. The
// rest are ints, and 0 where a device has no such thing: `total_memory`, `multiprocessors`,
// `warp_size`, `capability_major`, `capability_minor`, `max_threads_per_block`,
// `max_threads_per_multiprocessor`, `max_block_x`, `max_grid_x` (and `_y`, `_z`),
// `shared_memory_per_block`, `shared_memory_per_block_opt_in`, `shared_memory_per_multiprocessor`,
// `clock_khz`, `memory_clock_khz` and `l2_cache_bytes`.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL
int TenonDeviceProperties(int32_t device_type,
                          int32_t device_id,
                          TVMFFIObjectHandle *out);

// Waits for all work on a device, and gives the memory of dropped tensors back to the driver. Such
// a wait breaks any capture: it is refused during those that Tenon can see.
TVM_FFI_DLL int TenonDeviceReleaseCache(int32_t device_type, int32_t device_id);

// Gives a Map of sizes in bytes. `total` and `free` are the driver's. `used` is what Tenon's
// tensors and graphs take on the device, `cached` what it keeps for later ones, and `cache_limit` is
// described at `TenonDeviceSetCacheLimit`. The last three are 0 on the CPU, whose memory is not
// cached.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL
int TenonDeviceMemoryInfo(int32_t device_type,
                          int32_t device_id,
                          TVMFFIObjectHandle *out);

// Sets how many bytes of dropped tensors may be waiting before Tenon waits for the whole device to
// reuse them, and how many idle bytes it keeps. Until this is called it is 256 MiB, and idle
// stream-ordered memory is kept on top of that. A negative size is a `ValueError`.
TVM_FFI_DLL int TenonDeviceSetCacheLimit(int32_t device_type, int32_t device_id, int64_t bytes);

// Lets a device's kernels use the memory of device `peer_id`, and its copies reach that memory
// without passing through the host. Gives 1, or 0 if the hardware cannot. It holds in one
// direction, for the whole process, and may be repeated.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL
int TenonDeviceEnablePeerAccess(int32_t device_type,
                                int32_t device_id,
                                int32_t peer_id,
                                int32_t *out);

// As `TenonTensorEmpty`, in host memory that the prototype's device can reach directly. The tensor
// is on `kDLCUDAHost`, `kDLROCMHost` or `kDLCPU`. Copies of it do not block, and can be captured.
//
// # Safety
// `prototype` and its shape are readable, and `out` is writable.
TVM_FFI_DLL int TenonTensorEmptyPinned(const DLTensor *prototype, TVMFFIObjectHandle *out);

// Creates an event. Until it is recorded it counts as done.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL int TenonEventCreate(int32_t device_type, int32_t device_id, TVMFFIObjectHandle *out);

// Has the event stand for all work so far on a stream of its own device. In a capture it only
// marks a point for `TenonStreamWaitEvent`, until that capture ends.
//
// # Safety
// Each handle is an object.
TVM_FFI_DLL int TenonEventRecord(TVMFFIObjectHandle event, TVMFFIObjectHandle stream);

// Orders a stream's later work after an event's latest record. The event may be any device's; if
// it is another back end's, this blocks.
//
// If that record is in this thread's capture, the stream is forked into the capture, or joined
// with the stream that recorded it. A stream that is in a capture can wait for no other event.
//
// # Safety
// Each handle is an object.
TVM_FFI_DLL int TenonStreamWaitEvent(TVMFFIObjectHandle stream, TVMFFIObjectHandle event);

// Waits until an event is done.
//
// # Safety
// `event` is an object.
TVM_FFI_DLL int TenonEventSynchronize(TVMFFIObjectHandle event);

// Gives 1 if an event is done, and otherwise 0, without waiting.
//
// # Safety
// `event` is an object, and `out` is writable.
TVM_FFI_DLL int TenonEventIsDone(TVMFFIObjectHandle event, int32_t *out);

// Waits for two recorded events of one device, and gives the time from `start` to `end`.
//
// # Safety
// Each handle is an object, and `out_milliseconds` is writable.
TVM_FFI_DLL
int TenonEventElapsed(TVMFFIObjectHandle start,
                      TVMFFIObjectHandle end,
                      double *out_milliseconds);

// Begins a capture, which belongs to this thread, and makes the stream the environment's. Until
// `TenonGraphEnd`, copies, fills, calls and kernel launches on the stream are recorded, and change
// no memory.
//
// A GPU runs a called function now, and records what that queues. The CPU records the call itself,
// with copies of its argument views: it returns None, and its errors come at launch.
//
// # Safety
// `stream` is an object.
TVM_FFI_DLL int TenonGraphBegin(TVMFFIObjectHandle stream);

// As `TenonGraphBegin`, and the new graph has its temporaries in the same memory as `graph`, and as
// any others that share with that one. Tenon orders their launches. A graph of another device is a
// `ValueError`.
//
// # Safety
// Each handle is an object.
TVM_FFI_DLL int TenonGraphBeginSharing(TVMFFIObjectHandle stream, TVMFFIObjectHandle graph);

// Ends this thread's capture, joins its forks, restores the environment's stream, and gives the
// graph. That keeps alive what it was given, and the memory that Tenon allocated for it.
//
// A NULL `out` abandons the capture, and keeps any raised error.
// After any failure the stream is usable again, unless the error says that the driver lost it.
//
// # Safety
// `stream` is an object, and `out` is writable or NULL.
TVM_FFI_DLL int TenonGraphEnd(TVMFFIObjectHandle stream, TVMFFIObjectHandle *out);

// Captures what `record(stream, context)` gives to the stream, whose device is current meanwhile.
// `record` returns 0, or raises an error and returns -1; that ends the capture and is reported.
//
// # Safety
// `stream` is an object, `record` may be called with `context`, and `out` is writable.
TVM_FFI_DLL
int TenonGraphCapture(TVMFFIObjectHandle stream,
                      int (*record)(TVMFFIObjectHandle stream, void *context),
                      void *context,
                      TVMFFIObjectHandle *out);

// Replays a graph, with the same addresses and scalars, on any stream of its device that is not in
// a capture.
//
// # Safety
// Each handle is an object.
TVM_FFI_DLL int TenonGraphLaunch(TVMFFIObjectHandle graph, TVMFFIObjectHandle stream);

// Loads PTX (which needs no NUL), a cubin, a fatbin, an hsaco or an offload bundle on one GPU. The
// bytes are copied. An image that is cut short is a `ValueError`.
//
// # Safety
// `data` has `size` readable bytes, of code that the caller trusts, and `out` is writable.
TVM_FFI_DLL
int TenonImageLoad(int32_t device_type,
                   int32_t device_id,
                   const void *data,
                   size_t size,
                   TVMFFIObjectHandle *out);

// Finds a kernel, which keeps its image loaded. `name` is its symbol, or a C++ name such as
// `fill<float>`. `parameters` lists its types, as in `"pointer, pointer, int32, float32"`, from
// `pointer`, `bool`, `int8` to `int64`, `uint8` to `uint64`, `float16` to `float64`, `bfloat16`,
// `bytesN` for a struct of N bytes, and `tensor_map(box=64x64 swizzle=128)` for a `CUtensorMap`,
// which takes a tensor. Sizes that differ from the kernel's own are a `ValueError`.
//
// # Safety
// `image` is an object, `name` and `parameters` are C strings, and `out` is writable.
TVM_FFI_DLL
int TenonImageGetKernel(TVMFFIObjectHandle image,
                        const char *name,
                        const char *parameters,
                        TVMFFIObjectHandle *out);

// Launches a kernel on a stream of its device. Each argument is converted to its declared type: a
// `pointer` takes a tensor that the device can reach, an address or None, and `bytesN` takes
// bytes. The stream keeps the kernel and the tensor objects.
//
// # Safety
// Each handle is an object, `config` and its attributes are readable, and `args` holds `count`
// values. The kernel has the declared parameters, and stays inside the memory that it is given.
TVM_FFI_DLL
int TenonKernelLaunch(TVMFFIObjectHandle kernel,
                      TVMFFIObjectHandle stream,
                      const TenonLaunchConfig *config,
                      const TVMFFIAny *args,
                      int32_t count);

// Makes a function of a kernel's arguments, which launches it as `config` says on the
// environment's stream of its device. Once that has been called, the image is never unloaded.
//
// `grid` is NULL, or a function that takes each call's arguments and gives that call's grid, as an
// int or an Array of 1 to 3, in place of the config's. For a kernel from `TenonTritonLoad`, only
// the config's grid is read, and `config` may be NULL if `grid` is not.
//
// # Safety
// Each handle is an object or NULL, `config` and its attributes are readable, and `out` is
// writable. Each call of the function is as `TenonKernelLaunch` requires.
TVM_FFI_DLL
int TenonKernelBind(TVMFFIObjectHandle kernel,
                    const TenonLaunchConfig *config,
                    TVMFFIObjectHandle grid,
                    TVMFFIObjectHandle *out);

// Loads a kernel that Triton has compiled, for `TenonKernelBind`. `path` names its image
// (`add.cubin`, `add.hsaco`) or its metadata (`add.json`), and the other lies beside it. With its
// IR (`add.ttir` or `add.ttgir`) there too, each call is checked against the types and the
// alignments that the kernel was compiled for. Without the IR, a number whose type the image does
// not record, as an hsaco never does, is passed as the type that it has.
//
// # Safety
// `path` is a C string that names code which the caller trusts, and `out` is writable.
TVM_FFI_DLL
int TenonTritonLoad(int32_t device_type,
                    int32_t device_id,
                    const char *path,
                    TVMFFIObjectHandle *out);

// Gives the `CUevent`, `hipEvent_t` or `aclrtEvent` of an event's latest record outside a capture,
// to wait for or query. It lasts until the event is released, or is recorded on a stream of
// another context. On the CPU it is only a token.
//
// # Safety
// `event` is an object, and `out` is writable.
TVM_FFI_DLL int TenonEventGetNative(TVMFFIObjectHandle event, void **out);

// Gives the `CUgraphExec`, `hipGraphExec_t` or `aclmdlRI`, which lives as long as the graph. It is
// NULL on the CPU. Tenon does not see a launch through the driver: order it, and keep the graph
// until it is done.
//
// # Safety
// `graph` is an object, and `out` is writable.
TVM_FFI_DLL int TenonGraphGetNative(TVMFFIObjectHandle graph, void **out);

// Gives the `CUmodule`, `hipModule_t` or `aclrtBinHandle`, which lives as long as the image.
//
// # Safety
// `image` is an object, and `out` is writable.
TVM_FFI_DLL int TenonImageGetNative(TVMFFIObjectHandle image, void **out);

// Gives the `CUfunction`, `hipFunction_t` or `aclrtFuncHandle`, which lives as long as the kernel.
//
// # Safety
// `kernel` is an object, and `out` is writable.
TVM_FFI_DLL int TenonKernelGetNative(TVMFFIObjectHandle kernel, void **out);

// Creates a stream, which has no order with any other, the default stream included.
//
// Work on a stream may not be done when its function returns: read results after
// `TenonStreamSynchronize`. A tensor object that a stream is given lives until that work is done.
// Releasing the stream waits for it. The CPU's streams run their work at once.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL int TenonStreamCreate(int32_t device_type, int32_t device_id, TVMFFIObjectHandle *out);

// As `TenonStreamCreate`. A lower `priority` is more urgent, and 0 is the default. One that the
// device lacks becomes the nearest that it has.
//
// # Safety
// `out` is writable.
TVM_FFI_DLL
int TenonStreamCreateWithPriority(int32_t device_type,
                                  int32_t device_id,
                                  int32_t priority,
                                  TVMFFIObjectHandle *out);

// Makes a stream object of a framework's stream, which Tenon never destroys. NULL and 1 are the
// device's legacy default stream. The per-thread stream, 2, and another device's are a
// `ValueError`. A green context's stream works, under that context.
//
// On a GPU, objects for one native stream share their work and their capture. Releasing the last
// does not wait, unless unfinished work may write a tensor that the host can read; tensors still
// live until their work is done. `release(owner)` runs once, after the last reference is gone, and
// never if this fails.
//
// # Safety
// `native` lives until then. Any thread may call `release`, which may be NULL. `out` is writable.
TVM_FFI_DLL
int TenonStreamWrap(int32_t device_type,
                    int32_t device_id,
                    TVMFFIStreamHandle native,
                    void *owner,
                    void (*release)(void *owner),
                    TVMFFIObjectHandle *out);

// Gives a stream's device.
//
// # Safety
// `stream` is an object, and `out` is writable.
TVM_FFI_DLL int TenonStreamGetDevice(TVMFFIObjectHandle stream, DLDevice *out);

// Gives the `CUstream` or `hipStream_t`, which lives as long as the stream object. On the CPU it
// is only a token.
//
// # Safety
// `stream` is an object, and `out` is writable.
TVM_FFI_DLL int TenonStreamGetNative(TVMFFIObjectHandle stream, TVMFFIStreamHandle *out);

// Waits for all work on a stream, and lets go of what that work kept alive. Refused, with no harm,
// while the stream is in a capture.
//
// # Safety
// `stream` is an object.
TVM_FFI_DLL int TenonStreamSynchronize(TVMFFIObjectHandle stream);

// Gives 1 if all work on a stream is done, and otherwise 0, without waiting.
//
// # Safety
// `stream` is an object, and `out` is writable.
TVM_FFI_DLL int TenonStreamIsIdle(TVMFFIObjectHandle stream, int32_t *out);

// As `TenonTensorEmpty`, in the stream's order: the memory is ready for this stream's later work,
// and is reused after that work with no wait for the device. On any of Tenon's streams, a use of
// the tensor or of a view comes after its last write, and a write after the reads too. A DLPack
// export puts the memory under `TenonTensorEmpty`'s rule, unless it is of `TenonStreamClaim`'s
// result. In a capture the memory is the graph's, and is reused within it once it is dropped.
//
// A prototype on another device is a `ValueError`. Refused during the host's own capture.
//
// # Safety
// `stream` is an object, `prototype` and its shape are readable, and `out` is writable.
TVM_FFI_DLL
int TenonStreamEmpty(TVMFFIObjectHandle stream,
                     const DLTensor *prototype,
                     TVMFFIObjectHandle *out);

// Hands a tensor to code that will use it on `stream`, such as a DLPack consumer. The stream is
// ordered after the work that Tenon's streams have on that tensor, through a view or a graph too,
// unless it is in a capture.
//
// Gives the tensor to export. For `TenonStreamEmpty`'s memory that is a view, which keeps `stream`
// alive and may be used only there; the memory is then reused in that stream's order.
//
// # Safety
// Each handle is an object, and `out` is writable.
TVM_FFI_DLL
int TenonStreamClaim(TVMFFIObjectHandle stream,
                     TVMFFIObjectHandle tensor,
                     TVMFFIObjectHandle *out);

// Copies between tensors of equal shape and dtype, with any strides and on any two devices. A
// mismatch, an overlap or a read-only target is a `ValueError`, with nothing written.
//
// What the driver cannot express in few calls, such as negative strides or CUDA to HIP, bounces
// through the host and blocks. In a GPU's capture that is a `ValueError`, as pageable memory is.
//
// # Safety
// Each handle is an object.
TVM_FFI_DLL
int TenonStreamCopy(TVMFFIObjectHandle stream,
                    TVMFFIObjectHandle from,
                    TVMFFIObjectHandle to);

// Queues a copy of a tensor to a new compact one from `TenonStreamEmpty`. A source in pageable
// host memory may be changed as soon as this returns.
//
// # Safety
// Each handle is an object, and `out` is writable.
TVM_FFI_DLL
int TenonStreamUpload(TVMFFIObjectHandle stream,
                      TVMFFIObjectHandle tensor,
                      TVMFFIObjectHandle *out);

// Copies a tensor to a new compact one on the CPU, after its last write on any of Tenon's streams,
// and waits. Refused during a capture.
//
// # Safety
// Each handle is an object, and `out` is writable.
TVM_FFI_DLL
int TenonStreamDownload(TVMFFIObjectHandle stream,
                        TVMFFIObjectHandle tensor,
                        TVMFFIObjectHandle *out);

// Gives every element of a tensor, of any strides, the bytes at `value`. A `size` other than one
// element's is a `ValueError`, as is a tensor that is read-only or that overlaps itself.
//
// # Safety
// Each handle is an object, and `value` has `size` readable bytes.
TVM_FFI_DLL
int TenonStreamFill(TVMFFIObjectHandle stream,
                    TVMFFIObjectHandle tensor,
                    const void *value,
                    size_t size);

// Calls a function with the stream's device current and the stream as the environment's, and
// restores both, after a failure too. The stream keeps the tensor objects among the arguments,
// those in containers too; it cannot keep what a bare `DLTensor*` describes. A `DLTensor*` with
// NULL strides reaches the function with compact ones.
//
// # Safety
// Each handle is an object, `args` holds `count` values, and `result` is writable. The memory of a
// bare `DLTensor*` lasts until the work is done, and in a capture for every launch of the graph.
TVM_FFI_DLL
int TenonStreamCall(TVMFFIObjectHandle stream,
                    TVMFFIObjectHandle function,
                    const TVMFFIAny *args,
                    int32_t count,
                    TVMFFIAny *result);

// As `TVMFFIFunctionCall`, unless an argument has stream-ordered memory. Then it is
// `TenonStreamCall` on the environment's stream for that tensor's device.
//
// # Safety
// As for `TenonStreamCall`.
TVM_FFI_DLL
int TenonFunctionCallOrdered(TVMFFIObjectHandle function,
                             const TVMFFIAny *args,
                             int32_t count,
                             TVMFFIAny *result);

// As `TenonStreamCall`, on host data, and it waits. `kDLCPU` tensors, and bytes as `uint8[n]`,
// reach the function as compact tensors on the stream's device, and are copied back through their
// strides. Identical views share one buffer. Pinned and managed tensors, that GPU's own, and
// values that hold no tensor pass through. After a failure nothing is copied back.
//
// `access` gives each argument a `TenonAccess`. NULL means read and write, or only read for bytes
// and read-only tensors. What a declared function's signature says comes before either, except that
// an output or scratch that is given as read and write is copied both ways.
//
// These are a `ValueError` that names the argument: a write to bytes, or to a tensor that is
// read-only or overlaps itself; another GPU's tensor; a container with a host tensor in it; any
// staging during a capture; and a change to a view that overlaps another which is not declared as
// only read.
//
// # Safety
// As for `TenonStreamCall`; `access` is NULL or has `count` bytes.
TVM_FFI_DLL
int TenonStreamCallStaged(TVMFFIObjectHandle stream,
                          TVMFFIObjectHandle function,
                          const TVMFFIAny *args,
                          const uint8_t *access,
                          int32_t count,
                          TVMFFIAny *result);

#ifdef __cplusplus
}
#endif

#endif  // TENON_DEVICE_H_
