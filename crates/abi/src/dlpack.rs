//! DLPack's tensor descriptions.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

/// Changes when DLPack's layouts do; a tensor of another major version cannot be read.
pub const DLPACK_MAJOR_VERSION: u32 = 1;
/// Changes when DLPack gains device types, dtypes or flags.
pub const DLPACK_MINOR_VERSION: u32 = 4;

/// The consumer must not write to the tensor's memory.
pub const DLPACK_FLAG_BITMASK_READ_ONLY: u64 = 1;
/// The producer made this memory for the consumer, who is its only user.
pub const DLPACK_FLAG_BITMASK_IS_COPIED: u64 = 2;
/// Elements narrower than a byte take a whole byte each, where they would otherwise be packed.
pub const DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED: u64 = 4;

/// A DLPack release.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLPackVersion {
    /// Changes when the layouts do.
    pub major: u32,
    /// Changes when device types, dtypes or flags are added.
    pub minor: u32,
}

/// The kinds of place where a tensor's memory can be.
#[repr(i32)]
pub enum DLDeviceType {
    /// Ordinary host memory.
    kDLCPU = 1,
    /// An NVIDIA GPU.
    kDLCUDA = 2,
    /// Host memory that CUDA has pinned.
    kDLCUDAHost = 3,
    /// An OpenCL buffer.
    kDLOpenCL = 4,
    /// A Vulkan buffer.
    kDLVulkan = 7,
    /// A Metal buffer, on an Apple GPU.
    kDLMetal = 8,
    /// A Verilog simulator.
    kDLVPI = 9,
    /// An AMD GPU.
    kDLROCM = 10,
    /// Host memory that HIP has pinned.
    kDLROCMHost = 11,
    /// Free for experiments.
    kDLExtDev = 12,
    /// Memory that CUDA moves between the host and its GPUs.
    kDLCUDAManaged = 13,
    /// oneAPI's unified shared memory.
    kDLOneAPI = 14,
    /// A WebGPU buffer.
    kDLWebGPU = 15,
    /// A Qualcomm Hexagon DSP.
    kDLHexagon = 16,
    /// A Microsoft Maia accelerator.
    kDLMAIA = 17,
    /// An AWS Trainium accelerator.
    kDLTrn = 18,
    /// A Google TPU.
    kDLTPU = 19,
    /// Host memory that is pinned for a TPU.
    kDLTPUHost = 20,
    /// A Huawei Ascend NPU.
    kDLAscend = 21,
}

/// A `DLDeviceType` as callers give it: any number, so no Rust enum.
pub type RawDLDeviceType = i32;

/// One device.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DLDevice {
    /// A `DLDeviceType`.
    pub device_type: RawDLDeviceType,
    /// Counts from 0 within its type.
    pub device_id: i32,
}

/// The families of element type.
#[repr(C)]
pub enum DLDataTypeCode {
    /// Signed integers.
    kDLInt = 0,
    /// Unsigned integers.
    kDLUInt = 1,
    /// IEEE 754 floats.
    kDLFloat = 2,
    /// Handles, whose meaning producer and consumer agree on.
    kDLOpaqueHandle = 3,
    /// bfloat16.
    kDLBfloat = 4,
    /// Pairs of IEEE 754 floats. `bits` counts both parts.
    kDLComplex = 5,
    /// Booleans.
    kDLBool = 6,
    /// 8-bit floats: 3 bits of exponent and 4 of mantissa.
    kDLFloat8_e3m4 = 7,
    /// 8-bit floats: 4 bits of exponent and 3 of mantissa.
    kDLFloat8_e4m3 = 8,
    /// As `kDLFloat8_e4m3fnuz`, with an exponent bias of 11.
    kDLFloat8_e4m3b11fnuz = 9,
    /// As `kDLFloat8_e4m3`, with no infinities.
    kDLFloat8_e4m3fn = 10,
    /// As `kDLFloat8_e4m3`, with no infinities and no negative zero.
    kDLFloat8_e4m3fnuz = 11,
    /// 8-bit floats: 5 bits of exponent and 2 of mantissa.
    kDLFloat8_e5m2 = 12,
    /// As `kDLFloat8_e5m2`, with no infinities and no negative zero.
    kDLFloat8_e5m2fnuz = 13,
    /// 8-bit powers of two, with no sign.
    kDLFloat8_e8m0fnu = 14,
    /// 6-bit finite floats: 2 bits of exponent and 3 of mantissa.
    kDLFloat6_e2m3fn = 15,
    /// 6-bit finite floats: 3 bits of exponent and 2 of mantissa.
    kDLFloat6_e3m2fn = 16,
    /// 4-bit finite floats: 2 bits of exponent and 1 of mantissa.
    kDLFloat4_e2m1fn = 17,
    /// Pairs of bfloat16. `bits` counts both parts.
    kDLBcomplex = 18,
}

/// An element type: `float32` is `{kDLFloat, 32, 1}`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDataType {
    /// A `DLDataTypeCode`.
    pub code: u8,
    /// The width of one lane.
    pub bits: u8,
    /// 1 for a scalar, more for a vector.
    pub lanes: u16,
}

/// Describes a tensor, and owns nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLTensor {
    /// With `byte_offset` added, the first element. May be NULL when there is no element.
    pub data: *mut c_void,
    /// Where the memory is.
    pub device: DLDevice,
    /// The number of axes.
    pub ndim: i32,
    /// The element type.
    pub dtype: DLDataType,
    /// `ndim` extents.
    pub shape: *mut i64,
    /// `ndim` steps, in elements. Tenon reads NULL as compact and row-major.
    pub strides: *mut i64,
    /// The bytes from `data` to the first element.
    pub byte_offset: u64,
}

/// A tensor on loan, in DLPack's legacy form.
#[repr(C)]
pub struct DLManagedTensor {
    /// The tensor, which is valid until `deleter` is called.
    pub dl_tensor: DLTensor,
    /// For the producer's own use.
    pub manager_ctx: *mut c_void,
    /// The consumer calls this once, to end the loan. May be NULL.
    pub deleter: Option<unsafe extern "C" fn(tensor: *mut DLManagedTensor)>,
}

/// A tensor on loan, with a version and flags.
#[repr(C)]
pub struct DLManagedTensorVersioned {
    /// The release whose layout the rest of this struct has.
    pub version: DLPackVersion,
    /// For the producer's own use.
    pub manager_ctx: *mut c_void,
    /// The consumer calls this once, to end the loan. May be NULL.
    pub deleter: Option<unsafe extern "C" fn(tensor: *mut DLManagedTensorVersioned)>,
    /// `DLPACK_FLAG_BITMASK_*` bits.
    pub flags: u64,
    /// The tensor, which is valid until `deleter` is called.
    pub dl_tensor: DLTensor,
}

/// Allocates a tensor with the prototype's shape, dtype and device. Returns 0, or else calls
/// `SetError` once and returns -1.
pub type DLPackManagedTensorAllocator = Option<
    unsafe extern "C" fn(
        prototype: *mut DLTensor,
        out: *mut *mut DLManagedTensorVersioned,
        error_ctx: *mut c_void,
        SetError: Option<
            unsafe extern "C" fn(
                error_ctx: *mut c_void,
                kind: *const c_char,
                message: *const c_char,
            ),
        >,
    ) -> c_int,
>;

/// Lends a framework's Python tensor, without waiting for any stream.
pub type DLPackManagedTensorFromPyObjectNoSync = Option<
    unsafe extern "C" fn(py_object: *mut c_void, out: *mut *mut DLManagedTensorVersioned) -> c_int,
>;

/// Describes a framework's Python tensor; `out` is good until control goes back to Python.
pub type DLPackDLTensorFromPyObjectNoSync =
    Option<unsafe extern "C" fn(py_object: *mut c_void, out: *mut DLTensor) -> c_int>;

/// Gives the stream that a framework is using on a device.
pub type DLPackCurrentWorkStream = Option<
    unsafe extern "C" fn(
        device_type: RawDLDeviceType,
        device_id: i32,
        out_current_stream: *mut *mut c_void,
    ) -> c_int,
>;

/// Takes over `tensor` and makes a framework's Python tensor of it, without waiting for any stream.
pub type DLPackManagedTensorToPyObjectNoSync = Option<
    unsafe extern "C" fn(
        tensor: *mut DLManagedTensorVersioned,
        out_py_object: *mut *mut c_void,
    ) -> c_int,
>;

/// The start of every version of `DLPackExchangeAPI`.
#[repr(C)]
pub struct DLPackExchangeAPIHeader {
    /// The release whose layout the rest of the table has.
    pub version: DLPackVersion,
    /// The same framework's table for an older version, or NULL.
    pub prev_api: *mut DLPackExchangeAPIHeader,
}

/// The functions by which a Python framework trades tensors with no Python call.
#[repr(C)]
pub struct DLPackExchangeAPI {
    /// The table's version.
    pub header: DLPackExchangeAPIHeader,
    /// Allocates one of the framework's tensors.
    pub managed_tensor_allocator: DLPackManagedTensorAllocator,
    /// Exports one of the framework's tensors.
    pub managed_tensor_from_py_object_no_sync: DLPackManagedTensorFromPyObjectNoSync,
    /// Imports a tensor into the framework.
    pub managed_tensor_to_py_object_no_sync: DLPackManagedTensorToPyObjectNoSync,
    /// May be NULL.
    pub dltensor_from_py_object_no_sync: DLPackDLTensorFromPyObjectNoSync,
    /// Gives the framework's current stream.
    pub current_work_stream: DLPackCurrentWorkStream,
}

/// `DLDeviceType`'s numbers, for comparing with `DLDevice::device_type`.
///
/// cbindgen:ignore
pub mod device_type {
    use super::DLDeviceType::*;

    pub const CPU: i32 = kDLCPU as i32;
    pub const CUDA: i32 = kDLCUDA as i32;
    pub const CUDA_HOST: i32 = kDLCUDAHost as i32;
    pub const CUDA_MANAGED: i32 = kDLCUDAManaged as i32;
    pub const ROCM: i32 = kDLROCM as i32;
    pub const ROCM_HOST: i32 = kDLROCMHost as i32;
    pub const OPENCL: i32 = kDLOpenCL as i32;
    pub const VULKAN: i32 = kDLVulkan as i32;
    pub const METAL: i32 = kDLMetal as i32;
    pub const WEBGPU: i32 = kDLWebGPU as i32;
    pub const ASCEND: i32 = kDLAscend as i32;
    /// What torch_npu and TileLang call an Ascend NPU.
    pub const EXT_DEV: i32 = kDLExtDev as i32;

    /// Whether the CPU can read and write memory of this type.
    pub const fn is_host_accessible(device_type: i32) -> bool {
        matches!(device_type, CPU | CUDA_HOST | CUDA_MANAGED | ROCM_HOST)
    }

    /// The type of the device whose driver and streams serve memory of this type.
    pub const fn driver_of(device_type: i32) -> i32 {
        match device_type {
            CUDA_HOST | CUDA_MANAGED => CUDA,
            ROCM_HOST => ROCM,
            EXT_DEV => ASCEND,
            other => other,
        }
    }
}

/// Rules about a tensor's `shape` and `strides`.
///
/// cbindgen:ignore
pub mod strides {
    /// Whether the strides are those of a compact, row-major tensor. Strides that are never used do
    /// not count: that of an axis of extent 1, and all those of an empty tensor.
    #[inline]
    pub fn are_contiguous(shape: &[i64], strides: &[i64]) -> bool {
        let mut expected = 1i64;
        for (&extent, &stride) in shape.iter().zip(strides).rev() {
            if stride != expected && extent != 1 {
                return shape.contains(&0);
            }
            expected = expected.wrapping_mul(extent);
        }
        true
    }
}

const _: () = {
    assert!(size_of::<DLTensor>() == 48 && offset_of!(DLTensor, shape) == 24);
    assert!(size_of::<DLManagedTensor>() == 64);
    assert!(offset_of!(DLManagedTensorVersioned, dl_tensor) == 32);
};
