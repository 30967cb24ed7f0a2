//! The names, prototypes, layouts and numbers of the HIP runtime, version 6 and later.

use crate::device::backends::cuda_like::Names;
use crate::device::backends::loader::driver_table;
use crate::device::hal::*;
use std::ffi::{c_int, c_uint, c_void};

pub(super) const COMMON_NAMES: Names = Names {
    init: "hipInit",
    version: "hipRuntimeGetVersion",
    device_count: "hipGetDeviceCount",
    device_get: "hipDeviceGet",
    device_name: "hipDeviceGetName",
    device_attribute: "hipDeviceGetAttribute",
    device_memory: "hipDeviceTotalMem",
    device_synchronize: "hipDeviceSynchronize",
    memory_info: "hipMemGetInfo",
    allocate: "hipMalloc",
    free: "hipFree",
    allocate_pinned: "hipHostMalloc",
    free_pinned: "hipHostFree",
    fill_8: "hipMemsetD8Async",
    fill_16: "hipMemsetD16Async",
    fill_32: "hipMemsetD32Async",
    stream_create: "hipStreamCreateWithFlags",
    stream_destroy: "hipStreamDestroy",
    stream_synchronize: "hipStreamSynchronize",
    stream_query: "hipStreamQuery",
    stream_wait_event: "hipStreamWaitEvent",
    event_create: "hipEventCreateWithFlags",
    event_destroy: "hipEventDestroy",
    event_record: "hipEventRecord",
    event_synchronize: "hipEventSynchronize",
    event_query: "hipEventQuery",
    event_elapsed: "hipEventElapsedTime",
    capture_begin: "hipStreamBeginCapture",
    capture_end: "hipStreamEndCapture",
    capture_status: "hipStreamIsCapturing",
    capture_exchange_mode: "hipThreadExchangeStreamCaptureMode",
    graph_instantiate: "hipGraphInstantiateWithFlags",
    graph_launch: "hipGraphLaunch",
    graph_destroy: "hipGraphDestroy",
    executable_destroy: "hipGraphExecDestroy",
    module_function: "hipModuleGetFunction",
    module_unload: "hipModuleUnload",
    launch: "hipModuleLaunchKernel",
};

driver_table! {
    struct Required;
    safe {
        fn hipGetDevice(out: &mut c_int);
        fn hipSetDevice(device: c_int);
        fn hipGetDevicePropertiesR0600(out: &mut Properties, device: c_int);
        fn hipStreamGetDevice(stream: StreamHandle, out: &mut c_int);
        fn hipPointerGetAttributes(out: &mut PointerAttributes, address: usize);
    }
    unsafe {
        fn hipMemcpyAsync(to: usize, from: usize, bytes: usize, kind: c_int, stream: StreamHandle);
        fn hipMemcpyPeerAsync(
            to: usize,
            to_device: c_int,
            from: usize,
            from_device: c_int,
            bytes: usize,
            stream: StreamHandle,
        );
        fn hipMemcpy2DAsync(
            to: usize,
            to_pitch: usize,
            from: usize,
            from_pitch: usize,
            width: usize,
            height: usize,
            kind: c_int,
            stream: StreamHandle,
        );
        fn hipModuleLoadData(out: &mut ImageHandle<'static>, image: *const c_void);
    }
}

driver_table! {
    /// A runtime that lacks these only lacks peer access.
    struct Peers;
    safe {
        fn hipDeviceCanAccessPeer(out: &mut c_int, device: c_int, peer: c_int);
        fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint);
    }
    unsafe {}
}

pub(super) const INVALID_PITCH: c_int = 12;
pub(super) const HOST_TO_DEVICE: c_int = 1;
pub(super) const DEVICE_TO_HOST: c_int = 2;
pub(super) const DEVICE_TO_DEVICE: c_int = 3;
pub(super) const INFERRED: c_int = 4;
pub(super) const MEMORY_UNREGISTERED: c_int = 0;

pub(super) fn attribute_code(attribute: Attribute) -> c_int {
    match attribute {
        Attribute::Multiprocessors => 63,
        Attribute::WarpSize => 87,
        Attribute::CapabilityMajor => 23,
        Attribute::CapabilityMinor => 61,
        Attribute::ThreadsPerBlock => 56,
        Attribute::ThreadsPerMultiprocessor => 57,
        Attribute::Block(axis) => 26 + axis,
        Attribute::Grid(axis) => 29 + axis,
        Attribute::SharedPerBlock => 74,
        Attribute::SharedPerBlockOptIn => 75,
        Attribute::SharedPerMultiprocessor => 10002,
        Attribute::ClockKhz => 5,
        Attribute::MemoryClockKhz => 60,
        Attribute::L2Bytes => 19,
    }
}

/// `hipDeviceProp_t`, of which only `gcnArchName` is read.
#[repr(C, align(8))]
pub(super) struct Properties(pub(super) [u8; 1472]);

pub(super) const ARCHITECTURE: std::ops::Range<usize> = 1160..1160 + 256;

/// `hipPointerAttribute_t`.
#[repr(C, align(8))]
#[derive(Default)]
pub(super) struct PointerAttributes {
    pub(super) memory_type: c_int,
    rest: [c_int; 7],
}
