//! What a kind of device must supply.

use super::copy::Plan;
use crate::error::{Error, Result};
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;

/// What is known of a back end before it starts.
pub(super) struct Family {
    /// For people.
    pub(super) title: &'static str,
    /// For `TENON_DEVICE`. Messages use the first.
    pub(super) names: &'static [&'static str],
    /// DLPack's device type for each kind of memory that it has.
    pub(super) memories: &'static [(Memory, i32)],
    /// Work is done by the time it is queued, so nothing is kept for it and no memory is cached.
    /// Tenon itself records such a back end's graphs.
    pub(super) is_inline: bool,
    /// Opens and starts the driver.
    pub(super) start: fn() -> Result<Box<dyn Backend>, Unusable>,
}

#[derive(Clone)]
pub(super) struct Unusable {
    pub(super) why: String,
    /// The driver's file, if it came to opening one.
    pub(super) file: Option<String>,
}

/// A driver's stream, event, graph, image or kernel, which is live for `'a`.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Handle<'a>(usize, PhantomData<&'a ()>);

impl Handle<'_> {
    /// # Safety
    /// `bits` names what it will be used as, for as long as it is.
    pub(super) unsafe fn new(bits: usize) -> Self {
        Self(bits, PhantomData)
    }

    pub(super) fn bits(self) -> usize {
        self.0
    }
}

/// What a handle names, for destroying it.
#[derive(Clone, Copy)]
pub(super) enum Resource {
    Stream,
    Event,
    Graph,
    Image,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Memory {
    Device,
    /// On the host, and within reach of every device.
    Pinned,
    /// Moved by the driver to wherever it is used.
    Managed,
}

pub(super) enum Allocation {
    At(usize),
    OutOfMemory(Error),
}

/// Where one end of a copy is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Host,
    Managed,
    Device(i32),
}

#[derive(Clone, Copy)]
pub(super) struct Route {
    pub(super) from: Side,
    pub(super) to: Side,
    /// The stream's.
    pub(super) device: i32,
    pub(super) is_captured: bool,
}

/// When a back end should do a copy itself, instead of leaving it to bounce through the host.
#[derive(Clone, Copy)]
pub(super) enum Insist {
    IfEfficient,
    UnlessByElement,
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CaptureStatus {
    None,
    Active,
    Invalidated,
}

/// How a capture ended.
pub(super) struct Ended {
    /// The executable graph, if one was asked for.
    pub(super) graph: Result<Option<Handle<'static>>>,
    /// The stream may never be used again, nor even destroyed.
    pub(super) is_lost: bool,
}

/// What `Backend::leave` needs in order to undo `Backend::enter`.
#[derive(Clone, Copy)]
pub(super) struct Entered {
    pub(super) has_switched: bool,
    /// In the back end's own terms.
    pub(super) before: usize,
}

pub(super) struct Identity {
    pub(super) name: String,
    pub(super) architecture: String,
    pub(super) total_memory: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Attribute {
    Multiprocessors,
    WarpSize,
    CapabilityMajor,
    CapabilityMinor,
    ThreadsPerBlock,
    ThreadsPerMultiprocessor,
    /// Along axis 0, 1 or 2.
    Block(i32),
    Grid(i32),
    SharedPerBlock,
    SharedPerBlockOptIn,
    SharedPerMultiprocessor,
    ClockKhz,
    MemoryClockKhz,
    L2Bytes,
    MaxPitch,
}

/// The shape of a kernel's launch.
pub(crate) struct Launch<'a> {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) attributes: &'a [LaunchAttribute],
}

#[derive(Clone, Copy)]
pub(crate) enum LaunchAttribute {
    Cluster([u32; 3]),
    Cooperative,
    ProgrammaticSerialization,
}

/// A started driver.
///
/// Device ids have been checked. A method that takes none acts on the current device, which is
/// that of its handles. Callers relax the thread's capture mode around whatever waits, queries,
/// allocates, loads or destroys. Nothing is ever empty: no copy, fill, allocation or grid.
pub(super) trait Backend: Send + Sync {
    /// Its file and version.
    fn describe(&self) -> String;
    /// At least 1.
    fn device_count(&self) -> i32;
    fn identify(&self, device: i32) -> Result<Identity>;
    fn attribute(&self, device: i32, attribute: Attribute) -> Result<i64>;

    fn current_device(&self) -> Result<i32>;
    fn set_current_device(&self, device: i32) -> Result<()>;
    /// Makes `device` current until `leave`.
    fn enter(&self, device: i32) -> Result<Entered>;
    /// Needed after a switch, or after a caller's code, which may have made one of its own.
    fn leave(&self, entered: Entered) -> Result<()>;
    /// Lets this thread make calls that a capture elsewhere would forbid, and gives the mode
    /// before.
    fn relax(&self) -> Result<i32>;
    fn restore_capture_mode(&self, mode: i32) -> Result<()>;
    /// Breaks any capture, whatever the mode.
    fn wait_for_device(&self) -> Result<()>;

    /// Aligned to 64 bytes or better.
    fn allocate(&self, memory: Memory, bytes: usize) -> Result<Allocation>;
    /// # Safety
    /// `allocate` gave the address, and nothing uses it any more.
    unsafe fn free(&self, memory: Memory, address: usize) -> Result<()>;
    /// Whether a graph may hold on to this address of the host's.
    fn is_pinned(&self, address: usize) -> Result<bool>;
    /// False if it declines, perhaps after copying a part.
    ///
    /// # Safety
    /// Both ends are where `route` says, do not overlap, and last until the copy is done.
    unsafe fn copy(
        &self,
        plan: &Plan,
        route: Route,
        insist: Insist,
        stream: Handle,
    ) -> Result<bool>;
    /// Writes `element` all over the plan's target.
    ///
    /// # Safety
    /// As for `copy`.
    unsafe fn fill(&self, plan: &Plan, element: &[u8], route: Route, stream: Handle) -> Result<()>;

    /// One that has no order with the default stream.
    fn create_stream(&self) -> Result<Handle<'static>>;
    /// Checks a framework's stream, and gives the handle to use for it.
    fn adopt_stream<'a>(&self, device: i32, stream: Handle<'a>) -> Result<Handle<'a>>;
    /// Whether a copy or a fill on this stream breaks the captures of all others.
    fn breaks_captures(&self, stream: Handle) -> bool;
    fn wait_for_stream(&self, stream: Handle) -> Result<()>;
    fn is_stream_idle(&self, stream: Handle) -> Result<bool>;
    /// The null stream counts as capturing while one that is ordered with it is.
    fn capture_status(&self, stream: Handle) -> Result<CaptureStatus>;

    fn create_event(&self) -> Result<Handle<'static>>;
    fn record_event(&self, event: Handle, stream: Handle) -> Result<()>;
    /// The event may be another device's.
    fn order_after_event(&self, stream: Handle, event: Handle) -> Result<()>;
    fn wait_for_event(&self, event: Handle) -> Result<()>;
    fn is_event_done(&self, event: Handle) -> Result<bool>;
    /// In milliseconds. Both are done.
    fn elapsed(&self, start: Handle, end: Handle) -> Result<f64>;

    /// # Safety
    /// This back end made the handle, as such a resource, and nothing uses it any more.
    unsafe fn destroy(&self, resource: Resource, handle: Handle) -> Result<()>;

    // An inline back end has no graphs of its own, and its kernels are plain functions.

    fn begin_capture(&self, _stream: Handle) -> Result<()> {
        Err(unsupported("graphs"))
    }
    fn end_capture(&self, _stream: Handle, _wants_graph: bool) -> Ended {
        Ended { graph: Err(unsupported("graphs")), is_lost: false }
    }
    /// One thread at a time for each graph.
    fn launch_graph(&self, _graph: Handle, _stream: Handle) -> Result<()> {
        Err(unsupported("graphs"))
    }

    /// # Safety
    /// The image's own sizes fit its buffer, which is aligned, ends in NUL and outlasts the handle.
    unsafe fn load_image(&self, _image: *const c_void) -> Result<Handle<'static>> {
        Err(unsupported("kernel images; load a kernel library as a module instead"))
    }
    /// The handle lasts as long as the image.
    fn find_kernel(&self, _image: Handle, _name: &CStr) -> Result<Handle<'static>> {
        Err(unsupported("kernel images"))
    }
    /// The size of each parameter, if the driver can tell.
    fn parameter_sizes(&self, _kernel: Handle) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }
    /// Sets the most dynamic shared memory that a launch may ask for.
    fn allow_shared_memory(&self, _kernel: Handle, _bytes: i32) -> Result<()> {
        Ok(())
    }
    /// # Safety
    /// `values` points at a value for each of the kernel's parameters, and the kernel accepts them.
    unsafe fn launch(
        &self,
        _kernel: Handle,
        _launch: &Launch,
        _values: &[*const c_void],
        _stream: Handle,
    ) -> Result<()> {
        Err(unsupported("kernel images"))
    }
}

#[cold]
pub(super) fn unsupported(what: &str) -> Error {
    Error::runtime(format!("this device has no {what}"))
}
