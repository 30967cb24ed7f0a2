//! The memory that captures allocate, which their graphs then own.
#![forbid(unsafe_code)]

use super::allocation::{Allocation, Block, GraphUses, Retained};
use super::allocator::Pool;
use super::device::Device;
use super::gpu_stream::Fence;
use super::thread::next_number;
use crate::error::{Result, try_collect};
use crate::sync::Mutex;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

/// Graphs that share one have their temporaries in the same bytes, so they run one at a time.
pub(crate) struct GraphPool {
    device: &'static Device,
    id: u64,
    /// A driver also lets only one thread at a time launch a graph. The CPU never takes this lock.
    pub(super) launches: std::sync::Mutex<Launches>,
}

#[derive(Default)]
pub(super) struct Launches {
    pub(super) last: Option<Fence>,
    /// The graphs that have temporaries, the oldest first.
    pub(super) graphs: Vec<Member>,
    /// Whether any of them has tensors to preserve.
    pub(super) preserves_tensors: bool,
}

pub(super) struct Member {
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
    retained: Arc<Retained>,
    state: Mutex<CaptureState>,
}

#[derive(Default)]
struct CaptureState {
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
        Arc::new(Self { device, id: next_number(), launches: Default::default() })
    }

    pub(super) fn key(&self) -> Pool {
        Pool::Graph(self.id)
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
        Arc::new(Self { id: next_number(), pool, retained, state })
    }

    /// `range` has just come from the pool.
    pub(super) fn adopt(&self, range: Range<usize>) -> Arc<Allocation> {
        let block = Block::new(self.pool.device, self.pool.key());
        let allocation = Allocation::new(range.clone(), block.in_capture(self.id, &self.retained));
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
        let was_written = entry.1 && entry.0.strong_count() > 0;
        *entry = (Arc::downgrade(allocation), was_written || writes);
        drop(state);
        if !was_written && !writes && self.owns(allocation) {
            allocation.retain_in_capture();
        }
    }

    pub(super) fn note_host_use(&self) {
        self.state.lock().uses_host = true;
    }

    pub(super) fn finish(&self) -> Result<GraphMemory> {
        let CaptureState { used, allocated, uses_host } = std::mem::take(&mut *self.state.lock());
        let alive = used.into_values().filter_map(|(it, writes)| Some(Ok((it.upgrade()?, writes))));
        let allocations = try_collect(alive)?;
        let pool = Arc::clone(&self.pool);
        Ok(GraphMemory { capture: self.id, pool, allocations, allocated, uses_host })
    }
}
