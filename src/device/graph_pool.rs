//! The memory that captures allocate, which their graphs then own.
#![forbid(unsafe_code)]

use super::allocation::{Allocation, GraphUses, Origin, Retained};
use super::allocator::Pool;
use super::device::Device;
use super::gpu_stream::Fence;
use super::thread::next_number;
use crate::error::{Result, try_collect};
use crate::sync::{Mutex, lock};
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
    state: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    /// By address, each with whether the capture's work writes it.
    used: BTreeMap<usize, (Weak<Allocation>, bool)>,
    allocated: Ranges,
    uses_host: bool,
}

/// The memory of a capture that has ended.
pub(super) struct GraphMemory {
    pub(super) capture: u64,
    pub(super) pool: Arc<GraphPool>,
    /// Those that are still alive, each with whether the graph writes it.
    pub(super) allocations: Vec<(Arc<Allocation>, bool)>,
    pub(super) allocated: Ranges,
    /// Whether the host can reach any of that memory.
    pub(super) uses_host: bool,
}

impl GraphPool {
    pub(super) fn new(device: &'static Device) -> Arc<Self> {
        let (launches, preserves_tensors) = Default::default();
        Arc::new(Self { device, id: next_number(), launches, preserves_tensors })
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
                survivor.attach(&uses, true);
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
        let (retained, state) = Default::default();
        let is_sharing = Arc::strong_count(&pool) > 1;
        Arc::new(Self { id: next_number(), pool, is_sharing, retained, state })
    }

    /// `range` has just come from the pool.
    pub(super) fn adopt(&self, range: Range<usize>) -> Arc<Allocation> {
        let origin = Origin::new(self.pool.device, self.pool.key());
        let allocation = Allocation::new(range.clone(), origin.in_capture(self.id, &self.retained));
        let mut state = self.state.lock();
        state.used.insert(range.start, (Arc::downgrade(&allocation), false));
        state.allocated.insert(range);
        allocation
    }

    /// Whether the capture allocated it, and so may reuse it once it is dropped.
    pub(super) fn owns(&self, allocation: &Allocation) -> bool {
        allocation.capture() == Some(self.id)
    }

    pub(super) fn note_use(&self, allocation: &Arc<Allocation>, writes: bool) {
        let mut state = self.state.lock();
        let entry = state.used.entry(allocation.range.start).or_default();
        let is_known = entry.0.strong_count() > 0;
        let was_written = is_known && entry.1;
        *entry = (Arc::downgrade(allocation), was_written || writes);
        drop(state);
        let is_own = self.owns(allocation);
        // One that is read before it is written has contents from outside the capture.
        if is_own && !was_written && !writes || !is_own && !is_known {
            self.retained.lock().push(Arc::clone(allocation));
        }
    }

    pub(super) fn note_host_use(&self) {
        self.state.lock().uses_host = true;
    }

    /// Called however the capture ends, since its tensors may outlive an abandoned one too.
    pub(super) fn finish(&self) -> Result<GraphMemory> {
        let Usage { used, allocated, uses_host } = std::mem::take(&mut *self.state.lock());
        let alive = used.into_values().filter_map(|(it, writes)| Some(Ok((it.upgrade()?, writes))));
        let allocations = try_collect(alive)?;
        if !self.pool.device.is_cpu() {
            let survivors = allocations.iter().filter(|(allocation, _)| self.owns(allocation));
            survivors.for_each(|(survivor, _)| self.pool.preserve(survivor));
        }
        let pool = Arc::clone(&self.pool);
        Ok(GraphMemory { capture: self.id, pool, allocations, allocated, uses_host })
    }
}
