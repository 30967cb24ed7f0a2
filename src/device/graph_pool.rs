//! The memory that captures allocate, which their graphs then own.
#![forbid(unsafe_code)]

use super::access::Access;
use super::allocation::{Allocation, GraphUses, Origin, Retained};
use super::allocator::Pool;
use super::device::Device;
use super::gpu_stream::Fence;
use super::thread::next_id;
use crate::error::Result;
use crate::sync::{Mutex, lock};
use crate::tensor::TensorObj;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

/// Graphs that share one have their temporaries in the same bytes, so they run one at a time.
pub(crate) struct GraphPool {
    device: &'static Device,
    id: u64,
    /// A driver also lets only one thread at a time launch a graph. The CPU never takes this lock.
    pub(super) launches: std::sync::Mutex<Launches>,
    /// Whether any of its graphs has tensors to preserve.
    pub(super) preserves_tensors: AtomicBool,
}

#[derive(Default)]
pub(super) struct Launches {
    pub(super) last: Option<Fence>,
    /// The graphs that have temporaries, the oldest first.
    pub(super) graphs: Vec<PoolGraph>,
}

pub(super) struct PoolGraph {
    pub(super) uses: Weak<GraphUses>,
    pub(super) written: Ranges,
    /// Tensors that outlived a later capture, and that lie where this graph has temporaries.
    pub(super) to_preserve: Vec<Weak<Allocation>>,
}

/// Disjoint ranges of addresses: the end of each, by its start.
#[derive(Default)]
pub(super) struct Ranges(BTreeMap<usize, usize>);

/// What one capture has allocated and used. Only the capture and work in progress refer to it.
pub(super) struct CaptureMemory {
    pub(super) id: u64,
    pub(super) pool: Arc<GraphPool>,
    /// Whether an earlier graph has the pool too.
    pub(super) is_sharing: bool,
    retained: Arc<Retained>,
    state: Mutex<CaptureUses>,
}

#[derive(Default)]
struct CaptureUses {
    /// By address, each with the most that the capture's work does to it.
    used: BTreeMap<usize, (Weak<Allocation>, Access)>,
    allocated: Ranges,
    uses_host: bool,
}

/// The memory of a capture that has ended.
pub(super) struct GraphMemory {
    pub(super) capture: u64,
    pub(super) pool: Arc<GraphPool>,
    /// Those that are still alive, each with what the graph does to it.
    pub(super) allocations: Vec<(Arc<Allocation>, Access)>,
    pub(super) allocated: Ranges,
    /// Whether the host can reach any of that memory.
    pub(super) uses_host: bool,
}

impl GraphPool {
    pub(super) fn new(device: &'static Device) -> Arc<Self> {
        Arc::new(Self {
            device,
            id: next_id(),
            launches: Default::default(),
            preserves_tensors: AtomicBool::new(false),
        })
    }

    pub(super) fn key(&self) -> Pool {
        Pool::Graph(self.id)
    }

    /// A capture cannot tell which tensors will outlive it, so one may lie where an earlier graph
    /// has temporaries. That graph's launches then save its bytes, and put them back.
    fn preserve(&self, survivor: &Arc<Allocation>) {
        for graph in &mut lock(&self.launches).graphs {
            let Some(uses) = graph.uses.upgrade() else { continue };
            if graph.written.overlaps(&survivor.range) {
                survivor.attach(&uses, Access::Write);
                graph.to_preserve.retain(|known| known.strong_count() > 0);
                graph.to_preserve.push(Arc::downgrade(survivor));
                self.preserves_tensors.store(true, Ordering::Release);
            }
        }
    }
}

/// A stream keeps a graph until its launch is done, so no work uses the pool now.
impl Drop for GraphPool {
    fn drop(&mut self) {
        if self.device.runtime().is_alive() {
            self.device.allocator.lock().retire(self.key());
            self.device.free_unused_host_memory();
        }
    }
}

impl Ranges {
    fn insert(&mut self, mut range: Range<usize>) {
        while let Some(known) = self.find_overlap(&range) {
            self.0.remove(&known.start);
            range = known.start.min(range.start)..known.end.max(range.end);
        }
        self.0.insert(range.start, range.end);
    }

    fn find_overlap(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let (&start, &end) = self.0.range(..range.end).next_back()?;
        (end > range.start).then_some(start..end)
    }

    pub(super) fn overlaps(&self, range: &Range<usize>) -> bool {
        self.find_overlap(range).is_some()
    }
}

impl CaptureMemory {
    pub(super) fn new(pool: Arc<GraphPool>) -> Arc<Self> {
        let is_sharing = Arc::strong_count(&pool) > 1;
        Arc::new(Self {
            id: next_id(),
            pool,
            is_sharing,
            retained: Arc::default(),
            state: Mutex::default(),
        })
    }

    /// `range` has just come from the pool.
    pub(super) fn adopt(&self, range: Range<usize>) -> Arc<Allocation> {
        let origin = Origin::new(self.pool.device, self.pool.key());
        let allocation = Allocation::new(range.clone(), origin.in_capture(self.id, &self.retained));
        let mut state = self.state.lock();
        state.used.insert(range.start, (Arc::downgrade(&allocation), Access::Read));
        state.allocated.insert(range);
        allocation
    }

    /// Whether the capture allocated it, and so may reuse it once it is dropped.
    fn owns(&self, allocation: &Allocation) -> bool {
        allocation.capture() == Some(self.id)
    }

    /// The tensor's allocation, if the capture made it.
    pub(super) fn temporary_of(&self, tensor: &TensorObj) -> Option<Arc<Allocation>> {
        Allocation::owned_by(tensor).filter(|allocation| self.owns(allocation))
    }

    /// Notes a use by the capture's work, and keeps the allocation for the graph unless it is one of
    /// the capture's temporaries.
    pub(super) fn note_use(&self, allocation: &Arc<Allocation>, access: Access) {
        let address = allocation.range.start;
        let mut state = self.state.lock();
        // A dead entry is of an earlier allocation at the same address.
        let earlier = match state.used.get(&address) {
            Some((known, earlier)) if known.strong_count() > 0 => Some(*earlier),
            _ => None,
        };
        let so_far = earlier.map_or(access, |earlier| earlier.max(access));
        state.used.insert(address, (Arc::downgrade(allocation), so_far));
        drop(state);
        // One that is read before it is written has contents from outside the capture.
        let needs_keeping =
            if self.owns(allocation) { !so_far.writes() } else { earlier.is_none() };
        if needs_keeping {
            self.retained.lock().push(Arc::clone(allocation));
        }
    }

    pub(super) fn note_host_use(&self) {
        self.state.lock().uses_host = true;
    }

    /// Called however the capture ends, since its tensors may outlive an abandoned one too.
    pub(super) fn finish(&self) -> Result<GraphMemory> {
        let CaptureUses { used, allocated, uses_host } = std::mem::take(&mut *self.state.lock());
        let mut allocations = Vec::new();
        allocations.try_reserve_exact(used.len())?;
        for (allocation, access) in used.into_values() {
            let Some(allocation) = allocation.upgrade() else { continue };
            if self.owns(&allocation) && !self.pool.device.is_cpu() {
                self.pool.preserve(&allocation);
            }
            allocations.push((allocation, access));
        }
        let pool = Arc::clone(&self.pool);
        Ok(GraphMemory { capture: self.id, pool, allocations, allocated, uses_host })
    }
}
