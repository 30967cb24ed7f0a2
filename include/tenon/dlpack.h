// Generated from the Rust source by scripts/headers. Do not edit.
// DLPack's tensor descriptions.
#ifndef TENON_DLPACK_H_
#define TENON_DLPACK_H_

#include <stddef.h>
#include <stdint.h>

// What DLPack's own header has declared already, as major * 100 + minor. Ours adds the rest.
#if !defined(DLPACK_DLPACK_H_)
#define TENON_DLPACK_FOUND_ (-1)
#elif !defined(DLPACK_MAJOR_VERSION)
#define TENON_DLPACK_FOUND_ 0
#else
#define TENON_DLPACK_FOUND_ (DLPACK_MAJOR_VERSION * 100 + DLPACK_MINOR_VERSION)
#endif

#ifdef __cplusplus
extern "C" {
#endif

// DLPack's own include guard: whichever header comes first stands for both.
#ifndef DLPACK_DLPACK_H_
#define DLPACK_DLPACK_H_

#define DLPACK_DLL
#ifdef __cplusplus
#define DLPACK_EXTERN_C extern "C"
#else
#define DLPACK_EXTERN_C
#endif

// Changes when DLPack's layouts do; a tensor of another major version cannot be read.
#define DLPACK_MAJOR_VERSION 1

// Changes when DLPack gains device types, dtypes or flags.
#define DLPACK_MINOR_VERSION 4

// The kinds of place where a tensor's memory can be.
typedef enum DLDeviceType
#ifdef __cplusplus
    : int32_t
#endif
{
  // Ordinary host memory.
  kDLCPU = 1,
  // An NVIDIA GPU.
  kDLCUDA = 2,
  // Host memory that CUDA has pinned.
  kDLCUDAHost = 3,
  // An OpenCL buffer.
  kDLOpenCL = 4,
  // A Vulkan buffer.
  kDLVulkan = 7,
  // A Metal buffer, on an Apple GPU.
  kDLMetal = 8,
  // A Verilog simulator.
  kDLVPI = 9,
  // An AMD GPU.
  kDLROCM = 10,
  // Host memory that HIP has pinned.
  kDLROCMHost = 11,
  // Free for experiments.
  kDLExtDev = 12,
  // Memory that CUDA moves between the host and its GPUs.
  kDLCUDAManaged = 13,
  // oneAPI's unified shared memory.
  kDLOneAPI = 14,
  // A WebGPU buffer.
  kDLWebGPU = 15,
  // A Qualcomm Hexagon DSP.
  kDLHexagon = 16,
  // A Microsoft Maia accelerator.
  kDLMAIA = 17,
  // An AWS Trainium accelerator.
  kDLTrn = 18,
  // A Google TPU.
  kDLTPU = 19,
  // Host memory that is pinned for a TPU.
  kDLTPUHost = 20,
  // A Huawei Ascend NPU.
  kDLAscend = 21,
} DLDeviceType;

// The families of element type.
typedef enum DLDataTypeCode {
  // Signed integers.
  kDLInt = 0,
  // Unsigned integers.
  kDLUInt = 1,
  // IEEE 754 floats.
  kDLFloat = 2,
  // Handles, whose meaning producer and consumer agree on.
  kDLOpaqueHandle = 3,
  // bfloat16.
  kDLBfloat = 4,
  // Pairs of IEEE 754 floats. `bits` counts both parts.
  kDLComplex = 5,
  // Booleans.
  kDLBool = 6,
  // 8-bit floats: 3 bits of exponent and 4 of mantissa.
  kDLFloat8_e3m4 = 7,
  // 8-bit floats: 4 bits of exponent and 3 of mantissa.
  kDLFloat8_e4m3 = 8,
  // As `kDLFloat8_e4m3fnuz`, with an exponent bias of 11.
  kDLFloat8_e4m3b11fnuz = 9,
  // As `kDLFloat8_e4m3`, with no infinities.
  kDLFloat8_e4m3fn = 10,
  // As `kDLFloat8_e4m3`, with no infinities and no negative zero.
  kDLFloat8_e4m3fnuz = 11,
  // 8-bit floats: 5 bits of exponent and 2 of mantissa.
  kDLFloat8_e5m2 = 12,
  // As `kDLFloat8_e5m2`, with no infinities and no negative zero.
  kDLFloat8_e5m2fnuz = 13,
  // 8-bit powers of two, with no sign.
  kDLFloat8_e8m0fnu = 14,
  // 6-bit finite floats: 2 bits of exponent and 3 of mantissa.
  kDLFloat6_e2m3fn = 15,
  // 6-bit finite floats: 3 bits of exponent and 2 of mantissa.
  kDLFloat6_e3m2fn = 16,
  // 4-bit finite floats: 2 bits of exponent and 1 of mantissa.
  kDLFloat4_e2m1fn = 17,
  // Pairs of bfloat16. `bits` counts both parts.
  kDLBcomplex = 18,
} DLDataTypeCode;

// An element type: `float32` is `{kDLFloat, 32, 1}`.
typedef struct DLDataType {
  // A `DLDataTypeCode`.
  uint8_t code;
  // The width of one lane.
  uint8_t bits;
  // 1 for a scalar, more for a vector.
  uint16_t lanes;
} DLDataType;

// One device.
typedef struct DLDevice {
  // A `DLDeviceType`.
  DLDeviceType device_type;
  // Counts from 0 within its type.
  int32_t device_id;
} DLDevice;

// Describes a tensor, and owns nothing.
typedef struct DLTensor {
  // With `byte_offset` added, the first element. May be NULL when there is no element.
  void *data;
  // Where the memory is.
  DLDevice device;
  // The number of axes.
  int32_t ndim;
  // The element type.
  DLDataType dtype;
  // `ndim` extents.
  int64_t *shape;
  // `ndim` steps, in elements. Tenon reads NULL as compact and row-major.
  int64_t *strides;
  // The bytes from `data` to the first element.
  uint64_t byte_offset;
} DLTensor;

// A tensor on loan, in DLPack's legacy form.
typedef struct DLManagedTensor {
  // The tensor, which is valid until `deleter` is called.
  DLTensor dl_tensor;
  // For the producer's own use.
  void *manager_ctx;
  // The consumer calls this once, to end the loan. May be NULL.
  void (*deleter)(struct DLManagedTensor *tensor);
} DLManagedTensor;

#endif  // DLPACK_DLPACK_H_

#if TENON_DLPACK_FOUND_ < 100

// The consumer must not write to the tensor's memory.
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL

// The producer made this memory for the consumer, who is its only user.
#define DLPACK_FLAG_BITMASK_IS_COPIED 2UL

// Elements narrower than a byte take a whole byte each, where they would otherwise be packed.
#define DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED 4UL

// A DLPack release.
typedef struct DLPackVersion {
  // Changes when the layouts do.
  uint32_t major;
  // Changes when device types, dtypes or flags are added.
  uint32_t minor;
} DLPackVersion;

// A tensor on loan, with a version and flags.
typedef struct DLManagedTensorVersioned {
  // The release whose layout the rest of this struct has.
  DLPackVersion version;
  // For the producer's own use.
  void *manager_ctx;
  // The consumer calls this once, to end the loan. May be NULL.
  void (*deleter)(struct DLManagedTensorVersioned *tensor);
  // `DLPACK_FLAG_BITMASK_*` bits.
  uint64_t flags;
  // The tensor, which is valid until `deleter` is called.
  DLTensor dl_tensor;
} DLManagedTensorVersioned;

#endif  // before DLPack 1.0

#if TENON_DLPACK_FOUND_ < 102

// Allocates a tensor with the prototype's shape, dtype and device. Returns 0, or else calls
// `SetError` once and returns -1.
typedef int (*DLPackManagedTensorAllocator)(DLTensor *prototype,
                                            DLManagedTensorVersioned **out,
                                            void *error_ctx,
                                            void (*SetError)(void *error_ctx,
                                                             const char *kind,
                                                             const char *message));

// Lends a framework's Python tensor, without waiting for any stream.
typedef int (*DLPackManagedTensorFromPyObjectNoSync)(void *py_object,
                                                     DLManagedTensorVersioned **out);

// Describes a framework's Python tensor; `out` is good until control goes back to Python.
typedef int (*DLPackDLTensorFromPyObjectNoSync)(void *py_object, DLTensor *out);

// Gives the stream that a framework is using on a device.
typedef int (*DLPackCurrentWorkStream)(DLDeviceType device_type,
                                       int32_t device_id,
                                       void **out_current_stream);

// Takes over `tensor` and makes a framework's Python tensor of it, without waiting for any stream.
typedef int (*DLPackManagedTensorToPyObjectNoSync)(DLManagedTensorVersioned *tensor,
                                                   void **out_py_object);

// The start of every version of `DLPackExchangeAPI`.
typedef struct DLPackExchangeAPIHeader {
  // The release whose layout the rest of the table has.
  DLPackVersion version;
  // The same framework's table for an older version, or NULL.
  struct DLPackExchangeAPIHeader *prev_api;
} DLPackExchangeAPIHeader;

// The functions by which a Python framework trades tensors with no Python call.
typedef struct DLPackExchangeAPI {
  // The table's version.
  DLPackExchangeAPIHeader header;
  // Allocates one of the framework's tensors.
  DLPackManagedTensorAllocator managed_tensor_allocator;
  // Exports one of the framework's tensors.
  DLPackManagedTensorFromPyObjectNoSync managed_tensor_from_py_object_no_sync;
  // Imports a tensor into the framework.
  DLPackManagedTensorToPyObjectNoSync managed_tensor_to_py_object_no_sync;
  // May be NULL.
  DLPackDLTensorFromPyObjectNoSync dltensor_from_py_object_no_sync;
  // Gives the framework's current stream.
  DLPackCurrentWorkStream current_work_stream;
} DLPackExchangeAPI;

#endif  // before DLPack 1.2

#ifdef __cplusplus
}
#endif

#undef TENON_DLPACK_FOUND_
#endif  // TENON_DLPACK_H_
