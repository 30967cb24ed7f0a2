//! The functions and numbers that CUDA and HIP have in common, under each vendor's own names.

use super::driver_table;
use crate::device::backend::Handle;
use std::ffi::{c_char, c_int, c_uint, c_void};

pub(in crate::device) mod code {
    use std::ffi::c_int;

    pub(in crate::device) const INVALID_VALUE: c_int = 1;
    pub(in crate::device) const OUT_OF_MEMORY: c_int = 2;
    pub(in crate::device) const NOT_READY: c_int = 600;
    pub(in crate::device) const CAPTURE_UNJOINED: c_int = 904;
    pub(in crate::device) const CAPTURE_IMPLICIT: c_int = 906;
}

pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const STREAM_LEGACY: usize = 1;
pub(super) const STREAM_PER_THREAD: usize = 2;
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
        fn allocate(out: &mut usize, bytes: usize);
        fn allocate_pinned(out: &mut usize, bytes: usize, flags: c_uint);
        fn stream_create(out: &mut Handle<'static>, flags: c_uint);
        fn stream_synchronize(stream: Handle);
        fn stream_query(stream: Handle);
        fn stream_wait_event(stream: Handle, event: Handle, flags: c_uint);
        fn event_create(out: &mut Handle<'static>, flags: c_uint);
        fn event_record(event: Handle, stream: Handle);
        fn event_synchronize(event: Handle);
        fn event_query(event: Handle);
        fn event_elapsed(out: &mut f32, start: Handle, end: Handle);
        fn capture_begin(stream: Handle, mode: c_int);
        fn capture_end(stream: Handle, out: &mut Handle<'static>);
        fn capture_status(stream: Handle, out: &mut c_int);
        fn capture_exchange_mode(mode: &mut c_int);
        fn graph_instantiate(out: &mut Handle<'static>, graph: Handle, flags: u64);
        fn graph_launch(executable: Handle, stream: Handle);
    }
    unsafe {
        fn device_name(out: *mut u8, size: c_int, device: c_int);
        fn free(address: usize);
        fn free_pinned(address: usize);
        fn fill_8(address: usize, value: u8, count: usize, stream: Handle);
        fn fill_16(address: usize, value: u16, count: usize, stream: Handle);
        fn fill_32(address: usize, value: u32, count: usize, stream: Handle);
        fn stream_destroy(stream: Handle);
        fn event_destroy(event: Handle);
        fn graph_destroy(graph: Handle);
        fn executable_destroy(executable: Handle);
        fn module_function(out: &mut Handle<'static>, module: Handle, name: *const c_char);
        fn module_unload(module: Handle);
        fn launch(
            kernel: Handle,
            grid_x: c_uint,
            grid_y: c_uint,
            grid_z: c_uint,
            block_x: c_uint,
            block_y: c_uint,
            block_z: c_uint,
            shared_bytes: c_uint,
            stream: Handle,
            values: *const *const c_void,
            extra: *const c_void,
        );
    }
}
