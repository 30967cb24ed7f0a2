//! The names, prototypes, layouts and numbers of the CUDA driver API.
//!
//! The header renames functions by macro, and the old names are still exported with other
//! prototypes, so each name here is the exact symbol.

use crate::device::backends::cuda_like::Names;
use crate::device::backends::loader::{DriverFile, driver_table};
use crate::device::hal::*;
use std::ffi::{c_int, c_uint, c_void};

pub(super) fn common_names(file: DriverFile) -> Names {
    let elapsed = "cuEventElapsedTime_v2";
    Names {
        init: "cuInit",
        version: "cuDriverGetVersion",
        device_count: "cuDeviceGetCount",
        device_get: "cuDeviceGet",
        device_name: "cuDeviceGetName",
        device_attribute: "cuDeviceGetAttribute",
        device_memory: "cuDeviceTotalMem_v2",
        device_synchronize: "cuCtxSynchronize",
        memory_info: "cuMemGetInfo_v2",
        allocate: "cuMemAlloc_v2",
        free: "cuMemFree_v2",
        allocate_pinned: "cuMemHostAlloc",
        free_pinned: "cuMemFreeHost",
        fill_8: "cuMemsetD8Async",
        fill_16: "cuMemsetD16Async",
        fill_32: "cuMemsetD32Async",
        stream_create: "cuStreamCreate",
        stream_destroy: "cuStreamDestroy_v2",
        stream_synchronize: "cuStreamSynchronize",
        stream_query: "cuStreamQuery",
        stream_wait_event: "cuStreamWaitEvent",
        event_create: "cuEventCreate",
        event_destroy: "cuEventDestroy_v2",
        event_record: "cuEventRecord",
        event_synchronize: "cuEventSynchronize",
        event_query: "cuEventQuery",
        event_elapsed: if file.has(elapsed) { elapsed } else { "cuEventElapsedTime" },
        capture_begin: "cuStreamBeginCapture_v2",
        capture_end: "cuStreamEndCapture",
        capture_status: "cuStreamIsCapturing",
        capture_exchange_mode: "cuThreadExchangeStreamCaptureMode",
        graph_instantiate: "cuGraphInstantiateWithFlags",
        graph_launch: "cuGraphLaunch",
        graph_destroy: "cuGraphDestroy",
        executable_destroy: "cuGraphExecDestroy",
        module_function: "cuModuleGetFunction",
        module_unload: "cuModuleUnload",
        launch: "cuLaunchKernel",
    }
}

pub(super) type Context = ContextHandle;

driver_table! {
    struct Required;
    safe {
        fn cuDevicePrimaryCtxRetain(out: &mut Context, device: c_int);
        fn cuCtxGetCurrent(out: &mut Context);
        fn cuCtxGetDevice(out: &mut c_int);
        fn cuCtxSetCurrent(context: Context);
        fn cuCtxPushCurrent_v2(context: Context);
        fn cuCtxPopCurrent_v2(out: &mut Context);
        fn cuStreamGetCtx(stream: StreamHandle, out: &mut Context);
        fn cuFuncSetAttribute(kernel: KernelHandle, attribute: c_int, value: c_int);
    }
    unsafe {
        fn cuPointerGetAttributes(count: c_uint, which: &c_int, outs: &*mut c_uint, address: usize);
        fn cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: StreamHandle);
        fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: StreamHandle);
        fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: StreamHandle);
        fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: StreamHandle);
        fn cuMemcpyPeerAsync(
            to: usize,
            to_context: Context,
            from: usize,
            from_context: Context,
            bytes: usize,
            stream: StreamHandle,
        );
        fn cuMemcpy2DAsync_v2(copy: &Copy2D, stream: StreamHandle);
        fn cuModuleLoadDataEx(
            out: &mut ImageHandle<'static>,
            image: *const c_void,
            count: c_uint,
            options: *const c_int,
            values: *mut usize,
        );
    }
}

// A driver that lacks one of these only lacks that feature.

driver_table! {
    struct Peers;
    safe {
        fn cuDeviceCanAccessPeer(out: &mut c_int, device: c_int, peer: c_int);
        fn cuCtxEnablePeerAccess(peer: Context, flags: c_uint);
    }
    unsafe {}
}

driver_table! {
    struct Managed;
    safe { fn cuMemAllocManaged(out: &mut usize, bytes: usize, flags: c_uint); }
    unsafe {}
}

driver_table! {
    struct Parameters;
    safe {
        fn cuFuncGetParamInfo(kernel: KernelHandle, at: usize, start: &mut usize, size: &mut usize);
    }
    unsafe {}
}

driver_table! {
    struct Attributed;
    safe {}
    unsafe {
        fn cuLaunchKernelEx(
            config: &LaunchConfig,
            kernel: KernelHandle,
            values: *const *const c_void,
            extra: *const c_void,
        );
    }
}

/// `CUtensorMap`, aligned as the newest header asks.
#[repr(C, align(128))]
pub(super) struct EncodedMap(pub(super) [u8; 128]);

driver_table! {
    struct TensorMaps;
    safe {
        fn cuTensorMapEncodeTiled(
            out: &mut EncodedMap, data_type: c_uint, rank: c_uint, address: usize,
            sizes: &[u64; 5], strides: &[u64; 4], tile: &[u32; 5], steps: &[u32; 5],
            interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint,
        );
        fn cuTensorMapEncodeIm2col(
            out: &mut EncodedMap, data_type: c_uint, rank: c_uint, address: usize,
            sizes: &[u64; 5], strides: &[u64; 4], lower: &[i32; 3], upper: &[i32; 3],
            channels: u32, pixels: u32, steps: &[u32; 5],
            interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint,
        );
    }
    unsafe {}
}

pub(super) const STUB_LIBRARY: c_int = 34;
pub(super) const MEMORY_HOST: c_uint = 1;
pub(super) const MEMORY_DEVICE: c_uint = 2;
pub(super) const MEMORY_UNIFIED: c_uint = 4;
pub(super) const POINTER_MEMORY_TYPE: c_int = 2;
pub(super) const ATTACH_GLOBAL: c_uint = 1;
pub(super) const JIT_ERROR_LOG: c_int = 5;
pub(super) const JIT_ERROR_LOG_SIZE: c_int = 6;
pub(super) const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
pub(super) const NON_PORTABLE_CLUSTER_SIZE: c_int = 14;
pub(super) const MAX_PORTABLE_CLUSTER: u64 = 8;
pub(super) const LAUNCH_PREFERRED_CLUSTER: u64 = 11;
pub(super) const LAUNCH_COOPERATIVE: u64 = 2;
pub(super) const LAUNCH_CLUSTER: u64 = 4;
pub(super) const LAUNCH_PROGRAMMATIC_SERIALIZATION: u64 = 6;

pub(super) fn attribute_code(attribute: Attribute) -> c_int {
    match attribute {
        Attribute::Multiprocessors => 16,
        Attribute::WarpSize => 10,
        Attribute::CapabilityMajor => 75,
        Attribute::CapabilityMinor => 76,
        Attribute::ThreadsPerBlock => 1,
        Attribute::ThreadsPerMultiprocessor => 39,
        Attribute::Block(axis) => 2 + axis,
        Attribute::Grid(axis) => 5 + axis,
        Attribute::SharedPerBlock => 8,
        Attribute::SharedPerBlockOptIn => 97,
        Attribute::SharedPerMultiprocessor => 81,
        Attribute::ClockKhz => 13,
        Attribute::MemoryClockKhz => 36,
        Attribute::L2Bytes => 38,
    }
}

/// One half of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Default)]
pub(super) struct End2D {
    pub(super) x_bytes: usize,
    pub(super) y: usize,
    pub(super) memory_type: c_uint,
    pub(super) host: usize,
    pub(super) device: usize,
    pub(super) array: usize,
    pub(super) pitch: usize,
}

#[repr(C)]
pub(super) struct Copy2D {
    pub(super) from: End2D,
    pub(super) to: End2D,
    pub(super) width: usize,
    pub(super) height: usize,
}

/// `CUlaunchAttribute`. The id is an `int` and its padding.
#[repr(C)]
pub(super) struct RawAttribute {
    pub(super) id: u64,
    pub(super) value: [c_uint; 16],
}

#[repr(C)]
pub(super) struct LaunchConfig<'a> {
    pub(super) grid: [c_uint; 3],
    pub(super) block: [c_uint; 3],
    pub(super) shared_bytes: c_uint,
    pub(super) stream: StreamHandle<'a>,
    pub(super) attributes: *const RawAttribute,
    pub(super) attribute_count: c_uint,
}

const _: () = {
    assert!(size_of::<Copy2D>() == 128 && std::mem::offset_of!(End2D, host) == 24);
    assert!(size_of::<RawAttribute>() == 72 && size_of::<LaunchConfig>() == 56);
};
