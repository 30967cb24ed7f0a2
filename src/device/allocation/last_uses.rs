//! The unfinished work on one allocation, and on one graph.

use crate::device::access::Access;
use crate::device::gpu_stream::{Fence, Fences, GpuStream};
use crate::sync::Mutex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

/// A use that is known to have been ordered after others replaces them. So stream-ordered memory
/// has one write and the reads since, and plain memory has at most one of each for each stream.
#[derive(Default)]
pub(super) struct LastUses {
    writes: Fences,
    reads: Fences,
    /// The latest use of stream-ordered memory. Its owner may go on through a raw pointer, so it
    /// counts as lasting until the next use.
    latest: Option<StreamUse>,
    graphs: Vec<GraphUse>,
}

struct StreamUse {
    fence: Fence,
    access: Access,
}

struct GraphUse {
    graph: Weak<GraphUses>,
    access: Access,
}

/// A graph's side of the order, which saves its launches from visiting its tensors.
#[derive(Default)]
pub(crate) struct GraphUses {
    /// The batch of its last launch. A later launch in that batch needs no new order, since any
    /// other stream that has touched its memory since has closed the batch.
    batch: AtomicU64,
    state: Mutex<GraphState>,
}

#[derive(Default)]
struct GraphState {
    last_launch: Option<Fence>,
    /// The streams that have used its stream-ordered memory since, by id. Like a latest use, their
    /// work counts as lasting until the next launch.
    users: BTreeMap<u64, Arc<GpuStream>>,
    /// The graphs that use such memory too, where either writes it, by address.
    conflicting: BTreeMap<usize, Weak<GraphUses>>,
}

impl LastUses {
    /// The work that a new use must come after.
    pub(super) fn conflicts(&self, access: Access) -> Fences {
        let mut conflicts = Fences::default();
        conflicts.add_all(&self.writes);
        if access.writes() {
            conflicts.add_all(&self.reads);
        }
        if let Some(latest) = &self.latest
            && latest.access.conflicts_with(access)
        {
            conflicts.add(latest.fence.stream.now());
        }
        for graph in self.conflicting_graphs(access) {
            graph.add_last_launch_to(&mut conflicts);
        }
        conflicts
    }

    fn conflicting_graphs(&self, access: Access) -> impl Iterator<Item = Arc<GraphUses>> {
        let conflicting = self.graphs.iter().filter(move |used| used.access.conflicts_with(access));
        conflicting.filter_map(|used| used.graph.upgrade())
    }

    pub(super) fn add(&mut self, fence: Fence, access: Access) {
        if access.writes() { self.writes.add(fence) } else { self.reads.add(fence) }
    }

    /// As `add`, for a use of stream-ordered memory in the stream's open batch.
    pub(super) fn add_ordered(&mut self, stream: &Arc<GpuStream>, access: Access) {
        let now = stream.now();
        let mut latest = StreamUse { fence: now.clone(), access };
        if let Some(earlier) = self.latest.take() {
            if !earlier.fence.is_on(stream) {
                // That use has lasted until now.
                self.add(earlier.fence.stream.now(), earlier.access);
            } else if earlier.fence.batch == now.batch {
                latest.access = access.max(earlier.access);
            }
        }
        if now.is_live() {
            for graph in self.conflicting_graphs(access) {
                graph.add_user(stream);
            }
        }
        self.add(now, access);
        self.latest = Some(latest);
    }

    /// Forgets the uses that a later write has been ordered after.
    pub(super) fn remove(&mut self, ordered: &Fences) {
        self.writes.retain(|fence| !ordered.covers(fence));
        self.reads.retain(|fence| !ordered.covers(fence));
    }

    /// From now on, the graph's launches count as uses.
    pub(super) fn add_graph(&mut self, graph: &Arc<GraphUses>, access: Access) {
        self.graphs.retain(|used| used.graph.strong_count() > 0);
        self.graphs.push(GraphUse { graph: Arc::downgrade(graph), access });
    }

    /// As `add_graph`, for stream-ordered memory: its launches also wait for conflicting uses.
    pub(super) fn add_ordered_graph(&mut self, graph: &Arc<GraphUses>, access: Access) {
        for fence in self.conflicts(access).pending() {
            graph.add_user(&fence.stream);
        }
        for other in self.conflicting_graphs(access) {
            other.add_conflicting(graph);
            graph.add_conflicting(&other);
        }
        // Its next launch must look at these, whichever batch that is in.
        graph.batch.store(0, Ordering::Release);
        self.add_graph(graph, access);
    }

    pub(super) fn was_last_on(&self, stream: &GpuStream) -> bool {
        self.latest.as_ref().is_some_and(|latest| latest.fence.is_on(stream))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.writes.are_complete() && self.reads.are_complete()
    }
}

impl GraphUses {
    fn add_last_launch_to(&self, fences: &mut Fences) {
        if let Some(launch) = &self.state.lock().last_launch {
            fences.add(launch.clone());
        }
    }

    fn add_user(&self, stream: &Arc<GpuStream>) {
        let users = &mut self.state.lock().users;
        if !users.contains_key(&stream.id) {
            users.retain(|_, user| !user.is_finished());
            users.insert(stream.id, Arc::clone(stream));
        }
    }

    fn add_conflicting(&self, other: &Arc<Self>) {
        let conflicting = &mut self.state.lock().conflicting;
        conflicting.insert(Arc::as_ptr(other).addr(), Arc::downgrade(other));
        // Forgets the graphs that are gone, each time that the map has doubled.
        if conflicting.len().is_power_of_two() {
            conflicting.retain(|_, known| known.strong_count() > 0);
        }
    }

    /// Whether its last launch was in the stream's open batch.
    #[inline]
    pub(in crate::device) fn is_current_on(&self, stream: &GpuStream) -> bool {
        self.batch.load(Ordering::Acquire) == stream.open_batch()
    }

    /// The work that its next launch must come after.
    pub(in crate::device) fn conflicts(&self) -> Fences {
        let mut conflicts = Fences::default();
        let state = self.state.lock();
        for user in state.users.values() {
            conflicts.add(user.now());
        }
        let others: Vec<_> = state.conflicting.values().filter_map(Weak::upgrade).collect();
        drop(state);
        for other in others {
            other.add_last_launch_to(&mut conflicts);
        }
        conflicts
    }

    /// The launch has been ordered after `conflicts`. That closed those streams' batches, so their
    /// next uses will be noted anew.
    pub(in crate::device) fn note_launch(&self, launch: Fence, conflicts: &Fences) {
        self.batch.store(launch.batch, Ordering::Release);
        let mut state = self.state.lock();
        state.users.retain(|_, user| launch.is_on(user) || !conflicts.has_stream(user));
        state.last_launch = Some(launch);
    }
}
