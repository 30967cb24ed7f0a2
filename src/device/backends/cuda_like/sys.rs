//! The functions and numbers that CUDA and HIP have in common, under each vendor's own names.

use crate::device::backends::loader::driver_table;
use crate::device::hal::*;
use std::ffi::{c_char, c_int, c_uint, c_void};

pub(crate) mod code {
    use std::ffi::c_int;

    pub(crate) const INVALID_VALUE: c_int = 1;
    pub(crate) const OUT_OF_MEMORY: c_int = 2;
    pub(crate) const NOT_READY: c_int = 600;
    pub(crate) const PEER_ALREADY_ENABLED: c_int = 704;
    pub(crate) const CAPTURE_UNJOINED: c_int = 904;
    pub(crate) const CAPTURE_IMPLICIT: c_int = 906;
}

pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const STREAM_LEGACY: usize = 1;
pub(super) const STREAM_PER_THREAD: usize = 2;
pub(super) const EVENT_WITHOUT_TIMING: c_uint = 2;
pub(super) const PINNED_PORTABLE: c_uint = 1;
pub(super) const CAPTURE_RELAXED: c_int = 2;
pub(super) const STATUS_NONE: c_int = 0;
pub(super) const STATUS_ACTIVE: c_int = 1;

driver_table! {
    /// Addresses are numbers, since the host cannot follow a device's.
    struct Common named by Names;
    safe {
        fn init(flags: c_uint);
        fn version(out: &mut c_int);
        fn device_count(out: &mut c_int);
        fn device_get(out: &mut c_int, ordinal: c_int);
        fn device_attribute(out: &mut c_int, attribute: c_int, device: c_int);
        fn device_memory(out: &mut usize, device: c_int);
        fn device_synchronize();
        fn memory_info(free: &mut usize, total: &mut usize);
        fn allocate(out: &mut usize, bytes: usize);
        fn allocate_pinned(out: &mut usize, bytes: usize, flags: c_uint);
        fn stream_create(out: &mut StreamHandle<'static>, flags: c_uint);
        fn stream_synchronize(stream: StreamHandle);
        fn stream_query(stream: StreamHandle);
        fn stream_wait_event(stream: StreamHandle, event: EventHandle, flags: c_uint);
        fn event_create(out: &mut EventHandle<'static>, flags: c_uint);
        fn event_record(event: EventHandle, stream: StreamHandle);
        fn event_synchronize(event: EventHandle);
        fn event_query(event: EventHandle);
        fn event_elapsed(out: &mut f32, start: EventHandle, end: EventHandle);
        fn capture_begin(stream: StreamHandle, mode: c_int);
        fn capture_end(stream: StreamHandle, out: &mut GraphHandle<'static>);
        fn capture_status(stream: StreamHandle, out: &mut c_int);
        fn capture_exchange_mode(mode: &mut c_int);
        fn graph_instantiate(out: &mut GraphHandle<'static>, graph: GraphHandle, flags: u64);
        fn graph_launch(executable: GraphHandle, stream: StreamHandle);
    }
    unsafe {
        fn device_name(out: *mut u8, size: c_int, device: c_int);
        fn free(address: usize);
        fn free_pinned(address: usize);
        fn fill_8(address: usize, value: u8, count: usize, stream: StreamHandle);
        fn fill_16(address: usize, value: u16, count: usize, stream: StreamHandle);
        fn fill_32(address: usize, value: u32, count: usize, stream: StreamHandle);
        fn stream_destroy(stream: StreamHandle);
        fn event_destroy(event: EventHandle);
        fn graph_destroy(graph: GraphHandle);
        fn executable_destroy(executable: GraphHandle);
        fn module_function(
            out: &mut KernelHandle<'static>,
            module: ImageHandle,
            name: *const c_char,
        );
        fn module_unload(module: ImageHandle);
        fn launch(
            kernel: KernelHandle,
            grid_x: c_uint,
            grid_y: c_uint,
            grid_z: c_uint,
            block_x: c_uint,
            block_y: c_uint,
            block_z: c_uint,
            shared_bytes: c_uint,
            stream: StreamHandle,
            values: *const *const c_void,
            extra: *const c_void,
        );
    }
}

// A driver that lacks one of the tables below only lacks that feature.

driver_table! {
    struct Priorities named by PriorityNames;
    safe { fn stream_create(out: &mut StreamHandle<'static>, flags: c_uint, priority: c_int); }
    unsafe {}
}

driver_table! {
    struct Pools named by PoolNames;
    safe {
        fn allocate(out: &mut usize, bytes: usize, stream: StreamHandle);
        fn device_pool(out: &mut PoolHandle, device: c_int);
        fn trim(pool: PoolHandle, bytes_to_keep: usize);
    }
    unsafe {
        fn free(address: usize, stream: StreamHandle);
        fn set_access(pool: PoolHandle, access: *const PoolAccess, count: usize);
    }
}

type PoolHandle = Handle<'static, kind::Pool>;

/// `CUmemAccessDesc` and `hipMemAccessDesc`.
#[repr(C)]
pub(super) struct PoolAccess {
    location_type: c_int,
    device: c_int,
    flags: c_int,
}

impl PoolAccess {
    pub(super) fn read_and_write(device: c_int) -> Self {
        const LOCATION_DEVICE: c_int = 1;
        const READ_WRITE: c_int = 3;
        Self { location_type: LOCATION_DEVICE, device, flags: READ_WRITE }
    }
}
