//! What a stream keeps alive until its work is done.
#![forbid(unsafe_code)]

use super::marker::{Marker, NativeEvent};
use crate::abi::DLTensor;
use crate::device::track::ObjectSet;
use crate::object::{KeepAlive, Object};
use std::collections::{LinkedList, TryReserveError, VecDeque};

/// The fewest new objects between two sweeps.
const SWEEP_INTERVAL: usize = 16;
/// A sweep also comes after new tensors of this many bytes, or of 1 MiB for each survivor of the
/// last sweep if that is more.
const SWEEP_BYTES: usize = 256 << 20;

/// Objects that their owners have dropped, and the event after which no work uses them.
pub(super) struct Batch {
    pub(super) event: NativeEvent,
    pub(super) objects: Vec<KeepAlive>,
}

#[derive(Default)]
pub(crate) struct Holds {
    objects: ObjectSet,
    /// Swept objects for which no event could be recorded. `merge` moves them into `objects`.
    unbatched: Vec<KeepAlive>,
    /// The oldest first.
    pub(super) batches: VecDeque<Batch>,
    /// Tenon's own events on the stream, which HIP cannot destroy until they are done.
    pub(super) markers: VecDeque<Marker>,
    /// How many objects the last sweep left.
    pub(super) survivors: usize,
    /// The size of the tensors that were added since the last sweep.
    new_bytes: usize,
    /// Holds that there was no memory to merge. They stay until the next wait.
    unmerged: LinkedList<Holds>,
}

/// Moves all of `from` to the end of `to`, or none of it.
fn append<T>(to: &mut VecDeque<T>, from: &mut VecDeque<T>) -> Result<(), TryReserveError> {
    if to.is_empty() && to.capacity() < from.capacity() {
        std::mem::swap(to, from);
    }
    to.try_reserve(from.len()).map(|()| to.append(from))
}

impl Holds {
    /// With room, so that a stream's first calls allocate nothing.
    pub(super) fn new() -> Self {
        Self { objects: ObjectSet::with_capacity(SWEEP_INTERVAL), ..Self::default() }
    }

    /// What a sweep gives back.
    pub(super) fn of_sweep(unbatched: Vec<KeepAlive>, batches: VecDeque<Batch>) -> Self {
        Self { unbatched, batches, ..Self::default() }
    }

    pub(super) fn of_markers(markers: VecDeque<Marker>) -> Self {
        Self { markers, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.len() == 0
            && self.batches.is_empty()
            && self.markers.is_empty()
            && self.unmerged.is_empty()
    }

    pub(super) fn any(&self, wanted: impl Fn(&KeepAlive) -> bool) -> bool {
        std::iter::once(self).chain(&self.unmerged).any(|holds| {
            let batched = holds.batches.iter().flat_map(|batch| &batch.objects);
            holds.objects.iter().chain(&holds.unbatched).chain(batched).any(&wanted)
        })
    }

    pub(super) fn insert(&mut self, object: &Object) -> Result<(), TryReserveError> {
        if self.objects.insert(object)?
            && let Some(tensor) = object.downcast::<DLTensor>()
        {
            let bytes = tensor.layout().and_then(|layout| layout.compact_bytes());
            self.new_bytes = self.new_bytes.saturating_add(bytes.unwrap_or(0));
        }
        Ok(())
    }

    /// Sweeps when the set has grown by half, so the cost of an object is amortised O(1).
    pub(super) fn needs_sweep(&self) -> bool {
        self.objects.len() >= self.survivors + SWEEP_INTERVAL.max(self.survivors / 2)
            || self.new_bytes >= SWEEP_BYTES.max(self.survivors << 20)
    }

    /// Removes the objects that their owners have dropped.
    pub(super) fn sweep(&mut self) -> Vec<KeepAlive> {
        let dropped = self.objects.take_unshared();
        (self.survivors, self.new_bytes) = (self.objects.len(), 0);
        dropped
    }

    /// Drops everything, and so may run deleters.
    pub(super) fn clear(&mut self) {
        self.objects.clear();
        self.batches.clear();
        self.markers.clear();
        self.unmerged.clear();
    }

    /// Runs no deleter, and allocates at most a list node if memory has run out.
    pub(super) fn merge(&mut self, mut other: Self) {
        self.unmerged.append(&mut other.unmerged);
        let merged = (self.objects.merge(&mut other.objects))
            .and_then(|()| self.objects.append(&mut other.unbatched))
            .and_then(|()| append(&mut self.batches, &mut other.batches))
            .and_then(|()| append(&mut self.markers, &mut other.markers));
        if merged.is_err() {
            self.unmerged.push_back(other);
        }
    }
}
