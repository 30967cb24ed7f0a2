//! Points in streams' work.

use super::GpuStream;
use crate::error::Result;
use smallvec::SmallVec;
use std::sync::Arc;

/// A stream's work up to the end of one batch.
#[derive(Clone)]
pub(in crate::device) struct Fence {
    pub(in crate::device) stream: Arc<GpuStream>,
    pub(in crate::device) batch: u64,
}

/// At most one fence for each stream.
#[derive(Clone, Default)]
pub(in crate::device) struct Fences(SmallVec<[Fence; 1]>);

impl Fence {
    /// Whether the work is known to be done. No driver is asked.
    #[inline]
    pub(in crate::device) fn is_complete(&self) -> bool {
        self.stream.has_completed(self.batch)
    }

    /// Whether the work runs by itself, and was not just recorded in a capture of Tenon's.
    pub(in crate::device) fn is_live(&self) -> bool {
        self.stream.capture.is_none()
    }

    pub(in crate::device) fn is_on(&self, stream: &GpuStream) -> bool {
        self.stream.id == stream.id
    }

    /// Asks the driver how far the stream has got, with no wait.
    pub(in crate::device) fn poll(&self) {
        self.stream.poll(self.batch);
    }

    /// Has the host wait. False if a capture hides the work, or has only recorded it.
    pub(in crate::device) fn wait(&self) -> Result<bool> {
        self.stream.wait(self.batch)
    }
}

impl Fences {
    /// Also forgets those that are complete.
    pub(in crate::device) fn add(&mut self, fence: Fence) {
        if !self.covers(&fence) {
            self.0.retain(|known| !known.is_on(&fence.stream) && !known.is_complete());
            self.0.push(fence);
        }
    }

    pub(in crate::device) fn add_all(&mut self, others: &Self) {
        for fence in others.pending() {
            self.add(fence.clone());
        }
    }

    /// Whether one of these is on the same stream, and is no earlier.
    pub(in crate::device) fn covers(&self, fence: &Fence) -> bool {
        self.0.iter().any(|known| known.is_on(&fence.stream) && known.batch >= fence.batch)
    }

    pub(in crate::device) fn has_stream(&self, stream: &GpuStream) -> bool {
        self.0.iter().any(|known| known.is_on(stream))
    }

    pub(in crate::device) fn retain(&mut self, wanted: impl Fn(&Fence) -> bool) {
        self.0.retain(|fence| wanted(fence));
    }

    /// Those that are not known to be complete.
    pub(in crate::device) fn pending(&self) -> impl Iterator<Item = &Fence> {
        self.0.iter().filter(|fence| !fence.is_complete())
    }

    pub(in crate::device) fn are_complete(&self) -> bool {
        self.pending().next().is_none()
    }

    /// Has the host wait for each that no capture hides.
    pub(in crate::device) fn wait(&self) -> Result<()> {
        for fence in self.pending() {
            fence.wait()?;
        }
        Ok(())
    }
}
