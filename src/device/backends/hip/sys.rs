//! The names, prototypes, layouts and numbers of the HIP runtime, version 6 and later.

use crate::device::backends::cuda_like::{Names, code};
use crate::device::backends::loader::*;
use crate::device::backends::pieces::{Rows, Run};
use crate::device::backends::status::*;
use crate::device::backends::table::*;
use crate::device::hal::*;
use crate::error::{Error, Result};
use std::ffi::{c_char, c_int, c_uint, c_void};

pub(super) const COMMON_NAMES: Names = Names {
    init: "hipInit",
    version: "hipRuntimeGetVersion",
    device_count: "hipGetDeviceCount",
    device_get: "hipDeviceGet",
    device_name: "hipDeviceGetName",
    device_bus_id: "hipDeviceGetPCIBusId",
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

pub(super) struct HipErrors {
    text: extern "C" fn(c_int) -> *const c_char,
    take_last: extern "C" fn() -> c_int,
    peek_last: Option<extern "C" fn() -> c_int>,
}

impl HipErrors {
    pub(super) fn load(file: DriverFile) -> Result<Self> {
        // SAFETY: the fields have those functions' prototypes, and each may be called at any time.
        unsafe {
            Ok(Self {
                text: file.function("hipGetErrorString")?,
                take_last: file.function("hipGetLastError")?,
                peek_last: file.function("hipPeekAtLastError").ok(),
            })
        }
    }
}

impl Errors for HipErrors {
    fn text(&self, code: c_int) -> Option<String> {
        // SAFETY: `hipGetErrorString` gives a static string.
        unsafe { text_at((self.text)(code)) }
    }

    /// Recent versions do not store "not ready", so the last error may then still be the host's.
    fn forget_last(&self, code: c_int) {
        if code != code::NOT_READY || self.peek_last.is_none_or(|peek| peek() == code) {
            (self.take_last)();
        }
    }
}

driver_table! {
    struct Required;
    #[nonblocking]
    safe fn hipGetDevice(out: &mut c_int);
    safe fn hipSetDevice(device: c_int);
    safe fn hipGetDevicePropertiesR0600(out: &mut Properties, device: c_int);
    safe fn hipStreamGetDevice(stream: StreamHandle, out: &mut c_int);
    safe fn hipPointerGetAttributes(out: &mut PointerAttributes, address: usize);
    unsafe fn hipMemcpyAsync(
        to: usize, from: usize, bytes: usize, kind: c_int, stream: StreamHandle,
    );
    unsafe fn hipMemcpyPeerAsync(
        to: usize,
        to_device: c_int,
        from: usize,
        from_device: c_int,
        bytes: usize,
        stream: StreamHandle,
    );
    unsafe fn hipMemcpy2DAsync(
        to: usize,
        to_pitch: usize,
        from: usize,
        from_pitch: usize,
        width: usize,
        height: usize,
        kind: c_int,
        stream: StreamHandle,
    );
    unsafe fn hipStreamGetCaptureInfo_v2(
        stream: StreamHandle,
        status: &mut c_int,
        id: &mut u64,
        graph: &mut Template,
        nodes: &mut *const usize,
        count: &mut usize,
    );
    unsafe fn hipGraphAddEmptyNode(
        out: &mut Node, graph: Template, dependencies: *const usize, count: usize,
    );
    unsafe fn hipStreamUpdateCaptureDependencies(
        stream: StreamHandle, nodes: *const usize, count: usize, flags: c_uint,
    );
    unsafe fn hipModuleLoadData(out: &mut Unique<kind::CodeObject>, image: *const c_void);
}

type Template = Handle<'static, kind::GraphTemplate>;
type Node = Handle<'static, kind::Node>;

fn direction(path: CopyPath) -> c_int {
    match (path.from, path.to) {
        (Side::Host, Side::Device(_)) => HOST_TO_DEVICE,
        (Side::Device(_), Side::Host) => DEVICE_TO_HOST,
        (Side::Device(_), Side::Device(_)) => DEVICE_TO_DEVICE,
        _ => INFERRED,
    }
}

impl Required {
    pub(super) fn copy(&self, &Run { from, to, bytes, path, stream, .. }: &Run) -> Status {
        // SAFETY: a `Run` is safe to queue, and its path says where each end is.
        unsafe {
            match path.peers() {
                // In a capture `hipMemcpyPeerAsync` is not recorded: it runs at once, and succeeds.
                Some(_) if path.is_captured => {
                    self.hipMemcpyAsync(to, from, bytes, INFERRED, stream)
                }
                Some((source, target)) => {
                    self.hipMemcpyPeerAsync(to, target, from, source, bytes, stream)
                }
                None => self.hipMemcpyAsync(to, from, bytes, direction(path), stream),
            }
        }
    }

    pub(super) fn copy_rows(&self, rows: &Rows) -> Status {
        let Rows { from, from_pitch, to, to_pitch, width, height, path, stream, .. } = *rows;
        let kind = direction(path);
        // SAFETY: `Rows` are safe to queue.
        unsafe {
            self.hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, stream)
        }
    }

    /// A capturing stream's graph, and the nodes that its next work would come after.
    pub(super) fn capture_so_far(&self, stream: StreamHandle) -> Result<(Template, CaptureNodes)> {
        let mut status = 0;
        let mut graph = Template::default();
        let mut nodes = std::ptr::null();
        let mut count = 0;
        // SAFETY: each output has its own place.
        unsafe {
            self.hipStreamGetCaptureInfo_v2(
                stream,
                &mut status,
                &mut 0,
                &mut graph,
                &mut nodes,
                &mut count,
            )
        }?;
        if status != CAPTURE_ACTIVE {
            return Err(Error::runtime("the capture was invalidated by an earlier error"));
        }
        // SAFETY: the driver's list has `count` of the capture's nodes, and lasts until its next
        // call on the stream. The nodes last until the capture ends.
        let node = |at| unsafe { Node::new(self.backend, nodes.add(at).read()) };
        Ok((graph, (0..count).map(node).collect()))
    }

    pub(super) fn add_empty_node(&self, stream: StreamHandle) -> Result<()> {
        let (graph, _) = self.capture_so_far(stream)?;
        // SAFETY: the graph is the one being captured, and the list is empty.
        let node =
            read(|out| unsafe { self.hipGraphAddEmptyNode(out, graph, std::ptr::null(), 0) })?;
        self.depend_on(stream, &[node])
    }

    pub(super) fn depend_on(&self, stream: StreamHandle, nodes: &[Node]) -> Result<()> {
        if nodes.is_empty() {
            return Ok(());
        }
        let nodes: Vec<_> = nodes.iter().map(|node| node.bits_for(self.backend)).collect();
        let first = nodes.as_ptr();
        let count = nodes.len();
        // SAFETY: the list has `count` nodes, and the driver only reads it.
        Ok(unsafe { self.hipStreamUpdateCaptureDependencies(stream, first, count, ADD_NODES) }?)
    }

    pub(super) fn load_image(&self, image: ImageBytes) -> Result<LoadedImage> {
        // SAFETY: the image is whole, and outlasts the module.
        let module = read(|out| unsafe { self.hipModuleLoadData(out, image.as_ptr()) })?;
        Ok(LoadedImage::new(module, image))
    }
}

driver_table! {
    /// Optional: without these there is no peer access.
    struct Peers;
    safe fn hipDeviceCanAccessPeer(out: &mut c_int, device: c_int, peer: c_int);
    safe fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint);
}

pub(super) const INVALID_PITCH: c_int = 12;
const CAPTURE_ACTIVE: c_int = 1;
const ADD_NODES: c_uint = 0;
const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;
const DEVICE_TO_DEVICE: c_int = 3;
const INFERRED: c_int = 4;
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

impl Plain for Properties {}
impl Plain for PointerAttributes {}

/// `hipPointerAttribute_t`.
#[repr(C, align(8))]
#[derive(Default)]
pub(super) struct PointerAttributes {
    pub(super) memory_type: c_int,
    pub(super) device: c_int,
    rest: [c_int; 6],
}
