//! The functions and numbers that CUDA and HIP have in common, under each vendor's own names.

use crate::device::backends::loader::text_in;
use crate::device::backends::pieces::Memset;
use crate::device::backends::status::Status;
use crate::device::backends::table::{CText, driver_table};
use crate::device::hal::*;
use crate::error::Result;
use std::ffi::{c_int, c_uint, c_void};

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
pub(super) const EVENT_WITHOUT_TIMING: c_uint = 2;
pub(super) const PINNED_PORTABLE: c_uint = 1;
pub(super) const CAPTURE_RELAXED: c_int = 2;
pub(super) const STATUS_NONE: c_int = 0;
pub(super) const STATUS_ACTIVE: c_int = 1;

driver_table! {
    /// Addresses are numbers, since the host cannot follow a device's.
    struct Common named by Names;
    safe fn init(flags: c_uint);
    safe fn version(out: &mut c_int);
    safe fn device_count(out: &mut c_int);
    safe fn device_get(out: &mut c_int, ordinal: c_int);
    safe fn device_attribute(out: &mut c_int, attribute: c_int, device: c_int);
    safe fn device_memory(out: &mut usize, device: c_int);
    safe fn device_synchronize();
    safe fn memory_info(free: &mut usize, total: &mut usize);
    safe fn allocate(out: &mut usize, bytes: usize);
    safe fn allocate_pinned(out: &mut usize, bytes: usize, flags: c_uint);
    safe fn stream_create(out: &mut Unique<kind::Stream>, flags: c_uint);
    safe fn stream_synchronize(stream: StreamHandle);
    safe fn stream_query(stream: StreamHandle);
    safe fn stream_wait_event(stream: StreamHandle, event: EventHandle, flags: c_uint);
    safe fn event_create(out: &mut Unique<kind::Event>, flags: c_uint);
    safe fn event_record(event: EventHandle, stream: StreamHandle);
    safe fn event_synchronize(event: EventHandle);
    safe fn event_query(event: EventHandle);
    safe fn event_elapsed(out: &mut f32, start: EventHandle, end: EventHandle);
    safe fn capture_begin(stream: StreamHandle, mode: c_int);
    safe fn capture_end(stream: StreamHandle, out: &mut Unique<kind::GraphTemplate>);
    #[nonblocking]
    safe fn capture_status(stream: StreamHandle, out: &mut c_int);
    safe fn capture_exchange_mode(mode: &mut c_int);
    safe fn graph_instantiate(
        out: &mut Unique<kind::GraphExec>, template: TemplateHandle, flags: u64,
    );
    #[nonblocking]
    safe fn graph_launch(executable: GraphHandle, stream: StreamHandle);
    safe fn free(segment: Unique<kind::Segment>);
    safe fn free_pinned(segment: Unique<kind::Segment>);
    safe fn stream_destroy(stream: Unique<kind::Stream>);
    safe fn event_destroy(event: Unique<kind::Event>);
    safe fn graph_destroy(template: Unique<kind::GraphTemplate>);
    safe fn executable_destroy(executable: Unique<kind::GraphExec>);
    safe fn module_function(out: &mut KernelHandle<'static>, module: ImageHandle, name: CText);
    safe fn module_unload(module: Unique<kind::CodeObject>);
    unsafe fn device_name(out: *mut u8, size: c_int, device: c_int);
    unsafe fn device_bus_id(out: *mut u8, size: c_int, device: c_int);
    unsafe fn fill_8(address: usize, value: u8, count: usize, stream: StreamHandle);
    unsafe fn fill_16(address: usize, value: u16, count: usize, stream: StreamHandle);
    unsafe fn fill_32(address: usize, value: u32, count: usize, stream: StreamHandle);
    #[nonblocking]
    unsafe fn launch(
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

type TemplateHandle<'a> = Handle<'a, kind::GraphTemplate>;

impl Common {
    pub(super) fn name_of(&self, device: c_int) -> Result<String> {
        let mut name = [0; 256];
        // SAFETY: the buffer has that size.
        unsafe { self.device_name(name.as_mut_ptr(), name.len() as c_int, device) }?;
        Ok(text_in(&name))
    }

    pub(super) fn bus_id_of(&self, device: c_int) -> Result<String> {
        let mut id = [0; 32];
        // SAFETY: the buffer has that size.
        unsafe { self.device_bus_id(id.as_mut_ptr(), id.len() as c_int, device) }?;
        Ok(text_in(&id).to_lowercase())
    }

    pub(super) fn memset(&self, &Memset { at, pattern, count, stream, .. }: &Memset) -> Status {
        // SAFETY: a `Memset` is safe to queue.
        unsafe {
            match *pattern {
                [a] => self.fill_8(at, a, count, stream),
                [a, b] => self.fill_16(at, u16::from_ne_bytes([a, b]), count, stream),
                [a, b, c, d] => self.fill_32(at, u32::from_ne_bytes([a, b, c, d]), count, stream),
                _ => unreachable!("a pattern has one of the three widths"),
            }
        }
    }

    /// Ignores the launch's attributes.
    #[inline]
    pub(super) fn launch_plain(&self, call: &KernelCall) -> Status {
        let kernel = call.kernel();
        let stream = call.stream();
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes: shared, .. } =
            *call.launch();
        let values = call.addresses().as_ptr();
        let extra = std::ptr::null();
        // SAFETY: a `KernelCall` has a value for each parameter.
        unsafe { self.launch(kernel, gx, gy, gz, bx, by, bz, shared, stream, values, extra) }
    }
}

// The tables below are optional: a driver without one works without that feature.

driver_table! {
    struct Priorities named by PriorityNames;
    safe fn stream_create(out: &mut Unique<kind::Stream>, flags: c_uint, priority: c_int);
}

driver_table! {
    struct Uploads named by UploadNames;
    safe fn graph_upload(executable: GraphHandle, stream: StreamHandle);
}
