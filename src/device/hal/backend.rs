//! The core of a back end: devices, memory, copies, streams and events.
#![forbid(unsafe_code)]

use super::{
    Allocated, ContextHandle, CopyPolicy, EventHandle, Fill, Graphs, Kernels, LoadedImage, Memory,
    StreamHandle, Transfer, Unique, kind,
};
use crate::error::{Error, Result};

/// What `Backend::leave` needs in order to undo `Backend::enter`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entered {
    pub(crate) has_switched: bool,
    /// What was current before: a device on HIP, and a context elsewhere.
    pub(crate) device: i32,
    pub(crate) context: ContextHandle,
}

/// Anything that `Backend::destroy` takes.
pub(crate) enum Resource {
    Stream(Unique<kind::Stream>),
    Event(Unique<kind::Event>),
    Graph(Unique<kind::GraphExec>),
    Image(LoadedImage),
}

impl From<Unique<kind::Stream>> for Resource {
    fn from(stream: Unique<kind::Stream>) -> Self {
        Self::Stream(stream)
    }
}

impl From<Unique<kind::Event>> for Resource {
    fn from(event: Unique<kind::Event>) -> Self {
        Self::Event(event)
    }
}

impl From<Unique<kind::GraphExec>> for Resource {
    fn from(graph: Unique<kind::GraphExec>) -> Self {
        Self::Graph(graph)
    }
}

impl From<LoadedImage> for Resource {
    fn from(image: LoadedImage) -> Self {
        Self::Image(image)
    }
}

/// A framework's stream, as Tenon should use it.
pub(crate) struct Adopted<'a> {
    pub(crate) stream: StreamHandle<'a>,
    /// The context to make current for its work.
    pub(crate) context: ContextHandle,
}

/// What reports say of a device.
pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) architecture: String,
    pub(crate) total_memory: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Attribute {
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
}

/// A started driver. It knows no policy: order, lifetimes and caching are all above it.
///
/// The caller has checked device ids. A method that takes no id acts on the current device, to
/// which its handles belong. The caller relaxes the thread's capture mode around any method that
/// waits, queries, allocates, loads or destroys. No copy, fill, allocation or grid is empty.
pub(crate) trait Backend: Send + Sync {
    /// The driver's file and version.
    fn describe(&self) -> String;
    /// At least 1.
    fn device_count(&self) -> i32;
    fn identify(&self, device: i32) -> Result<Identity>;
    /// Such as `0000:1a:00.0`, or empty where a device has none.
    fn pci_bus_id(&self, _device: i32) -> Result<String> {
        Ok(String::new())
    }
    /// 0 where a device has no such thing.
    fn attribute(&self, device: i32, attribute: Attribute) -> Result<i64>;

    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }
    fn kernels(&self) -> Option<&dyn Kernels> {
        None
    }

    fn current_device(&self) -> Result<i32>;
    fn set_current_device(&self, device: i32) -> Result<()>;
    /// Makes `device` current until `leave`. `context` is NULL, or came from `adopt_stream`.
    fn enter(&self, device: i32, context: ContextHandle) -> Result<Entered>;
    /// Called after a switch, and after a caller's code, which may have made a switch of its own.
    fn leave(&self, entered: &Entered) -> Result<()>;
    /// Invalidates any capture, whatever the mode.
    fn wait_for_device(&self) -> Result<()>;
    /// Lets the current `device` use `peer`'s memory. False if the hardware cannot. Doing it again
    /// is no error.
    fn enable_peer_access(&self, _device: i32, _peer: i32) -> Result<bool> {
        Ok(false)
    }

    /// The bytes that the driver could still allocate.
    fn free_memory(&self) -> Result<usize>;
    /// Aligned to 64 bytes or better.
    fn allocate(&self, memory: Memory, bytes: usize) -> Result<Allocated>;
    /// `memory` is the kind that it was allocated as. A driver refuses another.
    fn free(&self, memory: Memory, segment: Unique<kind::Segment>) -> Result<()>;
    /// Whether a graph may refer to this host address.
    fn is_pinned(&self, address: usize) -> Result<bool>;
    /// The device that has the memory at this address, if the driver knows of one.
    fn device_of(&self, _address: usize) -> Result<Option<i32>> {
        Ok(None)
    }
    /// False if the back end declines the copy, perhaps after queueing a part of it.
    fn copy(&self, transfer: Transfer, policy: CopyPolicy) -> Result<bool>;
    fn fill(&self, fill: Fill) -> Result<()>;

    /// A stream that has no order with the default one. A lower `priority` is more urgent, 0 is the
    /// default, and one that the device lacks becomes the nearest that it has.
    fn create_stream(&self, priority: i32) -> Result<Unique<kind::Stream>>;
    /// Checks a framework's stream.
    fn adopt_stream<'a>(&self, device: i32, stream: StreamHandle<'a>) -> Result<Adopted<'a>>;
    fn wait_for_stream(&self, stream: StreamHandle) -> Result<()>;
    fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool>;

    fn create_event(&self, is_timed: bool) -> Result<Unique<kind::Event>>;
    fn record_event(&self, event: EventHandle, stream: StreamHandle) -> Result<()>;
    fn order_after_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    fn wait_for_event(&self, event: EventHandle) -> Result<()>;
    fn is_event_done(&self, event: EventHandle) -> Result<bool>;
    /// The milliseconds between two timed events that were recorded, or `None` until both are done.
    fn elapsed(&self, start: EventHandle, end: EventHandle) -> Result<Option<f64>>;

    fn destroy(&self, resource: Resource) -> Result<()>;
}

#[cold]
pub(crate) fn unsupported(what: &str) -> Error {
    Error::runtime(format!("this device has no {what}"))
}
