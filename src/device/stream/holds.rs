//! The objects that a stream keeps alive until its work is done.
#![forbid(unsafe_code)]

use super::Queue;
use crate::abi::DLTensor;
use crate::device::backend::{CaptureStatus, Resource};
use crate::device::context::Owned;
use crate::error::Result;
use crate::object::{Object, ObjectRef};
use crate::types::lock;
use foldhash::HashMap;
use std::collections::VecDeque;

/// The fewest new objects between two looks for those that their owners have dropped.
const SWEEP_INTERVAL: usize = 16;
/// A look also comes after new tensors of this many bytes, or of 1 MiB for each object that the
/// last look left if that is more.
const SWEEP_BYTES: usize = 256 << 20;

/// Each object once, so that giving the same ones again and again costs no memory.
#[derive(Default)]
pub(super) struct ObjectSet(HashMap<usize, ObjectRef>);

impl ObjectSet {
    /// True if it is new.
    #[inline(always)]
    pub(super) fn insert(&mut self, object: &Object) -> bool {
        // A loop of launches gives the same objects again, and asking is quicker than `entry`.
        !self.0.contains_key(&object.handle().addr()) && self.add(object)
    }

    #[cold]
    fn add(&mut self, object: &Object) -> bool {
        self.0.insert(object.handle().addr(), object.to_owned()).is_none()
    }
}

/// Objects that only the stream still has, and the event after which no work uses them.
struct Batch {
    event: Owned,
    _objects: Vec<ObjectRef>,
}

#[derive(Default)]
pub(in crate::device) struct Holds {
    objects: ObjectSet,
    /// The oldest first.
    batches: VecDeque<Batch>,
    /// How many objects the last sweep left.
    swept: usize,
    /// Of the tensors that have come since.
    new_bytes: usize,
}

impl Holds {
    /// With room, so that a stream's first calls allocate nothing.
    pub(super) fn new() -> Self {
        let mut holds = Self::default();
        holds.objects.0.reserve(SWEEP_INTERVAL);
        holds
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.0.is_empty() && self.batches.is_empty()
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, object: &Object) {
        if self.objects.insert(object)
            && let Some(tensor) = object.downcast::<DLTensor>()
        {
            let bytes = tensor.layout().and_then(|layout| layout.compact_bytes());
            self.new_bytes = self.new_bytes.saturating_add(bytes.unwrap_or(0));
        }
    }

    /// Sweeps are spaced so that each object pays for a share of them that only its size decides.
    #[inline]
    pub(super) fn needs_sweep(&self) -> bool {
        self.objects.0.len() >= self.swept + SWEEP_INTERVAL.max(self.swept / 2)
            || self.new_bytes >= SWEEP_BYTES.max(self.swept << 20)
    }
}

impl Queue {
    /// Takes what a wait that starts after this will cover. `end_wait` must follow.
    pub(in crate::device) fn take_holds(&self) -> Option<Holds> {
        let holds = &mut lock(&self.state).holds;
        (!holds.is_empty()).then(|| std::mem::take(holds))
    }

    /// Lets go of what was taken if its work `is_done`, and otherwise keeps it again.
    pub(in crate::device) fn end_wait(&self, taken: Option<Holds>, is_done: bool) {
        let Some(mut taken) = taken else { return };
        if is_done {
            taken.objects.0.clear();
            taken.batches.clear();
        }
        let holds = &mut lock(&self.state).holds;
        // The larger table stays, so that a loop of calls and waits allocates nothing.
        if holds.objects.0.capacity() < taken.objects.0.capacity() {
            std::mem::swap(&mut holds.objects, &mut taken.objects);
        }
        // A reference that this replaces is one of two, so no deleter runs under the lock.
        holds.objects.0.extend(taken.objects.0.drain());
        holds.batches.append(&mut taken.batches);
    }

    /// Bounds what is kept for a caller who never waits through Tenon, as a framework does not.
    /// A failure only leaves objects for the next wait.
    #[cold]
    pub(super) fn sweep(&self) {
        let (mut dropped, mut batches) = {
            let holds = &mut lock(&self.state).holds;
            let dropped = holds.objects.0.extract_if(|_, object| object.is_unique());
            let dropped: Vec<_> = dropped.map(|(_, object)| object).collect();
            (holds.swept, holds.new_bytes) = (holds.objects.0.len(), 0);
            (dropped, std::mem::take(&mut holds.batches))
        };
        let mut done = 0;
        if !dropped.is_empty() || !batches.is_empty() {
            let _ = self.device.run_relaxed(|| self.poll(&mut dropped, &mut batches, &mut done));
        }
        batches.drain(..done);
        let holds = &mut lock(&self.state).holds;
        // What comes back counts as left, or each call in a host's capture would sweep it again.
        holds.swept += dropped.len();
        holds.objects.0.extend(dropped.into_iter().map(|object| (object.handle().addr(), object)));
        holds.batches.append(&mut batches);
    }

    /// Counts the oldest batches that are `done`, and makes a new one of what was `dropped`.
    fn poll(
        &self,
        dropped: &mut Vec<ObjectRef>,
        batches: &mut VecDeque<Batch>,
        done: &mut usize,
    ) -> Result<()> {
        let backend = self.device.backend;
        if backend.capture_status(self.handle)? != CaptureStatus::None {
            return Ok(());
        }
        while let Some(batch) = batches.get(*done)
            && backend.is_event_done(batch.event.handle())?
        {
            *done += 1;
        }
        if !dropped.is_empty() {
            let event = Owned::new(self.device, Resource::Event, backend.create_event()?);
            backend.record_event(event.handle(), self.handle)?;
            batches.push_back(Batch { event, _objects: std::mem::take(dropped) });
        }
        Ok(())
    }
}
