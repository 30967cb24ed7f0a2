//! A range of memory with its last uses, which all tensors over that memory share.
#![forbid(unsafe_code)]

pub(super) mod addresses;
mod last_uses;

pub(super) use addresses::Allocations;
pub(super) use last_uses::GraphUses;

use super::access::Access;
use super::allocator::{Dropped, Pool, ReuseAfter};
use super::device::Device;
use super::gpu_stream::{Fences, GpuStream};
use super::hal::Memory;
use super::layout::View;
use super::thread::ActiveCall;
use crate::error::{Error, Result};
use crate::object::KeepAlive;
use crate::sync::{Mutex, OnceCell};
use crate::tensor::{Layout, Storage, TensorObj};
use last_uses::LastUses;
use smallvec::smallvec;
use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

/// The allocations that an open capture keeps for its graph, even after their tensors are dropped.
pub(super) type Retained = Mutex<Vec<Arc<Allocation>>>;

pub(crate) struct Allocation {
    pub(super) range: Range<usize>,
    /// `None` for memory that Tenon did not allocate.
    origin: Option<Origin>,
    uses: Mutex<LastUses>,
    /// Where its bytes are saved while another graph that has temporaries there runs.
    pub(super) backup: OnceCell<Arc<Allocation>>,
}

/// Where an allocation of Tenon's came from.
pub(super) struct Origin {
    device: &'static Device,
    pool: Pool,
    /// The call during which a kernel allocated it. It is scratch if that call drops it too.
    maker: Option<ActiveCall>,
    /// The id of the capture that allocated it.
    capture: Option<u64>,
    /// That capture's list, while it is open.
    retained: Weak<Retained>,
    /// Whether any of Tenon's streams has used it. Relaxed, as is the next: only `drop` reads them,
    /// after the `Arc` has synchronized with every writer.
    is_used: AtomicBool,
    /// Whether a stream that Tenon does not know may use it.
    has_escaped: AtomicBool,
}

/// The storage of a tensor that was handed to a consumer's stream. Its exports are used there.
pub(super) struct Claim {
    pub(super) allocation: Arc<Allocation>,
    pub(super) consumer: Arc<GpuStream>,
    pub(super) _consumer_object: KeepAlive,
}

impl Origin {
    pub(super) fn new(device: &'static Device, pool: Pool) -> Self {
        Self {
            device,
            pool,
            maker: None,
            capture: None,
            retained: Weak::new(),
            is_used: AtomicBool::new(false),
            has_escaped: AtomicBool::new(false),
        }
    }

    pub(super) fn made_by(self, maker: Option<ActiveCall>) -> Self {
        Self { maker, ..self }
    }

    pub(super) fn in_capture(self, id: u64, retained: &Arc<Retained>) -> Self {
        Self { capture: Some(id), retained: Arc::downgrade(retained), ..self }
    }

    fn reuse_after(&self) -> ReuseAfter {
        // Whether work that is not among its last uses may still be queued somewhere.
        let may_be_used_unseen = match self.pool {
            // Once Tenon's streams have used it, it is taken to be theirs alone.
            Pool::Plain(Memory::Pinned) => !self.is_used.load(Ordering::Relaxed),
            Pool::Plain(_) => true,
            // A kernel has kept it beyond its call, and may use it on any stream.
            Pool::StreamOrdered => self.maker.is_some_and(|call| !call.is_current()),
            Pool::Graph(_) => false,
        };
        let has_escaped = self.has_escaped.load(Ordering::Relaxed);
        if !self.device.is_cpu() && (may_be_used_unseen || has_escaped) {
            ReuseAfter::DeviceSync
        } else {
            ReuseAfter::Fences
        }
    }
}

/// The addresses from a view's lowest byte to its highest. Empty if it has no bytes.
pub(super) fn range_of(view: &View) -> Range<usize> {
    let [low, high] = view.bounds();
    if view.is_empty() { 0..0 } else { low as usize..(high as usize).saturating_add(1) }
}

fn range_of_tensor(layout: Layout) -> Result<Range<usize>> {
    if !layout.is_contiguous() {
        return Ok(range_of(&View::of(layout)?));
    }
    let start = layout.first_address() as usize;
    Ok(start..start.saturating_add(layout.compact_bytes()?))
}

/// Making and finding one.
impl Allocation {
    /// `range` came from that device's allocator, and goes back there when this is dropped.
    pub(super) fn new(range: Range<usize>, origin: Origin) -> Arc<Self> {
        let uses = Mutex::default();
        let allocation =
            Arc::new(Self { range, origin: Some(origin), uses, backup: OnceCell::new() });
        addresses::insert(&allocation);
        allocation
    }

    fn imported(range: Range<usize>) -> Self {
        Self { range, origin: None, uses: Mutex::default(), backup: OnceCell::new() }
    }

    /// The allocation that a tensor keeps alive, if Tenon made it or it is a view of such a tensor.
    pub(super) fn owned_by(tensor: &TensorObj) -> Option<Arc<Self>> {
        let storage: Arc<dyn Any + Send + Sync> = Arc::<dyn Storage>::clone(tensor.storage()?);
        match storage.downcast::<Self>() {
            Ok(allocation) => Some(allocation),
            Err(other) => other.downcast_ref::<Claim>().map(|claim| Arc::clone(&claim.allocation)),
        }
    }

    /// The known allocations that hold a tensor's bytes.
    pub(super) fn under(tensor: &TensorObj) -> Allocations {
        Self::search(tensor, addresses::find)
    }

    /// As `under`, for a tensor that is about to be used: unknown memory becomes an import.
    pub(super) fn covering(tensor: &TensorObj) -> Allocations {
        Self::search(tensor, addresses::find_or_import)
    }

    fn search(tensor: &TensorObj, by_address: fn(&Range<usize>) -> Allocations) -> Allocations {
        if let Some(own) = Self::owned_by(tensor) {
            return smallvec![own];
        }
        match tensor.layout().and_then(range_of_tensor) {
            Ok(range) if !range.is_empty() => by_address(&range),
            _ => Allocations::new(),
        }
    }

    /// Whether Tenon orders its uses on different streams.
    pub(super) fn is_stream_ordered(&self) -> bool {
        self.origin
            .as_ref()
            .is_some_and(|origin| !origin.pool.is_plain() && !origin.device.is_cpu())
    }

    /// Whether any of a tensor's memory is stream-ordered.
    pub(super) fn has_stream_order(tensor: &TensorObj) -> bool {
        Self::under(tensor).iter().any(|allocation| allocation.is_stream_ordered())
    }

    /// Whether its last uses delay its reuse, so that a stream need not keep its tensors.
    pub(super) fn is_reused_only_after_its_uses(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| !origin.device.is_cpu())
    }

    /// The id of the capture that allocated it.
    pub(super) fn capture(&self) -> Option<u64> {
        self.origin.as_ref()?.capture
    }
}

/// Using one.
impl Allocation {
    /// The work that a new use must come after.
    pub(super) fn conflicts(&self, access: Access) -> Fences {
        self.uses.lock().conflicts(access)
    }

    /// Notes a write on `stream` that needs no order, or that it is too late to order.
    pub(super) fn note_write_on(&self, stream: &Arc<GpuStream>) {
        self.uses.lock().add_ordered(stream, Access::Write);
    }

    /// Notes a use in the stream's open batch, and orders the stream if the memory asks for that.
    /// False if the host is capturing the stream: it cannot wait then, and the host launches the work.
    pub(super) fn use_on(
        self: &Arc<Self>,
        stream: &Arc<GpuStream>,
        access: Access,
    ) -> Result<bool> {
        if let Some(origin) = &self.origin {
            origin.is_used.store(true, Ordering::Relaxed);
        }
        if stream.capture != self.capture() {
            self.retain_in_capture();
        }
        if !self.is_stream_ordered() {
            self.uses.lock().add(stream.now(), access);
            return Ok(true);
        }
        // Asking about a capture costs a driver call. So it is done only for a change of stream,
        // here, or before a wait, below.
        let is_new_stream = !self.uses.lock().was_last_on(stream);
        if is_new_stream && stream.is_in_host_capture()? {
            self.escape();
            return Ok(false);
        }
        let mut uses = self.uses.lock();
        let mut conflicts = uses.conflicts(access);
        uses.add_ordered(stream, access);
        drop(uses);
        // A capture cannot wait for outside work. Each launch of its graph does that.
        conflicts.retain(|fence| fence.stream.capture == stream.capture && !fence.is_on(stream));
        if conflicts.are_complete() {
            return Ok(true);
        }
        if !is_new_stream && stream.is_in_host_capture()? {
            self.escape();
            return Ok(false);
        }
        order_after(stream, &conflicts)?;
        if access.writes() {
            self.uses.lock().remove(&conflicts);
        }
        Ok(true)
    }

    /// Has the host wait for the work that a use of its own must come after.
    pub(super) fn use_on_host(self: &Arc<Self>, access: Access) -> Result<()> {
        self.retain_in_capture();
        for fence in self.conflicts(access).pending().filter(|fence| fence.is_live()) {
            let has_waited = fence.wait()?;
            if !has_waited && self.is_stream_ordered() {
                return Err(hidden_by_host_capture());
            }
        }
        Ok(())
    }

    /// From now on, the graph's launches count as uses.
    pub(super) fn attach(&self, graph: &Arc<GraphUses>, access: Access) {
        let mut uses = self.uses.lock();
        if self.is_stream_ordered() {
            uses.add_ordered_graph(graph, access);
        } else {
            uses.add_graph(graph, access);
        }
    }

    /// Notes that streams which Tenon does not know may use it.
    fn escape(self: &Arc<Self>) {
        if let Some(origin) = &self.origin {
            origin.has_escaped.store(true, Ordering::Relaxed);
        }
        self.retain_in_capture();
    }

    /// If an open capture allocated it, makes it last as long as that graph does. It has contents
    /// or readers that the capture does not know.
    fn retain_in_capture(self: &Arc<Self>) {
        if let Some(retained) = self.origin.as_ref().and_then(|origin| origin.retained.upgrade()) {
            let mut retained = retained.lock();
            if !retained.last().is_some_and(|last| Arc::ptr_eq(last, self)) {
                retained.push(Arc::clone(self));
            }
        }
    }
}

/// Orders a stream after the last uses of stream-ordered memory.
pub(super) fn order_after(stream: &GpuStream, uses: &Fences) -> Result<()> {
    for fence in uses.pending().filter(|fence| fence.stream.capture == stream.capture) {
        let is_ordered = stream.order_after(fence)?;
        if !is_ordered {
            return Err(hidden_by_host_capture());
        }
    }
    Ok(())
}

/// Has the host wait for the work of Tenon's streams that must come before its own use of a tensor.
#[inline(never)]
pub(crate) fn use_on_host(tensor: &TensorObj, access: Access) -> Result<()> {
    for allocation in Allocation::under(tensor) {
        allocation.use_on_host(access)?;
    }
    Ok(())
}

/// As `use_on_host`, for a view of memory that the host can reach.
pub(super) fn use_view_on_host(view: &View, access: Access) -> Result<()> {
    if view.is_empty() || !addresses::may_have_host_uses() {
        return Ok(());
    }
    for allocation in addresses::find(&range_of(view)) {
        allocation.use_on_host(access)?;
    }
    Ok(())
}

#[cold]
fn hidden_by_host_capture() -> Error {
    Error::runtime("a tensor was last used on a stream that is in the host's capture")
}

impl Storage for Allocation {
    fn note_export(self: Arc<Self>) {
        self.escape();
    }
}

/// A deleter may run on any thread and in anyone's capture, so this calls no driver.
impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(origin) = &self.origin else { return };
        addresses::remove(self.range.start);
        if origin.device.runtime().is_alive() {
            let dropped =
                Dropped { range: self.range.clone(), fences: self.conflicts(Access::Write) };
            origin.device.allocator.lock().give_back(dropped, origin.reuse_after());
            origin.device.free_unused_host_memory();
        }
    }
}

impl Storage for Claim {
    fn note_export(self: Arc<Self>) {}
}

impl Drop for Claim {
    /// The consumer may have gone on using the memory after other streams did.
    fn drop(&mut self) {
        self.allocation.note_write_on(&self.consumer);
    }
}
